#include <math.h>

#include "policies/sample.h"

Sample sample_unknown(void) {
    Sample s = {
        .cpus = NAN, .pressure = NAN, .throttled = NAN, .cpu_limit = INFINITY, .progress = NAN, .latency = NAN
    };

    ARRAY_FOREACH(event, s.events)
        *event = NAN;
    return s;
}

/* A figure that is unknown for a member that hardly runs does not make the group's unknown. */
static double weighted_mean(double a, double a_cpus, double b, double b_cpus) {
    if (!(a_cpus + b_cpus > 0) || (isnan(b) && b_cpus < a_cpus / 10))
        return a;
    if (isnan(a) && a_cpus < b_cpus / 10)
        return b;
    return (a * a_cpus + b * b_cpus) / (a_cpus + b_cpus);
}

void sample_add(Sample *total, const Sample *part) {
    double cpus = total->cpus + part->cpus;

    /* The figures of an empty member are unknown, and must not make the sum NaN. */
    if (!part->populated)
        return;
    if (!total->populated) {
        *total = *part;
        return;
    }

    total->pressure = weighted_mean(total->pressure, total->cpus, part->pressure, part->cpus);
    total->throttled = weighted_mean(total->throttled, total->cpus, part->throttled, part->cpus);
    total->span_usec = MIN(total->span_usec, part->span_usec);
    total->cpus = cpus;
    total->cpu_limit += part->cpu_limit;
    for (Event e = 0; e < N_EVENTS; e++)
        total->events[e] += part->events[e];
    total->frozen |= part->frozen;
}

void sample_take_progress(Sample *total, const Sample *part) {
    total->progress = part->progress;
    total->progress_period_usec = part->progress_period_usec;
    total->progress_lag_usec = part->progress_lag_usec;
}

void sample_take_latency(Sample *total, const Sample *part) {
    total->latency = part->latency;
    total->latency_lag_usec = part->latency_lag_usec;
}

static double counted(const Sample *s, const Signal *signal, Event e) {
    return signal->counted[e] ? s->events[e] : 0;
}

static double remote_events(const Sample *s, const Signal *signal, bool count_reads) {
    if (!signal->counted[EVENT_REMOTE_RFO] && !(count_reads && signal->counted[EVENT_REMOTE_READ]))
        return NAN;
    return counted(s, signal, EVENT_REMOTE_RFO) + (count_reads ? counted(s, signal, EVENT_REMOTE_READ) : 0);
}

Rates sample_rates(const Sample *s, const Signal *signal, bool count_reads) {
    double scale = s->events[EVENT_INSTRUCTIONS] > 0 ? 1000 / s->events[EVENT_INSTRUCTIONS] : (double) NAN;
    double remote = remote_events(s, signal, count_reads);

    return (Rates){
        .rfo_pki = s->events[EVENT_REMOTE_RFO] * scale,
        .remote_pki = remote * scale,
        .sharing_pki = (remote + counted(s, signal, EVENT_LOCAL)) * scale,
    };
}

double sample_waiting(const Sample *s) {
    double waiting = s->pressure - s->throttled;

    return waiting < 0 ? 0 : waiting;
}

double sample_speed(const Sample *s) {
    double speed = log(s->events[EVENT_INSTRUCTIONS] / s->cpus);

    return isfinite(speed) && !s->carried ? speed : (double) NAN;
}

double sample_cycles_lost(const Sample *s, const Signal *signal, bool count_reads) {
    /* Without a cycle counter, assume a typical server clock of 2.5 GHz. */
    double cycles = signal->counted[EVENT_CYCLES] ? s->events[EVENT_CYCLES] : s->cpus * 2.5e9;
    double lost = remote_events(s, signal, count_reads) * signal->event_cycles;

    /* Transfers overlap in time, so their summed cost can exceed the cycles that were counted. */
    return cycles > 0 ? (lost > cycles ? 1 : lost / cycles) : (double) NAN;
}
