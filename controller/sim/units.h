/* The modelled systemd, and the kernel's cpuset controller below it. All units are siblings, and a slice holds one
 * service. */
#pragma once

#include "engine/operation.h"
#include "sim/scenario.h"

/* All sources of cpuset.cpus or cpuset.mems of one cgroup, and the result. */
typedef struct SimCpuset {
    hwloc_bitmap_t fragment;        /* in the unit file */
    hwloc_bitmap_t runtime;         /* in the drop-in of `set-property --runtime`, which hides the unit file; or NULL */
    hwloc_bitmap_t persistent;      /* in the drop-in of that name in /etc, which hides both; or NULL */
    hwloc_bitmap_t addition;        /* in a later drop-in, which adds to the others */
    hwloc_bitmap_t property;        /* what systemd has loaded */
    hwloc_bitmap_t file, effective; /* the cgroup's file, and its .effective counterpart */
} SimCpuset;

typedef struct SimUnit {
    UnitKind kind;
    char *cgroup;      /* where the processes are: the workload's cgroup, or for a slice that of its service */
    uint64_t id;       /* the id of that cgroup; 0 while the cgroup does not exist */
    uint64_t slice_id; /* the id of a slice's own cgroup, which always exists; else 0 */
    bool populated;
    uint64_t revision; /* grows with each change */
    SimCpuset cpusets[N_RESOURCES];
} SimUnit;

typedef struct SimUnits {
    const Scenario *scenario;
    SimUnit *items; /* one for each workload */
    size_t n;
    hwloc_bitmap_t inherited[N_RESOURCES], widest[N_RESOURCES]; /* as in CpusetState, and the same for all units */
    bool anchored;                                              /* Huddle's anchor keeps the controller on */
    uint64_t last_id;                                           /* the latest cgroup id to be given out */
    uint64_t revision;                                          /* grows whenever a unit's revision does */
} SimUnits;

void sim_units_init(SimUnits *units, const Scenario *s);
void sim_units_clear(SimUnits *units);
void sim_units_set_online(SimUnits *units, const Topology *online);

/* Starts or stops Huddle's anchor. */
void sim_units_anchor(SimUnits *units, bool anchored);

/* `systemctl daemon-reload` */
void sim_units_reload(SimUnits *units);

/* Creates or removes the unit's cgroup. */
void sim_unit_start(SimUnits *units, SimUnit *u);
void sim_unit_stop(SimUnits *units, SimUnit *u);

/* Whether the unit's cgroup has the cpuset files. */
bool sim_unit_has_controller(const SimUnits *units, const SimUnit *u);

/* `systemctl set-property` */
void sim_unit_set_property(SimUnits *units, SimUnit *u, Resource r, hwloc_const_bitmap_t value, bool persistent);

/* Writes the cgroup's file without telling systemd. Returns -ENOSPC if the kernel would refuse an empty value. */
int sim_unit_write_file(SimUnits *units, SimUnit *u, Resource r, hwloc_const_bitmap_t value);
