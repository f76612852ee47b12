/* The result of a trial, and for how long that result is valid. Verdicts outlast restarts of the unit and of the
 * daemon. */
#pragma once

#include "policies/compare.h"
#include "policies/topology.h"

/* The longest time until a verdict is put to a new trial. */
#define VERDICT_LONGEST_USEC (7 * USEC_PER_DAY)

typedef enum Outcome {
    OUTCOME_NONE, /* not tried, or not yet clear */
    OUTCOME_GAIN,
    OUTCOME_NO_GAIN,
    OUTCOME_LOSS,
    OUTCOME_PRESSURE,     /* the group waited for CPUs, which overrules any count of work */
    OUTCOME_INCONCLUSIVE, /* the noise hid whether the move gains */
    OUTCOME_NEIGHBOURS,   /* other work lost too much for what the group gained */
    OUTCOME_LATENCY,      /* the 99th percentile rose by more than MaxLatencyLoss=, which overrules any gain */
    N_OUTCOMES,
} Outcome;

extern const char *const outcome_names[N_OUTCOMES];

typedef struct Verdict {
    Outcome outcome;
    double gain, uncertainty; /* 0.25 for 25%; the uncertainty is two standard errors */
    bool measured;            /* work was counted by the service itself, not in instructions */
    bool of_cpu_time;         /* the gain is in work per CPU second, not per second */
    bool of_members;          /* or else it is Evidence.members, and the count of work has held */
    bool partner_outside;     /* the remote rate remained high while the group was confined */
    DomainKind kind;          /* of the trial's domain */
    double capacity;          /* of that domain, in CPUs */
    double remote_pki;        /* the group's remote rate while unconfined */
    uint64_t basis;           /* verdict_basis() at the time */
    unsigned members;         /* Observation.members at the time */
    uint64_t at_usec;         /* when the verdict was reached, or last rescheduled */
    uint64_t until_usec;      /* when to check a gain again, or to retry after anything else */
    unsigned failures;        /* trials in a row that showed no gain */
    unsigned confirmations;   /* rechecks in a row that confirmed a gain */
    bool with_memory;         /* the trial moved the pages too */
    double home_saving;       /* trial_saving(), which unlike the gain leaves out the time spent spilling */
    double home_cpus;         /* the most CPUs that the group used at home in any of its trials; 0 if unknown */
    double spilled;           /* trial_spilled_share() */
    Evidence evidence;        /* the pairs behind the verdict; none if an old release stored it */
    char neighbours[120];     /* for OUTCOME_NEIGHBOURS: who lost how much, in words */
} Verdict;

/* A hash of the settings that a verdict depends on. A verdict lapses when the hash changes. */
uint64_t verdict_basis(const Settings *s);

/* Discards a verdict that was reached with other settings. A Together= group takes its settings from its members, so
 * they may differ whenever one of those comes or goes. That discards only a gain that a newcomer may be able to
 * measure. */
void verdict_lapse(Verdict *v, uint64_t basis, unsigned members);

/* Whether the verdict was reached in a domain like this one. */
static inline bool verdict_is_about(const Verdict *v, const Domain *d) {
    return v->outcome != OUTCOME_NONE && (v->kind == d->kind || v->capacity == d->capacity);
}

static inline bool verdict_proves(const Verdict *v, const Domain *d) {
    return v->outcome == OUTCOME_GAIN && verdict_is_about(v, d);
}

static inline const char *verdict_source(const Verdict *v) {
    return v->measured && !v->of_members ? "measured" : "estimated";
}

/* Sets the gain and its uncertainty from v->evidence, once the outcome is set. */
void verdict_set_gain(Verdict *v, double min_gain);

/* The same from one estimate of log(placed / free). */
void verdict_take_estimate(Verdict *v, Estimate e);

/* A cautious estimate of the factor by which placement divides the group's CPU use; 1 or more. */
static inline double verdict_saving(const Verdict *v) {
    return v->outcome == OUTCOME_GAIN && v->of_cpu_time ? MAX(1 + MAX(v->gain - v->uncertainty / 2, 0), v->home_saving)
                                                        : 1;
}

/* Sets the times and the failure count of a verdict whose outcome has just been set. `free_usec` is the time that the
 * trial spent in free periods. */
void verdict_schedule(Verdict *v, uint64_t now_usec, uint64_t free_usec);

/* Lengthens the wait of a verdict that has only sent its group on to a domain of another size. */
void verdict_postpone(Verdict *v);

/* Whether a gain is due for a new trial. That is sooner if the group's work has `changed`. */
bool verdict_is_due(const Verdict *v, uint64_t now_usec, bool changed);

/* Whether a verdict against placement still applies to a group that now has this remote rate. */
bool verdict_forbids(const Verdict *v, uint64_t now_usec, double remote_pki);
