#include "policies/assignment.h"
#include "policies/trial-runner.h"

/* The first cool-down, how often its length may double, and how long an assignment must last to reset the doubling. */
#define COOL_DOWN_USEC USEC_PER_MINUTE
#define MOST_DOUBLINGS 6U
#define WORTHWHILE_ASSIGNMENT_USEC (30 * USEC_PER_MINUTE)

bool assignment_needs_trial(const GroupContext *g, int domain) {
    const Domain *d = &g->snapshot->topology->domains.items[domain];

    return !context_always(g) && !verdict_proves(&g->history->verdict, d) && !verdict_proves(&g->history->other, d);
}

bool assignment_needs_trial_anywhere(const GroupContext *g) {
    return !context_always(g) && g->history->verdict.outcome != OUTCOME_GAIN &&
           g->history->other.outcome != OUTCOME_GAIN;
}

void assignment_begin(Room *room, GroupContext *g, int domain) {
    History *h = g->history;

    h->assignment = (Assignment){ g->snapshot->now_usec, .free_waiting = h->recent.waiting, .speed = h->recent.speed };
    h->decision = (Decision){ STATE_PLACED, context_always(g) ? RULE_ALWAYS : RULE_PROVEN, domain, .confine = true };
    room_book(room, domain, load_history_demand(&h->recent));

    if (verdict_proves(&h->other, context_domain(g))) {
        Verdict latest = h->verdict;

        h->verdict = h->other;
        h->other = latest;
    }
    if (assignment_needs_trial(g, domain)) {
        trial_runner_begin(g, RULE_TRIAL, h->recent.remote_pki);
        h->assignment.capacity = room_worthwhile_load(g, h->trial.promise, 0);
    } else {
        h->trial = (Trial){ 0 };
        h->assignment.capacity = context_always(g) ? room_capacity(g, domain)
                                                   : room_worthwhile_load(g, h->verdict.gain, h->verdict.home_cpus);
    }
    load_history_restart_streaks(&h->recent);
}

void assignment_end(Room *room, GroupContext *g, State state, Rule rule) {
    History *h = g->history;

    room_book(room, h->decision.domain, -load_history_demand(&h->recent));
    if (h->decision.state == STATE_TRIAL)
        trial_runner_suspend(g);
    h->recent.hot_usec = h->recent.steady_usec = 0;
    decide_unconfined(g, state, rule);
}

void assignment_cool_down(GroupContext *g) {
    History *h = g->history;
    uint64_t now_usec = g->snapshot->now_usec;

    if (h->decision.state == STATE_PLACED &&
        now_usec - h->assignment.since_usec > WORTHWHILE_ASSIGNMENT_USEC + 2 * h->assignment.spilled_usec)
        h->crowdings = 0;
    h->cool_until_usec = now_usec + (COOL_DOWN_USEC << MIN(h->crowdings, MOST_DOUBLINGS));
    h->crowdings++;
}

void assignment_end_crowded(Room *room, GroupContext *g, Rule rule) {
    assignment_cool_down(g);
    assignment_end(room, g, STATE_WATCHING, rule);
}
