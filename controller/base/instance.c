#include "base/instance.h"
#include "base/text.h"

void instance_clear(Instance *i) {
    free(i->id);
    free(i->name);
    free(i->workload);
    free(i->pod);
    free(i->project);
    free(i->labels.items);
    *i = (Instance){ 0 };
}

Instance instance_copy(const Instance *i) {
    Instance copy = {
        .runtime = i->runtime,
        .id = xstrdup(i->id),
        .name = xstrdup(i->name),
        .workload = xstrdup(i->workload),
        .pod = xstrdup(i->pod),
        .project = xstrdup(i->project),
        .unreachable = i->unreachable,
        .labels_known = i->labels_known,
    };

    VECTOR_FOREACH(hash, i->labels)
        VECTOR_PUSH(copy.labels, *hash);
    return copy;
}

uint64_t label_hash(const char *key, const char *value) {
    return hash_text(hash_text(HASH_SEED, key), value) >> 1;
}

bool instance_has_label(const Instance *i, uint64_t hash) {
    VECTOR_FOREACH(own, i->labels)
        if (*own == hash)
            return true;
    return false;
}
