#include "sim/units.h"

static void touch(SimUnits *units, SimUnit *u) {
    u->revision++;
    units->revision++;
}

/* As in the kernel, a mask that has nothing in common with the parent's is replaced by the parent's. */
static void compute_effective(SimUnits *units, SimUnit *u) {
    for (Resource r = 0; r < N_RESOURCES; r++) {
        SimCpuset *k = &u->cpusets[r];

        hwloc_bitmap_and(k->effective, k->file, units->inherited[r]);
        if (hwloc_bitmap_iszero(k->effective) && u->id != 0)
            hwloc_bitmap_copy(k->effective, units->inherited[r]);
    }
    touch(units, u);
}

static bool has_files(const SimUnit *u) {
    return !hwloc_bitmap_iszero(u->cpusets[RESOURCE_CPUS].file) || !hwloc_bitmap_iszero(u->cpusets[RESOURCE_MEMS].file);
}

/* systemd keeps the cpuset controller on only while some unit needs it. */
static bool controller_is_on(const SimUnits *units) {
    for (const SimUnit *u = units->items; !units->anchored && u < units->items + units->n; u++)
        for (Resource r = 0; r < N_RESOURCES; r++)
            if (u->kind != UNIT_NONE && u->id != 0 && !hwloc_bitmap_iszero(u->cpusets[r].property))
                return true;
    return units->anchored;
}

bool sim_unit_has_controller(const SimUnits *units, const SimUnit *u) {
    return u->id != 0 && (u->kind == UNIT_NONE || controller_is_on(units));
}

/* Switching the controller off removes the cpuset files, and their values are lost. */
static void prune_controller(SimUnits *units) {
    if (controller_is_on(units))
        return;

    for (SimUnit *u = units->items; u < units->items + units->n; u++)
        if (u->kind != UNIT_NONE && has_files(u)) {
            ARRAY_FOREACH(k, u->cpusets)
                hwloc_bitmap_zero(k->file);
            compute_effective(units, u);
        }
}

void sim_units_anchor(SimUnits *units, bool anchored) {
    units->anchored = anchored;
    prune_controller(units);
}

/* Before Linux 7.0, the kernel refuses to empty the mask of a cgroup that has tasks. */
static int store_mask(const SimUnits *units, SimUnit *u, Resource r, hwloc_const_bitmap_t value) {
    if (hwloc_bitmap_iszero(value) && !hwloc_bitmap_iszero(u->cpusets[r].file) && u->populated &&
        !units->scenario->empties_cpusets)
        return -ENOSPC;
    if (u->id != 0)
        hwloc_bitmap_copy(u->cpusets[r].file, value);
    return 0;
}

static void apply_properties(SimUnits *units, SimUnit *u) {
    for (Resource r = 0; r < N_RESOURCES; r++)
        (void) store_mask(units, u, r, u->cpusets[r].property);
    compute_effective(units, u);
}

static void load_properties(SimUnit *u) {
    ARRAY_FOREACH(k, u->cpusets)
        hwloc_bitmap_or(k->property,
                        k->persistent ? k->persistent
                        : k->runtime  ? k->runtime
                                      : k->fragment,
                        k->addition);
}

/* Whether systemd has a unit to set a property on. Scopes and plain cgroups cease to exist when they stop. */
static bool unit_exists(const SimUnit *u) {
    return u->id != 0 || u->kind == UNIT_SERVICE || u->kind == UNIT_SLICE;
}

static void cpuset_init(SimCpuset *k, hwloc_const_bitmap_t allowed) {
    *k = (SimCpuset){
        .fragment = allowed ? bitmap_dup(allowed) : bitmap_new(),
        .addition = bitmap_new(),
        .property = bitmap_new(),
        .file = bitmap_new(),
        .effective = bitmap_new(),
    };
}

void sim_units_init(SimUnits *units, const Scenario *s) {
    *units = (SimUnits){ .scenario = s, .n = s->workloads.n, .items = xcalloc(s->workloads.n, sizeof(SimUnit)) };

    for (size_t i = 0; i < units->n; i++) {
        SimUnit *u = &units->items[i];

        u->kind = s->workloads.items[i].unit_kind;
        u->cgroup = xasprintf("%s%s", s->workloads.items[i].cgroup, u->kind == UNIT_SLICE ? "/main.service" : "");
        u->slice_id = u->kind == UNIT_SLICE ? ++units->last_id : 0;
        cpuset_init(&u->cpusets[RESOURCE_CPUS], s->workloads.items[i].allowed_cpus);
        cpuset_init(&u->cpusets[RESOURCE_MEMS], s->workloads.items[i].allowed_mems);
        if (unit_exists(u))
            load_properties(u);
    }

    units->widest[RESOURCE_MEMS] = bitmap_dup(s->topology->mems);
    units->widest[RESOURCE_CPUS] = bitmap_dup(s->topology->cpus);
    if (s->isolated_cpus)
        hwloc_bitmap_or(units->widest[RESOURCE_CPUS], s->topology->cpus, s->isolated_cpus);
    if (s->partition_cpus)
        hwloc_bitmap_andnot(units->widest[RESOURCE_CPUS], units->widest[RESOURCE_CPUS], s->partition_cpus);
    sim_units_set_online(units, s->topology);
}

void sim_units_clear(SimUnits *units) {
    for (SimUnit *u = units->items; u < units->items + units->n; u++) {
        free(u->cgroup);
        ARRAY_FOREACH(k, u->cpusets) {
            hwloc_bitmap_free(k->fragment);
            hwloc_bitmap_free(k->persistent);
            hwloc_bitmap_free(k->addition);
            hwloc_bitmap_free(k->property);
            hwloc_bitmap_free(k->file);
            hwloc_bitmap_free(k->effective);
            hwloc_bitmap_free(k->runtime);
        }
    }
    for (Resource r = 0; r < N_RESOURCES; r++) {
        hwloc_bitmap_free(units->inherited[r]);
        hwloc_bitmap_free(units->widest[r]);
    }
    free(units->items);
}

void sim_units_set_online(SimUnits *units, const Topology *online) {
    hwloc_const_bitmap_t present[N_RESOURCES] = { online->cpus, online->mems },
                         parent[N_RESOURCES] = { units->scenario->parent_cpus, units->scenario->parent_mems };

    for (Resource r = 0; r < N_RESOURCES; r++) {
        hwloc_bitmap_free(units->inherited[r]);
        units->inherited[r] = bitmap_intersection(present[r], units->widest[r]);
        if (parent[r] && hwloc_bitmap_intersects(units->inherited[r], parent[r]))
            hwloc_bitmap_and(units->inherited[r], units->inherited[r], parent[r]);
    }
    for (SimUnit *u = units->items; u < units->items + units->n; u++)
        compute_effective(units, u);
}

void sim_unit_start(SimUnits *units, SimUnit *u) {
    if (!unit_exists(u))
        load_properties(u);
    u->id = ++units->last_id;
    apply_properties(units, u);
}

void sim_unit_stop(SimUnits *units, SimUnit *u) {
    u->id = 0;
    ARRAY_FOREACH(k, u->cpusets) {
        hwloc_bitmap_zero(k->file);
        if (unit_exists(u))
            continue;
        hwloc_bitmap_zero(k->property);
        bitmap_assign(&k->persistent, NULL);
        bitmap_assign(&k->runtime, NULL);
    }
    compute_effective(units, u);
    prune_controller(units);
}

void sim_unit_set_property(SimUnits *units, SimUnit *u, Resource r, hwloc_const_bitmap_t value, bool persistent) {
    if (!unit_exists(u))
        return;

    /* systemd keeps the properties of a transient unit in /run, even without --runtime. */
    bitmap_assign(persistent && u->kind != UNIT_SCOPE ? &u->cpusets[r].persistent : &u->cpusets[r].runtime, value);
    hwloc_bitmap_copy(u->cpusets[r].property, value);
    apply_properties(units, u);
    prune_controller(units);
}

int sim_unit_write_file(SimUnits *units, SimUnit *u, Resource r, hwloc_const_bitmap_t value) {
    int error = store_mask(units, u, r, value);

    compute_effective(units, u);
    return error;
}

void sim_units_reload(SimUnits *units) {
    for (SimUnit *u = units->items; u < units->items + units->n; u++)
        if (u->kind != UNIT_NONE && unit_exists(u)) {
            load_properties(u);
            apply_properties(units, u);
        }
    prune_controller(units);
}
