#include <math.h>

#include "sim/perform.h"

size_t perform_find(const World *w, const Target *target) {
    for (size_t i = 0; target->cgroup && i < w->units.n; i++)
        if (streq(w->scenario->workloads.items[i].cgroup, target->cgroup) ||
            streq(w->units.items[i].cgroup, target->cgroup))
            return i;
    return SIZE_MAX;
}

static bool is_alive(const SimUnit *u, const Target *target) {
    return u && target->id != 0 && (u->id == target->id || u->slice_id == target->id);
}

/* A slice's cpuset is reported as the unit's property, which Huddle never changes, so that AllowedCPUs= on the slice
 * limits the group. */
static void read_cpusets(const World *w, const SimUnit *u, Operation *op) {
    bool slice = op->alive && op->target.id == u->slice_id;

    op->has_controller = op->alive && sim_unit_has_controller(&w->units, u);
    for (Resource r = 0; r < N_RESOURCES; r++) {
        CpusetState *c = &op->cpusets[r];

        c->inherited = bitmap_dup(w->units.inherited[r]);
        c->widest = bitmap_dup(w->units.widest[r]);
        c->file = !op->alive ? bitmap_new() : bitmap_dup(slice ? u->cpusets[r].property : u->cpusets[r].file);
        c->effective = op->alive ? cpuset_state_allowed(c, c->file) : bitmap_new();
    }
}

static char *find_obstacle(const Workload *workload) {
    _cleanup_free_ char *cpus = bitmap_format(workload->affinity);

    if (workload->obstacle || !workload->affinity)
        return xstrdup(workload->obstacle);
    return xasprintf("its threads are pinned to CPUs %s", cpus);
}

static void locate_pages(const World *w, size_t i, Operation *op) {
    const Layout *layout = w->model->layout;
    const Pages *pages = &w->processes[i].pages;

    op->footprint.huge_pages = w->scenario->workloads.items[i].huge_bytes > 0;
    for (unsigned n = 0; n < layout->n_nodes; n++)
        if (pages->bytes[n] + pages->huge_bytes[n] >= 1)
            VECTOR_PUSH(op->footprint.nodes, (NodeShare){ .node = layout->nodes[n].id,
                                                          .mapped_bytes = (uint64_t) MAX(pages->bytes[n], 0),
                                                          .fixed_bytes = (uint64_t) pages->huge_bytes[n] });
}

static void inspect(const World *w, size_t i, Operation *op) {
    if (!op->alive || w->processes[i].run == 0)
        return;
    if (op->kind != OPERATION_LOCATE_PAGES)
        op->obstacle = find_obstacle(&w->scenario->workloads.items[i]);
    if (op->kind != OPERATION_CHECK && !op->obstacle)
        locate_pages(w, i, op);
}

/* Narrowing cpuset.mems moves no page in the model. A real kernel may also leave pages behind, so the engine must not
 * rely on such a move. */
static int write_file(World *w, SimUnit *u, const Operation *op) {
    if (!op->alive || !sim_unit_has_controller(&w->units, u) ||
        !bitmap_equal(u->cpusets[op->resource].file, op->expected))
        return -ESTALE;
    return sim_unit_write_file(&w->units, u, op->resource, op->value);
}

void perform_operation(World *w, Operation *op) {
    size_t i = perform_find(w, &op->target);
    SimUnit *u = i == SIZE_MAX ? NULL : &w->units.items[i];

    op->alive = is_alive(u, &op->target);
    switch (op->kind) {
    case OPERATION_READ:
        read_cpusets(w, u, op);
        break;
    case OPERATION_WRITE:
    case OPERATION_UNBIND:
        op->result = write_file(w, u, op);
        break;
    case OPERATION_ENABLE:
        if (op->alive && op->target.unit)
            sim_units_anchor(&w->units, true);
        __attribute__((fallthrough));
    case OPERATION_READ_UNIT:
        for (Resource r = 0; u && r < N_RESOURCES; r++)
            op->properties[r] = bitmap_dup(u->cpusets[r].property);
        break;
    case OPERATION_PRUNE:
        if (op->in_use.n == 0)
            sim_units_anchor(&w->units, false);
        break;
    case OPERATION_INSPECT:
        read_cpusets(w, u, op);
        inspect(w, i, op);
        break;
    case OPERATION_CHECK:
    case OPERATION_LOCATE_PAGES:
        inspect(w, i, op);
        break;
    default:
        break;
    }
}

bool perform_page_move(World *w, Operation *op, double seconds) {
    size_t i = perform_find(w, &op->target);
    Process *p;
    int r = 0;

    if (i == SIZE_MAX)
        return true;
    p = &w->processes[i];

    op->alive = is_alive(&w->units.items[i], &op->target);
    if (op->alive && !op->cancelled) {
        uint64_t left_bytes = op->max_bytes - op->moved_bytes;
        double bytes = MIN((double) w->scenario->page_move_bytes * seconds, (double) left_bytes);

        r = memory_move(&w->memory, &p->pages, &bytes, layout_node_bits(w->model->layout, op->value));
        p->moved_bytes += bytes;
        op->moved_bytes += MIN((uint64_t) ceil(bytes), left_bytes);
        if (r > 0 && op->moved_bytes == op->max_bytes)
            r = -EDQUOT;
        pages_shares(&w->memory, &p->pages, w->model->jobs[i].memory);
    }
    if (r < 0)
        op->result =
            error_set(&op->error, r,
                      r == -EDQUOT ? "the page move has reached MemoryMoveMax=" : "the target NUMA nodes are full");
    p->moving_pages = r > 0;
    return r <= 0;
}
