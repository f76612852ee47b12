#include "sim/perform.h"

size_t perform_find(const World *w, const Target *target) {
    for (size_t i = 0; target->cgroup && i < w->units.n; i++)
        if (streq(w->scenario->workloads.items[i].cgroup, target->cgroup))
            return i;
    return SIZE_MAX;
}

static bool is_alive(const SimUnit *u, const Target *target) {
    return u && u->id != 0 && u->id == target->id;
}

static void stamp_if_pending(Knob *k, hwloc_const_bitmap_t pending) {
    _cleanup_bitmap_ hwloc_bitmap_t value = NULL;

    if (!pending || !k->override || dropin_is_stamped(k->override))
        return;
    value = dropin_value(k->override);
    if (hwloc_bitmap_isequal(value, pending))
        dropin_stamp(&k->override);
}

static void read_control(World *w, SimUnit *u, Operation *op, Resource r) {
    Knob *k = u && unit_exists(u) ? &u->knobs[r] : NULL;
    CpusetState *c = &op->cpusets[r];

    cpuset_state_clear(c);
    c->inherited = bitmap_dup(w->units.inherited[r]);
    c->widest = bitmap_dup(w->units.widest[r]);
    c->live = k ? bitmap_dup(k->live) : bitmap_new();
    c->file = k ? bitmap_dup(k->file) : bitmap_new();
    c->effective = k ? bitmap_dup(k->effective) : bitmap_new();
    if (!k || u->kind == UNIT_NONE) {
        c->declared = bitmap_new();
        return;
    }

    stamp_if_pending(k, op->pending[r]);
    c->override = xstrdup(k->override);
    c->override_ours = dropin_is_stamped(k->override);
    c->declared = knob_declared(k, c->override_ours ? op->saved[r] : k->override);
}

static void inspect(const World *w, size_t i, Operation *op) {
    const Workload *workload = &w->scenario->workloads.items[i];
    const Layout *layout = w->model->layout;
    const Pages *pages = &w->processes[i].pages;

    if (w->processes[i].run == 0)
        return;

    if (!op->placed && workload->obstacle)
        op->obstacle = xstrdup(workload->obstacle);
    else if (!op->placed && workload->affinity) {
        _cleanup_free_ char *cpus = bitmap_format(workload->affinity);

        op->obstacle = xasprintf("its threads are pinned to CPUs %s", cpus);
    }
    if (op->obstacle)
        return;

    op->footprint.huge_pages = workload->huge_bytes > 0;
    for (unsigned n = 0; n < layout->n_nodes; n++)
        if (pages->bytes[n] + pages->huge_bytes[n] >= 1)
            VECTOR_PUSH(op->footprint.nodes, (NodeShare){ .node = layout->nodes[n].id,
                                                          .mapped_bytes = (uint64_t) MAX(pages->bytes[n], 0),
                                                          .fixed_bytes = (uint64_t) pages->huge_bytes[n] });
}

/* Narrowing cpuset.mems moves no page here. It may not on a real kernel either, and must not be relied on. */
static void set(World *w, SimUnit *u, Operation *op, bool cut_short) {
    if (u && u->kind != UNIT_NONE && unit_exists(u)) {
        unit_set_property(&w->units, u, op->resource, op->value, false);
        if (!cut_short)
            dropin_stamp(&u->knobs[op->resource].override);
    } else if (is_alive(u, &op->target))
        unit_write_file(&w->units, u, op->resource, op->value);

    op->effective = u ? bitmap_dup(u->knobs[op->resource].effective) : bitmap_new();
}

void perform_operation(World *w, Operation *op, bool cut_short) {
    size_t i = perform_find(w, &op->target);
    SimUnit *u = i == SIZE_MAX ? NULL : &w->units.items[i];

    op->alive = is_alive(u, &op->target);
    switch (op->kind) {
    case OPERATION_READ:
        for (Resource r = 0; r < N_RESOURCES; r++)
            read_control(w, u, op, r);
        break;
    case OPERATION_INSPECT:
        if (op->alive)
            inspect(w, i, op);
        break;
    case OPERATION_SET:
        set(w, u, op, cut_short);
        break;
    case OPERATION_PUT_OVERRIDE:
        /* Writing the file does not ask whether the unit is still there. */
        if (u && u->kind != UNIT_NONE)
            string_replace(&u->knobs[op->resource].override, xstrdup(op->saved[op->resource]));
        break;
    case OPERATION_UNBIND:
        if (u && op->alive)
            unit_write_file(&w->units, u, RESOURCE_MEMS, op->value);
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
        r = memory_move(&w->memory, &p->pages, (double) w->scenario->page_move_bytes * seconds,
                        layout_node_bits(w->model->layout, op->value));
        pages_shares(&w->memory, &p->pages, w->model->jobs[i].memory);
    }
    if (r < 0)
        op->result = error_set(&op->error, r, "the nodes are full");
    p->moving_pages = r > 0;
    return r <= 0;
}
