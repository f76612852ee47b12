#include "engine/group-task.h"
#include "base/log.h"
#include "policies/memory.h"

static void run(Group *g, Host *host, const Claim *c, OperationKind kind, hwloc_const_bitmap_t value) {
    Operation *op = operation_new(kind, &c->target);

    op->value = bitmap_dup(value);
    op->placed = g->errand != ERRAND_INSPECT;
    VECTOR_PUSH(g->errand_ops, op);
    host->calls->submit(host, op);
}

static void start(Group *g, Host *host, Errand errand) {
    _cleanup_bitmap_ hwloc_bitmap_t nodes = NULL;

    g->errand = errand;
    g->errand_void = false;
    if (errand == ERRAND_MOVE_PAGES)
        nodes = memory_target(&g->facts, &host->topology->domains.items[g->history.decision.domain]);

    VECTOR_FOREACH(c, g->claims) {
        if (errand == ERRAND_INSPECT)
            run(g, host, *c, OPERATION_READ, NULL);
        run(g, host, *c, errand == ERRAND_MOVE_PAGES ? OPERATION_MOVE_PAGES : OPERATION_INSPECT, nodes);
    }
}

static void add_footprint(Footprint *total, const Footprint *part) {
    total->huge_pages |= part->huge_pages;
    VECTOR_FOREACH(share, part->nodes)
        VECTOR_PUSH(total->nodes, *share);
}

static void narrow(hwloc_bitmap_t set, const Control *c) {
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
        const Control *c = &op->controls[r];

        if (!c->override && hwloc_bitmap_iszero(c->live) && !hwloc_bitmap_iszero(c->declared))
            return xstrdup("its unit files restrict its cpuset, but systemd has not been reloaded since");
    }
    return NULL;
}

static void take_facts(Group *g, const Topology *t, uint64_t now_usec) {
    facts_clear(&g->facts);
    string_replace(&g->obstacle, NULL);
    g->facts = (Facts){ now_usec, bitmap_dup(t->cpus), .allowed_mems = bitmap_dup(t->mems) };

    VECTOR_FOREACH(p, g->errand_ops) {
        const Operation *op = *p;

        if (!g->obstacle) {
            g->obstacle = find_obstacle(op);
            if (g->obstacle && g->claims.n > 1)
                string_replace(&g->obstacle, xasprintf("%s: %s", target_key(&op->target), g->obstacle));
        }
        if (op->result >= 0 && op->kind == OPERATION_READ) {
            narrow(g->facts.allowed_cpus, &op->controls[RESOURCE_CPUS]);
            narrow(g->facts.allowed_mems, &op->controls[RESOURCE_MEMS]);
        }
        add_footprint(&g->facts.footprint, &op->footprint);
    }
}

/* A failure leaves the old footprint, which shows the pages astray and so prevents binding. */
static void take_footprint(Group *g) {
    VECTOR_FOREACH(op, g->errand_ops)
        if ((*op)->result < 0)
            return;

    g->facts.footprint.nodes.n = 0;
    VECTOR_FOREACH(op, g->errand_ops)
        add_footprint(&g->facts.footprint, &(*op)->footprint);
}

/* Returns the errand that must follow. */
static Errand conclude(Group *g, const Host *host, uint64_t now_usec) {
    if (g->errand_void)
        return ERRAND_NONE;

    if (g->errand == ERRAND_MOVE_PAGES) {
        VECTOR_FOREACH(op, g->errand_ops)
            if ((*op)->result < 0)
                log_warning("%s: not all pages could be moved: %s.", g->name,
                            (*op)->error ? (*op)->error : strerror(-(*op)->result));
        return ERRAND_LOCATE_PAGES;
    }

    if (g->errand == ERRAND_LOCATE_PAGES) {
        take_footprint(g);
        g->pages_moved = true;
    } else if (!decision_has_stay(&g->history.decision)) /* or it may have seen our own mask */
        take_facts(g, host->topology, now_usec);
    return ERRAND_NONE;
}

static bool is_free(const Group *g) {
    VECTOR_FOREACH(c, g->claims)
        if (!claim_is_clean(*c))
            return false;
    return true;
}

static bool is_moving(const Group *g) {
    return g->cpus && g->history.decision.memory == MEMORY_MOVE;
}

static bool all_done(const Group *g) {
    bool done = true;

    VECTOR_FOREACH(op, g->errand_ops) {
        if (g->errand_void)
            (*op)->cancelled = true;
        done &= (*op)->done;
    }
    return done;
}

void errand_advance(Group *g, Host *host, uint64_t now_usec) {
    const Decision *decision = &g->history.decision;

    if (!is_moving(g)) {
        g->pages_moved = false;
        g->errand_void |= g->errand != ERRAND_INSPECT;
    }

    while (g->errand != ERRAND_NONE) {
        Errand next;

        if (!all_done(g))
            return;
        next = conclude(g, host, now_usec);
        VECTOR_FOREACH(op, g->errand_ops)
            operation_free(*op);
        g->errand_ops.n = 0;
        g->errand = ERRAND_NONE;
        if (next != ERRAND_NONE)
            start(g, host, next);
    }

    if (is_moving(g) && !g->pages_moved)
        start(g, host, ERRAND_MOVE_PAGES);
    else if (g->inspection_asked && decision->inspect && is_free(g)) {
        g->inspection_asked = false;
        start(g, host, ERRAND_INSPECT);
    } else
        return;

    /* A host may finish operations on the spot. */
    if (g->errand_ops.n > 0 && all_done(g))
        errand_advance(g, host, now_usec);
}
