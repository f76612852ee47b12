#include "engine/document.h"
#include "base/log.h"

int document_save(Host *host, Store store, const char *name, json_t *document) {
    _cleanup_free_ char *text = allocated(json_dumps(document, JSON_INDENT(2)));
    _cleanup_free_ char *lines = xasprintf("%s\n", text);

    json_decref(document);
    return host->calls->save(host, store, name, lines);
}

int document_parse(const char *text, int version, DocumentReader reader, void *userdata, char **ret_error) {
    json_error_t error;
    _cleanup_json_ json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &error);

    if (!document)
        return error_set(ret_error, -EBADMSG, "line %d: %s", error.line, error.text);
    if (json_integer_value(json_object_get(document, "version")) != version)
        return error_set(ret_error, -EBADMSG, "it is not of version %d", version);
    return reader(document, userdata, ret_error);
}

int document_load(Host *host, Store store, const char *name, int version, DocumentReader reader, void *userdata) {
    _cleanup_free_ char *text = NULL, *error = NULL, *aside = NULL;
    int r;

    r = host->calls->load(host, store, name, &text);
    if (r == -ENOENT)
        return r;
    if (r < 0)
        return log_error_errno(r, "Cannot read the stored file %s: %m", name);
    if (document_parse(text, version, reader, userdata, &error) >= 0)
        return 0;

    aside = xasprintf("damaged-%s", name);
    r = host->calls->save(host, store, aside, text);
    if (r >= 0)
        r = host->calls->save(host, store, name, NULL);
    if (r < 0)
        (void) log_error_errno(r, "The stored file %s is damaged (%s), and cannot be set aside: %m", name, error);
    else
        log_error("The stored file %s is damaged (%s). Set it aside as %s.", name, error, aside);
    return -EBADMSG;
}
