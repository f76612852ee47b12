/* What the policies know about one group: the present observation, and the history. */
#pragma once

#include <math.h>

#include "policies/decision.h"
#include "policies/load-history.h"
#include "policies/trial.h"
#include "policies/verdict.h"

/* A group's use of one domain, from the first move there until the group is freed or moved on. */
typedef struct Assignment {
    uint64_t since_usec;                  /* when the assignment began */
    double capacity;                      /* the load above which it spills, or has outgrown the domain */
    double free_waiting;                  /* sample_waiting() while unconfined */
    double speed;                         /* LoadHistory.speed at the start, or at the latest verdict; 0 if unknown */
    double larger_speed;                  /* the same in the larger domain that the group came from; or 0 */
    uint64_t outgrown_usec, starved_usec; /* for how long load or waiting has been too high */
    uint64_t spilled_usec;                /* by how much the recent time spent spilling exceeds that at home */
    uint64_t untried_load_usec;           /* for how long its load has been far above that of its trial */
    uint64_t uneven_since_usec;           /* since when each search has found a socket for a better balance; or 0 */
    uint64_t crowded_since_usec, last_crowded_usec; /* when first and last due for eviction */
    bool grown;                                     /* the group came from a smaller domain */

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
    Verdict verdict; /* of the latest trial that decides about the group */
    /* A verdict about domains of another size. Either a second gain, or a failure that rules out domains up to that
     * size. */
    Verdict other;
    uint64_t cool_until_usec; /* an unconfined group gets no domain before this time */
    unsigned crowdings;       /* assignments in a row that ended early; each doubles the cool-down */
    bool hopes_to_save;       /* it found no room, so its demand leaves out the CPU time that a move may save */
    bool has_outgrown;        /* a domain, so no saving is assumed of it again */
} History;

#define HISTORY_NEW ((History){ .decision = { .state = STATE_UNKNOWN, .rule = RULE_NO_READING, .domain = NO_DOMAIN } })

static inline bool history_has_verdict(const History *h) {
    return h->verdict.outcome != OUTCOME_NONE || h->other.outcome != OUTCOME_NONE;
}

/* The group's remote rate when it was last free. A higher rate that a placed group shows would be higher still. */
static inline double history_free_pki(const History *h) {
    if (h->decision.state == STATE_TRIAL)
        return h->trial.free_pki;
    return h->decision.state == STATE_PLACED ? fmax(h->verdict.remote_pki, h->recent.remote_pki) : h->recent.remote_pki;
}

/* The argument of most rules. The pointers are borrowed, and valid for one pass. */
typedef struct GroupContext {
    const Snapshot *snapshot;
    const Observation *seen;
    History *history;
    Rates rates; /* of seen->sample */
} GroupContext;

static inline GroupContext context_of(const Snapshot *snapshot, const Observation *seen, History *history) {
    return (GroupContext){ snapshot, seen, history,
                           sample_rates(&seen->sample, &snapshot->signal, seen->settings->count_reads) };
}

/* Whether a decision gives the group a domain. A group on trial keeps its domain during the free periods too. */
static inline bool decision_has_domain(const Decision *d) {
    return d->state == STATE_TRIAL || d->state == STATE_PLACED;
}

/* The domain of the group's latest decision, which must have one. */
static inline const Domain *context_domain(const GroupContext *g) {
    assert(g->history->decision.domain != NO_DOMAIN);
    return &g->snapshot->topology->domains.items[g->history->decision.domain];
}

/* The socket that encloses that domain, or else the domain itself. */
static inline const Domain *context_socket(const GroupContext *g) {
    const Domain *socket = topology_enclosing(g->snapshot->topology, context_domain(g), DOMAIN_SOCKET);

    return socket ? socket : context_domain(g);
}

/* The CPUs of that domain which the group is allowed, or all of them before an inspection. The caller frees the set. */
static inline hwloc_bitmap_t context_cpus(const GroupContext *g) {
    return inspection_allowed_part(g->seen->inspection, context_domain(g));
}

/* Whether the counters would show the sharing of a group that is confined to that domain. Some CPUs, such as EPYC,
 * count no transfers within Signal.boundary. Zen 1 and 2 count none in any domain, once the group's memory is local. */
static inline bool context_sharing_shows(const GroupContext *g) {
    const Signal *signal = &g->snapshot->signal;

    return !signal->needs_remote_home && (signal->counted[EVENT_LOCAL] ||
                                          !topology_within(g->snapshot->topology, context_domain(g), signal->boundary));
}

static inline bool context_always(const GroupContext *g) {
    return g->seen->settings->policy == POLICY_ALWAYS;
}

static inline bool context_only_advised(const GroupContext *g) {
    return g->snapshot->limits.mode == MODE_ADVISE || g->seen->settings->policy == POLICY_ADVISE;
}

/* Decides that the group has no domain. For a group that had one, use assignment_end(), which also gives its room
 * back. */
static inline void decide_unconfined(GroupContext *g, State state, Rule rule) {
    g->history->decision = (Decision){ .state = state, .rule = rule, .domain = NO_DOMAIN };
}
