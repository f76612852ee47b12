/* What a trial proved, and for how long that stands. Verdicts outlast restarts of the unit and of the daemon. */
#pragma once

#include "policies/compare.h"
#include "policies/topology.h"

#define VERDICT_BACKOFF_USEC USEC_PER_HOUR
#define VERDICT_LONGEST_USEC (7 * USEC_PER_DAY)

typedef enum Outcome {
    OUTCOME_NONE, /* not tried, or not yet clear */
    OUTCOME_GAIN,
    OUTCOME_NO_GAIN,
    OUTCOME_LOSS,
    OUTCOME_PRESSURE, /* it waited for CPUs, which overrules any count of work */
    N_OUTCOMES,
} Outcome;

extern const char *const outcome_names[N_OUTCOMES];

typedef struct Verdict {
    Outcome outcome;
    double gain, uncertainty; /* as shares; the true gain lies within the uncertainty about 19 times in 20 */
    bool measured;            /* by ProgressFile=, not estimated from instructions */
    bool of_cpu_time;         /* the gain is in work per CPU second, not per second */
    bool partner_outside;     /* remote traffic stayed high while it was placed */
    DomainKind kind;          /* where it was tried */
    double capacity;          /* of that domain */
    double remote_pki;        /* its rate when free */
    uint64_t basis;           /* verdict_basis() at the time */
    uint64_t at_usec;
    uint64_t until_usec; /* when to check a gain again, or to retry after anything else */
    unsigned failures;   /* in a row */
} Verdict;

/* Sums up the settings that a verdict depends on. When they change, it lapses. */
uint64_t verdict_basis(const Settings *s);

/* Whether the verdict was reached in a domain like this one. */
static inline bool verdict_is_about(const Verdict *v, const Domain *d) {
    return v->outcome != OUTCOME_NONE && (v->kind == d->kind || v->capacity == d->capacity);
}

static inline bool verdict_proves(const Verdict *v, const Domain *d) {
    return v->outcome == OUTCOME_GAIN && verdict_is_about(v, d);
}

/* What the periods so far show, or OUTCOME_NONE if another is needed. `expected` is the outcome of the last trial:
 * confirming that takes less evidence than overturning it. */
Outcome verdict_judge(const Comparison *c, double min_gain, Outcome expected);

/* Sets the gain and its uncertainty from the comparison that led to v->outcome. */
void verdict_set_gain(Verdict *v, const Comparison *c, double min_gain);

/* The factor by which placing the group cuts its CPU use, at the least. */
static inline double verdict_saving(const Verdict *v) {
    return v->outcome == OUTCOME_GAIN && v->of_cpu_time ? 1 + MAX(v->gain - v->uncertainty / 2, 0) : 1;
}

/* Dates a verdict whose outcome has just been set. `free_usec` is what the trial spent in free periods. */
void verdict_schedule(Verdict *v, uint64_t now_usec, uint64_t free_usec);

/* Whether a verdict against placing still stands for a group that now shows this rate. */
bool verdict_forbids(const Verdict *v, uint64_t now_usec, double remote_pki);
