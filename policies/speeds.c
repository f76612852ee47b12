#include <math.h>

#include "policies/speeds.h"

/* The correlation between successive speeds is taken to hold between speeds up to so many samples apart. */
#define CORRELATED_SAMPLES 4

void speeds_add(SpeedSeries *s, double speed) {
    if (isnan(speed))
        return;
    if (s->values.n > 0)
        s->step_squares += (speed - s->last) * (speed - s->last);
    s->last = speed;
    series_add(&s->values, speed, 0);
}

void speeds_fade(SpeedSeries *s) {
    s->values = (Series){ s->values.n / 2, s->values.sum / 2, s->values.squares / 2, 0 };
    s->step_squares /= 2;
}

static bool can_compare(const Speeds *s) {
    return s->spread.values.n >= 2 && s->together.values.n >= 2;
}

/* The variance that a sum of squares over both series stands for. */
static double pooled(const Speeds *s, double squares) {
    return MAX(squares / (s->spread.values.n + s->together.values.n - 2), NOISE_FLOOR * NOISE_FLOOR);
}

static double variance(const Speeds *s) {
    return pooled(s, series_squared_deviations(&s->spread.values) + series_squared_deviations(&s->together.values));
}

/* From von Neumann's ratio: the steps between independent values have twice the variance of the values. */
double speeds_autocorrelation(const Speeds *s) {
    if (!can_compare(s))
        return 0;
    return MAX(1 - pooled(s, (s->spread.step_squares + s->together.step_squares) / 2) / variance(s), 0);
}

Estimate speeds_gain(const Speeds *s) {
    const Series *spread = &s->spread.values, *together = &s->together.values;
    double inflation = 1 + 2 * CORRELATED_SAMPLES * speeds_autocorrelation(s);

    if (!can_compare(s))
        return (Estimate){ 0, INFINITY };
    return (Estimate){ together->sum / together->n - spread->sum / spread->n,
                       sqrt(inflation * variance(s) * (1 / spread->n + 1 / together->n)) };
}

double speeds_effect_size(const Speeds *s) {
    return can_compare(s) ? speeds_gain(s).value / sqrt(variance(s)) : 0;
}
