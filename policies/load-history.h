/* What the samples add up to: how much CPU a group needs, and for how long each condition has held. */
#pragma once

#include "policies/snapshot.h"

/* Demand is the peak of the last one to two of these. */
#define LOAD_PEAK_USEC (30 * USEC_PER_SEC)

typedef struct LoadHistory {
    double load;    /* CPUs wanted, smoothed over a few seconds */
    double waiting; /* share of the time that it waits for a CPU, smoothed likewise */
    double peak, previous_peak;
    uint64_t peak_age_usec;

    double remote_pki;  /* smoothed */
    double cycles_lost; /* smoothed */

    /* For how long it has been so. An interval without a reading neither counts nor interrupts. */
    uint64_t hot_usec;    /* remote_pki above ConsolidateAbove=; where no counter can tell, merely busy */
    uint64_t quiet_usec;  /* sharing_pki below ReleaseBelow= */
    uint64_t idle_usec;   /* below MinBusyCPUs= */
    uint64_t steady_usec; /* none of these has begun or ended, and the load has not jumped */

    uint64_t progress_usec; /* when ProgressFile= last moved */
} LoadHistory;

/* `saving` is the factor by which placing the group is known to cut its CPU use; 1 while it is placed. */
void load_history_update(LoadHistory *recent, const Snapshot *snapshot, const Observation *seen, const Rates *rates,
                         bool placed, double saving);

/* After a move, what the counters showed so far no longer holds. */
void load_history_restart_streaks(LoadHistory *recent);

/* CPUs wanted in one sample: those used, raised by pressure and capped by cpu.max. A lower bound, since pressure tells
 * that somebody waits and not how many. */
double sample_load(const Sample *s);

static inline double load_history_demand(const LoadHistory *recent) {
    return MAX(recent->peak, recent->previous_peak);
}

static inline bool observation_busy(const Observation *seen) {
    return seen->sample.cpus >= seen->settings->min_busy_cpus && seen->sample.cpus > 0;
}

/* A move can save two thirds of a group's CPU time, which must not make it idle. */
static inline bool observation_still_busy(const Observation *seen) {
    return 3 * seen->sample.cpus >= seen->settings->min_busy_cpus && seen->sample.cpus > 0;
}

/* Whether the group reports its own work. */
bool load_history_has_progress(const LoadHistory *recent, const Snapshot *snapshot);
