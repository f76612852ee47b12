/* What the administrator asked for one group. Plain data: copy it by assignment. huddle.conf(5) gives the meanings. */
#pragma once

#include "policies/window.h"

typedef enum Policy {
    POLICY_OFF,
    POLICY_AUTO,
    POLICY_ADVISE,
    POLICY_ALWAYS,
    N_POLICIES
} Policy;
typedef enum GroupBy {
    GROUP_BY_SELF,
    GROUP_BY_CHILDREN,
    GROUP_BY_POD,
    GROUP_BY_COMPOSE,
    N_GROUP_BYS
} GroupBy;
typedef enum MemoryPlacement {
    MEMORY_AUTO,
    MEMORY_MIGRATE,
    MEMORY_NONE,
    N_MEMORY_PLACEMENTS
} MemoryPlacement;
typedef enum Mode {
    MODE_PLACE,
    MODE_ADVISE,
    N_MODES
} Mode;

typedef enum DomainKind {
    DOMAIN_AUTO, /* only as a setting */
    DOMAIN_SOCKET,
    DOMAIN_NODE,
    DOMAIN_L3,
    DOMAIN_SOCKET_PAIR, /* never a setting */
    N_DOMAIN_KINDS,
} DomainKind;

extern const char *const policy_names[N_POLICIES];
extern const char *const group_by_names[N_GROUP_BYS];
extern const char *const memory_placement_names[N_MEMORY_PLACEMENTS];
extern const char *const mode_names[N_MODES];
extern const char *const domain_kind_names[N_DOMAIN_KINDS];

typedef struct Settings {
    Policy policy;
    GroupBy group_by;
    DomainKind domain;
    MemoryPlacement memory_placement;
    bool spill;
    char together[64];
    char progress_file[256];
    const char *metrics_url, *progress_metric, *latency_metric; /* from intern(); NULL if not set */

    double consolidate_above; /* events per 1,000 instructions */
    bool by_expected_gain;    /* `consolidate_above` is only a default; see saving_calls_for_trial() */
    double release_below;
    bool count_reads;
    uint64_t sustain_usec;
    uint64_t dwell_usec;
    double min_busy_cpus;
    double max_cpu_fill; /* 0.85 for 85% */
    double min_gain, max_latency_loss;
    uint64_t memory_move_max_bytes;
    Window trial_window; /* the engine turns it into Observation.outside_window */
} Settings;

/* Whether the settings say where the service counts its own work. */
static inline bool settings_count_work(const Settings *s) {
    return s->progress_file[0] != '\0' || s->progress_metric;
}

/* The part of [Controller] that decisions depend on. */
typedef struct Limits {
    Mode mode;
    uint64_t interval_usec;
    uint64_t max_trials; /* groups on trial at once */
} Limits;
