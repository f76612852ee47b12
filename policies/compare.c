#include <math.h>

#include "policies/compare.h"

/* The least relative standard deviation that is assumed of a sample, however steady the samples are. */
#define NOISE_FLOOR 0.01

/* A period without any work counts as this much, because log(0) is not finite. */
#define WORK_FLOOR 1e-9

/* Adds two sums of `n` and `m` samples. Samples whose figure is unknown count as the mean of the others. */
static double add_known(double sum, double n, double part, double m) {
    if (n == 0 || isnan(sum))
        return part * (n + m) / m;
    return isnan(part) ? sum * (n + m) / n : sum + part;
}

void tally_add(Tally *t, double work, double cpus, double waiting) {
    t->waiting = add_known(t->waiting, t->n, waiting, 1);
    t->n++;
    t->work += work;
    t->work_squares += work * work;
    t->cpus += cpus;
    t->cpu_squares += cpus * cpus;
    t->products += work * cpus;
}

void tally_fade(Tally *t) {
    *t = (Tally){ t->n / 2,           t->work / 2,     t->work_squares / 2, t->cpus / 2,
                  t->cpu_squares / 2, t->products / 2, t->waiting / 2 };
}

/* `variance` is that of one sample, relative to the mean. */
static void series_add(Series *s, double n, double mean, double variance) {
    double value = log(mean);

    s->sum += n * value;
    s->squares += n * value * value;
    s->noise += n * MAX(variance, NOISE_FLOOR * NOISE_FLOOR);
}

void arm_add(Arm *arm, const Tally *p) {
    double work = MAX(p->work / p->n, WORK_FLOOR), ratio = work * p->n / p->cpus;
    double scale = (p->n - 1) * work * work;

    arm->periods++;
    arm->waiting = add_known(arm->waiting, arm->n, p->waiting, p->n);
    arm->n += p->n;
    series_add(&arm->throughput, p->n, work, (p->work_squares - p->n * work * work) / scale);
    /* The variance of a ratio: work that rose and fell in step with CPU time does not count as scatter. */
    series_add(&arm->efficiency, p->n, ratio,
               (p->work_squares - 2 * ratio * p->products + ratio * ratio * p->cpu_squares) / scale);
}

static double series_squared_deviations(const Series *s, const Arm *arm) {
    return s->squares - s->sum * s->sum / arm->n;
}

/* The factors of the form 1 + k / (degrees of freedom) approximate Student's t distribution, since a deviation that is
 * estimated from few samples or periods is itself uncertain. */
static Estimate series_compare(const Series *a, const Arm *arm_a, const Series *b, const Arm *arm_b) {
    double periods = arm_a->periods + arm_b->periods, n = arm_a->n + arm_b->n;
    double scatter = sqrt((a->noise + b->noise) / n) * (1 + 2 / (n - periods));

    /* When the load drifts, the periods of one arm differ by more than the scatter within them explains. The larger
     * estimate is used. */
    if (periods > 2) {
        double deviations = MAX(series_squared_deviations(a, arm_a) + series_squared_deviations(b, arm_b), 0);

        scatter = MAX(scatter, sqrt(deviations / (periods - 2)) * (1 + 1 / (periods - 2)));
    }

    return (Estimate){
        .value = b->sum / arm_b->n - a->sum / arm_a->n,
        .error = scatter * sqrt(1 / arm_a->n + 1 / arm_b->n),
    };
}

Comparison arms_compare(const Arm *unplaced, const Arm *placed) {
    return (Comparison){
        .throughput = series_compare(&unplaced->throughput, unplaced, &placed->throughput, placed),
        .efficiency = series_compare(&unplaced->efficiency, unplaced, &placed->efficiency, placed),
        .waiting = placed->waiting / placed->n - unplaced->waiting / unplaced->n,
        .periods = (unsigned) (unplaced->periods + placed->periods),
    };
}
