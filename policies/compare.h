/* The statistics of a trial: how placed periods compare with free ones, and how sure that is. */
#pragma once

#include "base/macro.h"

/* The samples of one period. */
typedef struct Tally {
    double n;
    double work, work_squares, cpus, cpu_squares, products;
    double waiting;
} Tally;

/* The logarithm of one figure over several periods, each weighted by its samples. */
typedef struct Series {
    double sum, squares;
    double noise; /* the variance of `sum` that the scatter within the periods accounts for */
} Series;

/* All free periods, or all placed ones. */
typedef struct Arm {
    double periods, n;
    double waiting;
    Series throughput; /* work per second */
    Series efficiency; /* work per CPU second */
} Arm;

/* log(placed / free) and its standard error. */
typedef struct Estimate {
    double value, error;
} Estimate;

typedef struct Comparison {
    Estimate throughput, efficiency;
    double waiting; /* how much more of the time it waited for CPUs when placed */
    unsigned periods;
} Comparison;

void tally_add(Tally *t, double work, double cpus, double waiting);

/* Halves the weight of what is there. */
void tally_fade(Tally *t);

/* Adds a period of at least two samples. */
void arm_add(Arm *arm, const Tally *period);

/* Each arm must hold a period. */
Comparison arms_compare(const Arm *unplaced, const Arm *placed);
