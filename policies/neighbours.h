/* What a trial does to the rest of the host. The other workloads go through the same pairs of periods as the group on
 * trial, and are compared by their instructions per CPU second. */
#pragma once

#include "policies/compare.h"
#include "policies/snapshot.h"

/* So many of the busiest groups are followed by name. All other work on the host counts as one more neighbour. */
#define NAMED_NEIGHBOURS 5

/* Sums over the samples of one period. */
typedef struct NeighbourTally {
    double n, instructions, cpus;
} NeighbourTally;

typedef struct Neighbour {
    uint64_t id;                     /* a hash of the group's name; 0 for none */
    NeighbourTally unplaced, placed; /* in the pair under way */
    Series efficiency;               /* log(placed / free) */
} Neighbour;

typedef struct Neighbours {
    Neighbour named[NAMED_NEIGHBOURS], rest;
    Series total; /* what all of them gain, in CPUs */
} Neighbours;

/* Chooses the groups to follow by name. `own` is the group on trial, here and below. */
void neighbours_choose(Neighbours *n, const Snapshot *snapshot, const Observation *own);

/* NULL unless the group is followed by name, and busy. */
Neighbour *neighbours_find(Neighbours *n, const Observation *seen);

/* Adds the snapshot to the placed or the free period of the pair under way. */
void neighbours_observe(Neighbours *n, const Snapshot *snapshot, const Observation *own, bool placed);

/* Ends the pair. If it is not complete, its samples are discarded. */
void neighbours_end_pair(Neighbours *n, bool complete);

/* Writes who lost, the worst first and as many as fit: "db.service (-12%), other work on the host (-3%)". */
void neighbours_describe(const Neighbours *n, const Snapshot *snapshot, char *text, size_t size);
