/* A trial alternates free and placed periods until they can be told apart. It rests while its group does, so a job
 * that is too short for a whole trial is judged over several runs. */
#pragma once

#include "policies/compare.h"
#include "policies/snapshot.h"
#include "policies/verdict.h"

typedef struct Trial {
    Arm free_arm, placed_arm;
    bool measured;    /* work is ProgressFile=, not instructions */
    bool with_memory; /* CPUs alone gained nothing, so the placed periods now have the pages too */
    DomainKind kind;
    double free_pki;    /* remote_pki before the move */
    double placed_pki;  /* and in the latest placed sample */
    uint64_t free_usec; /* spent in free periods */

    /* The current period. Before a trial it collects the first baseline. */
    Tally tally;
    bool placed;
    bool spread;           /* in a free one: remote traffic has come back */
    uint64_t age_usec;     /* since the change took effect */
    uint64_t counted_usec; /* of that, in the tally */
    uint64_t pressed_usec; /* for how long CPU pressure has been far above the baseline's */
} Trial;

typedef enum TrialEvent {
    TRIAL_GOES_ON,
    TRIAL_PERIOD_OVER, /* weigh the arms, then trial_switch() or end it */
    TRIAL_PRESSED,     /* CPU pressure jumped */
    TRIAL_STALLED,     /* the period does not fill: no readings, or the scheduler leaves the freed group together */
} TrialEvent;

/* Before a trial: takes a sample of a free group that is a candidate, or forgets them if it is none. */
void trial_prepare(Trial *t, const Observation *seen, bool candidate, bool measured);
bool trial_is_prepared(const Trial *t);

/* Begins or resumes with a placed period. */
void trial_begin(Trial *t, DomainKind kind, double free_pki);

/* Takes one sample. `spread_shows` says that the remote rate tells placed from free in this domain. */
TrialEvent trial_observe(Trial *t, const Observation *seen, const Rates *rates, bool spread_shows);

/* Starts the next period. */
void trial_switch(Trial *t, bool placed);

/* Keeps what has been learnt for the next trial_begin(). */
void trial_suspend(Trial *t);

static inline bool trial_can_compare(const Trial *t) {
    return t->free_arm.periods > 0 && t->placed_arm.periods > 0;
}
