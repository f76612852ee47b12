#include "policies/proof.h"
#include "policies/memory.h"

/* With less of its memory elsewhere than this, moving the pages would not change the verdict. */
#define MEMORY_WORTH_TRYING 0.2

bool proof_spread_shows(const Subject *g) {
    return signal_sees_remote(&g->host->signal) &&
           topology_within(g->host->topology, subject_domain(g), g->host->signal.boundary);
}

Rule proof_rejection_rule(Outcome outcome) {
    return outcome == OUTCOME_PRESSURE ? RULE_PRESSURE : outcome == OUTCOME_LOSS ? RULE_LOSS : RULE_NO_GAIN;
}

void proof_begin(Subject *g, Rule rule, double free_pki) {
    History *h = g->history;

    trial_begin(&h->trial, subject_domain(g)->kind, free_pki);
    h->decision.state = STATE_TRIAL;
    h->decision.rule = rule;
}

/* What the last trial in such a domain showed. */
static Outcome expected_outcome(const History *h) {
    return h->verdict.kind == h->trial.kind && !h->trial.with_memory ? h->verdict.outcome : OUTCOME_NONE;
}

void proof_suspend(Subject *g) {
    History *h = g->history;

    if (expected_outcome(h) != OUTCOME_GAIN) {
        trial_suspend(&h->trial);
        return;
    }

    /* A check that was cut short leaves the verdict standing, but has used up its share of the time. */
    if (h->trial.free_usec > 0)
        verdict_schedule(&h->verdict, g->host->now_usec, h->trial.free_usec);
    h->trial = (Trial){ 0 };
}

static void start_period(Subject *g, bool placed) {
    Decision *d = &g->history->decision;

    trial_switch(&g->history->trial, placed);
    d->confine = placed;
    d->rule = placed ? RULE_TRIAL : RULE_TRIAL_FREE;
    if (d->memory == MEMORY_BOUND)
        d->memory = MEMORY_MOVED;
}

static void record_verdict(Subject *g, Outcome outcome) {
    History *h = g->history;
    const Trial *t = &h->trial;
    const Settings *settings = g->seen->settings;

    h->verdict = (Verdict){
        .outcome = outcome,
        .measured = t->measured,
        .partner_outside = proof_spread_shows(g) && t->placed_pki > MAX(settings->consolidate_above, t->free_pki / 2),
        .kind = t->kind,
        .remote_pki = t->free_pki,
        .basis = verdict_basis(settings),
        .failures = h->verdict.failures,
    };
    if (trial_can_compare(t)) {
        Comparison c = arms_compare(&t->free_arm, &t->placed_arm);

        verdict_set_gain(&h->verdict, &c, settings->min_gain);
        h->stay.free_waiting = t->free_arm.waiting / t->free_arm.n;
    }
    verdict_schedule(&h->verdict, g->host->now_usec, t->free_usec);
    h->trial = (Trial){ 0 };
    h->too_small = 0;
}

/* On EPYC a line travels by way of its home node, so CPUs alone may gain nothing. */
static bool memory_may_help(const Subject *g) {
    return g->host->signal.follows_memory && !g->history->trial.with_memory &&
           g->history->decision.memory == MEMORY_STAY && !memory_refusal(g) &&
           memory_share(g->seen->facts, subject_domain(g)) < 1 - MEMORY_WORTH_TRYING;
}

/* A domain smaller than a socket has less cache and bandwidth too, so a loss there does not speak against the next. */
static bool larger_may_help(const Room *room, const Subject *g) {
    const Domain *d = subject_domain(g);
    int larger = room_choose(room, g, d->capacity);

    return larger != NO_DOMAIN && g->host->topology->domains.items[larger].kind != d->kind &&
           g->host->topology->domains.items[larger].kind != DOMAIN_SOCKET_PAIR;
}

static Decision conclude(const Room *room, Subject *g, Outcome outcome) {
    History *h = g->history;

    if (outcome == OUTCOME_NO_GAIN && memory_may_help(g)) {
        start_period(g, true);
        h->trial.with_memory = true;
        h->trial.placed_arm = (Arm){ 0 };
        return h->decision;
    }
    if ((outcome == OUTCOME_LOSS || outcome == OUTCOME_PRESSURE) && larger_may_help(room, g)) {
        h->too_small = subject_domain(g)->capacity;
        h->verdict.outcome = OUTCOME_NONE;
        h->trial = (Trial){ 0 };
        return (Decision){ .state = STATE_WATCHING, .rule = RULE_OUTGROWN };
    }

    record_verdict(g, outcome);
    if (outcome != OUTCOME_GAIN)
        return (Decision){ .state = STATE_REJECTED, .rule = proof_rejection_rule(outcome) };

    h->decision.state = STATE_PLACED;
    h->decision.rule = RULE_PROVEN;
    h->decision.confine = true;
    return h->decision;
}

/* Returns whether the pages are still on their way, which is no time to judge. */
static bool move_pages_first(Subject *g) {
    Decision *d = &g->history->decision;

    if (!g->history->trial.with_memory || d->memory >= MEMORY_MOVED)
        return false;
    d->memory = memory_decide(g, false);
    return d->memory == MEMORY_MOVE || (d->memory == MEMORY_STAY && !g->seen->cpus_settled);
}

Decision proof_continue(const Room *room, Subject *g) {
    History *h = g->history;
    Trial *t = &h->trial;
    Outcome outcome = OUTCOME_NONE;

    if (t->placed && move_pages_first(g))
        return h->decision;

    switch (trial_observe(t, g->seen, &g->rates, proof_spread_shows(g))) {
    case TRIAL_GOES_ON:
        return h->decision;
    case TRIAL_PRESSED:
        return conclude(room, g, OUTCOME_PRESSURE);
    case TRIAL_STALLED:
        /* While the scheduler keeps the group together of its own accord, being free costs it nothing. */
        return (Decision){ .state = STATE_WATCHING, .rule = t->placed ? RULE_NO_READING : RULE_NOT_SPREAD };
    case TRIAL_PERIOD_OVER:
        break;
    }

    if (trial_can_compare(t)) {
        Comparison c = arms_compare(&t->free_arm, &t->placed_arm);

        outcome = verdict_judge(&c, g->seen->settings->min_gain, expected_outcome(h));
    }
    if (outcome != OUTCOME_NONE)
        return conclude(room, g, outcome);

    start_period(g, !t->placed);
    return h->decision;
}
