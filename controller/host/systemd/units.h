/* What systemd says about the units that have cgroups: fetched on a worker, cached, and kept current by signals. */
#pragma once

#include "config/annotation.h"
#include "host/systemd/unit-signals.h"

typedef struct UnitInfo {
    Annotation *annotation; /* NULL if the unit has none */
    bool delegated;         /* Delegate= is set */
    UnitPhase phase;
} UnitInfo;

typedef struct UnitHandlers {
    /* UnitInfo has been fetched for some units, which may include a unit's first phase. `reloaded` says that systemd
     * may have read their files again. */
    void (*fetched)(void *userdata, bool reloaded);
    /* systemd has reloaded or re-executed, or may have done so while we could not hear it. */
    void (*reloaded)(void *userdata);
    /* A unit has gone from one phase to another. */
    void (*phase)(void *userdata, const char *unit, UnitPhase before, UnitPhase phase);
} UnitHandlers;

typedef struct Units Units;

/* Unit files are read below `root`. */
int units_new(sd_event *event, const char *root, const UnitHandlers *handlers, void *userdata, Units **ret);
void units_free(Units *u);

/* A copy of every UnitInfo, which a walk of the cgroup tree may use on another thread. */
typedef struct UnitSnapshot UnitSnapshot;

UnitSnapshot *units_snapshot(const Units *u);
void unit_snapshot_free(UnitSnapshot *s);

/* Records that the unit has the cgroup with that id. Returns its UnitInfo, or NULL until that has been fetched once.
 * The old one is returned while a new one is being fetched. */
const UnitInfo *unit_snapshot_get(UnitSnapshot *s, const char *name, uint64_t cgroup_id);

/* Call it when a walk is complete, on the walk's thread. */
void unit_snapshot_finish(UnitSnapshot *s);

/* Takes a finished snapshot. Forgets the units that the walk did not ask for, and starts to fetch the new ones. */
void units_follow_walk(Units *u, UnitSnapshot *s);

/* The phase that systemd last reported for the unit; UNIT_STARTING if it has reported none. */
UnitPhase units_phase(const Units *u, const char *name);

/* Has every UnitInfo fetched again. */
void units_invalidate(Units *u);

/* Starts whatever fetching and reconnecting is due. Call it once an interval. */
void units_next_round(Units *u, uint64_t now_usec);

/* Why annotations and phases may be missing or old, as a clause; or NULL. */
const char *units_problem(const Units *u);
