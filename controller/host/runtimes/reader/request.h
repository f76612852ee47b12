/* Requests to a runtime's UNIX socket, within the limits of host/runtimes/ask.h. A failure leaves a clause. */
#pragma once

#include "base/json.h"

/* Parses JSON that tenants had a part in. NULL if it is not valid. Changes `text`. */
json_t *parse_leniently(char *text, size_t size);

/* An HTTP GET whose answer is a JSON array. */
int request_list(const char *socket, const char *path, json_t **ret, char **ret_error);

/* A gRPC call with an empty message. Gives the message that came back, which the caller frees. */
int request_grpc(const char *socket, const char *method, uint8_t **ret, size_t *ret_size, char **ret_error);
