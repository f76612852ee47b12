#include "host/runtimes/reader/answer.h"
#include "base/instance.h"

/* A tenant's labels must not be able to fill the answer, which would cost every instance its name. */
#define LABELS_LIMIT 512U

json_t *answer_add(Answer *a, const char *id, const char *name) {
    _cleanup_json_ json_t *key = json_bytes(id);
    json_t *entry;

    if (!id || !name)
        return NULL;

    entry = allocated(json_object());
    entry_set(entry, "name", name);
    (void) json_object_set_new(a->instances, json_string_value(key), entry);
    return entry;
}

void entry_set(json_t *entry, const char *key, const char *text) {
    if (entry && text && strlen(text) < KIB)
        (void) json_object_set_new(entry, key, json_bytes(text));
}

void entry_has_labels(json_t *entry) {
    if (entry && !json_object_get(entry, "labels"))
        (void) json_object_set_new(entry, "labels", json_array());
}

void entry_add_label(json_t *entry, const char *key, const char *value) {
    json_t *labels = json_object_get(entry, "labels");

    if (labels && value && json_array_size(labels) < LABELS_LIMIT)
        (void) json_array_append_new(labels, json_integer((json_int_t) label_hash(key, value)));
}

glob_t find_files(const char *pattern) {
    glob_t found = { 0 };

    (void) glob(pattern, GLOB_BRACE | GLOB_PERIOD, NULL, &found);
    return found;
}
