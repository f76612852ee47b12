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
    /* Facts have arrived. `reloaded` says that systemd may have read unit files again before. */
    void (*fetched)(void *userdata, bool reloaded);
    /* systemd has reloaded or re-executed, or may have done so while we could not hear it. */
    void (*reloaded)(void *userdata);
    void (*phase)(void *userdata, const char *unit, UnitPhase phase);
} UnitHandlers;

typedef struct Units Units;

/* Unit files are read below `root`. */
int units_new(sd_event *event, const char *root, const UnitHandlers *handlers, void *userdata, Units **ret);
void units_free(Units *u);

/* The facts of the unit that has the cgroup with that id, or NULL until they have been fetched once. Old facts stand
 * while new ones are on their way. They last until the event loop runs again. */
const UnitInfo *units_get(Units *u, const char *name, uint64_t cgroup_id);

/* The unit's phase as of systemd's latest word. */
UnitPhase units_phase(const Units *u, const char *name);

/* Forgets the units that nobody has asked for since the last sweep. */
void units_sweep(Units *u);

/* Has all facts fetched again. */
void units_invalidate(Units *u);

/* Starts whatever fetching and reconnecting is due. Call it once an interval. */
void units_tend(Units *u, uint64_t now_usec);

/* Why facts may be missing or old, as a clause; or NULL. */
const char *units_problem(const Units *u);
