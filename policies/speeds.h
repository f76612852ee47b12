/* Compares a group's speed sample by sample, where a trial's pairs compare it period by period. A cycle in the load can
 * fool a few pairs, but it does not turn within a second of every move. */
#pragma once

#include "policies/compare.h"

/* Values of sample_speed(), in the order of time. */
typedef struct SpeedSeries {
    Series values;
    double last;
    double step_squares; /* the sum of the squared differences between successive values */
} SpeedSeries;

typedef struct Speeds {
    SpeedSeries spread, together; /* by where the group's threads ran */
} Speeds;

/* A speed that is NaN is left out. */
void speeds_add(SpeedSeries *s, double speed);

/* Halves the weight of the values so far. */
void speeds_fade(SpeedSeries *s);

/* The correlation between successive speeds, from 0 for white noise to 1 for noise that lasts, or a slow cycle. */
double speeds_autocorrelation(const Speeds *s);

/* log(together / spread). The error is infinite unless each has two values. */
Estimate speeds_gain(const Speeds *s);

/* Cohen's d: that gain in standard deviations of one speed. 0 unless each has two values. */
double speeds_effect_size(const Speeds *s);

/* By how many standard errors the group has been faster together than spread. */
static inline double speeds_z_score(const Speeds *s) {
    Estimate gain = speeds_gain(s);

    return gain.value / gain.error;
}
