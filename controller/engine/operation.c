#include "engine/operation.h"

const char *const resource_names[N_RESOURCES] = { [RESOURCE_CPUS] = "cpus", [RESOURCE_MEMS] = "mems" };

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
    hwloc_bitmap_free(c->live);
    hwloc_bitmap_free(c->declared);
    hwloc_bitmap_free(c->file);
    hwloc_bitmap_free(c->effective);
    hwloc_bitmap_free(c->inherited);
    hwloc_bitmap_free(c->widest);
    free(c->override);
    *c = (CpusetState){ 0 };
}

Operation *operation_new(OperationKind kind, const Target *target) {
    Operation *op = xcalloc(1, sizeof(*op));

    op->kind = kind;
    op->max_bytes = UINT64_MAX;
    target_copy(&op->target, target);
    return op;
}

void operation_free(Operation *op) {
    if (!op)
        return;

    for (Resource r = 0; r < N_RESOURCES; r++) {
        hwloc_bitmap_free(op->pending[r]);
        free(op->saved[r]);
        cpuset_state_clear(&op->cpusets[r]);
    }
    target_clear(&op->target);
    hwloc_bitmap_free(op->value);
    hwloc_bitmap_free(op->effective);
    free(op->footprint.nodes.items);
    free(op->error);
    free(op->obstacle);
    free(op);
}
