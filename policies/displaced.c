#include "policies/displaced.h"
#include "policies/judge.h"

/* Work is displaced once this share of a socket is booked. Below that, a neighbour's loss is more likely noise. */
#define DISPLACING_FILL 0.6

/* A gain under the first figure is not worth a neighbour's loss of the second. */
#define MODEST_GAIN 0.16
#define LARGE_LOSS 0.05

/* The margin in standard errors, which is wide because several neighbours are tested after every pair. */
#define SURE 3.0

/* The fewest pairs that show a loss, and the most that are spent on a loss of one standard error. */
#define FEWEST_PAIRS 4
#define DOUBT_PAIRS 8

/* A trial in which the group spilled for more than this share of the time understates the gain. */
#define MOST_SPILLED 0.2

/* Undoing a move whose pages have followed would not give the neighbours back what they lost. */
static bool applies(const Room *room, const GroupContext *g) {
    const Trial *t = &g->history->trial;
    const Domain *socket = context_socket(g);

    return room->load[socket - g->snapshot->topology->domains.items] > DISPLACING_FILL * socket->capacity &&
           t->expected == OUTCOME_NONE && !t->with_memory && trial_spilled_share(t) < MOST_SPILLED &&
           judge_whole_gain(t).value < MODEST_GAIN;
}

static Outcome judge_neighbour(const Trial *t, const Neighbour *neighbour, Outcome outcome) {
    Estimate change = series_estimate(&neighbour->efficiency);

    if (outcome == OUTCOME_NEIGHBOURS || change.value > -LARGE_LOSS)
        return outcome;
    if (neighbour->efficiency.n >= FEWEST_PAIRS && estimate_high(change, SURE) < 0)
        return OUTCOME_NEIGHBOURS;
    return evidence_pairs(&t->evidence) < DOUBT_PAIRS && estimate_high(change, 1) < 0 ? OUTCOME_NONE : outcome;
}

Outcome displaced_judge(const Room *room, const GroupContext *g, Outcome outcome) {
    Trial *t = &g->history->trial;

    if (outcome != OUTCOME_GAIN || !applies(room, g))
        return outcome;

    for (const GroupContext *other = room->groups; other < room->groups + g->snapshot->groups.n; other++) {
        const Neighbour *neighbour = neighbours_find(&t->neighbours, other->seen);

        if (neighbour && !decision_has_domain(&other->history->decision))
            outcome = judge_neighbour(t, neighbour, outcome);
    }
    return judge_neighbour(t, &t->neighbours.rest, outcome);
}
