/* The performance model: from where each workload may run and where its memory is, to what it gets done. This is
 * the truth, of which the engine sees only what sim/host.c hands on. */
#pragma once

#include "sim/demand.h"
#include "sim/scheduler.h"

/* What a workload does in a second, or has done so far. */
typedef struct Usage {
    double cpus, pressure, throttled;
    double work;             /* thousands of useful instructions */
    double events[N_EVENTS]; /* all that happened, whether or not this processor can count them */
} Usage;

typedef struct Job {
    /* Inputs */
    Demand demand;
    Pool *pool;
    Pool *former;             /* where it was until it was freed, or NULL */
    double lingering;         /* the share of its threads that the scheduler has yet to move out of there */
    double overhead;          /* time lost to cold caches or page moves, as a share of the rest */
    double memory[NODES_MAX]; /* shares that add up to 1 */

    Usage rate; /* the output */

    /* The model's own */
    double threads_per_load; /* runnable threads for each CPU's worth of a fixed rate, as last committed */
    double runnable, stuck, useful;
    double crossing; /* remote transfers per 1,000 instructions */
    double core_nsec, memory_nsec, misses, next_threads_per_load;
    const Spread *spread;
    Spread *blend;
} Job;

typedef struct Model {
    const Scenario *scenario;
    Layout *layout;
    Scheduler scheduler;
    Job *jobs; /* one for each workload */
} Model;

Model *model_new(const Scenario *s);
void model_free(Model *m);

/* Fills each job's `rate`. Allocates nothing, and gives the same for the same inputs until model_commit(). */
void model_solve(Model *m);

/* A server's CPU use depends on its speed, and its speed on everybody's CPU use. This closes that loop: the next
 * solution starts from the last. */
void model_commit(Model *m);

/* What the scenario's processor can count. */
Signal model_signal(const Scenario *s);
