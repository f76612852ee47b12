#include "policies/balance.h"
#include "policies/memory.h"

/* A full socket counts as having this share of its capacity to spare, so that there is always a ratio. */
#define LEAST_SPARE 0.05

/* A group on trial is free for some of the time, and may not stay. This share of its demand is left out. */
#define TRIAL_DISCOUNT 0.5

static double concentration(const Room *room) {
    const Topology *t = room->snapshot->topology;
    double sum = 0, squares = 0;

    VECTOR_FOREACH(d, t->domains)
        if (d->kind == DOMAIN_SOCKET) {
            double spare = MAX(d->capacity - room->load[d - t->domains.items], LEAST_SPARE * d->capacity);

            sum += spare;
            squares += spare * spare;
        }
    return sum > 0 ? squares / (sum * sum) : 0;
}

/* A copy of the bookings, with less for each group on trial. The caller frees the loads. */
static double *discount_trials(const Room *room) {
    size_t n = room->snapshot->topology->domains.n;
    Room copy = { room->snapshot, room->groups, memcpy(xcalloc(n, sizeof(double)), room->load, n * sizeof(double)) };

    for (const GroupContext *g = room->groups; g < room->groups + room->snapshot->groups.n; g++)
        if (g->history->decision.state == STATE_TRIAL)
            room_book(&copy, g->history->decision.domain, -TRIAL_DISCOUNT * load_history_demand(&g->history->recent));
    return copy.load;
}

static bool can_take(const Room *room, const GroupContext *g, int domain) {
    return room_fits(room, g, load_history_demand(&g->history->recent), domain) && room_suits(g, domain) &&
           memory_stays_near(g, &room->snapshot->topology->domains.items[domain]);
}

int balance_choose(Room *room, const GroupContext *g, double margin) {
    const Topology *t = room->snapshot->topology;
    _cleanup_free_ double *loads = discount_trials(room);
    Room expected = { room->snapshot, room->groups, loads };
    double demand = load_history_demand(&g->history->recent), lowest = concentration(&expected) - margin;
    int own = g->history->decision.domain, best = NO_DOMAIN;

    room_book(room, own, -demand);
    room_book(&expected, own, -demand);
    for (int i = 0; i < (int) t->domains.n; i++) {
        double after;

        if (t->domains.items[i].kind != context_domain(g)->kind)
            continue;
        room_book(&expected, i, demand);
        after = concentration(&expected);
        room_book(&expected, i, -demand);
        if (after < lowest && can_take(room, g, i)) {
            best = i;
            lowest = after;
        }
    }
    room_book(room, own, demand);
    return best;
}
