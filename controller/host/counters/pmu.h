/* The event set of this host: the best in the event table that the kernel really runs. All groups share it. */
#pragma once

#include "base/json.h"
#include "host/counters/events.h"
#include "host/counters/perf.h"

/* How much the counters can tell, best first. */
typedef enum Rung {
    RUNG_EXACT,  /* RFOs that found their line modified in another socket */
    RUNG_PROXY,  /* loads that did, or the vendor's nearest event */
    RUNG_TRIALS, /* instructions alone, to judge trials by */
    RUNG_NONE,   /* no counters: Policy=always, and trials judged by ProgressFile= */
    N_RUNGS,
} Rung;

extern const char *const rung_names[N_RUNGS];

/* Zeroed options, or NULL, mean this machine and no overrides. */
typedef struct PmuOptions {
    const char *overrides[N_EVENTS]; /* [Events], by event_keys[]; NULL or "" leaves a role to the table */
    const char *root;                /* holds proc/ and sys/ */
    const char *table;               /* else $HUDDLE_EVENT_TABLE, else the installed one */
    const PerfCalls *perf;
} PmuOptions;

/* The chosen events. Callers may read every field. */
typedef struct Pmu {
    Rung rung;
    Signal signal;            /* which events are counted, and what they mean */
    double consolidate_above; /* this set's defaults for [Thresholds]; always valid, the second below the first */
    double release_below;

    char *cpu;       /* the event table's name for the CPU, or else its identity */
    char *identity;  /* such as "GenuineIntel-6-55-4" */
    char *reason;    /* why this rung and no higher one, in full sentences */
    bool overridden; /* [Events] names at least one event */

    /* Why a better set was passed over; 0 if none was. An error of perf_event_open() or event_encode(), or:
     *     -EBUSY        it opened and never ran, which may pass when a rival lets go of the counters
     *     -ENODATA      it ran and counted nothing
     *     -EMEDIUMTYPE  the kernel has no offcore events for this CPU
     *     -ENOKEY       the table is unusable, or lacks this CPU
     *     -ECANCELED    [Events] says "none" */
    int error;

    char *specs[N_EVENTS];                  /* as the table or [Events] spells them; NULL if not counted */
    struct perf_event_attr attrs[N_EVENTS]; /* valid where signal.counted */
    const PerfCalls *perf;
} Pmu;

/* Never fails: without a table, a PMU or permission, the result has a low rung and the reason. Takes some milliseconds,
 * or a second or two when sets open and do not run. Logs nothing. Not thread-safe, because libpfm is not. */
Pmu *pmu_open(const PmuOptions *options);
void pmu_free(Pmu *pmu);
DEFINE_CLEANUP(Pmu *, pmu_free)

/* Whether both count the same events, so that open Counters can be kept across a reload. */
bool pmu_equal(const Pmu *a, const Pmu *b);

/* The descriptors that a cgroup takes on each CPU. */
size_t pmu_n_events(const Pmu *pmu);

/* {rung, cpu, identity, exact, reason, boundary, events, consolidate_above, release_below, event_cycles} */
json_t *pmu_json(const Pmu *pmu);
