/* The statistics of a trial: how placed periods compare with free (unconfined) ones, and how certain the difference
 * is. */
#pragma once

#include "base/macro.h"

/* Sums over the samples of one period. */
typedef struct Tally {
    double n; /* the number of samples; fractional after tally_fade() */
    /* The sums of work per second and its square, of CPUs in use and its square, and of work times CPUs. */
    double work, work_squares, cpus, cpu_squares, products;
    double waiting; /* the sum of sample_waiting() */
} Tally;

/* The logarithm of one figure over several periods, each weighted by its samples. */
typedef struct Series {
    /* The weighted sums of the logarithm of each period's mean, and of the square of that logarithm. */
    double sum, squares;
    double noise; /* the variance of `sum` that the scatter within the periods accounts for */
} Series;

/* One arm of the experiment: all free periods, or all placed ones. */
typedef struct Arm {
    double periods, n; /* the numbers of periods and of samples */
    double waiting;    /* the sum of sample_waiting() */
    Series throughput; /* work per second */
    Series efficiency; /* work per CPU second */
} Arm;

/* log(placed / free) and its standard error. */
typedef struct Estimate {
    double value, error;
} Estimate;

typedef struct Comparison {
    Estimate throughput, efficiency;
    double waiting;   /* the share of time spent waiting for CPUs: placed minus free */
    unsigned periods; /* in both arms together */
} Comparison;

/* Adds one sample: work per second, CPUs in use, and the share of the time spent waiting for a CPU. */
void tally_add(Tally *t, double work, double cpus, double waiting);

/* Halves the weight of the samples so far, so that later ones count for more. */
void tally_fade(Tally *t);

/* Adds a period of at least two samples. */
void arm_add(Arm *arm, const Tally *period);

/* Each arm must hold a period. */
Comparison arms_compare(const Arm *unplaced, const Arm *placed);
