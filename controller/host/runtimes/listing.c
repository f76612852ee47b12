#include "host/runtimes/listing.h"

Listing *listing_new(void) {
    return listing_ref(xcalloc(1, sizeof(Listing)));
}

Listing *listing_ref(Listing *l) {
    l->n_refs++;
    return l;
}

void listing_free(Listing *l) {
    if (!l || --l->n_refs > 0)
        return;

    VECTOR_FOREACH(instance, l->instances)
        instance_clear(instance);
    free(l->instances.items);
    free(l->problem);
    free(l);
}

static int compare_id_to_instance(const void *id, const void *instance) {
    return strcmp(id, ((const Instance *) instance)->id);
}

static int compare_instances(const void *a, const void *b) {
    return compare_id_to_instance(((const Instance *) a)->id, b);
}

void listing_sort(Listing *l) {
    VECTOR_SORT(l->instances, compare_instances);
}

const Instance *listing_find(const Listing *l, const char *id) {
    if (l->instances.n == 0)
        return NULL;
    return bsearch(id, l->instances.items, l->instances.n, sizeof(Instance), compare_id_to_instance);
}

static int knowledge(const Instance *i) {
    return !i || !i->name ? 0 : 1 + i->labels_known;
}

Listing *listing_merge(Runtime runtime, const Strings *ids, const Listing *fresh, const Listing *old) {
    Listing *merged = listing_new();

    merged->problem = xstrdup(fresh->problem);
    VECTOR_FOREACH(id, *ids) {
        const Instance *now = listing_find(fresh, *id), *before = listing_find(old, *id);
        const Instance *best = knowledge(now) >= knowledge(before) ? now : before;
        Instance nameless = { .runtime = runtime, .id = *id, .unreachable = fresh->problem != NULL };

        VECTOR_PUSH(merged->instances, instance_copy(best ?: &nameless));
    }
    listing_sort(merged);
    return merged;
}
