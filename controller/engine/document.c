#include "engine/document.h"
#include "base/log.h"

/* Takes over `document`. */
static char *format(json_t *document) {
    _cleanup_free_ char *text = allocated(json_dumps(document, JSON_INDENT(2)));

    json_decref(document);
    return xasprintf("%s\n", text);
}

void document_writer_put(DocumentWriter *w, Host *host, json_t *document) {
    operation_free(w->next);
    w->next = operation_new(OPERATION_STORE, NULL);
    w->next->name = xstrdup(w->name);
    w->next->text = document ? format(document) : NULL;
    document_writer_advance(w, host);
}

void document_writer_advance(DocumentWriter *w, Host *host) {
    for (;;) {
        _cleanup_(operation_freep) Operation *op = operation_take_done(&w->op);

        if (op && op->result < 0)
            log_warning("Cannot store /var/lib/huddle/%s, so a restart would lose the latest change to it: %s.",
                        w->name, operation_error(op));
        if (op)
            w->result = op->result;
        if (w->op || !w->next)
            return;
        w->op = TAKE_PTR(w->next);
        host->calls->submit(host, w->op);
    }
}

void document_writer_clear(DocumentWriter *w) {
    operation_free(w->op);
    operation_free(w->next);
}

int document_save(Host *host, Store store, const char *name, json_t *document) {
    _cleanup_free_ char *text = format(document);

    return host->calls->save(host, store, name, text);
}

int document_parse(const char *text, int version, DocumentReader reader, void *userdata, char **ret_error) {
    json_error_t error;
    _cleanup_json_ json_t *document = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    json_int_t found = json_integer_value(json_object_get(document, "version"));

    if (!document)
        return error_set(ret_error, -EBADMSG, "line %d: %s", error.line, error.text);
    if (found < 1 || found > version)
        return error_set(ret_error, -EBADMSG, "it is not of version %d or earlier", version);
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
        log_error("The stored file %s is damaged (%s). Huddle has renamed it to %s, and goes on without it.", name,
                  error, aside);
    return -EBADMSG;
}
