/* Looks at the CPUs of confined groups between steps, and widens or narrows their cpusets as policies/spill.h says. A
 * look costs one reading for the whole host. Only a group whose CPUs are full, or that spills, is read itself. */
#include <math.h>

#include "base/log.h"
#include "engine/state.h"

/* The time between looks while some group's CPUs are nearly full, and otherwise. The kernel reports idle time in steps
 * of 10 ms, so a shorter span would be mostly noise. */
#define URGENT_LOOK_USEC (100 * USEC_PER_MSEC)
#define CALM_LOOK_USEC (250 * USEC_PER_MSEC)

/* Many groups have the same levels, so each domain's idle time is added up once in a look. */
static double idle_cpus(Engine *e, const SpillLevel *l) {
    size_t slot = l->domain < 0 ? e->host->topology->domains.n : (size_t) l->domain;

    if (!l->whole)
        return e->host->calls->idle_cpus(e->host, l->cpus);
    if (e->idle.items[slot] < 0)
        e->idle.items[slot] = e->host->calls->idle_cpus(e->host, l->cpus);
    return e->idle.items[slot];
}

/* The load of the pinned threads and the other groups that are held within a domain. */
static double taken_cpus(const Engine *e, const Group *g, int domain) {
    double load = e->host->pinned_load ? e->host->pinned_load[domain] : 0;

    VECTOR_FOREACH(item, e->awake) {
        const Group *other = *item;

        if (other != g && other->cpus && other->spill.level == 0 &&
            hwloc_bitmap_isset(e->host->topology->domains.items[other->history.decision.domain].enclosing,
                               (unsigned) domain))
            load += other->history.recent.load;
    }
    return load;
}

static Sample sample_briefly(Engine *e, const Group *g, bool waiting) {
    Sample total = sample_unknown();

    VECTOR_FOREACH(m, g->members) {
        Sample s = e->host->calls->sample_briefly(e->host, *m, waiting, e->now_usec - e->epoch_usec);

        sample_add(&total, &s);
    }
    return total;
}

/* Returns whether the group's level has changed. */
static bool look_at(Engine *e, Group *g) {
    Spill *s = &g->spill;
    unsigned before = s->level;
    _cleanup_free_ char *cpus = NULL;
    Sample sample;

    s->levels[s->level].idle = idle_cpus(e, &s->levels[s->level]);
    if (spill_is_full(s))
        g->full_usec = e->now_usec;
    if (!spill_needs_sample(s)) {
        spill_rest(s);
        return false;
    }

    for (unsigned i = 0; i < s->n_levels; i++) {
        s->levels[i].idle = idle_cpus(e, &s->levels[i]);
        s->levels[i].taken = i < s->level ? taken_cpus(e, g, s->levels[i].domain) : 0;
    }
    sample = sample_briefly(e, g, spill_needs_waiting(s));
    spill_decide(s, &sample, g->history.assignment.free_waiting, history_saving(&g->history), e->now_usec);
    if (s->level == before)
        return false;

    g->spills += before == 0;
    cpus = bitmap_format(s->levels[s->level].cpus);
    log_debug("%s uses %.1f CPUs, and %s CPUs %s.", g->name, sample.cpus,
              s->level > before ? "spills onto" : "returns to", cpus);
    return true;
}

bool spilling_look(Engine *e) {
    size_t n_slots = e->host->topology ? e->host->topology->domains.n + 1 : 0;
    bool changed = false, urgent = false, any = false;

    VECTOR_RESERVE(e->idle, n_slots);
    for (size_t i = 0; i < n_slots; i++)
        e->idle.items[i] = -1;

    VECTOR_FOREACH(item, e->awake) {
        Group *g = *item;

        if (!g->cpus || g->spill.n_levels == 0)
            continue;
        if (!any)
            e->host->calls->read_idle(e->host, e->now_usec - e->epoch_usec);
        any = true;
        group_count_spilling(g, e->now_usec);
        if (group_confinement(g, RESOURCE_CPUS))
            changed |= look_at(e, g);
        urgent |= spill_is_urgent(&g->spill, e->now_usec);
    }

    e->look_period_usec = !any ? 0 : urgent ? URGENT_LOOK_USEC : CALM_LOOK_USEC;
    return changed;
}

void spilling_follow(Engine *e, Group *g) {
    bool may_spill = g->settings.spill;

    if (!g->cpus) {
        if (g->spill.n_levels > 0)
            spill_clear(&g->spill);
        return;
    }

    if (g->spill.n_levels == 0 || !bitmap_equal(g->spill.levels[0].cpus, g->cpus) ||
        g->spill.levels[0].domain != g->history.decision.domain || (g->spill.n_levels > 1) != may_spill)
        spill_begin(&g->spill, e->host->topology, g->history.decision.domain, &g->inspection, may_spill);
    g->spill.levels[0].capacity = g->history.assignment.capacity;
    g->spill.fixed_rate = g->history.decision.rule != RULE_ALWAYS && g->history.verdict.of_cpu_time;
    if (e->look_period_usec == 0)
        e->look_period_usec = URGENT_LOOK_USEC;
}
