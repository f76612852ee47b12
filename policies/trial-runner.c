#include <math.h>
#include <stdio.h>

#include "policies/displaced.h"
#include "policies/judge.h"
#include "policies/memory.h"
#include "policies/saving.h"
#include "policies/trial-runner.h"

/* If less than this share of a group's memory is outside its domain, moving the pages would not change the verdict. */
#define MEMORY_WORTH_TRYING 0.2

/* The share of a socket that a group may fill, for its pages to move before a gain is proven. The second applies if the
 * CPUs alone have gained a little. */
#define MEMORY_FILL 0.5
#define HOPEFUL_MEMORY_FILL 0.7

/* On EPYC, a group with so high a Trial.promise gains mostly by moving its pages, and spends its time on transfers more
 * than on memory. So it may fill this much. Arm's counters do not tell the two apart. */
#define LARGE_PROMISE 0.4
#define PROMISING_MEMORY_FILL 1.2

/* Pages are costly to move and are not moved back, so they follow only if the CPUs alone lose less than this. A group
 * that fills so little of a socket that it cannot exhaust the bandwidth risks less, and may lose more. */
#define NEUTRAL_LOSS 0.06
#define SMALL_FILL 0.35
#define SMALL_NEUTRAL_LOSS 0.10

/* A trial has its domain to itself for this long, which is enough for most. From then on the scatter of its pairs is
 * known, and since their order is random, another trial beside it adds to that scatter but cannot bias it. */
#define TURN_USEC USEC_PER_MINUTE

/* The counters give the cost of a transfer only roughly, so the gain may be this many times what they suggest. */
#define PROMISE_FACTOR 2.0

/* Threads have spread once this share of their transfers is remote. */
#define SPREAD_SHARE 0.25

/* A fall in sample_speed() that counts against a smaller domain. */
#define LOWER_SPEED 0.03

/* How long a candidate's own count of work may take to give a reading, before its trial goes by instructions. */
#define SOURCE_WAIT_USEC (15 * USEC_PER_SEC)

bool trial_runner_spread_shows(const GroupContext *g) {
    return signal_sees_remote(&g->snapshot->signal) &&
           topology_within(g->snapshot->topology, context_domain(g), g->snapshot->signal.boundary);
}

Rule trial_runner_rejection_rule(Outcome outcome) {
    switch (outcome) {
    case OUTCOME_LOSS:
        return RULE_LOSS;
    case OUTCOME_PRESSURE:
        return RULE_PRESSURE;
    case OUTCOME_INCONCLUSIVE:
        return RULE_INCONCLUSIVE;
    case OUTCOME_NEIGHBOURS:
        return RULE_NEIGHBOURS;
    case OUTCOME_LATENCY:
        return RULE_LATENCY;
    default:
        return RULE_NO_GAIN;
    }
}

bool trial_runner_measures(const GroupContext *g) {
    return load_history_has_progress(&g->history->recent, g->snapshot) &&
           !(sample_progress_is_slow(&g->seen->sample) && g->snapshot->signal.counted[EVENT_INSTRUCTIONS]);
}

bool trial_runner_is_prepared(const GroupContext *g) {
    const History *h = g->history;
    bool awaits_source = settings_count_work(g->seen->settings) &&
                         !load_history_has_progress(&h->recent, g->snapshot) && h->recent.hot_usec < SOURCE_WAIT_USEC &&
                         !trial_has_pairs(&h->trial);

    return trial_is_prepared(&h->trial) && !awaits_source;
}

bool trial_runner_must_wait(const Room *room, const GroupContext *g, int domain) {
    hwloc_const_bitmap_t cpus = g->snapshot->topology->domains.items[domain].cpus;

    for (const GroupContext *other = room->groups; other < room->groups + g->snapshot->groups.n; other++)
        if (other != g && other->history->decision.state == STATE_TRIAL &&
            g->snapshot->now_usec < other->history->trial.since_usec + TURN_USEC &&
            hwloc_bitmap_intersects(cpus, context_domain(other)->cpus))
            return true;
    return false;
}

/* The verdict that a trial in the group's domain adds to: one about a like domain, by the same measure of work, and
 * from a time when the group shared about as much. NULL if there is none. */
static const Verdict *earlier_verdict(const GroupContext *g) {
    const History *h = g->history;
    const Verdict *v = verdict_is_about(&h->verdict, context_domain(g)) ? &h->verdict : &h->other;

    if (!verdict_is_about(v, context_domain(g)) || evidence_pairs(&v->evidence) < 2 ||
        v->measured != h->trial.measured || h->trial.free_pki > 2 * v->remote_pki)
        return NULL;
    return v;
}

void trial_runner_begin(GroupContext *g, Rule rule, double free_pki) {
    History *h = g->history;
    double proven = h->verdict.outcome == OUTCOME_GAIN ? h->verdict.gain : 0;
    const Verdict *earlier;

    trial_begin(&h->trial, g->snapshot, g->seen, context_domain(g)->kind, free_pki);
    h->trial.since_usec = g->snapshot->now_usec;
    h->trial.promise = pow((1 + proven) * (1 + saving_expected_gain(h->recent.cycles_lost)), PROMISE_FACTOR) - 1;
    earlier = trial_has_pairs(&h->trial) || h->trial.with_memory ? NULL : earlier_verdict(g);
    if (earlier) {
        h->trial.earlier = earlier->evidence;
        h->trial.expected = earlier->outcome;
    }
    h->decision.state = STATE_TRIAL;
    h->decision.rule = rule;
}

void trial_runner_suspend(GroupContext *g) {
    History *h = g->history;

    if (!verdict_proves(&h->verdict, context_domain(g))) {
        trial_suspend(&h->trial);
        return;
    }

    /* An interrupted recheck leaves the verdict standing. Its free periods still cost the group some gain, so the next
     * recheck is postponed as after a complete one. */
    if (h->trial.free_usec > 0)
        verdict_schedule(&h->verdict, g->snapshot->now_usec, h->trial.free_usec);
    h->trial = (Trial){ 0 };
}

static void follow_period(History *h) {
    Decision *d = &h->decision;

    if (d->confine == h->trial.placed)
        return;
    d->confine = h->trial.placed;
    d->rule = d->confine ? RULE_TRIAL : RULE_TRIAL_FREE;
    if (d->memory == MEMORY_BOUND)
        d->memory = MEMORY_MOVED;
}

/* Once the pages are on one domain's nodes, a free period is slower than the group was before, and the pairs overstate
 * the gain. So the gain is capped by a comparison with the free periods from before the pages moved. */
static void cap_gain(Verdict *v, const Trial *t, const Verdict *last) {
    Estimate before = series_estimate(&t->before_memory), after = series_estimate(&t->after_memory),
             cap = { after.value - before.value, hypot(after.error, before.error) };

    if (t->expected != OUTCOME_NONE && last->with_memory) {
        v->with_memory = true;
        if (last->gain < v->gain) {
            v->gain = last->gain;
            v->uncertainty = last->uncertainty;
        }
    } else if (t->with_memory && expm1(cap.value) < v->gain && isfinite(cap.error)) {
        verdict_take_estimate(v, cap);
        if (v->outcome == OUTCOME_GAIN && estimate_high(cap, 1) < 0)
            v->outcome = OUTCOME_NO_GAIN;
    }
}

static bool is_proven_in_larger(const GroupContext *g) {
    const Verdict *v = &g->history->verdict;

    return v->outcome == OUTCOME_GAIN && context_domain(g)->capacity < v->capacity &&
           !verdict_is_about(v, context_domain(g));
}

/* The two gains may not compare, since pages that moved after the first trial slow the free periods of the second. So
 * where work is counted in instructions, the move to the smaller domain must not have lowered the speed either. */
static bool gains_less_than_in_larger(const GroupContext *g, const Verdict *v) {
    const History *h = g->history;
    Estimate speed = series_estimate(&h->trial.speeds.together.values);

    return v->gain + v->uncertainty / 2 < h->verdict.gain ||
           (!v->measured && isfinite(speed.error) && speed.value < h->assignment.larger_speed - LOWER_SPEED);
}

static void name_losers(Verdict *v, const Trial *t, const Snapshot *snapshot) {
    double members = series_estimate(&t->evidence.members).value;

    if (t->members_share > 0 && t->cpus * members < MIN(series_estimate(&t->neighbours.total).value, 0))
        (void) snprintf(v->neighbours, sizeof(v->neighbours), "its own members that report no progress (%+.0f%%)",
                        100 * expm1(members / t->members_share));
    else
        neighbours_describe(&t->neighbours, snapshot, v->neighbours, sizeof(v->neighbours));
}

/* Builds the verdict, and resets the trial. */
static Verdict reach_verdict(GroupContext *g, Outcome outcome) {
    History *h = g->history;
    const Trial *t = &h->trial;
    const Settings *settings = g->seen->settings;
    const Verdict *last = verdict_is_about(&h->other, context_domain(g)) ? &h->other : &h->verdict;
    bool confirmed = outcome == OUTCOME_GAIN && verdict_proves(last, context_domain(g));
    Verdict v = {
        .outcome = outcome,
        .measured = t->measured,
        .partner_outside =
            trial_runner_spread_shows(g) && t->placed_pki > MAX(settings->consolidate_above, t->free_pki / 2),
        .kind = t->kind,
        .capacity = context_domain(g)->capacity,
        .remote_pki = t->free_pki,
        .basis = verdict_basis(settings),
        .members = g->seen->members,
        .failures = last->failures,
        .confirmations = confirmed ? last->confirmations + 1 : 0,
        .with_memory = t->with_memory,
        .home_saving = trial_saving(t),
        .home_cpus = t->home_cpus.n > 0 ? exp(series_estimate(&t->home_cpus).value) : 0,
        .spilled = trial_spilled_share(t),
        .evidence = trial_evidence(t),
    };

    if (confirmed)
        v.home_cpus = MAX(v.home_cpus, last->home_cpus);
    verdict_set_gain(&v, settings->min_gain);
    cap_gain(&v, t, last);
    /* The same work at a higher speed takes less CPU time, and the speed scatters far less than the load. */
    if (v.of_cpu_time)
        v.home_saving = MAX(v.home_saving, exp(estimate_low(speeds_gain(&t->speeds), 1)));
    if (outcome == OUTCOME_NEIGHBOURS)
        name_losers(&v, t, g->snapshot);
    if (t->cpus > 0)
        h->assignment.free_waiting = t->free_waiting;

    if (v.outcome == OUTCOME_GAIN && is_proven_in_larger(g) && gains_less_than_in_larger(g, &v))
        v.outcome = OUTCOME_LOSS;

    verdict_schedule(&v, g->snapshot->now_usec, t->free_usec);
    h->trial = (Trial){ 0 };
    return v;
}

static double most_memory_fill(const GroupContext *g) {
    const Trial *t = &g->history->trial;

    if (g->snapshot->signal.boundary == DOMAIN_L3 && t->promise > LARGE_PROMISE)
        return PROMISING_MEMORY_FILL;
    return t->evidence.efficiency.sum > 0 ? HOPEFUL_MEMORY_FILL : MEMORY_FILL;
}

/* A group that is freed again is left with the bandwidth of the nodes that its pages moved to. So those must be all of
 * a socket's, and the group must not be too large for them. */
static bool bandwidth_suffices(const GroupContext *g) {
    const Domain *socket = context_socket(g);

    return hwloc_bitmap_isincluded(socket->mems, context_domain(g)->mems) &&
           g->history->trial.cpus <= most_memory_fill(g) * socket->capacity;
}

static double neutral_loss(const GroupContext *g) {
    return g->history->trial.cpus < SMALL_FILL * context_socket(g)->capacity ? SMALL_NEUTRAL_LOSS : NEUTRAL_LOSS;
}

/* A domain smaller than a socket also has less cache and memory bandwidth, so a failure there does not rule out the
 * next larger kind. */
static bool larger_may_help(const Room *room, const GroupContext *g) {
    const Domain *d = context_domain(g);
    int larger = room_choose(room, g, d->capacity);

    return larger != NO_DOMAIN && g->snapshot->topology->domains.items[larger].kind != d->kind &&
           g->snapshot->topology->domains.items[larger].kind != DOMAIN_SOCKET_PAIR;
}

/* A transfer within one L3 cache passes no home node. So if a promised gain fails to show there, the cache is more
 * likely too small than the pages too far. */
static bool larger_comes_first(const Room *room, const GroupContext *g) {
    return g->snapshot->signal.boundary == DOMAIN_L3 && context_domain(g)->kind == DOMAIN_L3 &&
           trial_is_promising(&g->history->trial) && larger_may_help(room, g);
}

/* Pages that stay behind can hide a gain, since the group's own pages were local to each thread while it was free. On
 * EPYC a cache line also travels by way of its home node. A short job would have its pages moved anew in each run. */
static bool memory_may_help(const Room *room, const GroupContext *g) {
    const History *h = g->history;

    if (h->trial.with_memory || h->trial.interrupted || h->trial.expected != OUTCOME_NONE ||
        h->decision.memory != MEMORY_STAY || h->has_outgrown || !bandwidth_suffices(g))
        return false;
    return !memory_refusal(g) && memory_bytes_to_move(g) > 0 &&
           memory_share(g->seen->inspection, context_domain(g)) < 1 - MEMORY_WORTH_TRYING &&
           !displaced_may_lose(room, g) && !larger_comes_first(room, g);
}

static void keep(Room *room, GroupContext *g, const Verdict *v, bool proven_elsewhere) {
    History *h = g->history;
    double saving = verdict_saving(v) / verdict_saving(&h->verdict);

    /* The recorded peaks come from free periods, in which the group needed more CPU time than it will from now on. */
    if (saving > 1) {
        room_book(room, h->decision.domain, -load_history_demand(&h->recent));
        h->recent.peak /= saving;
        h->recent.previous_peak /= saving;
        room_book(room, h->decision.domain, load_history_demand(&h->recent));
    }
    if (proven_elsewhere)
        h->other = h->verdict;
    h->verdict = *v;
    h->assignment.capacity = room_worthwhile_load(g, v->gain, v->home_cpus);
    h->assignment.speed = h->recent.speed;

    h->decision.state = STATE_PLACED;
    h->decision.rule = RULE_PROVEN;
    h->decision.confine = true;
}

static Decision conclude(Room *room, GroupContext *g, Outcome outcome) {
    History *h = g->history;
    bool proven_elsewhere = h->verdict.outcome == OUTCOME_GAIN && !verdict_is_about(&h->verdict, context_domain(g));
    Verdict v = reach_verdict(g, outcome);

    if (v.outcome == OUTCOME_GAIN) {
        keep(room, g, &v, proven_elsewhere);
        return h->decision;
    }

    if (proven_elsewhere || (v.outcome != OUTCOME_INCONCLUSIVE && larger_may_help(room, g))) {
        verdict_postpone(&v);
        h->other = v;
        /* An older failure in the larger domain is due for a new trial too, which adds to its evidence. */
        if (verdict_is_about(&h->verdict, context_domain(g)))
            h->verdict.outcome = OUTCOME_NONE;
        else if (!proven_elsewhere)
            h->verdict.until_usec = g->snapshot->now_usec;
        return (Decision){ .state = STATE_WATCHING, .rule = RULE_WRONG_SIZE };
    }
    h->verdict = v;
    return (Decision){ .state = STATE_REJECTED, .rule = trial_runner_rejection_rule(v.outcome) };
}

/* Starts the page move of a trial with memory. Returns true until the pages have arrived, since samples from that time
 * would distort the result. */
static bool move_pages_first(const Room *room, GroupContext *g) {
    Decision *d = &g->history->decision;

    if (!g->history->trial.with_memory || d->memory >= MEMORY_MOVED)
        return false;
    d->memory = memory_decide(room->groups, g, false);
    return d->memory == MEMORY_MOVE || (d->memory == MEMORY_STAY && !g->seen->cpus_applied);
}

/* A group that now shares less never reaches the remote rate of its verdict. If that ended the recheck, the group would
 * at once be placed again, by a verdict that no longer holds. */
static bool has_spread_in_recheck(const GroupContext *g) {
    const History *h = g->history;

    return !h->trial.placed && verdict_proves(&h->verdict, context_domain(g)) && trial_runner_spread_shows(g) &&
           h->recent.hot_usec > 0 && g->rates.remote_pki >= SPREAD_SHARE * g->rates.sharing_pki;
}

Decision trial_runner_continue(Room *room, GroupContext *g) {
    History *h = g->history;
    Trial *t = &h->trial;
    Outcome outcome;
    bool neutral, may_try_memory;

    /* The source has turned out to be slow, or has failed. */
    if (t->measured && !trial_runner_measures(g) && g->snapshot->signal.counted[EVENT_INSTRUCTIONS])
        trial_restart_with_instructions(t, g->snapshot, g->seen);
    if (t->placed && move_pages_first(room, g))
        return h->decision;

    switch (trial_observe(t, g->snapshot, g->seen, &g->rates, trial_runner_spread_shows(g))) {
    case TRIAL_GOES_ON:
        follow_period(h);
        return h->decision;
    case TRIAL_PRESSED:
        return conclude(room, g, OUTCOME_PRESSURE);
    case TRIAL_STALLED:
        if (has_spread_in_recheck(g) && trial_lower_free_pki(t, h->recent.remote_pki))
            return h->decision;
        /* No verdict is reached. While the scheduler keeps the threads together by itself, the group loses nothing by
         * being unconfined. */
        return (Decision){ .state = STATE_WATCHING, .rule = t->placed ? RULE_NO_READING : RULE_NOT_SPREAD };
    case TRIAL_PAIR_OVER:
        break;
    }

    outcome = displaced_judge(room, g, judge_trial(t, g->seen->settings));
    if (outcome == OUTCOME_NONE && is_proven_in_larger(g) && judge_cannot_beat(t, h->verdict.gain))
        outcome = OUTCOME_NO_GAIN;
    neutral = judge_cpus_are_neutral(t, outcome, neutral_loss(g)) ||
              (g->snapshot->signal.follows_memory && outcome == OUTCOME_NO_GAIN);
    may_try_memory = (neutral || judge_cpus_may_be_neutral(t, outcome, neutral_loss(g))) && memory_may_help(room, g);
    if (neutral && may_try_memory)
        trial_restart_with_memory(t, g->snapshot, g->seen);
    else if (outcome != OUTCOME_NONE && !may_try_memory)
        return conclude(room, g, outcome);
    else
        trial_next_pair(t, g->snapshot, g->seen);
    follow_period(h);
    return h->decision;
}
