#include <math.h>

#include "policies/compare.h"

/* A period without any work counts as this much, because log(0) is not finite. */
#define WORK_FLOOR 1e-9

/* Adds a sample to a sum of `n`. Samples whose figure is unknown count as the mean of the others. */
static double add_known(double sum, double n, double value) {
    if (n == 0 || isnan(sum))
        return value * (n + 1);
    return isnan(value) ? sum * (n + 1) / n : sum + value;
}

void tally_add(Tally *t, double work, double cpus, double waiting, double latency) {
    t->waiting = add_known(t->waiting, t->n, waiting);
    t->n++;
    t->work += work;
    t->work_squares += work * work;
    t->cpus += cpus;
    t->cpu_squares += cpus * cpus;
    t->products += work * cpus;
    t->latency += latency;
}

void tally_add_members(Tally *t, double instructions, double cpus) {
    t->members_instructions += instructions;
    t->members_cpus += cpus;
}

void tally_fade(Tally *t) {
    double *sums[] = { &t->n,           &t->work,        &t->work_squares,
                       &t->cpus,        &t->cpu_squares, &t->products,
                       &t->waiting,     &t->latency,     &t->members_instructions,
                       &t->members_cpus };

    ARRAY_FOREACH(sum, sums)
        **sum /= 2;
}

static double mean_work(const Tally *t) {
    return MAX(t->work / t->n, WORK_FLOOR);
}

double tally_efficiency(const Tally *t) {
    return log(mean_work(t) * t->n / t->cpus);
}

/* The variance of the logarithm of a period's mean, from the sum of the squared deviations of its samples. */
static double mean_variance(const Tally *t, double deviations) {
    return MAX(deviations / ((t->n - 1) * mean_work(t) * mean_work(t)), NOISE_FLOOR * NOISE_FLOOR) / t->n;
}

static double throughput_variance(const Tally *t) {
    return mean_variance(t, t->work_squares - t->work * t->work / t->n);
}

/* The variance of a ratio: work that rose and fell in step with CPU time does not count as scatter. */
static double efficiency_variance(const Tally *t) {
    double ratio = t->work / t->cpus;

    return mean_variance(t, t->work_squares - 2 * ratio * t->products + ratio * ratio * t->cpu_squares);
}

void series_add(Series *s, double value, double variance) {
    if (isnan(value))
        return;
    s->n++;
    s->sum += value;
    s->squares += value * value;
    s->noise += variance;
}

double series_squared_deviations(const Series *s) {
    return s->n > 0 ? MAX(s->squares - s->sum * s->sum / s->n, 0) : 0;
}

/* The standard deviation of one value. Noise that lasts, and cycles, make the values differ by more than the scatter
 * within the periods explains, and a few values may also agree by chance. So the larger estimate is used. The factor
 * approximates Student's t distribution, since a deviation that is estimated from few values is itself uncertain. */
static double deviation(const Series *s) {
    double freedom = MAX(s->n - 1, 0.5);

    return sqrt(MAX(series_squared_deviations(s) / freedom, s->noise / s->n)) * (1 + 1 / freedom);
}

Estimate series_estimate(const Series *s) {
    return s->n > 0 ? (Estimate){ s->sum / s->n, deviation(s) / sqrt(s->n) } : (Estimate){ 0, INFINITY };
}

double estimate_uncertainty(Estimate e) {
    return isfinite(e.error) ? exp(e.value) * 2 * e.error : 0;
}

Estimate estimate_shrink(Estimate e, double prior_deviation) {
    double weight = 1 / (1 + e.error * e.error / (prior_deviation * prior_deviation));

    return isfinite(e.error) ? (Estimate){ weight * e.value, sqrt(weight) * e.error } : e;
}

double series_surprise(const Series *earlier, const Series *recent) {
    double scatter;

    if (earlier->n == 0 || recent->n == 0)
        return 0;
    scatter = sqrt(MAX(series_squared_deviations(earlier), earlier->noise) / earlier->n);
    return (recent->sum / recent->n - earlier->sum / earlier->n) /
           (MAX(scatter, NOISE_FLOOR) * sqrt(1 / earlier->n + 1 / recent->n));
}

static double members_speed(const Tally *t) {
    return log(t->members_instructions / t->members_cpus);
}

void evidence_add_pair(Evidence *e, const Tally *unplaced, const Tally *placed) {
    series_add(&e->throughput, log(mean_work(placed) / mean_work(unplaced)),
               throughput_variance(placed) + throughput_variance(unplaced));
    series_add(&e->efficiency, tally_efficiency(placed) - tally_efficiency(unplaced),
               efficiency_variance(placed) + efficiency_variance(unplaced));
    series_add(&e->waiting, placed->waiting / placed->n - unplaced->waiting / unplaced->n, 0);
    if (placed->latency > 0 && unplaced->latency > 0)
        series_add(&e->latency, log(placed->latency / placed->n * unplaced->n / unplaced->latency),
                   NOISE_FLOOR * NOISE_FLOOR);
    if (placed->members_cpus > 0 && unplaced->members_cpus > 0)
        series_add(&e->members,
                   (members_speed(placed) - members_speed(unplaced)) * (placed->members_cpus + unplaced->members_cpus) /
                       (placed->cpus + unplaced->cpus),
                   NOISE_FLOOR * NOISE_FLOOR);
}

static Series series_merge(const Series *earlier, double most, const Series *recent) {
    double weight = earlier->n > most ? most / earlier->n : 1;

    return (Series){ weight * earlier->n + recent->n, weight * earlier->sum + recent->sum,
                     weight * earlier->squares + recent->squares, weight * earlier->noise + recent->noise };
}

Evidence evidence_merge(const Evidence *earlier, double most_pairs, const Evidence *recent) {
    return (Evidence){
        .throughput = series_merge(&earlier->throughput, most_pairs, &recent->throughput),
        .efficiency = series_merge(&earlier->efficiency, most_pairs, &recent->efficiency),
        .waiting = series_merge(&earlier->waiting, most_pairs, &recent->waiting),
        .latency = series_merge(&earlier->latency, most_pairs, &recent->latency),
        .members = series_merge(&earlier->members, most_pairs, &recent->members),
    };
}
