/* A summary of a group's recent samples: how many CPUs the group needs, and for how long each condition has held. */
#pragma once

#include "policies/snapshot.h"

/* The peak load is kept for the current window of this length, and for the window before. */
#define LOAD_PEAK_USEC (30 * USEC_PER_SEC)

/* The median of this many samples ignores a spike, and follows a lasting change within three. */
#define LOAD_SAMPLES 5U

typedef struct LoadHistory {
    double load;                /* sample_load() as expected when placed, smoothed over a few seconds, in CPUs */
    double waiting;             /* sample_waiting(), smoothed likewise */
    double peak, previous_peak; /* the highest `load` in each of the two windows */
    uint64_t peak_age_usec;     /* how much of the current window has passed */

    double latest[LOAD_SAMPLES]; /* the last values of which `load` is the average, newest first */
    double usual;                /* their median; once the group is placed, averaged over the time spent at home */
    bool may_spill;              /* Spill=, at the latest sample */

    double remote_pki;  /* Rates.remote_pki, smoothed */
    double cycles_lost; /* sample_cycles_lost(), smoothed */

    /* sample_speed() and Rates.sharing_pki, averaged over about the last dozen intervals in which the group was busy,
     * did not spill, and had its events counted. `counted` is their number, up to that dozen. */
    double speed, sharing_pki;
    unsigned counted;

    /* Streaks: for how long each condition has held. An interval without a reading neither extends nor ends a
     * streak. */
    uint64_t hot_usec;    /* saving_calls_for_trial(); without a counter for that, busy */
    uint64_t quiet_usec;  /* sharing_pki below ReleaseBelow= */
    uint64_t idle_usec;   /* CPU use below MinBusyCPUs= */
    uint64_t steady_usec; /* no hot or quiet streak has begun or ended, and the load has not jumped */

    uint64_t progress_usec; /* when the count in ProgressFile= last rose; 0 if never */
} LoadHistory;

/* What load_history_update() must know of a group's decision and verdict. */
typedef struct LoadBasis {
    bool confined;       /* during the sample */
    bool placed;         /* confined, and no longer on trial */
    double saving;       /* the factor by which being at home is known to divide its CPU use; 1 if it was at home */
    double hoped_saving; /* a further such factor that no trial has shown yet, or 1 */
} LoadBasis;

/* Adds the sample in `seen`. */
void load_history_update(LoadHistory *recent, const Snapshot *snapshot, const Observation *seen, const Rates *rates,
                         const LoadBasis *basis);

/* Call this after a move, since the rates from before say nothing about the new CPUs. */
void load_history_restart_streaks(LoadHistory *recent);

/* The CPUs that a group wanted during one sample: those used, raised by the share of time spent waiting, and capped by
 * cpu.max. This is a lower bound, because pressure shows that some task waited but not how many did. */
double sample_load(const Sample *s);

/* The highest load of the last 30 to 60 seconds. */
static inline double load_history_peak(const LoadHistory *recent) {
    return MAX(recent->peak, recent->previous_peak);
}

/* The CPUs to book for a group. Only one that cannot spill needs room for its peaks. */
static inline double load_history_demand(const LoadHistory *recent) {
    return recent->may_spill ? recent->usual : load_history_peak(recent);
}

/* Raises the demand to at least `load`. */
void load_history_raise(LoadHistory *recent, double load);

static inline bool observation_busy(const Observation *seen) {
    return seen->sample.cpus >= seen->settings->min_busy_cpus && seen->sample.cpus > 0;
}

/* The test for a group that is confined or on trial. A move can save two thirds of a group's CPU time, and that saving
 * must not make the group count as idle. */
static inline bool observation_still_busy(const Observation *seen) {
    return 3 * seen->sample.cpus >= seen->settings->min_busy_cpus && seen->sample.cpus > 0;
}

/* Whether the count in the group's ProgressFile= has risen recently enough to measure work by. */
bool load_history_has_progress(const LoadHistory *recent, const Snapshot *snapshot);
