/* A scenario: a machine, its workloads, and the events that happen to them. docs/simulator.md describes the file and
 * the meaning of each key, and sim/scenario-keys.c maps the keys to these fields. */
#pragma once

#include "config/config.h"
#include "policies/topology.h"

/* A tick is the model's step. An epoch is the span over which runs are scored and the best placement is sought. */
#define TICK_USEC USEC_PER_SEC
#define EPOCH_USEC USEC_PER_MINUTE

#define SCENARIO_WORKLOADS_LIMIT 4096U
#define SCENARIO_SECTIONS_LIMIT 16384U
#define SCENARIO_WORK_LIMIT 1e8 /* workloads times ticks */

typedef enum Processor {
    PROCESSOR_INTEL,
    PROCESSOR_EPYC,
    PROCESSOR_ZEN2,     /* the costs of PROCESSOR_EPYC, with the event of Zen 1 and 2 */
    PROCESSOR_NEOVERSE, /* the costs of PROCESSOR_INTEL, with Arm's event */
    N_PROCESSORS,
} Processor;

typedef enum WorkloadKind {
    WORKLOAD_CLOSED_LOOP,
    WORKLOAD_FIXED_RATE,
    WORKLOAD_SPINNING,
    WORKLOAD_IDLE_POLLING,
    WORKLOAD_BANDWIDTH_BOUND,
    N_WORKLOAD_KINDS,
} WorkloadKind;

typedef enum UnitKind {
    UNIT_SERVICE,
    UNIT_SLICE, /* holds one service; the slice's cgroup remains while the service is down */
    UNIT_SCOPE, /* transient, so its properties are lost when it stops */
    UNIT_NONE,  /* a plain cgroup */
} UnitKind;

/* A workload's behaviour from `at_usec` until the next phase. Rates are per 1,000 instructions. */
typedef struct Phase {
    uint64_t at_usec;
    uint64_t threads;
    double load; /* CPUs' worth of requests, for the kinds that serve a fixed rate */
    double sharing, partner_sharing, read_share, stall; /* two rates of transfers, then two shares */
    double misses, crowded_misses, private_share;       /* two rates of cache misses, then a share */
    uint64_t memory_bytes, growth_bytes;                /* the size, and the growth towards that per second */
    double cpu_quota;                                   /* in CPUs; 0 for none */
    double counted;                                     /* the share of the time for which the counters run */
    bool frozen;
    double burst; /* the factor on the load during a burst */
    uint64_t burst_usec, burst_every_usec;
    double evicted_misses;      /* further misses when other workloads keep every core of its L3 busy */
    double crowded_latency;     /* how much slower the slowest requests are when all threads share one L3 */
    double speed_dip, load_dip; /* the shares that are lost in the second half of each cycle */
    uint64_t cycle_usec;
} Phase;

typedef struct Workload {
    char *name;
    char *cgroup;
    UnitKind unit_kind;
    WorkloadKind kind;
    VECTOR(Phase) phases;                      /* by time; the first is at 0 */
    uint64_t start_usec, run_usec, every_usec; /* a run_usec of 0 is for ever, an every_usec of 0 once */
    uint64_t turnover_usec;                    /* the time constant with which pages are replaced; 0 for never */
    uint64_t progress_usec;                    /* between updates of its progress file; 0 for always current */
    uint64_t huge_bytes;
    char partners[64];
    char *obstacle;
    hwloc_bitmap_t affinity, allowed_cpus, allowed_mems, starting_nodes; /* NULL if not given */

    Layer layer;          /* Huddle's own keys, as if from the unit's [X-Huddle] section */
    Settings settings;    /* those keys resolved against the configuration */
    char *problem;        /* why the settings are invalid, or NULL */
    size_t group;         /* index of the first workload with the same Together=, or of this one */
    size_t first_partner; /* the same for Partners= */
} Workload;

/* The values of Do=. The checks compare them by order: changes to a workload come first, then those to the host, then
 * commands. */
typedef enum Action {
    ACTION_NONE,
    ACTION_SET_RUNTIME,
    ACTION_SET_PERSISTENT,
    ACTION_EDIT_UNIT,
    ACTION_ADD_DROPIN,
    ACTION_WRITE_CPUSET,
    ACTION_RESTART_UNIT,
    ACTION_RELOAD,
    ACTION_OFFLINE,
    ACTION_ONLINE,
    ACTION_RESTART_DAEMON,
    ACTION_KILL_DAEMON,
    ACTION_CHANGE_KERNEL,
    ACTION_RELEASE,
    ACTION_RESUME,
    N_ACTIONS,
} Action;

/* An [Event] section. */
typedef struct Incident {
    uint64_t at_usec, every_usec, for_usec;
    Action action;
    size_t workload;           /* an index; SIZE_MAX if the event names no workload */
    hwloc_bitmap_t cpus, mems; /* NULL if not given */
} Incident;

typedef struct Scenario {
    char *topology_input;
    Topology *topology; /* with every CPU online, less the isolated ones */
    Processor processor;
    bool counters;
    bool empties_cpusets; /* the kernel lets the cpuset of a cgroup with tasks be emptied, as from Linux 7.0 */
    uint64_t node_bytes, bandwidth_bytes, page_move_bytes; /* the size of a node, then two rates per second */
    double smt_yield, noise, drift;                        /* 0.25 for 25% */
    double lasting_noise;                                  /* of speed; each value holds for lasting_usec */
    uint64_t lasting_usec, spread_usec, warm_up_usec, latency_usec, duration_usec;
    uint64_t seed;
    hwloc_bitmap_t parent_cpus, parent_mems, isolated_cpus, partition_cpus; /* NULL if not given */

    VECTOR(Workload) workloads;
    VECTOR(Incident) incidents;
    Config *config;
} Scenario;

/* What `huddlectl simulate` runs without an argument. */
extern const char scenario_example[];

extern const char *const action_names[N_ACTIONS];

/* Both return a negative errno with a message on failure. `file` is the name to use in messages, and a Topology= file
 * is relative to it. */
int scenario_parse(const char *file, const char *text, size_t size, Scenario **ret, char **ret_error);
int scenario_load(const char *path, Scenario **ret, char **ret_error);

void scenario_free(Scenario *s);
DEFINE_CLEANUP(Scenario *, scenario_free)

/* Takes ownership of a configuration, even on failure, and uses it in place of the scenario's own [Controller] and
 * [Thresholds]. */
int scenario_configure(Scenario *s, Config *config, char **ret_error);

/* The index of a workload, or SIZE_MAX. */
size_t scenario_find(const Scenario *s, const char *name);

static inline size_t scenario_epochs(const Scenario *s) {
    return (s->duration_usec + EPOCH_USEC - 1) / EPOCH_USEC;
}

static inline bool scenario_is_epyc(const Scenario *s) {
    return s->processor == PROCESSOR_EPYC || s->processor == PROCESSOR_ZEN2;
}

static inline bool workload_has_fixed_rate(const Workload *w) {
    return w->kind == WORKLOAD_FIXED_RATE || w->kind == WORKLOAD_IDLE_POLLING;
}
