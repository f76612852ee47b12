#include "policies/trial-runner.h"
#include "policies/memory.h"

/* If less than this share of a group's memory is outside its domain, moving the pages would not change the verdict. */
#define MEMORY_WORTH_TRYING 0.2

bool trial_runner_spread_shows(const GroupContext *g) {
    return signal_sees_remote(&g->snapshot->signal) &&
           topology_within(g->snapshot->topology, context_domain(g), g->snapshot->signal.boundary);
}

Rule trial_runner_rejection_rule(Outcome outcome) {
    return outcome == OUTCOME_PRESSURE ? RULE_PRESSURE : outcome == OUTCOME_LOSS ? RULE_LOSS : RULE_NO_GAIN;
}

void trial_runner_begin(GroupContext *g, Rule rule, double free_pki) {
    History *h = g->history;

    trial_begin(&h->trial, context_domain(g)->kind, free_pki);
    h->decision.state = STATE_TRIAL;
    h->decision.rule = rule;
}

/* The outcome of the last trial, if that trial was in a similar domain and the group's remote rate has not doubled
 * since. Otherwise OUTCOME_NONE. */
static Outcome expected_outcome(const GroupContext *g) {
    const History *h = g->history;

    if (!verdict_is_about(&h->verdict, context_domain(g)) || h->trial.with_memory ||
        h->trial.free_pki > 2 * h->verdict.remote_pki)
        return OUTCOME_NONE;
    return h->verdict.outcome;
}

void trial_runner_suspend(GroupContext *g) {
    History *h = g->history;

    if (expected_outcome(g) != OUTCOME_GAIN) {
        trial_suspend(&h->trial);
        return;
    }

    /* An interrupted recheck leaves the verdict standing. Its free periods still cost the group some gain, so the next
     * recheck is postponed as after a complete one. */
    if (h->trial.free_usec > 0)
        verdict_schedule(&h->verdict, g->snapshot->now_usec, h->trial.free_usec);
    h->trial = (Trial){ 0 };
}

static void start_period(GroupContext *g, bool placed) {
    Decision *d = &g->history->decision;

    trial_switch(&g->history->trial, placed);
    d->confine = placed;
    d->rule = placed ? RULE_TRIAL : RULE_TRIAL_FREE;
    if (d->memory == MEMORY_BOUND)
        d->memory = MEMORY_MOVED;
}

/* Builds the verdict, and resets the trial. */
static Verdict reach_verdict(GroupContext *g, Outcome outcome) {
    History *h = g->history;
    const Trial *t = &h->trial;
    const Settings *settings = g->seen->settings;
    Verdict v = {
        .outcome = outcome,
        .measured = t->measured,
        .partner_outside =
            trial_runner_spread_shows(g) && t->placed_pki > MAX(settings->consolidate_above, t->free_pki / 2),
        .kind = t->kind,
        .capacity = context_domain(g)->capacity,
        .remote_pki = t->free_pki,
        .basis = verdict_basis(settings),
        .failures = verdict_is_about(&h->other, context_domain(g)) ? h->other.failures : h->verdict.failures,
    };

    if (trial_can_compare(t)) {
        Comparison c = arms_compare(&t->free_arm, &t->placed_arm);

        verdict_set_gain(&v, &c, settings->min_gain);
        h->assignment.free_waiting = t->free_arm.waiting / t->free_arm.n;
    }
    /* A gain that is smaller than the one proven in a larger domain counts as a loss. */
    if (outcome == OUTCOME_GAIN && h->verdict.outcome == OUTCOME_GAIN && v.capacity < h->verdict.capacity &&
        !verdict_is_about(&h->verdict, context_domain(g)) && v.gain + v.uncertainty < h->verdict.gain)
        v.outcome = OUTCOME_LOSS;

    verdict_schedule(&v, g->snapshot->now_usec, t->free_usec);
    h->trial = (Trial){ 0 };
    return v;
}

/* On EPYC a cache line travels by way of its home node, so moving the CPUs without the pages may gain nothing. */
static bool memory_may_help(const GroupContext *g) {
    return g->snapshot->signal.follows_memory && !g->history->trial.with_memory &&
           g->history->decision.memory == MEMORY_STAY && !memory_refusal(g) &&
           memory_share(g->seen->inspection, context_domain(g)) < 1 - MEMORY_WORTH_TRYING;
}

/* A domain smaller than a socket also has less cache and memory bandwidth, so a loss there does not rule out the next
 * larger kind. */
static bool larger_may_help(const Room *room, const GroupContext *g) {
    const Domain *d = context_domain(g);
    int larger = room_choose(room, g, d->capacity);

    return larger != NO_DOMAIN && g->snapshot->topology->domains.items[larger].kind != d->kind &&
           g->snapshot->topology->domains.items[larger].kind != DOMAIN_SOCKET_PAIR;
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

    h->decision.state = STATE_PLACED;
    h->decision.rule = RULE_PROVEN;
    h->decision.confine = true;
}

static Decision conclude(Room *room, GroupContext *g, Outcome outcome) {
    History *h = g->history;
    bool proven_elsewhere = h->verdict.outcome == OUTCOME_GAIN && !verdict_is_about(&h->verdict, context_domain(g));
    Verdict v;

    if (outcome == OUTCOME_NO_GAIN && memory_may_help(g)) {
        start_period(g, true);
        h->trial.with_memory = true;
        h->trial.placed_arm = (Arm){ 0 };
        return h->decision;
    }

    v = reach_verdict(g, outcome);
    if (v.outcome == OUTCOME_GAIN) {
        keep(room, g, &v, proven_elsewhere);
        return h->decision;
    }

    if (proven_elsewhere || (v.outcome != OUTCOME_NO_GAIN && larger_may_help(room, g))) {
        h->other = v;
        if (!proven_elsewhere)
            h->verdict.outcome = OUTCOME_NONE;
        return (Decision){ .state = STATE_WATCHING, .rule = RULE_WRONG_SIZE };
    }
    h->verdict = v;
    return (Decision){ .state = STATE_REJECTED, .rule = trial_runner_rejection_rule(outcome) };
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

Decision trial_runner_continue(Room *room, GroupContext *g) {
    History *h = g->history;
    Trial *t = &h->trial;
    Outcome outcome = OUTCOME_NONE;

    if (t->placed && move_pages_first(room, g))
        return h->decision;

    switch (trial_observe(t, g->seen, &g->rates, trial_runner_spread_shows(g))) {
    case TRIAL_GOES_ON:
        return h->decision;
    case TRIAL_PRESSED:
        return conclude(room, g, OUTCOME_PRESSURE);
    case TRIAL_STALLED:
        /* No verdict is reached. While the scheduler keeps the threads together by itself, the group loses nothing by
         * being unconfined. */
        return (Decision){ .state = STATE_WATCHING, .rule = t->placed ? RULE_NO_READING : RULE_NOT_SPREAD };
    case TRIAL_PERIOD_OVER:
        break;
    }

    if (trial_can_compare(t)) {
        Comparison c = arms_compare(&t->free_arm, &t->placed_arm);

        outcome = verdict_judge(&c, g->seen->settings->min_gain, expected_outcome(g));
    }
    if (outcome != OUTCOME_NONE)
        return conclude(room, g, outcome);

    start_period(g, !t->placed);
    return h->decision;
}
