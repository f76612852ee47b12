/* The statistics of a trial. Each pair of adjacent periods, one free (unconfined) and one placed, gives one difference.
 * The mean of the differences is the effect of the move, and their scatter tells how certain that is. */
#pragma once

#include "base/macro.h"

/* The least relative standard deviation that is assumed of a sample, however steady the samples are. */
#define NOISE_FLOOR 0.01

/* Sums over the samples of one period. */
typedef struct Tally {
    double n; /* the number of samples; fractional after tally_fade() */
    /* The sums of work per second and its square, of CPUs in use and its square, and of work times CPUs. */
    double work, work_squares, cpus, cpu_squares, products;
    double waiting; /* the sum of sample_waiting() */
    double latency; /* the sum of Sample.latency; 0 without LatencyMetric= */
    /* The sums of Observation.unreported; 0 unless one member counts the work of a group of several. */
    double members_instructions, members_cpus;
} Tally;

/* One figure, with a value for each pair or period. */
typedef struct Series {
    double n, sum, squares; /* the number of values, their sum, and the sum of their squares */
    double noise;           /* the sum of the variances that the scatter within the periods accounts for */
} Series;

/* The mean of a series, and its standard error. */
typedef struct Estimate {
    double value, error;
} Estimate;

/* What some pairs showed. A verdict keeps this, so that a later trial can add to it. */
typedef struct Evidence {
    Series throughput; /* log(placed / free) of work per second */
    Series efficiency; /* the same of work per CPU second */
    Series waiting;    /* the share of time spent waiting for CPUs: placed minus free */
    Series latency;    /* log(placed / free) of the 99th percentile; empty without LatencyMetric= */
    /* log(placed / free) of the instructions per CPU second of the members that count no work, times their share of
     * the group's CPU time; empty without such members. */
    Series members;
} Evidence;

/* Adds one sample: work per second, CPUs in use, the share of the time spent waiting for a CPU, and the latency. */
void tally_add(Tally *t, double work, double cpus, double waiting, double latency);

/* Adds what the members that count no work did in that sample. */
void tally_add_members(Tally *t, double instructions, double cpus);

/* Halves the weight of the samples so far, so that later ones count for more. */
void tally_fade(Tally *t);

/* The logarithm of a period's work per CPU second. */
double tally_efficiency(const Tally *t);

/* A value that is NaN is left out. */
void series_add(Series *s, double value, double variance);

/* The sum of the squared differences between the values and their mean. */
double series_squared_deviations(const Series *s);

/* The error is infinite for an empty series. */
Estimate series_estimate(const Series *s);

/* Two standard errors of the ratio whose logarithm is estimated; 0 if there is no estimate. */
double estimate_uncertainty(Estimate e);

/* The posterior of an effect whose prior has a mean of 0 and this standard deviation, which must be above 0. An
 * estimate from no values stays as it is. */
Estimate estimate_shrink(Estimate e, double prior_deviation);

/* By how many standard errors the mean of `recent` lies above that of `earlier`, given how much the earlier values
 * scattered. 0 if either is empty. */
double series_surprise(const Series *earlier, const Series *recent);

/* Each period must have at least two samples. */
void evidence_add_pair(Evidence *e, const Tally *unplaced, const Tally *placed);

/* Both together. The earlier pairs count for no more than `most_pairs`. */
Evidence evidence_merge(const Evidence *earlier, double most_pairs, const Evidence *recent);

static inline double evidence_pairs(const Evidence *e) {
    return e->throughput.n;
}

/* The ends of an estimate's confidence interval, `errors` standard errors away. */
static inline double estimate_low(Estimate e, double errors) {
    return e.value - errors * e.error;
}

static inline double estimate_high(Estimate e, double errors) {
    return e.value + errors * e.error;
}
