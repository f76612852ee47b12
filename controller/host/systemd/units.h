/* What systemd says about the units that have cgroups: fetched on a worker, cached, and kept current by signals. */
#pragma once

#include "config/annotation.h"
#include "host/systemd/unit-signals.h"

typedef struct UnitInfo {
    Annotation *annotation; /* NULL if it has none */
    bool delegated;
    UnitPhase phase;
} UnitInfo;

typedef struct UnitHandlers {
    /* Facts have arrived, which may include a unit's first phase. `reloaded` says that systemd may have read unit files
     * again before. */
    void (*fetched)(void *userdata, bool reloaded);
    /* systemd has reloaded or re-executed, or may have done so while we could not hear it. */
    void (*reloaded)(void *userdata);
    void (*phase)(void *userdata, const char *unit, UnitPhase before, UnitPhase phase);
} UnitHandlers;

typedef struct Units Units;

/* Unit files are read below `root`. */
int units_new(sd_event *event, const char *root, const UnitHandlers *handlers, void *userdata, Units **ret);
void units_free(Units *u);

/* A copy of all facts, which a walk of the cgroup tree may use on another thread. */
typedef struct UnitSnapshot UnitSnapshot;

UnitSnapshot *units_snapshot(const Units *u);
void unit_snapshot_free(UnitSnapshot *s);

/* Notes that the unit has the cgroup with that id. Returns its facts, or NULL until they have been fetched once. Old
 * facts stand while new ones are on their way. */
const UnitInfo *unit_snapshot_get(UnitSnapshot *s, const char *name, uint64_t cgroup_id);

/* Call it when a walk is complete, on the walk's thread. */
void unit_snapshot_finish(UnitSnapshot *s);

/* Forgets the units that a sealed snapshot was not asked for, and starts to fetch those that are new. */
void units_follow_walk(Units *u, UnitSnapshot *s);

/* The unit's phase as of systemd's latest word. */
UnitPhase units_phase(const Units *u, const char *name);

/* Has all facts fetched again. */
void units_invalidate(Units *u);

/* Starts whatever fetching and reconnecting is due. Call it once an interval. */
void units_next_round(Units *u, uint64_t now_usec);

/* Why facts may be missing or old, as a clause; or NULL. */
const char *units_problem(const Units *u);
