/* Spilling: when a confined group runs short of CPUs in its domain, its home, it gets the CPUs around that at once, and
 * goes home again when it fits. This takes a look several times a second, and so lies outside policies_decide(), which
 * only learns how much of an interval was spent spilling. */
#pragma once

#include "policies/snapshot.h"

/* The home, an L3 cache, a node, a socket, a pair of sockets and the machine are never all different. */
#define SPILL_LEVELS_MAX 6U

/* A set of CPUs that a group may be given. */
typedef struct SpillLevel {
    hwloc_bitmap_t cpus;
    int domain;      /* the index of the domain whose allowed CPUs these are; -1 for all allowed CPUs */
    bool whole;      /* they are all the CPUs of that domain, or of the host */
    double n_cpus;   /* how many they are */
    double capacity; /* topology_capacity() of them; the caller may raise that of the home */

    /* The caller fills these before each decision, in CPUs. */
    double idle;  /* since the last look; NaN if unknown */
    double taken; /* the load of other work that cannot leave these CPUs */
} SpillLevel;

/* A zeroed Spill has no levels, and belongs to a group that is not confined. */
typedef struct Spill {
    SpillLevel *levels; /* the home first; each includes the one before */
    unsigned n_levels;
    unsigned level;  /* the one that the group should have */
    bool fixed_rate; /* set by the caller: the group gains only CPU time at home, which is not worth a longer wait */

    unsigned full_looks, waiting_looks; /* in a row that found the level full, and the group waiting there */
    double load;                        /* while it spills: what it would use at home, smoothed, in CPUs */
    uint64_t fitted_usec;               /* for how long it would have fitted a lower level */
    uint64_t displaced_usec;            /* when it was last widened, if other work had taken its CPUs; or 0 */
    uint64_t narrowed_usec;             /* when it last went to a lower level; or 0 */
    unsigned relapses;                  /* how often its stay has doubled, for spilling again right after that */
    bool overflowed;                    /* since the last widening, `load` has exceeded the CPUs of the home */
} Spill;

/* Starts a group at home in a domain. The levels are the domains around that, nearest first, as far as the inspection
 * allows them. Without `may_spill`, the home is the only level. */
void spill_begin(Spill *s, const Topology *t, int domain, const Inspection *inspection, bool may_spill);
void spill_clear(Spill *s);

/* Each of these needs only `idle` of the present level. They say whether that level is full, whether a burst is so
 * likely that the next look should come soon, and whether spill_decide() needs a sample of the group. */
bool spill_is_full(const Spill *s);
bool spill_is_urgent(const Spill *s, uint64_t now_usec);
bool spill_needs_sample(const Spill *s);

/* Whether that sample must also say how long the group waits, which can be costly. Needs `idle` of all levels. */
bool spill_needs_waiting(const Spill *s);

/* Takes one look, and sets s->level. `sample` covers the time since the last look. `free_waiting` is sample_waiting()
 * of the unconfined group, and `saving` the factor by which being at home divides its CPU use. */
void spill_decide(Spill *s, const Sample *sample, double free_waiting, double saving, uint64_t now_usec);

/* Takes a look that needed no sample. */
void spill_rest(Spill *s);
