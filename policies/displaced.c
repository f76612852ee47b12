#include "policies/displaced.h"
#include "policies/judge.h"

/* Work is displaced once this share of a socket is booked. Below that, a neighbour's loss is more likely noise. */
#define DISPLACING_FILL 0.5

/* A gain under the first figure is not worth a neighbour's loss of the second. */
#define MODEST_GAIN 0.16
#define LARGE_LOSS 0.05

/* Once its pages have moved, freeing a group leaves it slower than it was before. So less counts as modest. */
#define MODEST_MEMORY_GAIN 0.09

/* Margins in standard errors. The first is wide because several neighbours are tested after every pair. */
#define SURE 3.0
#define LIKELY 2.0

/* The fewest pairs that show a loss, and the most that are spent on a loss of one standard error. */
#define FEWEST_PAIRS 4
#define DOUBT_PAIRS 8

/* A trial in which the group spilled for more than this share of the time understates the gain. */
#define MOST_SPILLED 0.2

static bool applies(const Room *room, const GroupContext *g) {
    const Trial *t = &g->history->trial;
    const Domain *socket = context_socket(g);

    return room->load[socket - g->snapshot->topology->domains.items] > DISPLACING_FILL * socket->capacity &&
           t->expected == OUTCOME_NONE && trial_spilled_share(t) < MOST_SPILLED &&
           judge_whole_gain(t).value < (t->with_memory ? MODEST_MEMORY_GAIN : MODEST_GAIN);
}

/* Whether a neighbour has lost much, by so many standard errors and in so many pairs at least. */
static bool loses(const Neighbour *neighbour, double errors, double pairs) {
    Estimate change = series_estimate(&neighbour->efficiency);

    return neighbour->efficiency.n >= pairs && change.value <= -LARGE_LOSS && estimate_high(change, errors) < 0;
}

static bool any_loses(const Room *room, const GroupContext *g, double errors, double pairs) {
    Neighbours *neighbours = &g->history->trial.neighbours;

    for (const GroupContext *other = room->groups; other < room->groups + g->snapshot->groups.n; other++) {
        const Neighbour *neighbour = neighbours_find(neighbours, other->seen);

        if (neighbour && !decision_has_domain(&other->history->decision) && loses(neighbour, errors, pairs))
            return true;
    }
    return loses(&neighbours->rest, errors, pairs);
}

Outcome displaced_judge(const Room *room, const GroupContext *g, Outcome outcome) {
    if (outcome != OUTCOME_GAIN || !applies(room, g))
        return outcome;
    if (any_loses(room, g, SURE, FEWEST_PAIRS))
        return OUTCOME_NEIGHBOURS;
    return evidence_pairs(&g->history->trial.evidence) < DOUBT_PAIRS && any_loses(room, g, 1, 1) ? OUTCOME_NONE
                                                                                                 : OUTCOME_GAIN;
}

bool displaced_may_lose(const Room *room, const GroupContext *g) {
    return applies(room, g) && any_loses(room, g, LIKELY, 1);
}
