/* Calls to huddled. Each logs its failure with what to do about it, and gives ERROR_NO_DAEMON if the daemon is not
 * running. */
#pragma once

#include <systemd/sd-bus.h>

#include "base/json.h"
#include "client/verb.h"
#include "daemon/bus-api.h"

#define _cleanup_bus_ _cleanup_(sd_bus_flush_close_unrefp)

int connection_open(sd_bus **ret);

/* Calls a method of the daemon's, with arguments as for sd_bus_message_append(). ret_reply may be NULL. */
int connection_call(sd_bus *bus, const char *method, sd_bus_message **ret_reply, const char *types, ...);

/* Logs the failure of a call made some other way, as connection_call() would. */
int connection_log_error(const sd_bus_error *error, int r);

/* The status document of docs/json.md. */
int connection_get_status(sd_bus *bus, json_t **ret);

/* The status document with one group in detail, or with none if the daemon knows no such name. Tries the name as it is,
 * which may be a virtual machine's or a Together= name, and then as a service's. */
int connection_describe_group(sd_bus *bus, const char *name, json_t **ret);

/* A group's name as the bus can carry it. A path with unprintable bytes is not sent as it is printed, because that may
 * be the real name of another cgroup. The caller frees it. */
char *connection_encode_name(const char *name);

/* Calls a method for a group as the user has named it: by that name, which may be a container's or a Together= name,
 * and then by a service's. `call` makes one attempt. Gives the name that was accepted, which the caller frees. */
typedef int (*GroupCall)(sd_bus *bus, const char *name, void *userdata, sd_bus_error *error);
int connection_call_for_group(sd_bus *bus, const char *argument, GroupCall call, void *userdata, char **ret_name);
