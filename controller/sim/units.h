/* The modelled systemd, and the cpuset controller below it. All units are siblings. */
#pragma once

#include "engine/operation.h"
#include "sim/scenario.h"

/* Everything that has a say in cpuset.cpus or cpuset.mems of one cgroup. */
typedef struct Knob {
    hwloc_bitmap_t fragment;   /* in the unit file */
    char *override;            /* the runtime drop-in, which hides the unit file; or NULL */
    hwloc_bitmap_t persistent; /* the drop-in of that name in /etc, which hides both; or NULL */
    hwloc_bitmap_t addition;   /* in a later drop-in, which adds to them */
    hwloc_bitmap_t live;       /* the property */
    hwloc_bitmap_t file, effective;
} Knob;

typedef struct SimUnit {
    UnitKind kind;
    uint64_t id; /* of its cgroup; 0 while it has none */
    bool populated;
    uint64_t revision;
    Knob knobs[N_RESOURCES];
} SimUnit;

typedef struct SimUnits {
    const Scenario *scenario;
    SimUnit *items; /* one for each workload */
    size_t n;
    hwloc_bitmap_t inherited[N_RESOURCES], widest[N_RESOURCES];
    uint64_t last_id;
    uint64_t revision; /* grows with that of any unit */
} SimUnits;

void sim_units_init(SimUnits *units, const Scenario *s);
void sim_units_clear(SimUnits *units);
void sim_units_set_online(SimUnits *units, const Topology *online);

/* Makes the cgroup, or removes it. */
void unit_start(SimUnits *units, SimUnit *u);
void unit_stop(SimUnits *units, SimUnit *u);

/* Whether there is anything to set a property on. Transient units and plain cgroups end when they stop. */
bool unit_exists(const SimUnit *u);

/* `systemctl set-property`. At run time it writes an override that is not stamped. */
void unit_set_property(SimUnits *units, SimUnit *u, Resource r, hwloc_const_bitmap_t value, bool persistent);

/* Writes the cgroup's file, behind systemd's back if it is a unit's. */
void unit_write_file(SimUnits *units, SimUnit *u, Resource r, hwloc_const_bitmap_t value);

/* `systemctl daemon-reload` */
void sim_units_reload(SimUnits *units);

/* What the unit's files would give with this text for an override. The caller frees it. */
hwloc_bitmap_t knob_declared(const Knob *k, const char *override);

/* The set that an override gives. The caller frees it. */
hwloc_bitmap_t dropin_value(const char *override);
bool dropin_is_stamped(const char *override);
void dropin_stamp(char **override);
