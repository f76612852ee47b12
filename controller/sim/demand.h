/* What a workload asks for at a given time. That depends on the scenario and its seed alone, so every run of one
 * scenario meets the same load and the same noise, wherever it puts the workloads. */
#pragma once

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
    N_STREAMS,
} Stream;

typedef struct Demand {
    const Phase *phase;
    double threads; /* that have work, or for a fixed rate that could take some; 0 if it is not running */
    double load;    /* CPUs' worth of requests, for a fixed rate */
    double speed;   /* noise and drift, as a factor */
    double sharing; /* likewise */
} Demand;

/* splitmix64's finaliser. */
static inline uint64_t random_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

/* Close to normal, with mean 0 and deviation 1, and never beyond 3.5. */
double demand_noise(const Scenario *s, size_t workload, Stream stream, uint64_t time_usec);

/* Which of its runs a workload is in, counting from 1; 0 if it is not running. */
uint64_t demand_run(const Workload *w, uint64_t time_usec);

Demand demand_at(const Scenario *s, size_t workload, uint64_t time_usec);
