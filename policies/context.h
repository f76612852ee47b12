/* One group as a policy meets it: what is seen now, and what is remembered. */
#pragma once

#include "policies/decision.h"
#include "policies/load-history.h"
#include "policies/trial.h"
#include "policies/verdict.h"

/* A group's hold on a domain, from the start of its trial to its release. */
typedef struct Assignment {
    uint64_t since_usec;
    double capacity;                                /* of the CPUs that it may use there, in cores */
    double free_waiting;                            /* how much it waited for CPUs before it came */
    uint64_t outgrown_usec, starved_usec;           /* for how long that has been so */
    uint64_t crowded_since_usec, last_crowded_usec; /* it is the one too many in a full domain */
    bool grown;                                     /* it came from a smaller domain */

    /* The index of the domain that the group has just left under RULE_OUTGROWN. Only the message reads this field, and
     * that rule lasts for one pass, so recordings leave the field out. */
    int outgrown_domain;
} Assignment;

/* All that the policies remember of a group. Plain data, so that a recording can start from it. */
typedef struct History {
    Decision decision; /* the latest */
    LoadHistory recent;
    Assignment assignment;
    Trial trial;
    Verdict verdict;
    Verdict other; /* for domains of another size: a second one that gains, or those up to a size that do not */
    uint64_t cool_until_usec;
    unsigned crowdings; /* stays that were cut short in a row, each of which doubles the cool-down */
} History;

#define HISTORY_NEW ((History){ .decision = { .state = STATE_UNKNOWN, .rule = RULE_NO_READING, .domain = NO_DOMAIN } })

static inline bool history_has_verdict(const History *h) {
    return h->verdict.outcome != OUTCOME_NONE || h->other.outcome != OUTCOME_NONE;
}

typedef struct GroupContext {
    const Snapshot *snapshot;
    const Observation *seen;
    History *history;
    Rates rates;
} GroupContext;

static inline GroupContext context_of(const Snapshot *snapshot, const Observation *seen, History *history) {
    return (GroupContext){ snapshot, seen, history,
                           sample_rates(&seen->sample, &snapshot->signal, seen->settings->count_reads) };
}

/* Whether a decision gives the group a domain. In a trial it keeps that through the free periods too. */
static inline bool decision_has_domain(const Decision *d) {
    return d->state == STATE_TRIAL || d->state == STATE_PLACED;
}

/* The domain of its latest decision, which must have one. */
static inline const Domain *context_domain(const GroupContext *g) {
    assert(g->history->decision.domain != NO_DOMAIN);
    return &g->snapshot->topology->domains.items[g->history->decision.domain];
}

/* The CPUs of that domain which the group is allowed, so far as that is known. The caller frees them. */
static inline hwloc_bitmap_t context_cpus(const GroupContext *g) {
    return inspection_allowed_part(g->seen->inspection, context_domain(g));
}

static inline bool context_only_advised(const GroupContext *g) {
    return g->snapshot->limits.mode == MODE_ADVISE || g->seen->settings->policy == POLICY_ADVISE;
}

/* Decides that the group is free. */
static inline void decide_unconfined(GroupContext *g, State state, Rule rule) {
    g->history->decision = (Decision){ .state = state, .rule = rule, .domain = NO_DOMAIN };
}
