#include <float.h>
#include <math.h>

#include "policies/memory.h"
#include "policies/room.h"

/* A cache line transfer within an L3 cache costs about a fifth of one between two, so a move there saves the rest. */
#define L3_SAVED_SHARE 0.8

/* The share of a node that a group may fill under Domain=auto, if the node's socket would serve as well. */
#define NODE_FILL 0.35

/* How far a group's load may stray above that of its trial. */
#define TRIED_LOAD_MARGIN 1.25

static const Domain *domain_at(const Snapshot *snapshot, int index) {
    return &snapshot->topology->domains.items[index];
}

Room room_survey(const Snapshot *snapshot, GroupContext *groups, double *loads) {
    Room room = { snapshot, groups, loads };

    for (size_t i = 0; i < snapshot->topology->domains.n; i++)
        loads[i] = snapshot->pinned_load ? snapshot->pinned_load[i] : 0;
    for (size_t i = 0; i < snapshot->groups.n; i++) {
        const History *h = groups[i].history;

        if (decision_has_domain(&h->decision))
            room_book(&room, h->decision.domain, load_history_demand(&h->recent));
    }
    return room;
}

void room_book(Room *room, int domain, double demand) {
    BITMAP_FOREACH(i, domain_at(room->snapshot, domain)->enclosing)
        room->load[i] += demand;
}

/* Until a group has been inspected, assume that it may run anywhere. */
static hwloc_const_bitmap_t allowed_cpus(const GroupContext *g) {
    return g->seen->inspection->at_usec > 0 ? g->seen->inspection->allowed_cpus : g->snapshot->topology->cpus;
}

double room_capacity(const GroupContext *g, int domain) {
    const Domain *d = domain_at(g->snapshot, domain);
    _cleanup_bitmap_ hwloc_bitmap_t cpus = NULL;

    if (hwloc_bitmap_isincluded(d->cpus, allowed_cpus(g)))
        return d->capacity;
    cpus = bitmap_intersection(d->cpus, allowed_cpus(g));
    return topology_capacity(g->snapshot->topology, cpus);
}

double room_worthwhile_load(const GroupContext *g, double gain, double tried_cpus) {
    _cleanup_bitmap_ hwloc_bitmap_t set = context_cpus(g);
    double capacity = room_capacity(g, g->history->decision.domain), cpus = hwloc_bitmap_weight(set);
    /* A load L does the work of cores + SMT_SIBLING_WORTH * (L - cores) threads that have a core each. This is the L at
     * which that, times 1 + gain, falls to L. */
    double break_even = (capacity - SMT_SIBLING_WORTH * cpus) / fmax(1 / (1 + gain) - SMT_SIBLING_WORTH, DBL_MIN);

    if (!g->seen->settings->spill)
        return capacity;
    return MAX(capacity, MIN(MAX(break_even, TRIED_LOAD_MARGIN * tried_cpus), ROOM_FULL * cpus));
}

bool room_suits(const GroupContext *g, int domain) {
    const Domain *d = domain_at(g->snapshot, domain);
    DomainKind wanted = g->seen->settings->domain;

    if (wanted != DOMAIN_AUTO && wanted != (d->kind == DOMAIN_SOCKET_PAIR ? DOMAIN_SOCKET : d->kind))
        return false;
    return !d->whole && hwloc_bitmap_intersects(d->cpus, allowed_cpus(g)) &&
           !hwloc_bitmap_isincluded(allowed_cpus(g), d->cpus) && memory_allows(g->seen->inspection, d);
}

/* The demand of other groups on those CPUs of a domain that `g` is allowed. Siblings under a parent that allows only
 * part of a domain all compete for that part. */
static double load_on_same_cpus(const Room *room, const GroupContext *g, int domain) {
    double load = 0;

    for (const GroupContext *other = room->groups; other < room->groups + room->snapshot->groups.n; other++) {
        const History *h = other->history;
        _cleanup_bitmap_ hwloc_bitmap_t cpus = NULL;
        int all;

        if (other == g || !decision_has_domain(&h->decision))
            continue;
        cpus = bitmap_intersection(context_domain(other)->cpus, allowed_cpus(other));
        all = hwloc_bitmap_weight(cpus);
        hwloc_bitmap_and(cpus, cpus, domain_at(room->snapshot, domain)->cpus);
        hwloc_bitmap_and(cpus, cpus, allowed_cpus(g));
        load += load_history_demand(&h->recent) * hwloc_bitmap_weight(cpus) / MAX(all, 1);
    }
    return load;
}

static double own_fill_with(const Room *room, double demand, int domain) {
    return (room->load[domain] + demand) / domain_at(room->snapshot, domain)->capacity;
}

/* The highest ratio of load to capacity, with the demand added, in the domain or one that encloses it. A domain that
 * has all of the group's allowed CPUs does not count, since the move adds no load to it. */
static double fill_with(const Room *room, const GroupContext *g, double demand, int domain) {
    double fill = 0;

    BITMAP_FOREACH(i, domain_at(room->snapshot, domain)->enclosing)
        if (!hwloc_bitmap_isincluded(allowed_cpus(g), domain_at(room->snapshot, (int) i)->cpus))
            fill = MAX(fill, own_fill_with(room, demand, (int) i));
    return fill;
}

bool room_fits(const Room *room, const GroupContext *g, double demand, int domain) {
    double limit = g->seen->settings->max_cpu_fill, capacity;

    if (fill_with(room, g, demand, domain) > limit)
        return false;

    capacity = room_capacity(g, domain);
    return capacity == domain_at(room->snapshot, domain)->capacity ||
           demand + load_on_same_cpus(room, g, domain) <= limit * capacity;
}

/* A failed trial rules out domains of the same size and smaller ones, except where a gain has been proven. */
static bool has_failed(const GroupContext *g, const Domain *d) {
    const History *h = g->history;

    return verdict_forbids(&h->other, g->snapshot->now_usec, history_free_pki(h)) && !verdict_proves(&h->verdict, d) &&
           (d->capacity < h->other.capacity || verdict_is_about(&h->other, d));
}

/* Where the costly transfers are those between sockets, a node saves no more of them than its socket does, and has only
 * a part of the memory bandwidth. No trial would show that lack, since the pages move afterwards. */
static bool socket_is_better(const GroupContext *g, double demand, const Domain *d) {
    const Signal *signal = &g->snapshot->signal;
    const Domain *socket;

    if (d->kind != DOMAIN_NODE || demand <= NODE_FILL * d->capacity || g->seen->settings->domain != DOMAIN_AUTO ||
        !signal_sees_remote(signal) || signal->boundary != DOMAIN_SOCKET || verdict_proves(&g->history->verdict, d))
        return false;
    socket = topology_enclosing(g->snapshot->topology, d, DOMAIN_SOCKET);
    return socket && room_suits(g, (int) (socket - g->snapshot->topology->domains.items));
}

/* The cheapest test comes first. */
static bool can_take(const Room *room, const GroupContext *g, double demand, int domain) {
    return own_fill_with(room, demand, domain) <= g->seen->settings->max_cpu_fill &&
           !has_failed(g, domain_at(room->snapshot, domain)) && room_suits(g, domain) &&
           room_fits(room, g, demand, domain) && !socket_is_better(g, demand, domain_at(room->snapshot, domain));
}

bool room_exists(const Room *room, const GroupContext *g) {
    for (int i = 0; i < (int) room->snapshot->topology->domains.n; i++)
        if (can_take(room, g, load_history_demand(&g->history->recent), i))
            return true;
    return false;
}

int room_choose_for(const Room *room, const GroupContext *g, double demand, double above) {
    int best = NO_DOMAIN;
    double best_score = 0;

    for (int i = 0; i < (int) room->snapshot->topology->domains.n; i++) {
        const Domain *d = domain_at(room->snapshot, i),
                     *rival = best == NO_DOMAIN ? NULL : domain_at(room->snapshot, best);
        double score;

        if (d->capacity <= above || (rival && domain_is_smaller(rival, d)) || !can_take(room, g, demand, i))
            continue;

        /* The two terms weigh the same: a domain that holds a tenth more of the group's memory may be a tenth
         * fuller. */
        score = memory_affinity(g->seen->inspection, d) - fill_with(room, g, demand, i);
        if (!rival || domain_is_smaller(d, rival) || score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

int room_choose_within_boundary(const Room *room, const GroupContext *g, double demand) {
    const Snapshot *s = g->snapshot;
    int domain = room_choose_for(room, g, demand * (1 - L3_SAVED_SHARE * g->history->recent.cycles_lost), 0);

    return domain != NO_DOMAIN && topology_within(s->topology, domain_at(s, domain), s->signal.boundary) ? domain
                                                                                                         : NO_DOMAIN;
}

double room_shortfall(const Room *room, const GroupContext *g) {
    double spare = -(double) INFINITY;

    for (int i = 0; i < (int) room->snapshot->topology->domains.n; i++)
        if (!domain_at(room->snapshot, i)->whole)
            spare =
                MAX(spare, g->seen->settings->max_cpu_fill * domain_at(room->snapshot, i)->capacity - room->load[i]);
    return load_history_demand(&g->history->recent) - spare;
}

int room_largest_domain(const GroupContext *g) {
    int best = NO_DOMAIN;
    double largest = 0;

    for (int i = 0; i < (int) g->snapshot->topology->domains.n; i++) {
        double capacity = domain_at(g->snapshot, i)->capacity > largest && room_suits(g, i) ? room_capacity(g, i) : 0;

        if (capacity > largest) {
            best = i;
            largest = capacity;
        }
    }
    return best;
}

double room_largest(const GroupContext *g) {
    int domain = room_largest_domain(g);

    return domain == NO_DOMAIN ? 0 : room_capacity(g, domain) * g->seen->settings->max_cpu_fill;
}
