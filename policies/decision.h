/* What the policies want for one group, and why. */
#pragma once

#include "policies/snapshot.h"

#define NO_DOMAIN (-1)

/* A group's state as users see it. huddlectl(1) describes each. */
typedef enum State {
    STATE_IDLE,
    STATE_WATCHING,
    STATE_UNKNOWN,
    STATE_ADVISED,
    STATE_TRIAL,
    STATE_PLACED,
    STATE_REJECTED,
    STATE_HELD,
    STATE_SKIPPED,
    N_STATES,
} State;

/* The rule that made a decision. docs/troubleshooting.md describes each. Recordings are checked against the order: only
 * the rules from RULE_TRIAL on are for groups on trial or placed. */
typedef enum Rule {
    /* Why a group is unconfined */
    RULE_OBSTACLE,
    RULE_HELD,
    RULE_STOPPING,
    RULE_STARTING,
    RULE_EMPTY,
    RULE_IDLE,
    RULE_NO_READING,
    RULE_QUIET,
    RULE_SUSTAINING,
    RULE_INSPECTING,
    RULE_NO_DOMAIN,
    RULE_NO_ROOM,
    RULE_QUEUED,
    RULE_COOLING,
    RULE_OUTSIDE_WINDOW,
    RULE_ADVISED,
    RULE_NO_GAIN,
    RULE_LOSS,
    RULE_PRESSURE,
    RULE_INCONCLUSIVE,
    RULE_NEIGHBOURS,
    RULE_LATENCY,
    /* Why a group has just been freed */
    RULE_SHARING_ENDED,
    RULE_OUTGROWN,
    RULE_STARVED,
    RULE_EVICTED,
    RULE_WRONG_SIZE,
    RULE_NOT_SPREAD,
    RULE_SETTINGS,
    /* Why a group is on trial, or placed */
    RULE_TRIAL,
    RULE_TRIAL_FREE,
    RULE_RECHECK,
    RULE_GROWN,
    RULE_SHRUNK,
    RULE_BALANCED,
    RULE_PROVEN,
    RULE_PARTNER_OUTSIDE,
    RULE_ALWAYS,
    N_RULES,
} Rule;

typedef enum MemoryStep {
    MEMORY_STAY,  /* leave the pages where they are */
    MEMORY_MOVE,  /* move the pages to the domain's nodes */
    MEMORY_MOVED, /* the pages have moved, and cpuset.mems is unchanged */
    MEMORY_BOUND, /* the pages have moved, and cpuset.mems is narrowed to those nodes */
    N_MEMORY_STEPS,
} MemoryStep;

typedef struct Decision {
    State state;
    Rule rule;
    int domain;   /* index of the assigned or advised domain; or NO_DOMAIN */
    bool confine; /* confine the group to that domain now; false in a trial's free periods */
    MemoryStep memory;
    bool inspect; /* the engine is asked for a new Inspection, or only for its footprint if the group is placed */
} Decision;

extern const char *const state_names[N_STATES];
extern const char *const rule_names[N_RULES];
extern const char *const memory_step_names[N_MEMORY_STEPS];

/* Whether two decisions ask the same of the host. */
bool decision_same_effect(const Decision *a, const Decision *b);
