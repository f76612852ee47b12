/* The configuration: huddle.conf and its drop-ins. huddle.conf(5) describes it. */
#pragma once

#include "base/vector.h"
#include "config/glob-index.h"
#include "config/label.h"
#include "config/layer.h"
#include "policies/sample.h"

#define CONFIG_FILES_LIMIT 10000U
#define CONFIG_GROUPS_LIMIT 10000U
#define CONFIG_GLOBS_LIMIT 50000U

/* A [Group] section. */
typedef struct GroupSection {
    char *name;             /* "" if the section has none */
    char *origin;           /* "FILE:LINE" of its first header */
    size_t last_file;       /* Config.files.n when the section was last read, to catch a repeat in one file */
    Strings match, exclude; /* results of glob_parse() */
    Labels labels;          /* MatchLabel= */
    Layer layer;            /* the settings that the section gives */
} GroupSection;

typedef struct Config {
    unsigned n_refs;            /* see config_ref() */
    Limits limits;              /* the LIMIT rows of settings.def */
    double cpu_budget;          /* CPUBudget=, as a share of one CPU */
    bool shared_counters;       /* SharedCounters= */
    char metrics_file[1024];    /* MetricsFile=; "" for none */
    uint64_t history_max_bytes; /* HistoryMax= */
    char *events[N_EVENTS];     /* [Events]; NULL where the event table decides */

    Layer defaults;                 /* complete: the built-in values, then the CPU's */
    Layer thresholds;               /* what [Thresholds] sets */
    VECTOR(GroupSection) groups;    /* in the order read; a later one overrides an earlier one */
    GlobIndex matches, excludes;    /* of all groups; a glob's owner is its group's index */
    bool matches_names[N_RUNTIMES]; /* some glob has that runtime's prefix */
    bool matches_labels;            /* some group has a MatchLabel= */
    bool ignore_annotations;        /* set by config_survey() */
    bool is_fallback;               /* made by config_load_fallback() */

    Strings files; /* those that were read, in order */

    /* "FILE:LINE" for each row of limits_table and host_table, or NULL where the default holds. */
    char *limit_origins[N_LIMITS], *host_origins[N_HOST_OPTIONS];
} Config;

extern const OptionTable host_table; /* over Config: the rest of [Controller], and [Events] */

/* A configuration with only the defaults. */
Config *config_new(void);

/* config_free() drops one reference, and the last frees it. Only one thread at a time may take and drop them. */
Config *config_ref(Config *config);
void config_free(Config *config);
DEFINE_CLEANUP(Config *, config_free)

/* Reads huddle.conf and huddle.conf.d/ below `root`, which is NULL except in tests; none of them need exist. With
 * `file`, reads that, which must exist, and FILE.d/ instead. Follow it with config_set_cpu(). */
int config_load(const char *root, const char *file, Config **ret, char **ret_error);

/* What a daemon runs with whose files are refused. It opts nothing in, and takes from the files only MetricsFile=, so
 * that the refusal can be reported. */
Config *config_load_fallback(const char *root, const char *file);

/* A hash that changes when any file that config_load() would read does. It reads none of them. */
uint64_t config_fingerprint(const char *root, const char *file, size_t *ret_n_files);

/* As config_load(), but for a single text. `file` only names the text in messages. */
int config_parse(const char *file, const char *text, size_t size, Config **ret, char **ret_error);

/* Sets this CPU's own default thresholds, NaN where it has none, and then fails if ReleaseBelow= is not below
 * ConsolidateAbove= in [Thresholds] or some [Group]. Loading can check that only where files set both. The
 * configuration remains usable after a failure: the groups concerned are refused. `cpu` names the CPU in origins. */
int config_set_cpu(Config *config, double consolidate_above, double release_below, const char *cpu, char **ret_error);

/* Fails if a [Group] has no Match=, or if settings contradict each other. Until `defaults_known`, it checks only the
 * sections for which files set both ConsolidateAbove= and ReleaseBelow=. */
int config_check(const Config *config, bool defaults_known, char **ret_error);

/* Builds `matches`, `excludes` and the flags after them. Call it after any change to the groups. */
void config_index_globs(Config *config);

/* What a group gets unless it says otherwise. The caller clears it. */
Layer config_base(const Config *config);

/* Replaces all opt-ins, annotations included, by one that advises on every outermost service, scope and
 * instance. */
void config_survey(Config *config);

/* Where drop-ins go that an administrator writes: "/etc/huddle/huddle.conf.d", or with `runtime` the same below /run.
 */
const char *config_dropin_directory(bool runtime);
