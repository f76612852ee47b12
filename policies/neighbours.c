#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "policies/neighbours.h"

/* A neighbour that uses fewer CPUs than this is too small to measure by itself. */
#define FEWEST_CPUS 0.25

/* The fewest samples in a period. */
#define FEWEST_SAMPLES 3

/* A long name is cut to this many bytes, so that it leaves room for its figure. */
#define NAME_BYTES 80

/* Unknown and extrapolated counts would hide a slowdown. */
static bool is_counted(const Sample *s) {
    return s->events[EVENT_INSTRUCTIONS] > 0 && s->cpus > 0 && !s->carried;
}

static uint64_t id_of(const Observation *seen) {
    return seen->sample.cpus >= FEWEST_CPUS ? hash_text(HASH_SEED, seen->name) | 1 : 0;
}

void neighbours_choose(Neighbours *n, const Snapshot *snapshot, const Observation *own) {
    double cpus[NAMED_NEIGHBOURS] = { 0 };

    *n = (Neighbours){ 0 };
    VECTOR_FOREACH(seen, snapshot->groups) {
        size_t least = 0;

        if (seen == own || id_of(seen) == 0)
            continue;
        for (size_t i = 1; i < NAMED_NEIGHBOURS; i++)
            if (cpus[i] < cpus[least])
                least = i;
        if (seen->sample.cpus > cpus[least]) {
            cpus[least] = seen->sample.cpus;
            n->named[least].id = id_of(seen);
        }
    }
}

Neighbour *neighbours_find(Neighbours *n, const Observation *seen) {
    uint64_t id = id_of(seen);

    ARRAY_FOREACH(neighbour, n->named)
        if (id != 0 && neighbour->id == id)
            return neighbour;
    return NULL;
}

static void add_sample(Neighbour *neighbour, bool placed, double instructions, double cpus) {
    NeighbourTally *t = placed ? &neighbour->placed : &neighbour->unplaced;

    *t = (NeighbourTally){ t->n + 1, t->instructions + instructions, t->cpus + cpus };
}

void neighbours_observe(Neighbours *n, const Snapshot *snapshot, const Observation *own, bool placed) {
    double instructions = snapshot->rest.instructions, cpus = snapshot->rest.cpus;

    VECTOR_FOREACH(seen, snapshot->groups) {
        const Sample *s = &seen->sample;
        Neighbour *named;

        if (seen == own || !is_counted(s))
            continue;
        named = neighbours_find(n, seen);
        if (named)
            add_sample(named, placed, s->events[EVENT_INSTRUCTIONS], s->cpus);
        else {
            instructions += s->events[EVENT_INSTRUCTIONS];
            cpus += s->cpus;
        }
    }
    if (cpus >= FEWEST_CPUS && instructions > 0)
        add_sample(&n->rest, placed, instructions, cpus);
}

/* Adds what the neighbour gained in this pair, in CPUs, to `total`. */
static void end_pair(Neighbour *neighbour, bool complete, Series *total) {
    const NeighbourTally a = neighbour->unplaced, b = neighbour->placed;
    double change, cpus;

    neighbour->unplaced = neighbour->placed = (NeighbourTally){ 0 };
    if (!complete || a.n < FEWEST_SAMPLES || b.n < FEWEST_SAMPLES)
        return;

    change = log(b.instructions / b.cpus) - log(a.instructions / a.cpus);
    cpus = (a.cpus + b.cpus) / (a.n + b.n);
    series_add(&neighbour->efficiency, change, NOISE_FLOOR * NOISE_FLOOR);
    series_add(total, cpus * change, cpus * cpus * NOISE_FLOOR * NOISE_FLOOR);
}

void neighbours_end_pair(Neighbours *n, bool complete) {
    Series pair = { 0 };

    ARRAY_FOREACH(neighbour, n->named)
        end_pair(neighbour, complete, &pair);
    end_pair(&n->rest, complete, &pair);
    if (pair.n > 0)
        series_add(&n->total, pair.sum, pair.noise);
}

static const char *name_of(const Neighbour *neighbour, const Snapshot *snapshot) {
    VECTOR_FOREACH(seen, snapshot->groups)
        if ((hash_text(HASH_SEED, seen->name) | 1) == neighbour->id)
            return seen->name;
    return neighbour->id == 0 ? "other work on the host" : "a group that has since gone";
}

static double change_of(const Neighbour *neighbour) {
    return expm1(series_estimate(&neighbour->efficiency).value);
}

static int compare_neighbours(const void *a, const void *b) {
    return (change_of(a) > change_of(b)) - (change_of(a) < change_of(b));
}

void neighbours_describe(const Neighbours *n, const Snapshot *snapshot, char *text, size_t size) {
    Neighbour all[NAMED_NEIGHBOURS + 1] = { n->rest };
    size_t length = 0;

    memcpy(all + 1, n->named, sizeof(n->named));
    qsort(all, ELEMENTSOF(all), sizeof(*all), compare_neighbours);

    ARRAY_FOREACH(neighbour, all) {
        int added;

        if (length > 0 && estimate_high(series_estimate(&neighbour->efficiency), 2) >= 0)
            continue;
        added = snprintf(text + length, size - length, "%s%.*s (%+.0f%%)", length > 0 ? ", " : "", NAME_BYTES,
                         name_of(neighbour, snapshot), 100 * change_of(neighbour));
        if ((size_t) added >= size - length)
            break;
        length += (size_t) added;
    }
    text[length] = '\0';
}
