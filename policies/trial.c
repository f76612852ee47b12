#include <math.h>

#include "policies/load-history.h"
#include "policies/trial.h"

/* Samples are ignored for this long after a change of CPUs, because the caches are cold. */
#define WARM_UP_USEC (2 * USEC_PER_SEC)

/* Widening a cpuset moves no thread. Where no counter shows when the scheduler has spread the threads, a free period
 * waits this long. */
#define ASSUMED_SPREAD_USEC (12 * USEC_PER_SEC)

/* Where a counter does show that, these shares of the remote rate from before the move apply. A free period starts to
 * count at the first. Below the second, a sample is left out because the threads have come together again. */
#define SPREAD_RETURNED 0.7
#define SPREAD_LOST 0.4

/* The longest that a period may wait for samples that count. */
#define PERIOD_TIMEOUT_USEC (25 * USEC_PER_SEC)

/* The least time and number of samples in a period, and the number at which the samples before a trial start to
 * fade. */
#define PERIOD_USEC (5 * USEC_PER_SEC)
#define PERIOD_SAMPLES 4
#define BASELINE_SAMPLES 10

/* A trial ends at once if the share of time spent waiting for CPUs is this much above that of the free periods, for
 * this long. */
#define PRESSURE_JUMP 0.25
#define PRESSURE_JUMP_USEC (2 * USEC_PER_SEC)

static bool take_sample(Trial *t, const Observation *seen) {
    const Sample *s = &seen->sample;
    double work = t->measured ? s->progress : s->events[EVENT_INSTRUCTIONS];

    if (isnan(work) || (s->carried && !t->measured) || !observation_still_busy(seen))
        return false;
    tally_add(&t->tally, work, s->cpus, sample_waiting(s));
    return true;
}

static void close_period(Trial *t) {
    if (t->tally.n >= PERIOD_SAMPLES)
        arm_add(t->placed ? &t->placed_arm : &t->free_arm, &t->tally);
    t->tally = (Tally){ 0 };
}

void trial_prepare(Trial *t, const Observation *seen, bool candidate, bool measured) {
    if (!candidate || seen->sample.carried) {
        t->tally = (Tally){ 0 };
        return;
    }

    if (t->measured != measured)
        *t = (Trial){ .measured = measured };
    /* A group may be queued for a long time, and the first free period should reflect the time just before the move. */
    if (t->tally.n >= BASELINE_SAMPLES)
        tally_fade(&t->tally);
    if (seen->cpus_applied)
        (void) take_sample(t, seen);
}

bool trial_is_prepared(const Trial *t) {
    return t->tally.n >= PERIOD_SAMPLES;
}

void trial_switch(Trial *t, bool placed) {
    close_period(t);
    t->placed = placed;
    t->spread = false;
    t->age_usec = t->counted_usec = t->pressed_usec = 0;
}

void trial_begin(Trial *t, DomainKind kind, double free_pki) {
    if (t->kind != kind)
        t->placed_arm = (Arm){ 0 };
    t->kind = kind;
    t->free_pki = free_pki;
    trial_switch(t, true);
}

void trial_suspend(Trial *t) {
    trial_switch(t, false);
}

static bool pressure_jumped(Trial *t, const Sample *s) {
    bool high = t->free_arm.n > 0 && sample_waiting(s) > t->free_arm.waiting / t->free_arm.n + PRESSURE_JUMP;

    t->pressed_usec = high ? t->pressed_usec + s->span_usec : 0;
    return t->pressed_usec >= PRESSURE_JUMP_USEC;
}

static bool is_spread(Trial *t, const Rates *rates, bool spread_shows) {
    if (!spread_shows)
        return t->age_usec > ASSUMED_SPREAD_USEC;

    t->spread |= rates->remote_pki >= SPREAD_RETURNED * t->free_pki;
    return t->spread && rates->remote_pki >= SPREAD_LOST * t->free_pki;
}

/* Periods lengthen as a trial goes on. A small difference needs many samples, and longer periods get those with fewer
 * moves. */
static double period_sec(const Trial *t) {
    return usec_to_sec(PERIOD_USEC) * (1 + floor((t->free_arm.periods + t->placed_arm.periods) / 4) / 2);
}

TrialEvent trial_observe(Trial *t, const Observation *seen, const Rates *rates, bool spread_shows) {
    const Sample *s = &seen->sample;
    bool counts;

    if (!t->placed)
        t->free_usec += s->span_usec;
    if (!seen->cpus_applied)
        return TRIAL_GOES_ON;

    t->age_usec += s->span_usec;
    if (t->placed && pressure_jumped(t, s))
        return TRIAL_PRESSED;

    counts = (t->placed || is_spread(t, rates, spread_shows)) && t->age_usec > WARM_UP_USEC;
    if (!counts || !take_sample(t, seen))
        return t->age_usec - t->counted_usec > MAX(PERIOD_TIMEOUT_USEC, 4 * s->span_usec) ? TRIAL_STALLED
                                                                                          : TRIAL_GOES_ON;

    t->counted_usec += s->span_usec;
    if (t->placed && seen->spilled == 0 && !isnan(rates->remote_pki))
        t->placed_pki = rates->remote_pki;
    /* Half an interval is added because timers jitter, and five intervals of about a second must count as five
     * seconds. */
    if (usec_to_sec(t->counted_usec + s->span_usec / 2) < period_sec(t) || t->tally.n < PERIOD_SAMPLES)
        return TRIAL_GOES_ON;

    close_period(t);
    return TRIAL_PERIOD_OVER;
}
