/* Compares a run with other ways to place the same workloads. docs/simulator.md defines the measures. */
#pragma once

#include "sim/world.h"

/* No placement, plan_pin_everything(), Huddle's run, and in each epoch the best of those and plan_search(). */
typedef enum Strategy {
    STRATEGY_NONE,
    STRATEGY_PIN,
    STRATEGY_HUDDLE,
    STRATEGY_BEST,
    N_STRATEGIES,
} Strategy;

/* Gains are against no placement: 0.25 for 25% better. */
typedef struct WorkloadScore {
    double cpus; /* the average CPU use with no placement */
    double gain[N_STRATEGIES];
    double wait_sec, unplaced_wait_sec; /* the time spent waiting for CPUs under Huddle, and with no placement */
} WorkloadScore;

typedef struct Score {
    double gain[N_STRATEGIES];
    WorkloadScore *workloads;    /* one for each; score_clear() frees the array */
    size_t epochs_beyond_search; /* epochs in which Huddle did clearly better than the search */
} Score;

/* Runs the scenario without Huddle, and compares. `huddle` is a world that has run to the scenario's end. */
Score score_compare(const World *huddle);
void score_clear(Score *score);

/* Huddle's gain as a share of the best; NaN if there was next to nothing to gain. */
double score_share(const Score *score);
