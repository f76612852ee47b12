#include <math.h>

#include "policies/assignment.h"
#include "policies/memory.h"
#include "policies/trial-runner.h"

#define OUTGROWN_USEC (3 * USEC_PER_SEC)

/* Waiting for CPUs this much more of the time than before the move, for this long. */
#define STARVED_WAITING 0.15
#define STARVED_USEC (5 * USEC_PER_SEC)

#define COOL_DOWN_USEC USEC_PER_MINUTE
#define MOST_DOUBLINGS 6U
#define WORTHWHILE_STAY_USEC (2 * USEC_PER_MINUTE)

/* A trial whose group rests this long frees it until it is busy again. */
#define TRIAL_REST_USEC (10 * USEC_PER_SEC)

static bool is_always(const Subject *g) {
    return g->seen->settings->policy == POLICY_ALWAYS;
}

bool stay_needs_trial(const Subject *g, int domain) {
    const Domain *d = &g->host->topology->domains.items[domain];

    return !is_always(g) && !verdict_proves(&g->history->verdict, d) && !verdict_proves(&g->history->other, d);
}

bool stay_needs_trial_anywhere(const Subject *g) {
    return !is_always(g) && g->history->verdict.outcome != OUTCOME_GAIN && g->history->other.outcome != OUTCOME_GAIN;
}

void stay_begin(Room *room, Subject *g, int domain) {
    History *h = g->history;

    h->stay = (Stay){ g->host->now_usec, room_capacity(g, domain), .free_waiting = h->watch.waiting };
    h->decision = (Decision){ STATE_PLACED, is_always(g) ? RULE_ALWAYS : RULE_PROVEN, domain, .confine = true };
    room_book(room, domain, watch_demand(&h->watch));

    if (verdict_proves(&h->other, subject_domain(g))) {
        Verdict latest = h->verdict;

        h->verdict = h->other;
        h->other = latest;
    }
    if (stay_needs_trial(g, domain))
        proof_begin(g, RULE_TRIAL, h->watch.remote_pki);
    else
        h->trial = (Trial){ 0 };
    watch_restart_streaks(&h->watch);
}

void stay_end(Room *room, Subject *g, State state, Rule rule) {
    History *h = g->history;

    room_book(room, h->decision.domain, -watch_demand(&h->watch));
    if (h->decision.state == STATE_TRIAL)
        proof_suspend(g);
    h->watch.hot_usec = h->watch.steady_usec = 0;
    subject_free(g, state, rule);
}

void stay_cool_down(History *h, uint64_t now_usec) {
    if (h->decision.state == STATE_PLACED && now_usec - h->stay.since_usec > WORTHWHILE_STAY_USEC)
        h->crowdings = 0;
    h->cool_until_usec = now_usec + (COOL_DOWN_USEC << MIN(h->crowdings, MOST_DOUBLINGS));
    h->crowdings++;
}

void stay_end_crowded(Room *room, Subject *g, Rule rule) {
    stay_cool_down(g->history, g->host->now_usec);
    stay_end(room, g, STATE_WATCHING, rule);
}

/* Where the group would go if it were free and had to have more than `above` cores. */
static int choose_anew(Room *room, const Subject *g, double above) {
    double demand = watch_demand(&g->history->watch);
    int domain;

    room_book(room, g->history->decision.domain, -demand);
    domain = room_choose(room, g, above);
    room_book(room, g->history->decision.domain, demand);
    return domain;
}

static void move_to(Room *room, Subject *g, int domain, Rule rule) {
    History *h = g->history;
    double free_waiting = h->stay.free_waiting;

    room_book(room, h->decision.domain, -watch_demand(&h->watch));
    h->watch.remote_pki = h->decision.state == STATE_TRIAL ? h->trial.free_pki : h->verdict.remote_pki;
    h->trial = (Trial){ .measured = watch_has_progress(&h->watch, g->host) };
    stay_begin(room, g, domain);
    h->stay.free_waiting = free_waiting;
    h->stay.grown = rule == RULE_GROWN;
    h->decision.rule = rule;
}

/* Moves a group that needs more CPUs to a larger domain, or failing that frees it. */
static void grow(Room *room, Subject *g) {
    Watch *w = &g->history->watch;
    /* The smoothed figure lags, and this one has held for some seconds. */
    double load = sample_load(&g->seen->sample);
    int larger;

    room_book(room, g->history->decision.domain, MAX(load - watch_demand(w), 0));
    w->peak = MAX(w->peak, load);
    larger = choose_anew(room, g, subject_domain(g)->capacity);
    stay_cool_down(g->history, g->host->now_usec);
    if (larger == NO_DOMAIN)
        stay_end(room, g, STATE_WATCHING, RULE_OUTGROWN);
    else
        move_to(room, g, larger, RULE_GROWN);
}

/* Moves a group to a smaller domain that it has come to fit. Returns whether there is one. */
static bool shrink(Room *room, Subject *g) {
    int domain = choose_anew(room, g, 0);

    if (domain == NO_DOMAIN || !domain_is_smaller(&g->host->topology->domains.items[domain], subject_domain(g)))
        return false;
    move_to(room, g, domain, RULE_SHRUNK);
    return true;
}

/* Returns whether the group lacked CPUs and something was done about it. */
static bool review_room(Room *room, Subject *g) {
    const Sample *s = &g->seen->sample;
    Stay *stay = &g->history->stay;

    if (isnan(s->cpus))
        return false;

    stay->outgrown_usec = sample_load(s) > ROOM_OVERFLOW * stay->capacity ? stay->outgrown_usec + s->span_usec : 0;
    if (stay->outgrown_usec + s->span_usec / 2 >= OUTGROWN_USEC && stay->outgrown_usec > 0) {
        grow(room, g);
        return true;
    }

    /* A trial has its own eye on pressure. */
    if (g->history->decision.state == STATE_PLACED && observation_still_busy(g->seen) &&
        sample_waiting(s) > stay->free_waiting + STARVED_WAITING)
        stay->starved_usec += s->span_usec;
    else
        stay->starved_usec = 0;
    if (stay->starved_usec >= STARVED_USEC) {
        stay_end_crowded(room, g, RULE_STARVED);
        return true;
    }
    return false;
}

/* Inside one EPYC L3 no event shows sharing, so silence there proves nothing. */
static bool sharing_has_ended(const Subject *g) {
    const Signal *signal = &g->host->signal;
    const Watch *w = &g->history->watch;

    return w->quiet_usec > 0 && w->quiet_usec >= g->seen->settings->sustain_usec &&
           (signal->counted[EVENT_LOCAL] || !topology_within(g->host->topology, subject_domain(g), signal->boundary));
}

static void review_trial(Room *room, Subject *g) {
    History *h = g->history;

    if (h->watch.idle_usec >= TRIAL_REST_USEC) {
        stay_end(room, g, STATE_IDLE, RULE_IDLE);
        return;
    }
    if (sharing_has_ended(g)) {
        stay_end(room, g, STATE_WATCHING, RULE_SHARING_ENDED);
        h->trial = (Trial){ 0 };
        return;
    }

    Decision ending = proof_continue(room, g);
    if (!decision_has_stay(&ending))
        stay_end(room, g, ending.state, ending.rule);
    else if (ending.state == STATE_PLACED && ending.memory == MEMORY_STAY)
        /* With less CPU time spent on transfers, it may now fit where it did not. */
        (void) shrink(room, g);
}

static void review_placed(Room *room, Subject *g) {
    History *h = g->history;
    const Settings *settings = g->seen->settings;
    bool dwelt = g->host->now_usec - h->stay.since_usec >= settings->dwell_usec;

    if (is_always(g))
        h->decision.rule = RULE_ALWAYS;
    else if (dwelt && sharing_has_ended(g))
        stay_end(room, g, STATE_WATCHING, RULE_SHARING_ENDED);
    else if (h->watch.idle_usec > 0 && h->watch.idle_usec >= MAX(settings->dwell_usec, settings->sustain_usec))
        stay_end(room, g, STATE_IDLE, RULE_IDLE);
    else if (proof_spread_shows(g) && h->watch.hot_usec > 0 && h->watch.hot_usec >= settings->sustain_usec)
        h->decision.rule = RULE_PARTNER_OUTSIDE;
    else
        h->decision.rule = RULE_PROVEN;

    if (h->decision.state == STATE_PLACED)
        h->decision.memory = memory_decide(g, true);
}

/* Whether the settings, which may just have been reloaded, still call for this stay. */
static bool is_called_for(const Subject *g) {
    const Decision *d = &g->history->decision;

    if (subject_only_advised(g) || !room_suits(g, d->domain))
        return false;
    return d->state == STATE_TRIAL ? !is_always(g) : !stay_needs_trial(g, d->domain);
}

/* A trial in the larger domain is seen through, or it would begin anew whenever the group grew. */
static bool may_go_back(const Subject *g) {
    const History *h = g->history;

    return h->stay.grown && h->decision.state == STATE_PLACED && g->host->now_usec >= h->cool_until_usec;
}

void stay_review(Room *room, Subject *g) {
    if (!is_called_for(g))
        stay_end(room, g, STATE_WATCHING, RULE_SETTINGS);
    else if (!g->seen->sample.populated && !is_always(g))
        stay_end(room, g, STATE_IDLE, RULE_EMPTY);
    else if (review_room(room, g) || (may_go_back(g) && shrink(room, g)))
        return;
    else if (g->history->decision.state == STATE_TRIAL)
        review_trial(room, g);
    else
        review_placed(room, g);
}

bool stay_recheck(Subject *g) {
    History *h = g->history;

    if (h->decision.state != STATE_PLACED || is_always(g) || g->host->now_usec < h->verdict.until_usec ||
        !observation_still_busy(g->seen) || h->decision.memory == MEMORY_MOVE)
        return false;

    h->trial = (Trial){ .measured = watch_has_progress(&h->watch, g->host) };
    proof_begin(g, RULE_RECHECK, h->verdict.remote_pki);
    return true;
}
