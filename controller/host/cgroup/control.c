/* Reading and setting a group's CPUs and nodes. */
#include "host/cgroup/affinity.h"
#include "host/cgroup/delegation.h"
#include "host/perform.h"
#include "host/systemd/override.h"

/* Whether there is a cgroup that the operation applies to. A unit's property goes for whichever it has now. */
static bool target_present(const Lane *lane, const Target *t) {
    uint64_t id = cpuset_cgroup_id(lane->root_fd, t->cgroup);

    return id != 0 && (t->unit || id == t->id);
}

static int read_override(const Lane *lane, Operation *op, Resource resource, const char *fragment,
                         const Strings *drop_ins) {
    const char *unit = op->target.unit;
    CpusetState *c = &op->cpusets[resource];
    int r;

    r = op->pending[resource] ? override_stamp(lane->root_fd, unit, resource, op->pending[resource]) : 0;
    if (r < 0)
        return r;

    r = override_read(lane->root_fd, unit, resource, &c->override);
    if (r < 0)
        return r;

    c->override_ours = override_is_stamped(c->override);
    return override_declared(lane->root_fd, unit, resource, fragment, drop_ins,
                             c->override_ours ? op->saved[resource] : c->override, &c->declared);
}

static int read_unit(const Lane *lane, Operation *op) {
    _cleanup_(strings_clear) Strings drop_ins = { 0 };
    _cleanup_free_ char *fragment = NULL;
    const Property properties[] = {
        { "FragmentPath", PROPERTY_STRING, &fragment, true },
        { "DropInPaths", PROPERTY_STRINGS, &drop_ins, true },
        { override_properties[RESOURCE_CPUS], PROPERTY_BITMAP, &op->cpusets[RESOURCE_CPUS].live, false },
        { override_properties[RESOURCE_MEMS], PROPERTY_BITMAP, &op->cpusets[RESOURCE_MEMS].live, false },
    };
    int r;

    r = systemd_get(lane->systemd, op->target.unit, properties, ELEMENTSOF(properties), &op->error);
    if (r < 0)
        return r;

    for (Resource resource = 0; resource < N_RESOURCES; resource++) {
        r = read_override(lane, op, resource, fragment, &drop_ins);
        if (r < 0)
            return error_set(&op->error, r, "the files of %s are out of reach: %m", op->target.unit);
    }
    return 0;
}

int perform_read(const Lane *lane, Operation *op) {
    const Target *t = &op->target;
    bool present;
    int r;

    r = t->unit ? read_unit(lane, op) : 0;
    if (r < 0)
        return r;

    present = target_present(lane, t);
    op->alive = present && cpuset_cgroup_id(lane->root_fd, t->cgroup) == t->id;

    for (Resource resource = 0; resource < N_RESOURCES; resource++) {
        CpusetState *c = &op->cpusets[resource];

        r = present ? cpuset_read(lane->root_fd, t->cgroup, resource, &c->file) : 0;
        if (r < 0)
            return error_set(&op->error, r, "its cpuset.%s cannot be read: %m", resource_names[resource]);
        if (!c->file)
            c->file = bitmap_new();
        c->effective = present ? cpuset_effective(lane->root_fd, t->cgroup, resource) : bitmap_new();
        c->inherited = cpuset_inherited(lane->root_fd, t->cgroup, resource);
        c->widest = cpuset_widest(lane->root_fd, t->cgroup, resource);
        if (hwloc_bitmap_iszero(c->widest) && resource == RESOURCE_CPUS)
            return error_set(&op->error, -EIO, "the list of possible CPUs cannot be read");
        if (!c->live)
            c->live = t->unit ? bitmap_new() : bitmap_dup(c->file);
        if (!c->declared)
            c->declared = bitmap_new();
    }
    return 0;
}

static int write_file(const Lane *lane, Operation *op, Resource resource) {
    int r;

    if (!target_present(lane, &op->target))
        return 0;

    /* Without the file it is not restricted. A cgroup with tasks cannot go back to an empty set. */
    r = cpuset_write(lane->root_fd, op->target.cgroup, resource, op->value);
    if (r >= 0 || r == -ENOENT || (r == -ENOSPC && hwloc_bitmap_iszero(op->value)))
        return 0;
    return error_set(&op->error, r, "the kernel refused the write to cpuset.%s: %m", resource_names[resource]);
}

static int set_cgroup(const Lane *lane, Operation *op) {
    int r;

    if (hwloc_bitmap_iszero(op->value) || !target_present(lane, &op->target))
        return write_file(lane, op, op->resource);

    r = delegation_enable_cpuset(lane, op->target.cgroup, &op->error);
    if (r < 0 && target_present(lane, &op->target))
        return r;

    string_replace(&op->error, NULL);
    return write_file(lane, op, op->resource);
}

static bool unit_is_unloaded(const Lane *lane, const char *unit) {
    _cleanup_free_ char *error = NULL;

    return systemd_call(lane->systemd, "GetUnit", NULL, &error, "s", unit) == -ENOENT;
}

/* Setting a property makes systemd create the unit's cgroup, which for a stopped unit nobody would remove. But of a
 * unit that is not loaded there is nothing except files, so it will do to change ours. Asking afterwards covers a unit
 * that is loaded at just that moment. */
static bool set_stopped_unit(const Lane *lane, const Operation *op) {
    return !target_present(lane, &op->target) &&
           override_rewrite(lane->root_fd, op->target.unit, op->resource, op->value) > 0 &&
           unit_is_unloaded(lane, op->target.unit);
}

static int set_unit(const Lane *lane, Operation *op) {
    const char *unit = op->target.unit;
    int r;

    if (set_stopped_unit(lane, op))
        return 0;

    r = systemd_set_bitmap(lane->systemd, unit, override_properties[op->resource], op->value, &op->error);
    if (r == -ENOENT) {
        /* Its file was deleted or masked. If it runs all the same, nobody else will see to its cgroup. */
        string_replace(&op->error, NULL);
        return write_file(lane, op, op->resource);
    }
    if (r < 0)
        return r;

    r = override_stamp(lane->root_fd, unit, op->resource, op->value);
    return r < 0 ? error_set(&op->error, r, "the drop-in of %s cannot be marked as Huddle's: %m", unit) : 0;
}

/* How many of a cgroup's ancestors pass the cpuset controller on. */
static unsigned enabled_levels(int root_fd, const char *cgroup) {
    _cleanup_free_ char *parent = cpuset_parent(cgroup);

    return parent ? cpuset_listed(root_fd, parent, "cgroup.subtree_control") + enabled_levels(root_fd, parent) : 0;
}

int perform_set(const Lane *lane, Operation *op) {
    _cleanup_(affinities_freep) Affinities *members = affinities_new();
    const Target *t = &op->target;
    unsigned levels = enabled_levels(lane->root_fd, t->cgroup);
    bool may_switch = hwloc_bitmap_iszero(op->value) || !cpuset_listed(lane->root_fd, t->cgroup, "cgroup.controllers");
    int r;

    if (may_switch)
        affinities_save_host(lane->bystanders, lane->root_fd);
    affinities_save(members, lane->root_fd, t->cgroup);

    r = t->unit ? set_unit(lane, op) : set_cgroup(lane, op);

    affinities_restore(members, lane->root_fd);
    if (may_switch && enabled_levels(lane->root_fd, t->cgroup) != levels)
        affinities_restore(lane->bystanders, lane->root_fd);

    op->effective = target_present(lane, t) ? cpuset_effective(lane->root_fd, t->cgroup, op->resource) : bitmap_new();
    return r;
}

int perform_put_override(const Lane *lane, Operation *op) {
    const char *unit = op->target.unit;
    int r = unit ? override_put(lane->root_fd, unit, op->resource, op->saved[op->resource]) : 0;

    return r < 0 ? error_set(&op->error, r, "Huddle's drop-in of %s cannot be taken away: %m", unit) : 0;
}

int perform_unbind(const Lane *lane, Operation *op) {
    return write_file(lane, op, RESOURCE_MEMS);
}
