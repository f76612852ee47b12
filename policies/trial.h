/* A trial alternates free (unconfined) and placed periods until the statistics can tell them apart. A trial is
 * suspended while its group is idle, so a job that is too short for a whole trial is judged over several runs. */
#pragma once

#include "policies/compare.h"
#include "policies/snapshot.h"
#include "policies/verdict.h"

typedef struct Trial {
    Arm free_arm, placed_arm; /* the completed periods */
    bool measured;            /* work is counted by ProgressFile=, not in instructions */
    bool with_memory;         /* CPUs alone gained nothing, so the placed periods now have the pages moved too */
    DomainKind kind;          /* of the domain in which the placed periods ran */
    double free_pki;          /* remote_pki before the move */
    double placed_pki;        /* remote_pki in the latest placed sample */
    uint64_t free_usec;       /* the time spent in free periods */

    /* The current period. Before a trial starts, `tally` collects the samples of the first free period. */
    Tally tally;
    bool placed;           /* this is a placed period */
    bool spread;           /* in a free period: the remote rate has risen again */
    uint64_t age_usec;     /* the time since the period's CPUs took effect */
    uint64_t counted_usec; /* the part of that time whose samples are in `tally` */
    uint64_t pressed_usec; /* for how long CPU pressure has been far above that of the free periods */
} Trial;

typedef enum TrialEvent {
    TRIAL_GOES_ON,
    TRIAL_PERIOD_OVER, /* compare the arms, then call trial_switch() or end the trial */
    TRIAL_PRESSED,     /* CPU pressure jumped */
    TRIAL_STALLED,     /* too few samples count: readings are missing, or the freed threads do not spread */
} TrialEvent;

/* Collects samples of an unconfined candidate for the first free period, or discards them if the group is no candidate.
 * trial_is_prepared() tells when there are enough for a trial to begin. */
void trial_prepare(Trial *t, const Observation *seen, bool candidate, bool measured);
bool trial_is_prepared(const Trial *t);

/* Begins or resumes the trial with a placed period. Placed periods from another kind of domain are discarded. */
void trial_begin(Trial *t, DomainKind kind, double free_pki);

/* Takes one sample. `spread_shows` is the result of trial_runner_spread_shows(). */
TrialEvent trial_observe(Trial *t, const Observation *seen, const Rates *rates, bool spread_shows);

/* Starts the next period. */
void trial_switch(Trial *t, bool placed);

/* Closes the current period, and keeps the completed ones for the next trial_begin(). */
void trial_suspend(Trial *t);

static inline bool trial_can_compare(const Trial *t) {
    return t->free_arm.periods > 0 && t->placed_arm.periods > 0;
}
