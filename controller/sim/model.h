/* The performance model computes the work that each workload gets done, from its CPUs and the location of its memory.
 * The engine sees only the part of the result that sim/host.c reports. */
#pragma once

#include "sim/demand.h"
#include "sim/scheduler.h"

/* A workload's figures, either per second or summed over time. */
typedef struct Usage {
    double cpus, pressure, throttled; /* seconds of CPU time, of CPU pressure and of throttling */
    double work;                      /* thousands of useful instructions */
    double events[N_EVENTS];          /* every event, whether or not this processor can count it */
} Usage;

/* The model's inputs, output and intermediate results for one workload. */
typedef struct Job {
    /* Inputs */
    Demand demand;
    Pool *pool;               /* the CPUs that the threads may use */
    Pool *former;             /* the pool from before the cpuset was widened, or NULL */
    double lingering;         /* the share of the threads that the scheduler has yet to move out of `former` */
    double overhead;          /* time lost to cold caches or page moves, as a share of the rest */
    double memory[NODES_MAX]; /* the share of the memory on each node */

    Usage rate; /* the output, per second */

    /* Private to the model */
    double threads_per_load;        /* runnable threads for each CPU's worth of a fixed rate, as last committed */
    double runnable, stuck, useful; /* runnable threads, those still in `former`, and CPUs doing useful work */
    double counted_remote;          /* what the processor's remote event counts, per 1,000 instructions */
    /* Per 1,000 instructions: the time in the core and in transfers, the time waiting for memory, and the cache misses.
     * Then the value that model_commit() gives to threads_per_load. */
    double core_nsec, memory_nsec, misses, next_threads_per_load;
    const Spread *spread; /* where the threads run: the pool's spread, or `blend` */
    Spread *blend;        /* a mix of the spreads of `pool` and `former` */
} Job;

typedef struct Model {
    const Scenario *scenario;
    Layout *layout;
    Scheduler scheduler;
    Job *jobs; /* one for each workload */

    bool caches_are_shared;       /* some workload has EvictedMisses= */
    double cache_load[CELLS_MAX]; /* for each L3: the threads that run there, weighted by how much they evict */
    double cache_cores[CELLS_MAX];
} Model;

Model *model_new(const Scenario *s);
void model_free(Model *m);

/* Fills each job's `rate`, without allocating. The same inputs give the same result until model_commit(). */
void model_solve(Model *m);

/* Only places the threads, as model_solve() would, which is much cheaper. Afterwards model_idle_cpus() and
 * model_brief_usage() hold until an input changes. The second leaves out work and events. */
void model_schedule(Model *m);
double model_idle_cpus(const Model *m, hwloc_const_bitmap_t cpus);
Usage model_brief_usage(const Model *m, size_t workload);

/* Makes the next solution start from the last one. A fixed-rate workload's CPU use depends on its speed, which depends
 * on the CPU use of all workloads, so the model iterates from tick to tick. */
void model_commit(Model *m);

/* The latency of a running job's slowest requests in the last solution, in a unit of the model's own. */
double model_latency(const Job *job);

/* What the scenario's processor can count. */
Signal model_signal(const Scenario *s);
