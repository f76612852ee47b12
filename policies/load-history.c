#include <math.h>

#include "policies/load-history.h"
#include "policies/saving.h"

/* The time constant of the moving averages: long enough that one noisy interval makes no peak, and short enough to
 * follow a burst. */
#define SMOOTHING_USEC (3 * USEC_PER_SEC)

/* The time constant of a placed group's usual load. */
#define USUAL_USEC (30 * USEC_PER_SEC)

/* A load that changes by this factor suggests that the group does different work, so its events must be counted
 * again. */
#define LOAD_JUMP 1.5

/* A settled group is counted in this many intervals over four minutes. */
#define SLOW_AVERAGE_SAMPLES 12U

/* A progress file whose count does not rise for this long is treated as broken. */
#define PROGRESS_TIMEOUT_USEC (30 * USEC_PER_SEC)

double sample_load(const Sample *s) {
    double load = s->cpus * (1 + fmax(sample_waiting(s), 0));

    return load > s->cpu_limit ? s->cpu_limit : load;
}

bool load_history_has_progress(const LoadHistory *recent, const Snapshot *snapshot) {
    return recent->progress_usec > 0 && snapshot->now_usec - recent->progress_usec <= PROGRESS_TIMEOUT_USEC;
}

void load_history_restart_streaks(LoadHistory *recent) {
    recent->hot_usec = recent->quiet_usec = recent->steady_usec = 0;
}

static void smooth(double *average, double value, double weight) {
    if (!isnan(value))
        *average += weight * (value - *average);
}

static void update_peak(LoadHistory *recent, uint64_t span_usec) {
    recent->peak_age_usec += span_usec;
    if (recent->peak_age_usec >= LOAD_PEAK_USEC) {
        recent->previous_peak = recent->peak;
        recent->peak = 0;
        recent->peak_age_usec = 0;
    }
    recent->peak = MAX(recent->peak, recent->load);
}

void load_history_raise(LoadHistory *recent, double load) {
    recent->peak = MAX(recent->peak, load);
    recent->usual = MAX(recent->usual, load);
}

static double median(const double values[static LOAD_SAMPLES]) {
    double sorted[LOAD_SAMPLES];

    for (size_t n = 0; n < LOAD_SAMPLES; n++) {
        size_t i = n;

        for (; i > 0 && sorted[i - 1] > values[n]; i--)
            sorted[i] = sorted[i - 1];
        sorted[i] = values[n];
    }
    return sorted[LOAD_SAMPLES / 2];
}

/* A burst for which the group spills needs no room at home. review_assignment() deals with one that does not end. */
static void update_usual(LoadHistory *recent, const Observation *seen, const LoadBasis *basis, bool afresh) {
    uint64_t span_usec = seen->sample.span_usec;
    double load = sample_load(&seen->sample) / basis->saving;

    if (seen->spilled > 0)
        return;

    for (size_t i = LOAD_SAMPLES - 1; i > 0; i--)
        recent->latest[i] = afresh ? load : recent->latest[i - 1];
    recent->latest[0] = load;
    smooth(&recent->usual, median(recent->latest) / basis->hoped_saving,
           basis->placed && !afresh ? (double) span_usec / (double) (span_usec + USUAL_USEC) : 1);
}

static void update_slow_averages(LoadHistory *recent, const Observation *seen, const Rates *rates) {
    double speed = sample_speed(&seen->sample);

    if (isnan(speed) || seen->spilled > 0)
        return;
    recent->counted = MIN(recent->counted + 1, SLOW_AVERAGE_SAMPLES);
    smooth(&recent->speed, speed, 1.0 / recent->counted);
    smooth(&recent->sharing_pki, rates->sharing_pki, 1.0 / recent->counted);
}

static void update_streak(uint64_t *usec, bool holds, uint64_t span_usec) {
    *usec = holds ? *usec + span_usec : 0;
}

static bool is_hot(const Signal *signal, const Observation *seen, const Rates *rates) {
    return saving_calls_for_trial(seen->settings, rates->remote_pki,
                                  sample_cycles_lost(&seen->sample, signal, seen->settings->count_reads));
}

static void update_figures(LoadHistory *recent, const Snapshot *snapshot, const Observation *seen, const Rates *rates,
                           bool busy, const LoadBasis *basis) {
    const Sample *s = &seen->sample;
    const Settings *settings = seen->settings;
    double weight = (double) s->span_usec / (double) (s->span_usec + SMOOTHING_USEC);
    bool waking = recent->idle_usec > 0 || recent->load == 0;

    if (!s->populated)
        recent->hot_usec = recent->quiet_usec = 0;
    if (s->span_usec == 0 || isnan(s->cpus))
        return;
    if (s->progress > 0)
        recent->progress_usec = snapshot->now_usec;

    /* When an idle group becomes busy, its load is taken as measured. An average with the idle time would book too
     * little room. */
    smooth(&recent->load, sample_load(s) / basis->saving, waking && busy ? 1 : weight);
    smooth(&recent->waiting, sample_waiting(s), weight);
    update_peak(recent, s->span_usec);
    update_usual(recent, seen, basis, waking && busy);

    update_streak(&recent->idle_usec, !busy, s->span_usec);
    if (recent->idle_usec > 0) {
        /* Short gaps between bursts do not end a streak. Being idle for longer than SustainSec= does. */
        if (recent->idle_usec > settings->sustain_usec)
            recent->hot_usec = recent->quiet_usec = 0;
        return;
    }

    if (s->carried)
        return;

    update_slow_averages(recent, seen, rates);
    if (recent->hot_usec == 0)
        weight = 1;
    smooth(&recent->remote_pki, rates->remote_pki, weight);
    smooth(&recent->cycles_lost, sample_cycles_lost(s, &snapshot->signal, settings->count_reads), weight);

    /* A group that spills causes remote transfers by itself, which say nothing about a partner outside. */
    if (seen->spilled > 0)
        recent->hot_usec = 0;
    else if (!signal_sees_remote(&snapshot->signal))
        update_streak(&recent->hot_usec,
                      snapshot->signal.counted[EVENT_INSTRUCTIONS] || load_history_has_progress(recent, snapshot),
                      s->span_usec);
    else if (!isnan(rates->remote_pki))
        update_streak(&recent->hot_usec, is_hot(&snapshot->signal, seen, rates), s->span_usec);
    if (!isnan(rates->sharing_pki))
        update_streak(&recent->quiet_usec, rates->sharing_pki < settings->release_below, s->span_usec);
}

/* A bit for each running streak that a decision may be waiting for. The quiet streak matters only to a confined
 * group. */
static unsigned streaks(const LoadHistory *recent, bool placed) {
    return (recent->hot_usec > 0 ? 1U : 0) | (placed && recent->quiet_usec > 0 ? 2U : 0);
}

/* Whether the rates are on the other side of a threshold than the streaks say. Carried rates do not change the streaks,
 * so this happens when a threshold is reconfigured, and counting must then resume. */
static bool rates_contradict_streaks(const LoadHistory *recent, const Signal *signal, const Observation *seen,
                                     const Rates *rates, bool placed) {
    const Settings *settings = seen->settings;

    if (!isnan(rates->remote_pki) && is_hot(signal, seen, rates) != (recent->hot_usec > 0))
        return true;
    return placed && !isnan(rates->sharing_pki) &&
           (rates->sharing_pki < settings->release_below) != (recent->quiet_usec > 0);
}

void load_history_update(LoadHistory *recent, const Snapshot *snapshot, const Observation *seen, const Rates *rates,
                         const LoadBasis *basis) {
    const Sample *s = &seen->sample;
    bool placed = basis->confined;
    double load = sample_load(s) / basis->saving;
    bool busy = placed ? observation_still_busy(seen) : observation_busy(seen);
    bool jumped = load > LOAD_JUMP * recent->load || recent->load > LOAD_JUMP * load;
    unsigned before = streaks(recent, placed);

    recent->may_spill = seen->settings->spill;
    update_figures(recent, snapshot, seen, rates, busy, basis);

    if (streaks(recent, placed) != before ||
        (busy && (jumped || rates_contradict_streaks(recent, &snapshot->signal, seen, rates, placed))))
        recent->steady_usec = 0;
    else if (!busy || !isnan(s->events[EVENT_INSTRUCTIONS]))
        recent->steady_usec += s->span_usec;
}
