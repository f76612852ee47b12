#include <math.h>

#include "engine/group.h"
#include "policies/decide.h"
#include "policies/sampling.h"

static void drop_aim(Group *g) {
    bitmap_assign(&g->cpus, NULL);
    bitmap_assign(&g->mems, NULL);
}

Group *group_new(const char *name) {
    Group *g = xcalloc(1, sizeof(*g));

    g->name = xstrdup(name);
    g->key = allocated(json_bytes(name));
    g->history = HISTORY_NEW;
    g->seen = (Observation){ g->name, &g->settings, &g->inspection, .sample = sample_unknown() };
    return g;
}

void group_free(Group *g) {
    if (!g)
        return;

    VECTOR_FOREACH(op, g->task_ops)
        operation_free(*op);
    free(g->task_ops.items);
    free(g->placements.items);
    free(g->obstacle);
    free(g->shown_obstacle);
    free(g->unit);
    free(g->name);
    json_decref(g->key);
    inspection_clear(&g->inspection);
    drop_aim(g);
    free(g);
}

static void forget_inspection(Group *g) {
    inspection_clear(&g->inspection);
    string_replace(&g->obstacle, NULL);
    g->task_void = true;
}

void group_restart(Group *g) {
    history_restart(&g->history);
    forget_inspection(g);
    drop_aim(g);
    g->generation++;
    g->unread = true;
    g->seen = (Observation){ g->name, &g->settings, &g->inspection, .sample = sample_unknown() };
}

static const char *find_obstacle(const Group *g, const Host *host, uint64_t now_usec) {
    VECTOR_FOREACH(c, g->placements) {
        const char *obstacle = (*c)->member->problem ? (*c)->member->problem : placement_obstacle(*c, now_usec);

        if (obstacle)
            return obstacle;
    }
    return host->problem;
}

bool group_in_force(const Group *g, Resource r) {
    VECTOR_FOREACH(c, g->placements)
        if (!placement_in_force(*c, r) || !bitmap_equal((*c)->wanted[r], r == RESOURCE_CPUS ? g->cpus : g->mems))
            return false;
    return true;
}

/* Between its turns at the counters, a settled group is taken to do the same for each CPU second. */
static void carry_events(Group *g, Sample *s) {
    if (!isnan(s->events[EVENT_INSTRUCTIONS])) {
        g->unread = false;
        for (Event e = 0; e < N_EVENTS && s->events[EVENT_INSTRUCTIONS] > 0 && s->cpus > 0; e++)
            g->events_per_cpu[e] = s->events[e] / s->cpus;
    } else if (g->counted)
        g->unread = true;
    else if (!g->unread && s->populated && g->events_per_cpu[EVENT_INSTRUCTIONS] > 0) {
        s->carried = true;
        for (Event e = 0; e < N_EVENTS; e++)
            s->events[e] = g->events_per_cpu[e] * s->cpus;
    }
}

static Sample sample_members(Group *g, Host *host, bool beat, uint64_t host_usec) {
    SampleRequest request = {
        .counted = beat || g->unread || !may_skip_counting(&g->settings, &g->history),
        .close = must_sample_promptly(&g->history),
    };
    Sample total = sample_unknown();

    g->seen.stopping = false;
    for (size_t i = 0; i < g->placements.n; i++) {
        Placement *c = g->placements.items[i];
        Sample s;

        request.confined = decision_has_domain(&g->history.decision) || !undo_record_is_empty(&c->record);
        s = c->member->problem ? sample_unknown() : host->calls->sample(host, c->member, request, host_usec);
        g->seen.stopping |= c->member->stopping;
        if (i == 0)
            total = s;
        else
            sample_add(&total, &s);
    }

    carry_events(g, &total);
    g->counted = request.counted;
    return total;
}

void group_observe(Group *g, Host *host, bool held, bool beat, uint64_t host_usec, uint64_t now_usec) {
    const char *obstacle = find_obstacle(g, host, now_usec);
    Sample total = sample_members(g, host, beat, host_usec);

    /* Whatever got in the way may have changed what the group is allowed. */
    g->blocked = obstacle;
    if (obstacle)
        forget_inspection(g);
    else if (total.frozen && !g->cpus)
        obstacle = "it is frozen";

    /* The snapshot is consulted until the next one, and a claim's trouble may not last that long. */
    if (!streq_ptr(g->seen.obstacle, obstacle ? obstacle : g->obstacle)) {
        string_replace(&g->shown_obstacle, xstrdup(obstacle ? obstacle : g->obstacle));
        g->seen.obstacle = g->shown_obstacle;
    }
    g->seen.sample = total;
    g->seen.held = held;
    g->seen.unbound = now_usec < g->unbound_until_usec;
    g->seen.cpus_applied = g->was_in_force && group_in_force(g, RESOURCE_CPUS);
    g->seen.pages_moved = g->pages_moved;
}

/* Nodes without CPUs stay allowed: nothing is gained by taking them away. */
static hwloc_bitmap_t binding(const Group *g, const Topology *t, const Domain *d) {
    hwloc_bitmap_t mems = bitmap_dup(d->mems);

    hwloc_bitmap_or(mems, mems, t->cpuless_mems);
    hwloc_bitmap_and(mems, mems, g->inspection.allowed_mems);
    return mems;
}

void group_aim(Group *g, const Topology *t) {
    const Decision *decision = &g->history.decision;
    const Domain *d;

    if (!decision->confine)
        return;

    d = &t->domains.items[decision->domain];
    g->cpus = bitmap_intersection(d->cpus, g->inspection.allowed_cpus);
    if (decision->memory == MEMORY_BOUND)
        g->mems = binding(g, t, d);
}

void group_direct(Group *g, uint64_t now_usec) {
    bool blocked = false;

    VECTOR_FOREACH(c, g->placements)
        blocked |= (*c)->dead || (*c)->member->stopping || placement_obstacle(*c, now_usec);

    VECTOR_FOREACH(c, g->placements) {
        placement_want(*c, RESOURCE_CPUS, blocked ? NULL : g->cpus);
        placement_want(*c, RESOURCE_MEMS, blocked ? NULL : g->mems);
    }
}
