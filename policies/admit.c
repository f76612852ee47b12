#include <math.h>

#include "policies/admit.h"
#include "policies/assignment.h"
#include "policies/saving.h"
#include "policies/trial-runner.h"

/* The age at which an inspection must be repeated. Inspecting walks page tables, so a group that is only advised is
 * inspected less often. */
#define FRESH_INSPECTION_USEC (30 * USEC_PER_SEC)
#define ADVICE_INSPECTION_USEC (5 * USEC_PER_MINUTE)

/* A candidate evicts a placed group only if the candidate's benefit is this many times as large. */
#define EVICTION_FACTOR 2.0

/* Searching for a group to evict is expensive. If more candidates than this are waiting, they search in different
 * passes. */
#define SEARCHES_PER_PASS 16U

/* Each move that may start goes to one of the best few candidates, so only this many are inspected for each. */
#define INSPECTIONS_PER_TURN 4U

/* How long a domain must be overloaded before a group is evicted. Pinned load is measured only every few seconds, and a
 * single measurement may include a group that is in the middle of a move. */
#define CROWDED_USEC (12 * USEC_PER_SEC)

/* The relative speed-up from a move, 0.25 for 25%. The figure comes from a trial if there was one, and is otherwise
 * estimated from the counters. */
static double benefit_per_cpu(const GroupContext *g) {
    const History *h = g->history;

    if (context_always(g))
        return INFINITY;
    return h->verdict.outcome == OUTCOME_GAIN ? h->verdict.gain : saving_expected_gain(h->recent.cycles_lost);
}

/* The gain from a move, in CPUs. */
static double benefit(const GroupContext *g) {
    return benefit_per_cpu(g) * MAX(load_history_demand(&g->history->recent), 0.01);
}

static bool inspection_is_stale(const GroupContext *g) {
    uint64_t at_usec = g->seen->inspection->at_usec;

    return at_usec == 0 ||
           g->snapshot->now_usec - at_usec > (context_only_advised(g) ? ADVICE_INSPECTION_USEC : FRESH_INSPECTION_USEC);
}

/* Leaves the group unconfined, and returns false so that the caller can return "no candidate" in the same statement. */
static bool refuse(GroupContext *g, State state, Rule rule) {
    decide_unconfined(g, state, rule);
    return false;
}

/* Returns true if the measurements call for a move. Otherwise sets the group's decision. */
static bool consider_signal(GroupContext *g) {
    History *h = g->history;
    const Sample *s = &g->seen->sample;
    const LoadHistory *recent = &h->recent;
    uint64_t sustain_usec = h->verdict.outcome == OUTCOME_GAIN ? 0 : g->seen->settings->sustain_usec;
    bool no_remote_counter = !signal_sees_remote(&g->snapshot->signal);

    if (verdict_forbids(&h->verdict, g->snapshot->now_usec, recent->hot_usec >= sustain_usec ? recent->remote_pki : 0))
        return refuse(g, STATE_REJECTED, trial_runner_rejection_rule(h->verdict.outcome));
    if (no_remote_counter && !g->snapshot->signal.counted[EVENT_INSTRUCTIONS] &&
        !load_history_has_progress(recent, g->snapshot))
        return refuse(g, STATE_UNKNOWN, RULE_NO_READING);
    if (!s->populated)
        return refuse(g, STATE_IDLE, RULE_EMPTY);
    if (s->span_usec == 0 || isnan(s->cpus))
        return refuse(g, STATE_UNKNOWN, RULE_NO_READING);
    if (!observation_busy(g->seen))
        return refuse(g, STATE_IDLE, RULE_IDLE);
    if (!no_remote_counter && isnan(g->rates.remote_pki))
        return refuse(g, STATE_UNKNOWN, RULE_NO_READING);
    if (recent->hot_usec == 0)
        return refuse(g, STATE_WATCHING, RULE_QUIET);

    /* Half an interval is added because timers jitter, and five intervals of about a second must count as five
     * seconds. */
    if (recent->hot_usec + s->span_usec / 2 < sustain_usec) {
        decide_unconfined(g, STATE_WATCHING, RULE_SUSTAINING);
        h->decision.inspect = g->seen->inspection->at_usec == 0;
        return false;
    }
    if (trial_lacks_latency(g->seen) && assignment_needs_trial_anywhere(g) && !context_only_advised(g))
        return refuse(g, STATE_UNKNOWN, RULE_NO_READING);
    return true;
}

bool admit_consider(GroupContext *g) {
    History *h = g->history;
    bool always = context_always(g);

    trial_prepare(&h->trial, g->seen, h->recent.hot_usec > 0, trial_runner_measures(g),
                  g->rates.remote_pki / h->recent.remote_pki);

    if (g->seen->held)
        return refuse(g, STATE_HELD, RULE_HELD);
    if (g->seen->stopping)
        return refuse(g, STATE_IDLE, RULE_STOPPING);
    if (g->seen->obstacle) {
        decide_unconfined(g, STATE_SKIPPED, RULE_OBSTACLE);
        h->decision.inspect = (always || h->recent.hot_usec > 0) && inspection_is_stale(g);
        return false;
    }
    if (!always && !consider_signal(g))
        return false;
    /* A group with Policy=always must fit its domain too, so its CPU use has to be known. */
    if (always && g->seen->sample.populated && (g->seen->sample.span_usec == 0 || isnan(g->seen->sample.cpus)))
        return refuse(g, STATE_UNKNOWN, RULE_NO_READING);
    if (g->snapshot->now_usec < h->cool_until_usec)
        return refuse(g, STATE_WATCHING, RULE_COOLING);
    if (g->seen->starting && !g->seen->sample.populated)
        return refuse(g, STATE_IDLE, RULE_EMPTY);
    if (g->seen->starting && !context_only_advised(g))
        return refuse(g, STATE_WATCHING, RULE_STARTING);
    if (g->seen->outside_window && !context_only_advised(g) && assignment_needs_trial_anywhere(g))
        return refuse(g, STATE_WATCHING, RULE_OUTSIDE_WINDOW);
    return true;
}

static bool may_be_evicted(const GroupContext *g) {
    const History *h = g->history;

    return h->decision.state == STATE_PLACED && !context_always(g) &&
           g->snapshot->now_usec - h->assignment.since_usec >= g->seen->settings->dwell_usec;
}

/* Finds the placed group with the least benefit whose eviction would make room for `g`, and the domain that `g` would
 * then get. Returns NULL unless `g` would gain far more than that group does. */
static GroupContext *find_victim(Room *room, const GroupContext *g, int *ret_domain) {
    double most = benefit(g) / EVICTION_FACTOR, shortfall = room_shortfall(room, g);
    GroupContext *victim = NULL;

    for (GroupContext *other = room->groups; other < room->groups + room->snapshot->groups.n; other++) {
        double demand = load_history_demand(&other->history->recent);
        Decision before;
        int domain;

        if (demand < shortfall || !may_be_evicted(other) || benefit(other) > most ||
            (victim && benefit(other) >= benefit(victim)))
            continue;

        before = other->history->decision;
        room_book(room, before.domain, -demand);
        decide_unconfined(other, STATE_WATCHING, RULE_EVICTED);
        domain = room_choose(room, g, 0);
        other->history->decision = before;
        room_book(room, before.domain, demand);

        if (domain != NO_DOMAIN) {
            victim = other;
            *ret_domain = domain;
        }
    }
    return victim;
}

/* A group that has outgrown a domain before it proved any gain would likely do so again. */
static bool may_evict(const History *h) {
    return !h->has_outgrown || h->verdict.outcome == OUTCOME_GAIN;
}

static void wait_for(GroupContext *g, State state, Rule rule, bool inspect) {
    decide_unconfined(g, state, rule);
    g->history->decision.inspect = inspect;
}

static void advise(Room *room, GroupContext *g, int domain) {
    const Decision *before = &g->history->decision;
    double demand = load_history_demand(&g->history->recent);

    /* Keep the earlier advice while that domain still fits, or every small shift in load would change the advice. */
    if (before->state == STATE_ADVISED && room_suits(g, before->domain) && room_fits(room, g, demand, before->domain))
        domain = before->domain;
    room_book(room, domain, demand);
    g->history->decision = (Decision){ STATE_ADVISED, RULE_ADVISED, domain, .inspect = inspection_is_stale(g) };
}

static bool must_queue(const GroupContext *g, bool needs_trial, uint64_t trials, uint64_t moves) {
    return !context_only_advised(g) && (moves == 0 || (needs_trial && trials == 0));
}

/* A domain that spans several L3 caches gains far less than one of them. So a first trial goes to a single one if the
 * group would fit it with what the move may save. */
static int choose_smallest(const Room *room, const GroupContext *g) {
    const Topology *t = g->snapshot->topology;
    const History *h = g->history;
    int domain = room_choose(room, g, 0), hoped_for;

    if (domain == NO_DOMAIN || topology_within(t, &t->domains.items[domain], g->snapshot->signal.boundary) ||
        !assignment_needs_trial(g, domain) || context_only_advised(g) || !h->recent.may_spill ||
        history_has_verdict(h) || h->has_outgrown || h->hopes_to_save)
        return domain;
    hoped_for = room_choose_within_boundary(room, g, h->recent.usual);
    return hoped_for == NO_DOMAIN ? domain : hoped_for;
}

/* Outside TrialWindow=, a larger domain with a proven gain is better than waiting to try the smallest. */
static int choose_domain(const Room *room, const GroupContext *g) {
    int smallest = choose_smallest(room, g), domain = smallest;

    while (domain != NO_DOMAIN && !context_only_advised(g) && assignment_awaits_window(g, domain))
        domain = room_choose(room, g, g->snapshot->topology->domains.items[domain].capacity);
    return domain == NO_DOMAIN ? smallest : domain;
}

/* `trials` and `moves` say how many more of each may start in this pass, and are counted down. */
static void admit(Room *room, GroupContext *g, uint64_t *trials, uint64_t *moves) {
    History *h = g->history;
    int domain = choose_domain(room, g);
    GroupContext *victim = NULL;
    bool trial;

    if (domain == NO_DOMAIN) {
        double largest = room_largest(g);
        const Inspection *inspection = g->seen->inspection;
        /* A new inspection can find more room only if the last one found the group's CPUs restricted. */
        bool restricted =
            inspection->at_usec > 0 && !hwloc_bitmap_isincluded(g->snapshot->topology->cpus, inspection->allowed_cpus);

        if (largest >= load_history_demand(&h->recent) && !context_only_advised(g) && may_evict(h))
            victim = find_victim(room, g, &domain);
        if (!victim) {
            wait_for(g, largest > 0 ? STATE_WATCHING : STATE_SKIPPED, largest > 0 ? RULE_NO_ROOM : RULE_NO_DOMAIN,
                     (restricted || largest == 0) && inspection_is_stale(g));
            return;
        }
    }

    trial = assignment_needs_trial(g, domain);
    if (context_only_advised(g) && g->seen->inspection->at_usec > 0)
        advise(room, g, domain);
    else if (!context_only_advised(g) && assignment_awaits_window(g, domain))
        wait_for(g, STATE_WATCHING, RULE_OUTSIDE_WINDOW, false);
    else if (must_queue(g, trial, *trials, *moves))
        wait_for(g, STATE_WATCHING, RULE_QUEUED, false);
    else if (inspection_is_stale(g))
        wait_for(g, STATE_WATCHING, RULE_INSPECTING, true);
    else if (trial && !trial_runner_is_prepared(g))
        wait_for(g, STATE_WATCHING, RULE_SUSTAINING, false);
    else if (trial && trial_runner_must_wait(room, g, domain)) {
        wait_for(g, STATE_WATCHING, RULE_QUEUED, false);
        --*trials;
    } else {
        if (victim)
            assignment_end(room, victim, STATE_WATCHING, RULE_EVICTED);
        assignment_begin(room, g, domain);
        *trials -= trial;
        --*moves;
    }
}

/* Groups that may be moved come first, so that room which is booked only for advice never keeps them out. */
static int compare_candidates(const void *a, const void *b) {
    const GroupContext *x = *(GroupContext *const *) a, *y = *(GroupContext *const *) b;
    double benefit_x = benefit_per_cpu(x), benefit_y = benefit_per_cpu(y);

    if (context_only_advised(x) != context_only_advised(y))
        return context_only_advised(x) ? 1 : -1;
    if (benefit_x != benefit_y)
        return benefit_x > benefit_y ? -1 : 1;
    return x < y ? -1 : x > y;
}

static bool has_turn_to_evict(const Room *room, const GroupContext *g, size_t n_candidates) {
    uint64_t pass = room->snapshot->now_usec / MAX(room->snapshot->limits.interval_usec, 1U);
    Rule rule = g->history->decision.rule;

    return (rule != RULE_NO_ROOM && rule != RULE_QUEUED) ||
           (pass + (uint64_t) (g - room->groups)) % ((n_candidates + SEARCHES_PER_PASS - 1) / SEARCHES_PER_PASS) == 0;
}

void admit_candidates(Room *room, GroupContext **candidates, size_t n, uint64_t trials) {
    uint64_t moves = room->snapshot->limits.max_trials, inspections = INSPECTIONS_PER_TURN * moves;

    qsort(candidates, n, sizeof(*candidates), compare_candidates);
    for (size_t i = 0; i < n; i++) {
        GroupContext *g = candidates[i];
        bool fits = room_exists(room, g), awaits_inspection = inspections == 0 && inspection_is_stale(g);

        if (fits && must_queue(g, assignment_needs_trial_anywhere(g), trials, awaits_inspection ? 0 : moves))
            wait_for(g, STATE_WATCHING, RULE_QUEUED, false);
        else if (!fits && !has_turn_to_evict(room, g, n))
            wait_for(g, STATE_WATCHING, g->history->decision.rule, false);
        else
            admit(room, g, &trials, &moves);
        if (inspections > 0 && g->history->decision.rule == RULE_INSPECTING)
            inspections--;
    }
}

/* If the groups in a domain together exceed its capacity, returns the busy one that gains least. Otherwise NULL. */
static GroupContext *find_surplus(const Room *room, unsigned domain) {
    double capacity = room->snapshot->topology->domains.items[domain].capacity;
    double load = room->snapshot->pinned_load ? room->snapshot->pinned_load[domain] : 0;
    GroupContext *least = NULL;

    if (room->load[domain] <= ROOM_OVERFLOW * capacity)
        return NULL;

    /* The booked load may be a sum of peaks, which need not coincide. Only the present load justifies an eviction. */
    for (GroupContext *g = room->groups; g < room->groups + room->snapshot->groups.n; g++) {
        if (!g->history->decision.confine || !hwloc_bitmap_isset(context_domain(g)->enclosing, domain))
            continue;
        /* A group that exceeds the domain by itself spills, or is moved or freed by review_assignment(). That
         * relieves the others. */
        if (g->history->recent.load >= capacity || g->seen->spilled > 0)
            return NULL;
        load += g->history->recent.load;
        if (observation_busy(g->seen) && (!least || benefit_per_cpu(g) < benefit_per_cpu(least)))
            least = g;
    }
    return load > ROOM_OVERFLOW * capacity ? least : NULL;
}

void admit_relieve(Room *room) {
    for (unsigned i = 0; i < room->snapshot->topology->domains.n; i++) {
        GroupContext *g = find_surplus(room, i);
        Assignment *assignment = g ? &g->history->assignment : NULL;

        if (!assignment)
            continue;
        if (room->snapshot->now_usec - assignment->last_crowded_usec > 2 * g->seen->sample.span_usec)
            assignment->crowded_since_usec = room->snapshot->now_usec;
        assignment->last_crowded_usec = room->snapshot->now_usec;
        if (room->snapshot->now_usec - assignment->crowded_since_usec >= CROWDED_USEC)
            assignment_end_crowded(room, g, RULE_EVICTED);
    }
}
