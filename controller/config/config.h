/* The configuration: huddle.conf and its drop-ins. huddle.conf(5) describes it. */
#pragma once

#include "base/vector.h"
#include "config/glob-index.h"
#include "config/layer.h"
#include "policies/sample.h"

#define CONFIG_FILES_LIMIT 10000U
#define CONFIG_GROUPS_LIMIT 10000U
#define CONFIG_GLOBS_LIMIT 50000U

/* A [Group] section. */
typedef struct GroupSection {
    char *name;
    char *origin;
    size_t last_file; /* how many files had been opened when it was last seen */
    Strings match, exclude;
    Layer layer;
} GroupSection;

typedef struct Config {
    unsigned n_refs;
    Limits limits;
    double cpu_budget; /* a share of one CPU */
    bool shared_counters;
    char metrics_file[1024]; /* "" for none */
    char *events[N_EVENTS];  /* [Events]; NULL where the event table decides */

    Layer defaults; /* complete: the built-in values, then the CPU's */
    Layer thresholds;
    VECTOR(GroupSection) groups; /* weakest first */
    GlobIndex matches, excludes; /* of all groups; a glob's owner is its group's index */
    bool ignore_annotations;

    Strings files; /* those that were read, in order */
    char *limit_origins[N_LIMITS], *host_origins[N_HOST_OPTIONS];
} Config;

extern const OptionTable host_table; /* over Config: the rest of [Controller], and [Events] */

/* Nothing but defaults. */
Config *config_new(void);

/* config_free() drops one reference, and the last frees it. Only one thread at a time may take and drop them. */
Config *config_ref(Config *config);
void config_free(Config *config);
DEFINE_CLEANUP(Config *, config_free)

/* Reads huddle.conf and huddle.conf.d/ below `root`, which is NULL except in tests; none of them need exist. With
 * `file`, reads that, which must exist, and FILE.d/ instead. Follow it with config_set_cpu(). */
int config_load(const char *root, const char *file, Config **ret, char **ret_error);

/* The same for a single text. */
int config_parse(const char *file, const char *text, size_t size, Config **ret, char **ret_error);

/* Sets this CPU's own default thresholds, NaN where it has none, and then fails if ReleaseBelow= is not below
 * ConsolidateAbove= in [Thresholds] or some [Group]. Loading can check that only where files set both. The
 * configuration stays usable after a failure: the groups concerned are refused. `cpu` is its name. */
int config_set_cpu(Config *config, double consolidate_above, double release_below, const char *cpu, char **ret_error);

/* The check that both of these end with. */
int config_check(const Config *config, bool defaults_known, char **ret_error);

/* Builds `matches` and `excludes`. Call it after any change to the groups. */
void config_index_globs(Config *config);

/* What a group gets unless it says otherwise. The caller clears it. */
Layer config_base(const Config *config);

/* Replaces all opt-ins, annotations included, by one that advises on every outermost service and scope. */
void config_survey(Config *config);

/* Where drop-ins go that an administrator writes: "/etc/huddle/huddle.conf.d", or its twin in /run. */
const char *config_dropin_directory(bool runtime);
