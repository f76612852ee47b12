#include <inttypes.h>

#include "base/cgroup-path.h"
#include "base/text.h"
#include "engine/undo.h"

void undo_entry_clear(UndoEntry *entry) {
    hwloc_bitmap_free(entry->original);
    hwloc_bitmap_free(entry->value);
    hwloc_bitmap_free(entry->pending);
    *entry = (UndoEntry){ 0 };
}

void undo_record_clear(UndoRecord *record) {
    target_clear(&record->target);
    ARRAY_FOREACH(entry, record->entries)
        undo_entry_clear(entry);
}

bool undo_record_is_empty(const UndoRecord *record) {
    return !record->entries[RESOURCE_CPUS].original && !record->entries[RESOURCE_MEMS].original;
}

char *undo_record_name(const Target *target) {
    return xasprintf(UNDO_PREFIX "%016" PRIx64 ".json", hash_text(HASH_SEED, target->cgroup));
}

json_t *undo_record_encode(const UndoRecord *record) {
    const Target *t = &record->target;
    json_t *document = json_pack("{si so so sI}", "version", UNDO_VERSION, "cgroup", json_bytes(t->cgroup), "unit",
                                 json_bytes(t->unit), "id", (json_int_t) t->id);

    for (Resource r = 0; r < N_RESOURCES; r++) {
        const UndoEntry *e = &record->entries[r];

        if (e->original)
            json_object_set_new(document, resource_names[r],
                                json_pack("{so so so* so*}", "original", json_bitmap(e->original), "value",
                                          json_bitmap(e->value), "pending", e->pending ? json_bitmap(e->pending) : NULL,
                                          "by_threads", e->by_threads ? json_true() : NULL));
    }
    return document;
}

static bool decode_entry(const json_t *json, UndoEntry *e) {
    if (json_to_bitmap(json_object_get(json, "original"), &e->original) < 0 || !e->original ||
        json_to_bitmap(json_object_get(json, "value"), &e->value) < 0 ||
        json_to_bitmap(json_object_get(json, "pending"), &e->pending) < 0)
        return false;

    e->by_threads = json_is_true(json_object_get(json, "by_threads"));

    /* Version 1 has no value before its first write, or after somebody else's. */
    if (!e->value)
        e->value = e->pending ? TAKE_PTR(e->pending) : bitmap_dup(e->original);
    return true;
}

/* Both become parts of paths that root writes to. */
static bool target_is_sane(const Target *t) {
    return t->cgroup && cgroup_path_is_valid(t->cgroup) && (!t->unit || (t->unit[0] != '\0' && !strchr(t->unit, '/')));
}

int undo_record_decode(const json_t *document, void *record, char **ret_error) {
    UndoRecord *u = record;
    const json_t *id = json_object_get(document, "id");

    if (json_to_bytes(json_object_get(document, "cgroup"), &u->target.cgroup) < 0 ||
        json_to_bytes(json_object_get(document, "unit"), &u->target.unit) < 0 || !json_is_integer(id) ||
        !target_is_sane(&u->target))
        return error_set(ret_error, -EBADMSG, "it names no cgroup");
    u->target.id = (uint64_t) json_integer_value(id);

    for (Resource r = 0; r < N_RESOURCES; r++) {
        const json_t *entry = json_object_get(document, resource_names[r]);

        if (entry && !decode_entry(entry, &u->entries[r]))
            return error_set(ret_error, -EBADMSG, "its \"%s\" cannot be read", resource_names[r]);
    }
    if (undo_record_is_empty(u))
        return error_set(ret_error, -EBADMSG, "it holds nothing to undo");

    if (u->target.unit && json_integer_value(json_object_get(document, "version")) == 1)
        ARRAY_FOREACH(entry, u->entries)
            undo_entry_clear(entry);
    return 0;
}

Writer undo_entry_writer(const UndoEntry *entry, const CpusetState *c, hwloc_const_bitmap_t property) {
    if (c->rewritten)
        return WRITER_OTHER;
    if (bitmap_equal(c->file, entry->value) || bitmap_equal(c->file, entry->pending))
        return WRITER_HUDDLE;
    if (property && (hwloc_bitmap_iszero(c->file) || bitmap_equal(c->file, property)))
        return WRITER_SYSTEMD;
    return WRITER_OTHER;
}

hwloc_const_bitmap_t undo_entry_wide(const UndoEntry *entry, const CpusetState *c) {
    return hwloc_bitmap_iszero(entry->original) ? c->widest : entry->original;
}

hwloc_const_bitmap_t undo_entry_next(const UndoEntry *entry, const CpusetState *c, hwloc_const_bitmap_t property) {
    _cleanup_bitmap_ hwloc_bitmap_t meant = NULL, given = NULL;
    bool back = bitmap_equal(c->file, entry->original) || bitmap_equal(c->file, undo_entry_wide(entry, c));
    bool ours = undo_entry_writer(entry, c, NULL) == WRITER_HUDDLE;

    if (!property || c->by_threads || bitmap_equal(property, entry->original))
        return ours && !back ? entry->original : NULL;

    /* Two changes by the administrator leave our value in the file: setting the property to that very value, and
     * emptying it, which the kernel refuses. In both cases the original is out of date. */
    meant = cpuset_state_allowed(c, property);
    given = cpuset_state_allowed(c, c->file);
    return (ours || back) && !bitmap_equal(meant, given) ? property : NULL;
}
