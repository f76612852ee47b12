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

typedef struct Unit {
    UnitKind kind;
    uint64_t id; /* of its cgroup; 0 while it has none */
    bool populated;
    uint64_t revision;
    Knob knobs[N_RESOURCES];
} Unit;

typedef struct Units {
    const Scenario *scenario;
    Unit *items; /* one for each workload */
    size_t n;
    hwloc_bitmap_t inherited[N_RESOURCES], widest[N_RESOURCES];
    uint64_t last_id;
    uint64_t revision; /* grows with that of any unit */
} Units;

void units_init(Units *units, const Scenario *s);
void units_clear(Units *units);
void units_set_online(Units *units, const Topology *online);

/* Makes the cgroup, or removes it. */
void unit_start(Units *units, Unit *u);
void unit_stop(Units *units, Unit *u);

/* Whether there is anything to set a property on. Transient units and plain cgroups end when they stop. */
bool unit_exists(const Unit *u);

/* `systemctl set-property`. At run time it writes an override that is not stamped. */
void unit_set_property(Units *units, Unit *u, Resource r, hwloc_const_bitmap_t value, bool persistent);

/* Writes the cgroup's file, behind systemd's back if it is a unit's. */
void unit_write_file(Units *units, Unit *u, Resource r, hwloc_const_bitmap_t value);

/* `systemctl daemon-reload` */
void units_reload(Units *units);

/* What the unit's files would give with this text for an override. The caller frees it. */
hwloc_bitmap_t knob_declared(const Knob *k, const char *override);

/* The set that an override gives. The caller frees it. */
hwloc_bitmap_t dropin_value(const char *override);
bool dropin_is_stamped(const char *override);
void dropin_stamp(char **override);
