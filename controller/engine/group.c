#include <math.h>
#include <time.h>

#include "engine/group.h"
#include "policies/decide.h"
#include "policies/sampling.h"

/* Without PSI, a placed group's waiting is measured only for this long after its CPUs were full. */
#define RECENTLY_FULL_USEC (3 * USEC_PER_SEC)

static void drop_aim(Group *g) {
    bitmap_assign(&g->cpus, NULL);
    bitmap_assign(&g->mems, NULL);
    spill_clear(&g->spill);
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

    VECTOR_FOREACH(op, g->task.ops)
        operation_free(*op);
    free(g->task.ops.items);
    free(g->members.items);
    free(g->placements.items);
    free(g->obstacle);
    free(g->shown_obstacle);
    free(g->unit);
    free(g->lasting);
    free(g->name);
    json_decref(g->key);
    history_track_clear(&g->track);
    inspection_clear(&g->inspection);
    drop_aim(g);
    free(g);
}

static void forget_inspection(Group *g) {
    inspection_clear(&g->inspection);
    string_replace(&g->obstacle, NULL);
    g->task.obsolete = true;
    g->pages_strayed = false;
    g->incomplete_moves = 0;
}

void group_restart(Group *g) {
    history_restart(&g->history);
    forget_inspection(g);
    drop_aim(g);
    g->generation++;
    g->unread = true;
    g->seen = (Observation){ g->name, &g->settings, &g->inspection, .sample = sample_unknown() };
}

/* From when a leaf may be confined. A program sizes its thread pools and pins its threads as it starts. */
static uint64_t ready_usec(const Group *g, const Placement *p) {
    return p->active_usec == 0 || p->dead ? UINT64_MAX : p->active_usec + g->settings.sustain_usec;
}

static bool is_ready(const Group *g, const Placement *p, uint64_t now_usec) {
    /* Timers jitter, and five intervals of a second are meant to make five seconds. */
    return ready_usec(g, p) <= now_usec + MIN(g->seen.sample.span_usec / 2, g->settings.sustain_usec / 10);
}

static bool is_whole_member(const Placement *p) {
    return p->target.id == p->member->target.id;
}

static void note_activity(Placement *p, uint64_t now_usec) {
    if (p->leaf->state != LEAF_ACTIVE || !p->populated)
        p->active_usec = 0;
    else if (p->active_usec == 0)
        p->active_usec = now_usec;
}

/* The first leaf of a member all of whose active leaves must be left alone; or NULL. */
static const Placement *find_blocked_member(const Group *g, uint64_t now_usec) {
    const Placement *first = NULL;
    bool any_clear = false;

    for (size_t i = 0; i < g->placements.n; i++) {
        const Placement *p = g->placements.items[i];
        bool running = p->leaf->state == LEAF_ACTIVE;

        if (placement_obstacle(p, now_usec))
            first = first ? first : p;
        else
            any_clear |= running;

        if (i + 1 < g->placements.n && g->placements.items[i + 1]->member == p->member)
            continue;
        if (first && !any_clear)
            return first;
        first = NULL;
        any_clear = false;
    }
    return NULL;
}

/* What keeps the whole group from being placed, whatever an inspection would find. The caller frees it. */
static char *find_obstacle(const Group *g, const Host *host, uint64_t now_usec) {
    const Placement *p = g->ever_directed ? find_blocked_member(g, now_usec) : NULL;

    VECTOR_FOREACH(m, g->members)
        if ((*m)->problem)
            return xstrdup((*m)->problem);
    if (!p)
        return xstrdup(host->problem);
    if (g->members.n == 1 && is_whole_member(p))
        return xstrdup(placement_obstacle(p, now_usec));
    return xasprintf("%s: %s", target_name(&p->target), placement_obstacle(p, now_usec));
}

bool group_in_force(const Group *g) {
    if (!g->ever_directed)
        return !g->cpus;

    VECTOR_FOREACH(item, g->placements) {
        const Placement *p = *item;
        bool takes_part = is_ready(g, p, g->aimed_usec) && p->backoff.until_usec <= g->aimed_usec;

        if (!g->cpus ? placement_possible_confinement(p, RESOURCE_CPUS) != NULL
                     : takes_part && !bitmap_equal(placement_confinement(p, RESOURCE_CPUS), g->cpus))
            return false;
    }
    return !g->cpus || group_confinement(g, RESOURCE_CPUS);
}

hwloc_const_bitmap_t group_confinement(const Group *g, Resource r) {
    VECTOR_FOREACH(p, g->placements)
        if (placement_confinement(*p, r))
            return placement_confinement(*p, r);
    return NULL;
}

hwloc_const_bitmap_t group_spill_cpus(const Group *g) {
    for (size_t i = 0; g->cpus && i < g->placements.n; i++)
        if (placement_spill_cpus(g->placements.items[i]))
            return placement_spill_cpus(g->placements.items[i]);
    return NULL;
}

void group_count_spilling(Group *g, uint64_t now_usec) {
    hwloc_const_bitmap_t cpus = g->spill.level > 0 || g->was_spilling ? group_spill_cpus(g) : NULL;

    g->was_spilling = cpus;
    if (cpus) {
        g->spilled_usec += now_usec - g->spill_counted_usec;
        g->interval.spill_cpus =
            MAX(g->interval.spill_cpus, (unsigned) (hwloc_bitmap_weight(cpus) - hwloc_bitmap_weight(g->cpus)));
    }
    g->spill_counted_usec = now_usec;
}

static void observe_spilling(Group *g, uint64_t now_usec) {
    group_count_spilling(g, now_usec);
    g->seen.spilled =
        (double) (g->spilled_usec - g->interval.spilled_usec) / (double) MAX(now_usec - g->interval.at_usec, 1U);
    g->seen.spill_cpus = g->interval.spill_cpus;
    g->interval = (typeof(g->interval)){ .at_usec = now_usec, .spilled_usec = g->spilled_usec };
}

const char *group_why_left_out(const Group *g, const Placement *p, uint64_t now_usec) {
    if (!g->cpus || placement_confinement(p, RESOURCE_CPUS))
        return NULL;
    if (p->leaf->state == LEAF_STOPPING)
        return "it is stopping";
    if (!is_ready(g, p, now_usec))
        return "it joins once it has been active for SustainSec=";
    return p->backoff.reason;
}

/* A settled group is not counted in most intervals. Its events are then estimated from its CPU time, at the latest
 * rate. */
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

static bool may_be_confined(const Group *g) {
    for (size_t i = 0; g->ever_directed && i < g->placements.n; i++)
        if (!undo_record_is_empty(&g->placements.items[i]->record))
            return true;
    return decision_has_domain(&g->history.decision);
}

static Sample sample_members(Group *g, Host *host, bool counted, uint64_t host_usec, uint64_t now_usec) {
    SampleRequest request = {
        .confined = may_be_confined(g),
        .counted = counted || g->unread || !may_skip_counting(&g->settings, &g->history),
        .judged = is_near_trial(&g->history),
        .close = must_sample_promptly(&g->history),
        .waiting =
            must_know_waiting(&g->settings, &g->history) || (g->cpus && now_usec < g->full_usec + RECENTLY_FULL_USEC),
    };
    Sample total = sample_unknown(), reported = total;
    OtherWork others = { 0 };
    bool has_progress = false, has_latency = false;
    size_t next = 0;

    VECTOR_FOREACH(m, g->members) {
        Sample s = (*m)->problem ? sample_unknown() : host->calls->sample(host, *m, request, host_usec);

        for (; next < g->placements.n && g->placements.items[next]->member == *m; next++)
            g->placements.items[next]->populated = s.populated;
        /* Members count different things, so one member speaks for all, even while it has no reading. */
        if (!has_progress && settings_count_work(&(*m)->settings))
            sample_take_progress(&reported, &s);
        else if (s.events[EVENT_INSTRUCTIONS] > 0 && s.cpus > 0)
            others = (OtherWork){ others.instructions + s.events[EVENT_INSTRUCTIONS], others.cpus + s.cpus };
        if (!has_latency && (*m)->settings.latency_metric)
            sample_take_latency(&reported, &s);
        has_progress |= settings_count_work(&(*m)->settings);
        has_latency |= (*m)->settings.latency_metric != NULL;
        if (m == g->members.items)
            total = s;
        else
            sample_add(&total, &s);
    }

    g->seen.unreported = has_progress ? others : (OtherWork){ 0 };
    sample_take_progress(&total, &reported);
    sample_take_latency(&total, &reported);
    carry_events(g, &total);
    g->counted = request.counted;
    return total;
}

static void observe_leaves(Group *g, uint64_t now_usec) {
    Observation *seen = &g->seen;

    seen->stopping = false;
    seen->starting = true;
    seen->cpus_applied = g->was_in_force && group_in_force(g);
    VECTOR_FOREACH(item, g->placements) {
        Placement *p = *item;

        note_activity(p, now_usec);
        seen->stopping |= is_whole_member(p) && p->leaf->state == LEAF_STOPPING;
        seen->starting &= !is_ready(g, p, now_usec);
        seen->cpus_applied &= !p->was_reset;
        p->was_reset = false;
    }
}

/* The window of every member must be open. A simulation runs on UTC, so that it is the same everywhere. */
static bool is_outside_window(const Group *g, const Host *host, uint64_t host_usec) {
    time_t sec = (time_t) ((host->epoch_usec + host_usec) / USEC_PER_SEC);
    struct tm tm;

    VECTOR_FOREACH(m, g->members)
        if (window_is_set(&(*m)->settings.trial_window) && (host->simulated ? gmtime_r : localtime_r)(&sec, &tm) &&
            !window_is_open(&(*m)->settings.trial_window, (unsigned) (tm.tm_wday + 6) % 7,
                            (unsigned) (60 * tm.tm_hour + tm.tm_min)))
            return true;
    return false;
}

void group_observe(Group *g, Host *host, bool held, bool counted, uint64_t host_usec, uint64_t now_usec) {
    _cleanup_free_ char *blocker = find_obstacle(g, host, now_usec);
    const char *obstacle = blocker;

    g->seen.sample = sample_members(g, host, counted, host_usec, now_usec);
    observe_spilling(g, now_usec);

    /* The obstacle may be a changed cpuset, so the allowed CPUs must be read again once it has gone. */
    g->blocked = blocker;
    if (blocker)
        forget_inspection(g);
    else
        obstacle = g->seen.sample.frozen && !g->cpus ? "it is frozen; thaw it to have it measured" : g->obstacle;

    /* The snapshot is consulted until the next one, and the obstacle's own text may not last that long. */
    if (!streq_ptr(g->seen.obstacle, obstacle)) {
        string_replace(&g->shown_obstacle, xstrdup(obstacle));
        g->seen.obstacle = g->shown_obstacle;
    }
    g->seen.members = (unsigned) g->members.n;
    g->seen.held = held;
    g->seen.outside_window = is_outside_window(g, host, host_usec);
    g->seen.unbound = now_usec < g->unbound_until_usec;
    g->seen.pages_moved = g->pages_moved;
    g->seen.pages_strayed = g->pages_strayed;
    observe_leaves(g, now_usec);
}

/* Nodes without CPUs stay allowed: nothing is gained by taking them away. */
static hwloc_bitmap_t binding(const Group *g, const Topology *t, const Domain *d) {
    hwloc_bitmap_t mems = bitmap_dup(d->mems);

    hwloc_bitmap_or(mems, mems, t->cpuless_mems);
    hwloc_bitmap_and(mems, mems, g->inspection.allowed_mems);
    return mems;
}

void group_aim(Group *g, const Snapshot *snapshot) {
    GroupContext context = context_of(snapshot, &g->seen, &g->history);
    const Decision *decision = &g->history.decision;

    if (!decision->confine)
        return;

    g->cpus = context_cpus(&context);
    if (decision->memory == MEMORY_BOUND)
        g->mems = binding(g, snapshot->topology, context_domain(&context));
    if (!g->previous.confine || g->previous.domain != decision->domain)
        g->aimed_usec = snapshot->now_usec;
}

bool group_direct(Group *g, uint64_t now_usec) {
    bool has_domain = decision_has_domain(&g->history.decision), confine;

    if (!has_domain && !g->directing)
        return false;

    g->directing = has_domain;
    g->ever_directed = true;
    confine = g->cpus && !find_blocked_member(g, now_usec);
    VECTOR_FOREACH(p, g->placements) {
        note_activity(*p, now_usec);
        confine &= !is_whole_member(*p) || (!(*p)->dead && (*p)->leaf->state != LEAF_STOPPING);
    }

    VECTOR_FOREACH(item, g->placements) {
        Placement *p = *item;
        bool ready = is_ready(g, p, now_usec) && !placement_obstacle(p, now_usec), wanted = confine && ready;

        p->assigned = ready && has_domain;
        p->bindable &= wanted;
        p->located &= ready || !g->cpus;
        bitmap_assign(&p->required[RESOURCE_CPUS], wanted ? g->inspection.allowed_cpus : NULL);
        bitmap_assign(&p->required[RESOURCE_MEMS], wanted ? g->inspection.allowed_mems : NULL);
        placement_want(p, RESOURCE_CPUS, wanted ? g->cpus : NULL);
        placement_spill(p, wanted && g->spill.level > 0 ? g->spill.levels[g->spill.level].cpus : NULL);
        placement_want(p, RESOURCE_MEMS, p->bindable ? g->mems : NULL);
    }
    return true;
}
