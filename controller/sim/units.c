#include "sim/units.h"

#define STAMP "# Written by Huddle.\n"

static const char *const property_names[N_RESOURCES] = {
    [RESOURCE_CPUS] = "AllowedCPUs",
    [RESOURCE_MEMS] = "AllowedMemoryNodes",
};

hwloc_bitmap_t dropin_value(const char *override) {
    const char *equals = strrchr(override, '=');
    hwloc_bitmap_t value;

    return equals && bitmap_parse(equals + 1, &value) >= 0 ? value : bitmap_new();
}

bool dropin_is_stamped(const char *override) {
    return override && startswith(override, STAMP);
}

void dropin_stamp(char **override) {
    string_replace(override, xasprintf(STAMP "%s", *override));
}

hwloc_bitmap_t knob_declared(const Knob *k, const char *override) {
    hwloc_bitmap_t value = k->persistent ? bitmap_dup(k->persistent)
                           : override    ? dropin_value(override)
                                         : bitmap_dup(k->fragment);

    hwloc_bitmap_or(value, value, k->addition);
    return value;
}

static void touch(SimUnits *units, SimUnit *u) {
    u->revision++;
    units->revision++;
}

/* A mask that shares nothing with the parent's gives way to the parent's. */
static void compute_effective(SimUnits *units, SimUnit *u) {
    for (Resource r = 0; r < N_RESOURCES; r++) {
        Knob *k = &u->knobs[r];

        hwloc_bitmap_and(k->effective, k->file, units->inherited[r]);
        if (hwloc_bitmap_iszero(k->effective) && u->id != 0)
            hwloc_bitmap_copy(k->effective, units->inherited[r]);
    }
    touch(units, u);
}

static bool has_files(const SimUnit *u) {
    return !hwloc_bitmap_iszero(u->knobs[RESOURCE_CPUS].file) || !hwloc_bitmap_iszero(u->knobs[RESOURCE_MEMS].file);
}

/* systemd keeps the controller on only while some unit asks for it. Turning it off takes every file away. */
static void prune_controller(SimUnits *units) {
    for (SimUnit *u = units->items; u < units->items + units->n; u++)
        for (Resource r = 0; r < N_RESOURCES; r++)
            if (u->kind != UNIT_NONE && u->id != 0 && !hwloc_bitmap_iszero(u->knobs[r].live))
                return;

    for (SimUnit *u = units->items; u < units->items + units->n; u++)
        if (u->kind != UNIT_NONE && has_files(u)) {
            ARRAY_FOREACH(k, u->knobs)
                hwloc_bitmap_zero(k->file);
            compute_effective(units, u);
        }
}

/* The kernel refuses to empty the mask of a cgroup that has tasks. */
static void store(SimUnit *u, Resource r, hwloc_const_bitmap_t value) {
    if (u->id != 0 && !(hwloc_bitmap_iszero(value) && u->populated))
        hwloc_bitmap_copy(u->knobs[r].file, value);
}

static void apply_properties(SimUnits *units, SimUnit *u) {
    for (Resource r = 0; r < N_RESOURCES; r++)
        store(u, r, u->knobs[r].live);
    compute_effective(units, u);
}

static void load_properties(SimUnit *u) {
    ARRAY_FOREACH(k, u->knobs) {
        hwloc_bitmap_free(k->live);
        k->live = knob_declared(k, k->override);
    }
}

static void knob_init(Knob *k, hwloc_const_bitmap_t allowed) {
    *k = (Knob){
        .fragment = allowed ? bitmap_dup(allowed) : bitmap_new(),
        .addition = bitmap_new(),
        .live = bitmap_new(),
        .file = bitmap_new(),
        .effective = bitmap_new(),
    };
}

void sim_units_init(SimUnits *units, const Scenario *s) {
    *units = (SimUnits){ .scenario = s, .n = s->workloads.n, .items = xcalloc(s->workloads.n, sizeof(SimUnit)) };

    for (size_t i = 0; i < units->n; i++) {
        SimUnit *u = &units->items[i];

        u->kind = s->workloads.items[i].unit_kind;
        knob_init(&u->knobs[RESOURCE_CPUS], s->workloads.items[i].allowed_cpus);
        knob_init(&u->knobs[RESOURCE_MEMS], s->workloads.items[i].allowed_mems);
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
    for (SimUnit *u = units->items; u < units->items + units->n; u++)
        ARRAY_FOREACH(k, u->knobs) {
            hwloc_bitmap_free(k->fragment);
            hwloc_bitmap_free(k->persistent);
            hwloc_bitmap_free(k->addition);
            hwloc_bitmap_free(k->live);
            hwloc_bitmap_free(k->file);
            hwloc_bitmap_free(k->effective);
            free(k->override);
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

bool unit_exists(const SimUnit *u) {
    return u->id != 0 || u->kind == UNIT_SERVICE || u->kind == UNIT_SLICE;
}

void unit_start(SimUnits *units, SimUnit *u) {
    if (!unit_exists(u))
        load_properties(u);
    u->id = ++units->last_id;
    apply_properties(units, u);
}

void unit_stop(SimUnits *units, SimUnit *u) {
    u->id = 0;
    ARRAY_FOREACH(k, u->knobs) {
        hwloc_bitmap_zero(k->file);
        if (unit_exists(u))
            continue;
        hwloc_bitmap_zero(k->live);
        bitmap_assign(&k->persistent, NULL);
        string_replace(&k->override, NULL);
    }
    compute_effective(units, u);
    prune_controller(units);
}

void unit_set_property(SimUnits *units, SimUnit *u, Resource r, hwloc_const_bitmap_t value, bool persistent) {
    _cleanup_free_ char *list = bitmap_format(value);

    if (!unit_exists(u))
        return;

    /* Nothing about a transient unit is kept in /etc. */
    if (persistent && u->kind != UNIT_SCOPE)
        bitmap_assign(&u->knobs[r].persistent, value);
    else
        string_replace(&u->knobs[r].override, xasprintf("%s=\n%s=%s\n", property_names[r], property_names[r], list));
    hwloc_bitmap_copy(u->knobs[r].live, value);
    apply_properties(units, u);
    prune_controller(units);
}

void unit_write_file(SimUnits *units, SimUnit *u, Resource r, hwloc_const_bitmap_t value) {
    store(u, r, value);
    if (u->kind == UNIT_NONE)
        hwloc_bitmap_copy(u->knobs[r].live, u->knobs[r].file);
    compute_effective(units, u);
}

void sim_units_reload(SimUnits *units) {
    for (SimUnit *u = units->items; u < units->items + units->n; u++)
        if (u->kind != UNIT_NONE && unit_exists(u)) {
            load_properties(u);
            apply_properties(units, u);
        }
    prune_controller(units);
}
