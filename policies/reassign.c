#include "policies/reassign.h"
#include "policies/assignment.h"
#include "policies/balance.h"
#include "policies/trial-runner.h"

/* Choosing a domain is expensive, so a placed group looks for a better one only in one pass of this many. */
#define SEARCH_PASSES 16U

/* The margins for balance_choose(): before the pages have moved, and afterwards. */
#define FIRST_IMBALANCE 0.01
#define LATER_IMBALANCE 0.05

/* Moving the pages a second time is worth it only for an imbalance that has lasted this long. */
#define IMBALANCE_USEC (2 * USEC_PER_MINUTE)

/* The footprint from before a trial is trusted for this long. */
#define FOOTPRINT_USEC (15 * USEC_PER_MINUTE)

/* The domain with a capacity over `above` that the group would get if it had none now; or NO_DOMAIN. */
static int choose_anew(Room *room, const GroupContext *g, double above) {
    double demand = load_history_demand(&g->history->recent);
    int domain;

    room_book(room, g->history->decision.domain, -demand);
    domain = room_choose(room, g, above);
    room_book(room, g->history->decision.domain, demand);
    return domain != NO_DOMAIN && assignment_awaits_window(g, domain) ? NO_DOMAIN : domain;
}

static void move_to(Room *room, GroupContext *g, int domain, Rule rule) {
    History *h = g->history;
    Assignment before = h->assignment;

    room_book(room, h->decision.domain, -load_history_demand(&h->recent));
    h->recent.remote_pki = history_free_pki(h);
    h->trial = (Trial){ .measured = trial_runner_measures(g) };
    assignment_begin(room, g, domain);
    h->assignment.free_waiting = before.free_waiting;
    h->assignment.larger_speed = rule == RULE_SHRUNK ? h->recent.speed : 0;
    h->assignment.grown = rule == RULE_GROWN || (rule == RULE_BALANCED && before.grown);
    h->decision.rule = rule;
}

void reassign_larger(Room *room, GroupContext *g) {
    LoadHistory *recent = &g->history->recent;
    /* The smoothed load lags behind a group that has had no way to spill. Its latest sample can be trusted, since the
     * overload has lasted for some seconds. */
    double load = g->seen->spilled > 0 ? recent->load : sample_load(&g->seen->sample);
    int larger;

    room_book(room, g->history->decision.domain, MAX(load - load_history_demand(recent), 0));
    load_history_raise(recent, load);
    g->history->has_outgrown = true;
    g->history->hopes_to_save = false;
    larger = choose_anew(room, g, context_domain(g)->capacity);
    assignment_cool_down(g);
    if (larger == NO_DOMAIN) {
        g->history->assignment.outgrown_domain = g->history->decision.domain;
        assignment_end(room, g, STATE_WATCHING, RULE_OUTGROWN);
    } else
        move_to(room, g, larger, RULE_GROWN);
}

/* Moves a group to a domain, if that is smaller than its own. Returns whether the group moved. */
static bool shrink_to(Room *room, GroupContext *g, int domain) {
    if (domain == NO_DOMAIN || assignment_awaits_window(g, domain) ||
        !domain_is_smaller(&g->snapshot->topology->domains.items[domain], context_domain(g)))
        return false;
    if (assignment_needs_trial(g, domain) && trial_runner_must_wait(room, g, domain))
        return false;
    move_to(room, g, domain, RULE_SHRUNK);
    return true;
}

bool reassign_smaller(Room *room, GroupContext *g) {
    return shrink_to(room, g, choose_anew(room, g, 0));
}

/* Transfers that still cross the counters' boundary would cease in a smaller domain, and a server would need less CPU
 * time there. Only a trial can tell, and spilling limits what a false hope costs. */
static bool may_hope_to_save(const GroupContext *g) {
    const History *h = g->history;

    return !context_always(g) && (!h->has_outgrown || h->verdict.of_cpu_time) && !trial_runner_spread_shows(g);
}

/* Moves the group to a smaller domain that would hold `demand`, or `hoped_demand` less what the move may save. */
static bool shrink_assuming(Room *room, GroupContext *g, double demand, double hoped_demand) {
    History *h = g->history;
    double usual = h->recent.usual;
    int domain = NO_DOMAIN;

    room_book(room, h->decision.domain, -usual);
    if (may_hope_to_save(g))
        domain = room_choose_within_boundary(room, g, hoped_demand);
    if (domain == NO_DOMAIN)
        domain = room_choose_for(room, g, demand, 0);
    room_book(room, h->decision.domain, usual);
    return shrink_to(room, g, domain);
}

/* Whether a placed group may be moved now although it is not short of CPUs. */
static bool has_turn(const Room *room, const GroupContext *g) {
    const History *h = g->history;
    uint64_t now_usec = g->snapshot->now_usec, pass = now_usec / MAX(g->snapshot->limits.interval_usec, 1U);

    return h->decision.state == STATE_PLACED && h->decision.memory != MEMORY_MOVE && h->recent.idle_usec == 0 &&
           (pass + (uint64_t) (g - room->groups)) % SEARCH_PASSES == 0 && now_usec >= h->cool_until_usec &&
           now_usec - h->assignment.since_usec >= g->seen->settings->dwell_usec;
}

/* The smaller domain has to hold the recent peak too, or a load near its size would move to and fro. */
bool reassign_after_peak(Room *room, GroupContext *g) {
    const LoadHistory *recent = &g->history->recent;
    double usual = recent->usual, extra = MAX(load_history_peak(recent) - usual, 0);

    return recent->may_spill && has_turn(room, g) && shrink_assuming(room, g, usual + extra, usual + extra / 2);
}

/* Where transfers pass a line's home node, a gain that was proven on one socket says little about another. */
static int choose_balanced(Room *room, const GroupContext *g, double margin) {
    return g->snapshot->signal.follows_memory || context_always(g) ? NO_DOMAIN : balance_choose(room, g, margin);
}

void reassign_after_gain(Room *room, GroupContext *g) {
    int domain;

    if (reassign_smaller(room, g) || g->snapshot->now_usec > g->seen->inspection->located_usec + FOOTPRINT_USEC)
        return;
    domain = choose_balanced(room, g, FIRST_IMBALANCE);
    if (domain != NO_DOMAIN)
        move_to(room, g, domain, RULE_BALANCED);
}

void reassign_after_imbalance(Room *room, GroupContext *g) {
    uint64_t now_usec = g->snapshot->now_usec, *since_usec = &g->history->assignment.uneven_since_usec;
    int domain;

    if (!has_turn(room, g))
        return;

    domain = choose_balanced(room, g, LATER_IMBALANCE);
    if (domain == NO_DOMAIN)
        *since_usec = 0;
    else if (*since_usec == 0)
        *since_usec = now_usec;
    if (domain == NO_DOMAIN || now_usec - *since_usec < IMBALANCE_USEC)
        return;

    /* Its memory may have grown since it was placed, and be too much to follow. */
    g->history->decision.inspect = g->seen->inspection->located_usec < *since_usec;
    if (!g->history->decision.inspect) {
        assignment_cool_down(g);
        move_to(room, g, domain, RULE_BALANCED);
    }
}
