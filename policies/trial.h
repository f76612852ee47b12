/* A trial runs a group through pairs of periods, one free (unconfined) and one placed. The order within a pair and the
 * lengths are random, so that no cycle in the load can keep step with them. A trial is suspended while its group is
 * idle, so a job that is too short for a whole trial is judged over several runs. */
#pragma once

#include "policies/neighbours.h"
#include "policies/speeds.h"
#include "policies/verdict.h"

/* The Trial.promise of an expected gain of about 10%. */
#define TRIAL_VISIBLE_PROMISE 0.2

typedef struct Trial {
    Evidence evidence;     /* the completed pairs */
    Evidence earlier;      /* those of the verdict that this trial checks */
    Outcome expected;      /* that verdict's outcome; OUTCOME_NONE without earlier pairs */
    Neighbours neighbours; /* how the rest of the host fared */

    /* tally_efficiency() of each free period before any page moved, and of each placed period afterwards. */
    Series before_memory, after_memory;

    /* The logarithm of the CPUs in use in each sample: while free, and while placed and not spilling. */
    Series free_cpus, home_cpus;
    double spilled_samples; /* the other samples of placed periods */

    Speeds speeds; /* of the samples before the move and since, whether or not they counted in a period */

    bool measured;        /* work is counted by the service itself, not in instructions */
    bool with_memory;     /* CPUs alone made no difference, so the pages have been moved too */
    bool interrupted;     /* the group's processes have been replaced since the trial began */
    DomainKind kind;      /* of the domain in which the placed periods ran */
    double promise;       /* the most that the counters can account for as a gain, 0.25 for 25% */
    double free_pki;      /* remote_pki before the move */
    double placed_pki;    /* remote_pki in the latest placed sample */
    double cpus;          /* the CPUs in use during the latest free period; 0 before the first */
    double members_share; /* the part of those that went to members which count no work */
    double free_waiting;  /* sample_waiting() in that period */
    uint64_t since_usec;  /* when the trial last began or resumed */
    uint64_t free_usec;   /* the time spent in free periods */

    Tally first; /* the first period of the pair under way, once that period is complete */

    /* The current period. Before a trial starts, `tally` collects the samples of the first free period. */
    Tally tally;
    bool placed;           /* this is a placed period */
    bool spread;           /* in a free period: the remote rate has risen again */
    uint64_t length_usec;  /* how much time must count */
    uint64_t age_usec;     /* the time since the period's CPUs took effect */
    uint64_t ready_usec;   /* the age from which samples count; 0 until that is known */
    uint64_t counted_usec; /* the time whose samples are in `tally` */
    uint64_t pressed_usec; /* for how long CPU pressure has been far above that of the free periods */
} Trial;

typedef enum TrialEvent {
    TRIAL_GOES_ON,   /* possibly with a new period, so `placed` may have changed */
    TRIAL_PAIR_OVER, /* judge the evidence, then call trial_next_pair() or end the trial */
    TRIAL_PRESSED,   /* CPU pressure jumped */
    TRIAL_STALLED,   /* too few samples count: readings are missing, or the freed threads do not spread */
} TrialEvent;

/* Collects samples of an unconfined candidate for the first free period, or discards them if the group is no candidate.
 * `remote_share` is the sample's remote rate over the recent one, or NaN. trial_is_prepared() tells when there are
 * enough for a trial to begin. */
void trial_prepare(Trial *t, const Observation *seen, bool candidate, bool measured, double remote_share);
bool trial_is_prepared(const Trial *t);

/* Begins or resumes the trial with a placed period. Pairs from another kind of domain are discarded. */
void trial_begin(Trial *t, const Snapshot *snapshot, const Observation *seen, DomainKind kind, double free_pki);

/* Takes one sample. `spread_shows` is the result of trial_runner_spread_shows(). */
TrialEvent trial_observe(Trial *t, const Snapshot *snapshot, const Observation *seen, const Rates *rates,
                         bool spread_shows);

/* Starts a pair, in random order. */
void trial_next_pair(Trial *t, const Snapshot *snapshot, const Observation *seen);

/* Starts a stalled free period again, taking `free_pki` as the remote rate of the spread threads. Returns false if that
 * is not so much lower than before as to explain the stall. */
bool trial_lower_free_pki(Trial *t, double free_pki);

/* Goes on without the pairs of the verdict that the trial checks. */
void trial_discard_earlier(Trial *t);

/* Discards the pairs so far, and starts over with a placed period. The caller moves the pages first. */
void trial_restart_with_memory(Trial *t, const Snapshot *snapshot, const Observation *seen);

/* Discards the pairs so far, and goes on by counting instructions. */
void trial_restart_with_instructions(Trial *t, const Snapshot *snapshot, const Observation *seen);

/* Discards the pair under way, and keeps the completed ones for the next trial_begin(). */
void trial_suspend(Trial *t);

/* The same when the group's processes are replaced. Pages that the trial has moved go with them, so pairs that were
 * measured with those are discarded too. */
void trial_interrupt(Trial *t);

/* The completed pairs, together with the earlier ones. */
Evidence trial_evidence(const Trial *t);

/* Whether a trial would have to be judged by a latency of which there is no reading. */
static inline bool trial_lacks_latency(const Observation *seen) {
    return seen->settings->latency_metric && !(seen->sample.latency > 0);
}

/* Whether the group has fitted its domain for as long as a period lasts. */
bool trial_has_fitted(const Trial *t);

/* The share of the placed samples in which the group spilled. */
double trial_spilled_share(const Trial *t);

/* A cautious estimate of the factor by which being at home has divided the group's CPU use; 1 or more. */
double trial_saving(const Trial *t);

/* Whether the counters suggest a gain that a few pairs would show. */
static inline bool trial_is_promising(const Trial *t) {
    return t->promise > TRIAL_VISIBLE_PROMISE;
}

static inline bool trial_has_pairs(const Trial *t) {
    return evidence_pairs(&t->evidence) > 0;
}
