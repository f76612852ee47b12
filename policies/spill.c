#include <math.h>

#include "policies/room.h"
#include "policies/spill.h"

/* These are shares of the load that fills a level. Above the first, a burst would fill the level before a slow look
 * found it. Below the second, a group fits again; the gap keeps a load at the limit from going to and fro. */
#define URGENT_SHARE 0.7
#define FITTING_SHARE 0.95

/* Less than this many idle CPUs is measuring error. */
#define SOME_CPUS 0.5

/* A group waits if it does so this much more of the time than it did while free. */
#define ADDED_WAITING 0.1

/* A group is held back by cpu.max if it is throttled for this share of the time. */
#define THROTTLED_SHARE 0.02

/* A single look is too short to tell a shortage from noise. */
#define CONFIRMING_LOOKS 2U

#define SMOOTHING_USEC (300 * USEC_PER_MSEC)

/* How long a group must fit before it is narrowed. That time doubles whenever the group has to spill again within
 * RELAPSE_USEC. */
#define FITTED_USEC USEC_PER_SEC
#define RELAPSE_USEC (3 * USEC_PER_SEC)
#define MOST_DOUBLINGS 6U

/* The requests that open a burst wait for the widening, a few tenths of a second. If bursts are less than this far
 * apart, those are a hundredth of all requests, and set the 99th percentile of latency. For a server, the time
 * doubles several times over if the last burst needed more CPUs than its home has. */
#define FREQUENT_BURST_USEC USEC_PER_MINUTE
#define BURST_DOUBLINGS 3U

/* SpillLevel.taken may not show new work for this long. */
#define UNMEASURED_USEC (12 * USEC_PER_SEC)

/* Takes over `cpus`. */
static void add_level(Spill *s, const Topology *t, int domain, hwloc_bitmap_t cpus) {
    s->levels[s->n_levels++] = (SpillLevel){
        .cpus = cpus,
        .domain = domain,
        .whole = bitmap_equal(cpus, domain < 0 ? t->cpus : t->domains.items[domain].cpus),
        .n_cpus = hwloc_bitmap_weight(cpus),
        .capacity = topology_capacity(t, cpus),
        .idle = NAN,
    };
}

/* The smallest domain around a level that adds an allowed CPU to it; or -1. */
static int next_domain(const Topology *t, const SpillLevel *inner, const Inspection *inspection) {
    int best = -1;

    BITMAP_FOREACH(i, t->domains.items[inner->domain].enclosing) {
        _cleanup_bitmap_ hwloc_bitmap_t cpus = inspection_allowed_part(inspection, &t->domains.items[i]);

        if (!bitmap_equal(cpus, inner->cpus) &&
            (best < 0 || t->domains.items[i].capacity < t->domains.items[best].capacity))
            best = (int) i;
    }
    return best;
}

void spill_begin(Spill *s, const Topology *t, int domain, const Inspection *inspection, bool may_spill) {
    spill_clear(s);
    s->levels = xcalloc(SPILL_LEVELS_MAX, sizeof(*s->levels));
    do
        add_level(s, t, domain, inspection_allowed_part(inspection, &t->domains.items[domain]));
    while (may_spill && s->n_levels < SPILL_LEVELS_MAX - 1 &&
           (domain = next_domain(t, &s->levels[s->n_levels - 1], inspection)) >= 0);

    if (may_spill && inspection->allowed_cpus &&
        !bitmap_equal(s->levels[s->n_levels - 1].cpus, inspection->allowed_cpus))
        add_level(s, t, -1, bitmap_dup(inspection->allowed_cpus));
}

void spill_clear(Spill *s) {
    for (unsigned i = 0; i < s->n_levels; i++)
        hwloc_bitmap_free(s->levels[i].cpus);
    free(s->levels);
    *s = (Spill){ 0 };
}

static double busy(const SpillLevel *l) {
    return l->n_cpus - l->idle;
}

/* The load that fills a level. With SMT, threads slow each other down long before they have to wait. */
static double full_load(const SpillLevel *l) {
    return MIN(ROOM_FULL * l->n_cpus, l->capacity);
}

static bool can_widen(const Spill *s) {
    return s->level + 1 < s->n_levels;
}

bool spill_is_full(const Spill *s) {
    return busy(&s->levels[s->level]) >= full_load(&s->levels[s->level]);
}

static bool narrowed_within(const Spill *s, uint64_t span_usec, uint64_t now_usec) {
    return s->narrowed_usec > 0 && now_usec - s->narrowed_usec < span_usec;
}

bool spill_is_urgent(const Spill *s, uint64_t now_usec) {
    return can_widen(s) && (busy(&s->levels[s->level]) >= URGENT_SHARE * full_load(&s->levels[s->level]) ||
                            narrowed_within(s, FREQUENT_BURST_USEC, now_usec));
}

bool spill_needs_sample(const Spill *s) {
    return s->level > 0 || (can_widen(s) && spill_is_full(s));
}

/* On a host that is busy all over, a group waits wherever it runs. */
bool spill_needs_waiting(const Spill *s) {
    const SpillLevel *l = &s->levels[s->level];

    return busy(l) >= ROOM_FULL * l->n_cpus && s->levels[s->n_levels - 1].idle - l->idle >= SOME_CPUS;
}

void spill_rest(Spill *s) {
    s->full_looks = s->waiting_looks = 0;
}

static bool is_short_of_cpus(Spill *s, const Sample *sample, double free_waiting) {
    bool limited = sample->throttled >= THROTTLED_SHARE || sample->cpus >= ROOM_FULL * sample->cpu_limit;
    bool waits = spill_needs_waiting(s) && sample_waiting(sample) > fmax(free_waiting, 0) + ADDED_WAITING;

    if (!can_widen(s) || !spill_is_full(s) || limited) {
        spill_rest(s);
        return false;
    }

    s->full_looks++;
    s->waiting_looks = waits ? s->waiting_looks + 1 : 0;
    return s->waiting_looks >= CONFIRMING_LOOKS ||
           (s->full_looks >= CONFIRMING_LOOKS && sample->cpus >= full_load(&s->levels[s->level]));
}

/* A level that is nearly as busy as the present one would only put off the relief. */
static void widen(Spill *s, const Sample *sample, uint64_t now_usec) {
    const SpillLevel *from = &s->levels[s->level];

    do
        s->level++;
    while (can_widen(s) && !(s->levels[s->level].idle - from->idle >= MAX(SOME_CPUS, from->n_cpus / 4)));

    if (s->fixed_rate && s->waiting_looks > 0 && narrowed_within(s, FREQUENT_BURST_USEC, now_usec))
        s->relapses = MIN(s->relapses + (s->overflowed ? BURST_DOUBLINGS : 1), MOST_DOUBLINGS);
    else if (s->narrowed_usec > 0)
        s->relapses = narrowed_within(s, RELAPSE_USEC, now_usec) ? MIN(s->relapses + 1, MOST_DOUBLINGS) : 0;
    s->overflowed = false;
    s->load = sample->cpus;
    s->displaced_usec = sample->cpus < URGENT_SHARE * full_load(from) ? now_usec : 0;
    s->narrowed_usec = s->fitted_usec = 0;
    spill_rest(s);
}

/* Unconfined work leaves a level when a confined group needs it, so the level need not have room for all of the group
 * already. It need have no idle CPU at all if the group's other CPUs have none either. */
static bool fits(const Spill *s, const SpillLevel *l, uint64_t now_usec) {
    bool unmeasured = s->displaced_usec > 0 && now_usec - s->displaced_usec < UNMEASURED_USEC;
    double taken = unmeasured ? busy(l) : MIN(l->taken, busy(l));

    return s->load <= FITTING_SHARE * full_load(l) && s->load + taken <= ROOM_FULL * l->n_cpus &&
           (l->idle >= MIN(SOME_CPUS, l->n_cpus / 8) || s->levels[s->level].idle - l->idle < SOME_CPUS);
}

void spill_decide(Spill *s, const Sample *sample, double free_waiting, double saving, uint64_t now_usec) {
    unsigned lowest = 0;

    if (is_short_of_cpus(s, sample, free_waiting)) {
        widen(s, sample, now_usec);
        return;
    }
    if (s->level == 0 || isnan(sample->cpus))
        return;

    s->load +=
        (sample->cpus / saving - s->load) * (double) sample->span_usec / (double) (sample->span_usec + SMOOTHING_USEC);
    s->overflowed |= s->load > ROOM_OVERFLOW * s->levels[0].n_cpus;
    while (lowest < s->level && !fits(s, &s->levels[lowest], now_usec))
        lowest++;
    s->fitted_usec = lowest < s->level ? s->fitted_usec + sample->span_usec : 0;
    if (s->fitted_usec < FITTED_USEC << s->relapses)
        return;

    s->level = lowest;
    s->narrowed_usec = now_usec;
    s->fitted_usec = 0;
    spill_rest(s);
}
