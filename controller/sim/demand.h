/* The load that a workload offers at a given time. The load depends only on the scenario and its seed, so every run of
 * a scenario meets the same load and noise, wherever the workloads are placed. */
#pragma once

#include "base/random.h"
#include "sim/scenario.h"

/* Independent sequences of random numbers. */
typedef enum Stream {
    STREAM_SPEED,
    STREAM_LOAD,
    STREAM_SHARING,
    STREAM_BURST,
    STREAM_MULTIPLEXING,
    STREAM_SLOW_DRIFT,
    STREAM_FAST_DRIFT,
    STREAM_SPEED_DRIFT,
    STREAM_LASTING,
    STREAM_OFFSET,
} Stream;

typedef struct Demand {
    const Phase *phase; /* the phase in force */
    double threads;     /* threads with work, or for a fixed rate those available; 0 if not running */
    double load;        /* CPUs' worth of requests, for a fixed rate */
    double speed;       /* noise and drift, as a factor on the workload's speed */
    double sharing;     /* noise, as a factor on the workload's transfers */
} Demand;

/* A random number that depends only on the arguments and the tick. The distribution is close to normal, with mean 0 and
 * standard deviation 1, and lies within +/- 3.5. */
double demand_noise(const Scenario *s, size_t workload, Stream stream, uint64_t time_usec);

/* A random time within a period, fixed for each workload, so that the periods of two workloads are not in step. */
uint64_t demand_offset_usec(const Scenario *s, size_t workload, uint64_t period_usec);

/* The number of the workload's current run, counting from 1; 0 while the workload is not running. */
uint64_t demand_run(const Workload *w, uint64_t time_usec);

Demand demand_at(const Scenario *s, size_t workload, uint64_t time_usec);
