#include <math.h>

#include "base/random.h"
#include "base/text.h"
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

/* The last threads to spread do so after that, and have cold caches too. */
#define SPREAD_SETTLING_USEC (2 * USEC_PER_SEC)

/* The longest that a period may wait for samples that count. */
#define PERIOD_TIMEOUT_USEC (25 * USEC_PER_SEC)

/* The least time and number of samples in a period, and the number at which the samples before a trial start to
 * fade. */
#define PERIOD_USEC (5 * USEC_PER_SEC)
#define PERIOD_SAMPLES 4
#define BASELINE_SAMPLES 10

/* Periods lengthen by their first length over so many pairs, up to a limit. After four pairs, those of the faster
 * state are longer still. */
#define GROWTH_PAIRS 30
#define MOST_GROWTH 1.5
#define FAVOURING_PAIRS 4
#define FAVOURED_GROWTH 3

/* A trial ends at once if the share of time spent waiting for CPUs is this much above that of the free periods, for
 * this long. */
#define PRESSURE_JUMP 0.25
#define PRESSURE_JUMP_USEC (2 * USEC_PER_SEC)

/* Earlier pairs count for no more than this many, so that a slow change still shows. */
#define MOST_EARLIER_PAIRS 40

static bool take_sample(Trial *t, const Observation *seen) {
    const Sample *s = &seen->sample;
    double work = t->measured ? s->progress : s->events[EVENT_INSTRUCTIONS];

    if (isnan(work) || (s->carried && !t->measured) || trial_lacks_latency(seen) || !observation_still_busy(seen))
        return false;
    tally_add(&t->tally, work, s->cpus, sample_waiting(s), seen->settings->latency_metric ? s->latency : 0);
    if (t->measured && !s->carried)
        tally_add_members(&t->tally, seen->unreported.instructions, seen->unreported.cpus);
    return true;
}

/* How far the service's own figures in a sample reach back before the sample's interval. */
static uint64_t lag_usec(const Trial *t, const Sample *s) {
    uint64_t usec = MAX(t->measured ? s->progress_lag_usec : 0, s->latency_lag_usec);

    return usec - MIN(usec, s->span_usec);
}

static void take_baseline(Trial *t, const Observation *seen, double remote_share) {
    if (!take_sample(t, seen) || trial_has_pairs(t))
        return;
    if (t->tally.n == 1)
        t->speeds = (Speeds){ 0 };
    if (t->speeds.spread.values.n >= BASELINE_SAMPLES)
        speeds_fade(&t->speeds.spread);
    if (!(remote_share < SPREAD_RETURNED))
        speeds_add(&t->speeds.spread, sample_speed(&seen->sample));
}

void trial_prepare(Trial *t, const Observation *seen, bool candidate, bool measured, double remote_share) {
    if (!candidate || seen->sample.carried) {
        t->tally = (Tally){ 0 };
        t->age_usec = candidate ? t->age_usec + seen->sample.span_usec : 0;
        return;
    }

    /* A source that comes and goes must not make a trial start over each time. */
    measured &= t->measured || !trial_has_pairs(t);
    if (t->measured != measured)
        *t = (Trial){ .measured = measured, .interrupted = t->interrupted };
    /* A group may be queued for a long time, and the first free period should reflect the time just before the move. */
    if (t->tally.n >= BASELINE_SAMPLES)
        tally_fade(&t->tally);

    /* A slow source may still describe a time at which the group was confined, or was no candidate. */
    t->age_usec += seen->sample.span_usec;
    if (seen->cpus_applied && t->age_usec > lag_usec(t, &seen->sample))
        take_baseline(t, seen, remote_share);
}

bool trial_is_prepared(const Trial *t) {
    return t->tally.n >= PERIOD_SAMPLES;
}

/* Depends on the snapshot alone, so that a replay draws the same numbers. */
static uint64_t draw(const Snapshot *snapshot, const Observation *seen) {
    return random_mix(hash_text(HASH_SEED, seen->name) ^ snapshot->now_usec);
}

/* A small difference needs many samples, and longer periods get those with fewer moves. A long trial also costs less if
 * it spends more of its time in the state that has been faster. */
static double growth(const Trial *t, bool placed) {
    double pairs = evidence_pairs(&t->evidence);
    bool favoured = pairs >= FAVOURING_PAIRS && placed == (t->evidence.efficiency.sum + t->evidence.members.sum > 0);

    return MIN(1 + pairs / GROWTH_PAIRS, MOST_GROWTH) * (favoured ? FAVOURED_GROWTH : 1);
}

/* The length is stretched by up to a half, at random. */
static void start_period(Trial *t, bool placed, double factor, uint64_t random) {
    t->length_usec = (uint64_t) (PERIOD_USEC * factor * (1 + (double) (random % 1000) / 2000));
    if (placed == t->placed)
        t->ready_usec = t->age_usec;
    else {
        t->spread = false;
        t->age_usec = t->ready_usec = t->pressed_usec = 0;
    }
    t->placed = placed;
    t->counted_usec = 0;
    t->tally = (Tally){ 0 };
}

/* Returns true if the period completes a pair. */
static bool end_period(Trial *t) {
    if (!t->placed) {
        t->cpus = t->tally.cpus / t->tally.n;
        t->members_share = t->tally.members_cpus / t->tally.cpus;
        t->free_waiting = t->tally.waiting / t->tally.n;
    }
    if (t->placed == t->with_memory)
        series_add(t->placed ? &t->after_memory : &t->before_memory, tally_efficiency(&t->tally), 0);
    if (t->first.n < PERIOD_SAMPLES) {
        t->first = t->tally;
        return false;
    }

    evidence_add_pair(&t->evidence, t->placed ? &t->first : &t->tally, t->placed ? &t->tally : &t->first);
    neighbours_end_pair(&t->neighbours, true);
    t->first = (Tally){ 0 };
    return true;
}

void trial_next_pair(Trial *t, const Snapshot *snapshot, const Observation *seen) {
    uint64_t random = draw(snapshot, seen);

    start_period(t, random >> 63, growth(t, random >> 63), random);
}

static void keep_only_baseline(Trial *t) {
    Speeds speeds = t->speeds.together.values.n == 0 ? t->speeds : (Speeds){ 0 };

    *t = (Trial){ .measured = t->measured, .interrupted = t->interrupted, .tally = t->tally, .speeds = speeds };
}

void trial_begin(Trial *t, const Snapshot *snapshot, const Observation *seen, DomainKind kind, double free_pki) {
    if (t->kind != kind)
        keep_only_baseline(t);
    t->kind = kind;
    if (!trial_has_pairs(t))
        neighbours_choose(&t->neighbours, snapshot, seen);
    t->free_pki = free_pki;
    t->placed = false;
    if (trial_is_prepared(t))
        (void) end_period(t);
    /* A job that is judged over several runs may have no time for a longer period. */
    start_period(t, true, 1, draw(snapshot, seen));
}

bool trial_lower_free_pki(Trial *t, double free_pki) {
    if (free_pki >= SPREAD_RETURNED * t->free_pki)
        return false;

    if (free_pki < t->free_pki / 2)
        trial_discard_earlier(t);
    t->free_pki = free_pki;
    t->speeds = (Speeds){ 0 };
    start_period(t, false, 1, 0);
    return true;
}

void trial_discard_earlier(Trial *t) {
    t->earlier = (Evidence){ 0 };
    t->expected = OUTCOME_NONE;
}

void trial_restart_with_memory(Trial *t, const Snapshot *snapshot, const Observation *seen) {
    t->with_memory = true;
    t->evidence = (Evidence){ 0 };
    t->speeds = (Speeds){ 0 };
    neighbours_choose(&t->neighbours, snapshot, seen);
    t->placed = false;
    start_period(t, true, 1, draw(snapshot, seen));
}

void trial_restart_with_instructions(Trial *t, const Snapshot *snapshot, const Observation *seen) {
    t->measured = false;
    t->evidence = (Evidence){ 0 };
    trial_discard_earlier(t);
    t->before_memory = t->after_memory = (Series){ 0 };
    t->first = (Tally){ 0 };
    neighbours_choose(&t->neighbours, snapshot, seen);
    start_period(t, t->placed, 1, draw(snapshot, seen));
}

void trial_suspend(Trial *t) {
    t->first = (Tally){ 0 };
    neighbours_end_pair(&t->neighbours, false);
    start_period(t, false, 1, 0);
    t->age_usec = 0;
}

void trial_interrupt(Trial *t) {
    if (t->with_memory)
        *t = (Trial){ .interrupted = true };
    t->interrupted |= trial_has_pairs(t);
    trial_suspend(t);
}

Evidence trial_evidence(const Trial *t) {
    return evidence_merge(&t->earlier, MOST_EARLIER_PAIRS, &t->evidence);
}

bool trial_has_fitted(const Trial *t) {
    return t->home_cpus.n >= PERIOD_SAMPLES;
}

double trial_spilled_share(const Trial *t) {
    return t->spilled_samples > 0 ? t->spilled_samples / (t->spilled_samples + t->home_cpus.n) : 0;
}

double trial_saving(const Trial *t) {
    Estimate unplaced = series_estimate(&t->free_cpus), home = series_estimate(&t->home_cpus);

    return exp(fmax(unplaced.value - home.value - hypot(unplaced.error, home.error), 0));
}

static bool pressure_jumped(Trial *t, const Sample *s) {
    bool high = t->cpus > 0 && sample_waiting(s) > t->free_waiting + PRESSURE_JUMP;

    t->pressed_usec = high ? t->pressed_usec + s->span_usec : 0;
    return t->pressed_usec >= PRESSURE_JUMP_USEC;
}

/* Whether the group has been running as this period means it to, for as long as the sample looks back. */
static bool is_ready(Trial *t, const Sample *s, const Rates *rates, bool spread_shows) {
    if (t->placed || !spread_shows)
        t->ready_usec = MAX(t->ready_usec, t->placed ? WARM_UP_USEC : ASSUMED_SPREAD_USEC);
    else if (!t->spread && rates->remote_pki >= SPREAD_RETURNED * t->free_pki) {
        t->spread = true;
        t->ready_usec = MAX(t->age_usec - s->span_usec + SPREAD_SETTLING_USEC, WARM_UP_USEC);
    } else if (!t->spread || !(rates->remote_pki >= SPREAD_LOST * t->free_pki))
        return false;
    return t->age_usec > t->ready_usec + lag_usec(t, s);
}

/* The remote rate tells where the threads ran. Where it cannot, the period does. */
static void note_speed(Trial *t, const Observation *seen, const Rates *rates, bool spread_shows) {
    bool spread, together;

    if (spread_shows) {
        spread = rates->remote_pki >= SPREAD_RETURNED * t->free_pki;
        together = rates->remote_pki < SPREAD_LOST * t->free_pki;
    } else if (seen->cpus_applied && seen->spilled == 0) {
        spread = !t->placed && t->age_usec >= ASSUMED_SPREAD_USEC / 2;
        together = t->placed;
    } else
        return;

    if (spread || together)
        speeds_add(spread ? &t->speeds.spread : &t->speeds.together, sample_speed(&seen->sample));
}

static bool has_timed_out(const Trial *t, const Sample *s) {
    return t->age_usec >
           t->ready_usec + t->counted_usec + MAX(PERIOD_TIMEOUT_USEC, 4 * s->span_usec) + 3 * lag_usec(t, s);
}

TrialEvent trial_observe(Trial *t, const Snapshot *snapshot, const Observation *seen, const Rates *rates,
                         bool spread_shows) {
    const Sample *s = &seen->sample;

    if (!t->placed)
        t->free_usec += s->span_usec;
    note_speed(t, seen, rates, spread_shows);
    if (!seen->cpus_applied)
        return TRIAL_GOES_ON;

    t->age_usec += s->span_usec;
    if (t->placed && pressure_jumped(t, s))
        return TRIAL_PRESSED;
    if (!is_ready(t, s, rates, spread_shows) || !take_sample(t, seen))
        return has_timed_out(t, s) ? TRIAL_STALLED : TRIAL_GOES_ON;

    if (seen->spilled == 0)
        series_add(t->placed ? &t->home_cpus : &t->free_cpus, log(s->cpus), 0);
    else if (t->placed)
        t->spilled_samples++;
    neighbours_observe(&t->neighbours, snapshot, seen, t->placed);
    t->counted_usec += s->span_usec;
    if (t->placed && seen->spilled == 0 && !isnan(rates->remote_pki))
        t->placed_pki = rates->remote_pki;
    /* Half an interval is added because timers jitter, and five intervals of about a second must count as five
     * seconds. */
    if (t->counted_usec + s->span_usec / 2 < t->length_usec || t->tally.n < PERIOD_SAMPLES)
        return TRIAL_GOES_ON;

    if (end_period(t))
        return TRIAL_PAIR_OVER;
    start_period(t, !t->placed, growth(t, !t->placed), draw(snapshot, seen));
    return TRIAL_GOES_ON;
}
