#include "engine/operation.h"

const char *const resource_names[N_RESOURCES] = { "cpus", "mems" };
const char *const resource_nouns[N_RESOURCES] = { "CPUs", "nodes" };
const char *const resource_properties[N_RESOURCES] = { "AllowedCPUs", "AllowedMemoryNodes" };

void target_copy(Target *to, const Target *from) {
    string_replace(&to->cgroup, xstrdup(from->cgroup));
    string_replace(&to->unit, xstrdup(from->unit));
    to->id = from->id;
}

void target_clear(Target *t) {
    free(t->cgroup);
    free(t->unit);
    *t = (Target){ 0 };
}

void cpuset_state_clear(CpusetState *c) {
    hwloc_bitmap_free(c->file);
    hwloc_bitmap_free(c->effective);
    hwloc_bitmap_free(c->inherited);
    hwloc_bitmap_free(c->widest);
    *c = (CpusetState){ 0 };
}

hwloc_bitmap_t cpuset_state_allowed(const CpusetState *c, hwloc_const_bitmap_t set) {
    /* The kernel ignores a restriction that would leave nothing. */
    return hwloc_bitmap_intersects(set, c->inherited) ? bitmap_intersection(set, c->inherited)
                                                      : bitmap_dup(c->inherited);
}

Operation *operation_new(OperationKind kind, const Target *target) {
    Operation *op = xcalloc(1, sizeof(*op));

    op->kind = kind;
    op->max_bytes = UINT64_MAX;
    if (target)
        target_copy(&op->target, target);
    return op;
}

void operation_free(Operation *op) {
    if (!op)
        return;

    for (Resource r = 0; r < N_RESOURCES; r++) {
        hwloc_bitmap_free(op->required[r]);
        hwloc_bitmap_free(op->properties[r]);
        cpuset_state_clear(&op->cpusets[r]);
    }
    target_clear(&op->target);
    hwloc_bitmap_free(op->value);
    hwloc_bitmap_free(op->expected);
    hwloc_bitmap_free(op->wide);
    strings_clear(&op->in_use);
    free(op->name);
    free(op->text);
    free(op->footprint.nodes.items);
    free(op->error);
    free(op->obstacle);
    free(op);
}
