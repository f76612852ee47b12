/* Moves cache lines between two CPUs a known number of times, and counts what the receiving one sees. */
#pragma once

#include "host/counters/pmu.h"
#include "policies/topology.h"

/* In each round the partner writes a set of lines, and the observer then does one of these. */
typedef enum Access {
    ACCESS_PRIVATE, /* writes as many lines of its own, so that nothing moves */
    ACCESS_WRITE,
    ACCESS_READ,
    N_ACCESSES,
} Access;

/* The CPUs for the experiments. Each is -1 if there is none. */
typedef struct PingPongCpus {
    int observer; /* the CPU whose events are counted */
    int near;     /* on another core, as close as there is one within the boundary */
    int far;      /* beyond the boundary, and in another socket or else another node if there is one */
} PingPongCpus;

typedef struct PingPong {
    uint64_t accesses;       /* that the observer made */
    double access_nsec;      /* in the median round */
    double events[N_EVENTS]; /* for each access; NaN if not counted, or if the counters were taken */
    double ghz;              /* the observer's clock rate; NaN if cycles were not counted */
} PingPong;

/* Chooses among the CPUs `allowed`. `boundary` is the kind of domain whose crossing the events count as remote. */
PingPongCpus ping_pong_choose_cpus(const Topology *t, DomainKind boundary, hwloc_const_bitmap_t allowed);

/* Runs one experiment, which takes about a second at most. Gives -ETIMEDOUT after four seconds if a CPU is too busy to
 * take its turn. */
int ping_pong_run(const Pmu *pmu, int observer, int partner, Access access, PingPong *ret);
