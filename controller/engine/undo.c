#include <inttypes.h>

#include "base/text.h"
#include "engine/undo.h"

void undo_entry_clear(UndoEntry *entry) {
    hwloc_bitmap_free(entry->original);
    hwloc_bitmap_free(entry->declared);
    hwloc_bitmap_free(entry->value);
    hwloc_bitmap_free(entry->pending);
    free(entry->override);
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
    return xasprintf(UNDO_PREFIX "%016" PRIx64 ".json", hash_text(HASH_SEED, target_key(target)));
}

json_t *undo_record_encode(const UndoRecord *record) {
    const Target *t = &record->target;
    json_t *document = json_pack("{si so so sI}", "version", UNDO_VERSION, "cgroup", json_bytes(t->cgroup), "unit",
                                 json_bytes(t->unit), "id", (json_int_t) t->id);

    for (Resource r = 0; r < N_RESOURCES; r++) {
        const UndoEntry *e = &record->entries[r];

        if (e->original)
            json_object_set_new(document, resource_names[r],
                                json_pack("{so so so so so}", "original", json_bitmap(e->original), "declared",
                                          json_bitmap(e->declared), "override", json_bytes(e->override), "value",
                                          json_bitmap(e->value), "pending", json_bitmap(e->pending)));
    }
    return document;
}

static bool decode_entry(const json_t *json, UndoEntry *e) {
    return json_to_bitmap(json_object_get(json, "original"), &e->original) >= 0 && e->original &&
           json_to_bitmap(json_object_get(json, "declared"), &e->declared) >= 0 && e->declared &&
           json_to_bytes(json_object_get(json, "override"), &e->override) >= 0 &&
           json_to_bitmap(json_object_get(json, "value"), &e->value) >= 0 &&
           json_to_bitmap(json_object_get(json, "pending"), &e->pending) >= 0;
}

/* Both become parts of paths that root writes to. */
static bool target_is_sane(const Target *t) {
    return t->cgroup && t->cgroup[0] == '/' && !strstr(t->cgroup, "/../") && !endswith(t->cgroup, "/..") &&
           (!t->unit || (t->unit[0] != '\0' && !strchr(t->unit, '/')));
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
    return undo_record_is_empty(u) ? error_set(ret_error, -EBADMSG, "it holds nothing to undo") : 0;
}

void undo_entry_begin(UndoEntry *entry, const CpusetState *c) {
    /* An override of ours without a record has lost it. The unit's files are then all there is to go by. */
    *entry = (UndoEntry){
        .original = bitmap_dup(c->override_ours ? c->declared : c->live),
        .declared = bitmap_dup(c->declared),
        .override = c->override_ours ? NULL : xstrdup(c->override),
        .value = c->override_ours ? bitmap_dup(c->live) : NULL,
    };
}

/* Whatever is there is somebody else's. Returns whether it has replaced something of ours. */
static bool yield(UndoEntry *entry, const CpusetState *c) {
    bool replaced = entry->value;

    undo_entry_clear(entry);
    undo_entry_begin(entry, c);
    return replaced;
}

bool undo_entry_absorb(UndoEntry *entry, const CpusetState *c, bool has_unit) {
    bool intact, by_hand;

    if (bitmap_equal(c->live, entry->pending))
        bitmap_assign(&entry->value, entry->pending);
    bitmap_assign(&entry->pending, NULL);
    intact = bitmap_equal(c->live, entry->value);

    if (!has_unit)
        return intact ? false : yield(entry, c);

    /* `set-property --runtime` has replaced our drop-in. If that was merely deleted, our value is still in force. */
    if (!c->override_ours && (c->override || !intact))
        return yield(entry, c);

    /* After a reload the property may be ours, or ours and theirs added up. Anything else was set by hand. */
    by_hand = entry->value && !hwloc_bitmap_isincluded(entry->value, c->live);
    if (!bitmap_equal(c->declared, entry->declared)) {

        bitmap_assign(&entry->original, by_hand ? c->live : c->declared);
        bitmap_assign(&entry->declared, c->declared);
        return true;
    }

    /* A reload has let their files beat our drop-in, as it would have beaten their own. */
    if (!intact && bitmap_equal(c->live, c->declared)) {
        bitmap_assign(&entry->original, c->declared);
        return false;
    }
    if (by_hand)
        bitmap_assign(&entry->original, c->live);
    return by_hand;
}

hwloc_const_bitmap_t undo_entry_next(const UndoEntry *entry, const CpusetState *c) {
    bool narrow = !hwloc_bitmap_iszero(c->file) && !hwloc_bitmap_isincluded(c->widest, c->file);

    /* The kernel refuses to empty the cpuset of a busy cgroup, and systemd does not tell. So widen first. */
    if (hwloc_bitmap_iszero(entry->original) && !bitmap_equal(c->live, c->widest) &&
        (narrow || !hwloc_bitmap_iszero(c->live)))
        return c->widest;

    return bitmap_equal(c->live, entry->original) ? NULL : entry->original;
}
