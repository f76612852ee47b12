#include "engine/group-task.h"
#include "base/log.h"
#include "policies/memory.h"

static void run(Group *g, Host *host, const Placement *c, OperationKind kind, hwloc_const_bitmap_t value) {
    Operation *op = operation_new(kind, &c->target);

    op->value = bitmap_dup(value);
    op->placed = g->task != TASK_INSPECT;
    VECTOR_PUSH(g->task_ops, op);
    host->calls->submit(host, op);
}

static void start(Group *g, Host *host, GroupTask task) {
    _cleanup_bitmap_ hwloc_bitmap_t nodes = NULL;

    g->task = task;
    g->task_void = false;
    if (task == TASK_MOVE_PAGES)
        nodes = memory_target(&g->inspection, &host->topology->domains.items[g->history.decision.domain]);

    VECTOR_FOREACH(c, g->placements) {
        if (task == TASK_INSPECT)
            run(g, host, *c, OPERATION_READ, NULL);
        run(g, host, *c, task == TASK_MOVE_PAGES ? OPERATION_MOVE_PAGES : OPERATION_INSPECT, nodes);
    }
}

static void add_footprint(Footprint *total, const Footprint *part) {
    total->huge_pages |= part->huge_pages;
    VECTOR_FOREACH(share, part->nodes)
        VECTOR_PUSH(total->nodes, *share);
}

static void narrow(hwloc_bitmap_t set, const CpusetState *c) {
    _cleanup_bitmap_ hwloc_bitmap_t allowed = control_allowed(c, c->live);

    hwloc_bitmap_and(set, set, allowed);
}

static char *find_obstacle(const Operation *op) {
    if (op->result < 0)
        return xasprintf("it cannot be inspected: %s", op->error ? op->error : strerror(-op->result));
    if (op->kind == OPERATION_INSPECT)
        return xstrdup(op->obstacle);

    /* Our drop-in would hide the edit when it is reloaded, and we could not tell. */
    for (Resource r = 0; op->target.unit && r < N_RESOURCES; r++) {
        const CpusetState *c = &op->cpusets[r];

        if (!c->override && hwloc_bitmap_iszero(c->live) && !hwloc_bitmap_iszero(c->declared))
            return xstrdup("its unit files restrict its cpuset, but systemd has not been reloaded since");
    }
    return NULL;
}

static void take_inspection(Group *g, const Topology *t, uint64_t now_usec) {
    inspection_clear(&g->inspection);
    string_replace(&g->obstacle, NULL);
    g->inspection = (Inspection){ now_usec, bitmap_dup(t->cpus), .allowed_mems = bitmap_dup(t->mems) };

    VECTOR_FOREACH(p, g->task_ops) {
        const Operation *op = *p;

        if (!g->obstacle) {
            g->obstacle = find_obstacle(op);
            if (g->obstacle && g->placements.n > 1)
                string_replace(&g->obstacle, xasprintf("%s: %s", target_key(&op->target), g->obstacle));
        }
        if (op->result >= 0 && op->kind == OPERATION_READ) {
            narrow(g->inspection.allowed_cpus, &op->cpusets[RESOURCE_CPUS]);
            narrow(g->inspection.allowed_mems, &op->cpusets[RESOURCE_MEMS]);
        }
        add_footprint(&g->inspection.footprint, &op->footprint);
    }
}

/* A failure leaves the old footprint, which shows the pages astray and so prevents binding. */
static void take_footprint(Group *g) {
    VECTOR_FOREACH(op, g->task_ops)
        if ((*op)->result < 0)
            return;

    g->inspection.footprint.nodes.n = 0;
    VECTOR_FOREACH(op, g->task_ops)
        add_footprint(&g->inspection.footprint, &(*op)->footprint);
}

/* Returns the errand that must follow. */
static GroupTask conclude(Group *g, const Host *host, uint64_t now_usec) {
    if (g->task_void)
        return TASK_NONE;

    if (g->task == TASK_MOVE_PAGES) {
        VECTOR_FOREACH(op, g->task_ops)
            if ((*op)->result < 0)
                log_warning("%s: not all pages could be moved: %s.", g->name,
                            (*op)->error ? (*op)->error : strerror(-(*op)->result));
        return TASK_LOCATE_PAGES;
    }

    if (g->task == TASK_LOCATE_PAGES) {
        take_footprint(g);
        g->pages_moved = true;
    } else if (!decision_has_domain(&g->history.decision)) /* or it may have seen our own mask */
        take_inspection(g, host->topology, now_usec);
    return TASK_NONE;
}

static bool is_free(const Group *g) {
    VECTOR_FOREACH(c, g->placements)
        if (!placement_is_clean(*c))
            return false;
    return true;
}

static bool is_moving(const Group *g) {
    return g->cpus && g->history.decision.memory == MEMORY_MOVE;
}

static bool all_done(const Group *g) {
    bool done = true;

    VECTOR_FOREACH(op, g->task_ops) {
        if (g->task_void)
            (*op)->cancelled = true;
        done &= (*op)->done;
    }
    return done;
}

void group_task_advance(Group *g, Host *host, uint64_t now_usec) {
    const Decision *decision = &g->history.decision;

    if (!is_moving(g)) {
        g->pages_moved = false;
        g->task_void |= g->task != TASK_INSPECT;
    }

    while (g->task != TASK_NONE) {
        GroupTask next;

        if (!all_done(g))
            return;
        next = conclude(g, host, now_usec);
        VECTOR_FOREACH(op, g->task_ops)
            operation_free(*op);
        g->task_ops.n = 0;
        g->task = TASK_NONE;
        if (next != TASK_NONE)
            start(g, host, next);
    }

    if (is_moving(g) && !g->pages_moved)
        start(g, host, TASK_MOVE_PAGES);
    else if (g->inspection_asked && decision->inspect && is_free(g)) {
        g->inspection_asked = false;
        start(g, host, TASK_INSPECT);
    } else
        return;

    /* A host may finish operations on the spot. */
    if (g->task_ops.n > 0 && all_done(g))
        group_task_advance(g, host, now_usec);
}
