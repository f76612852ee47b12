#include <curl/curl.h>
#include <endian.h>
#include <stdio.h>

#include "host/runtimes/ask.h"
#include "host/runtimes/reader/request.h"

/* A gRPC message follows a byte that says whether it is compressed, and its length in four more. */
#define GRPC_HEADER_SIZE 5U

DEFINE_CLEANUP(CURL *, curl_easy_cleanup)
DEFINE_CLEANUP(struct curl_slist *, curl_slist_free_all)

typedef struct Body {
    FILE *stream;
    char *data;
    size_t size; /* up to date once `stream` is closed */
} Body;

static void body_clear(Body *b) {
    free(b->data);
}

static size_t on_data(char *data, size_t size, size_t n, void *userdata) {
    const Body *b = userdata;

    return (uint64_t) ftell(b->stream) + size * n > RUNTIME_ANSWER_MIB * MIB ? 0 : fwrite(data, size, n, b->stream);
}

static int explain_failure(CURL *curl, CURLcode code, const char *socket, char **ret_error) {
    long number = 0;

    switch (code) {
    case CURLE_COULDNT_CONNECT:
        (void) curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &number);
        return error_set(ret_error, number > 0 ? (int) -number : -ECONNREFUSED, "cannot connect to /%s (%m)", socket);
    case CURLE_OPERATION_TIMEDOUT:
        return error_set(ret_error, -ETIMEDOUT, "/%s did not answer within %d s", socket, RUNTIME_REQUEST_SEC);
    case CURLE_WRITE_ERROR:
        return error_set(ret_error, -EFBIG, "/%s answered with more than %d MiB", socket, RUNTIME_ANSWER_MIB);
    default:
        return error_set(ret_error, -EPROTO, "/%s gave no proper answer (%s)", socket, curl_easy_strerror(code));
    }
}

static int perform(CURL *curl, const char *socket, const char *path, Body *body, char **ret_error) {
    _cleanup_free_ char *url = xasprintf("http://localhost%s", path);
    long status = 0;
    CURLcode code;

    body->stream = allocated(open_memstream(&body->data, &body->size));
    (void) curl_easy_setopt(curl, CURLOPT_URL, url);
    (void) curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long) RUNTIME_REQUEST_SEC);
    (void) curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    (void) curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    code = curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket) ?: curl_easy_perform(curl);
    (void) fclose(body->stream);
    if (code != CURLE_OK)
        return explain_failure(curl, code, socket, ret_error);

    (void) curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status == 200 ? 0 : error_set(ret_error, -EPROTO, "/%s answered with HTTP status %ld", socket, status);
}

json_t *parse_leniently(char *text, size_t size) {
    /* jansson refuses a NUL in a key, so one label would cost every container its name. */
    for (char *p = text; (p = strchr(p, '\\')) && p[1] != '\0'; p += 2)
        if (startswith(p, "\\u0000"))
            p[5] = '1';
    return json_loadb(text, size, JSON_DECODE_INT_AS_REAL, NULL);
}

int request_list(const char *socket, const char *path, json_t **ret, char **ret_error) {
    _cleanup_(curl_easy_cleanupp) CURL *curl = allocated(curl_easy_init());
    _cleanup_(body_clear) Body body = { 0 };
    _cleanup_json_ json_t *list = NULL;
    int r;

    r = perform(curl, socket, path, &body, ret_error);
    if (r < 0)
        return r;

    list = parse_leniently(body.data, body.size);
    if (!json_is_array(list))
        return error_set(ret_error, -EBADMSG, "/%s answered with something other than a list of containers", socket);
    *ret = TAKE_PTR(list);
    return 0;
}

int request_grpc(const char *socket, const char *method, uint8_t **ret, size_t *ret_size, char **ret_error) {
    static const char empty_message[GRPC_HEADER_SIZE] = { 0 };
    _cleanup_(curl_slist_free_allp) struct curl_slist *headers = allocated(
        curl_slist_append(allocated(curl_slist_append(NULL, "content-type: application/grpc")), "te: trailers"));
    _cleanup_(curl_easy_cleanupp) CURL *curl = allocated(curl_easy_init());
    _cleanup_(body_clear) Body body = { 0 };
    uint32_t length;
    int r;

    (void) curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long) CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE);
    (void) curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    (void) curl_easy_setopt(curl, CURLOPT_POSTFIELDS, empty_message);
    (void) curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long) sizeof(empty_message));
    r = perform(curl, socket, method, &body, ret_error);
    if (r < 0)
        return r;

    /* A call that fails is answered with headers alone. */
    if (body.size < GRPC_HEADER_SIZE)
        return error_set(ret_error, -EPROTO, "/%s refused the request", socket);

    memcpy(&length, body.data + 1, sizeof(length));
    if (body.data[0] != 0 || be32toh(length) != body.size - GRPC_HEADER_SIZE)
        return error_set(ret_error, -EBADMSG, "/%s answered with something other than a gRPC message", socket);

    *ret_size = body.size - GRPC_HEADER_SIZE;
    *ret = memmove(body.data, body.data + GRPC_HEADER_SIZE, *ret_size);
    body.data = NULL;
    return 0;
}
