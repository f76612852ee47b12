/* Reading and setting a group's CPUs and nodes. */
#include "host/cgroup/affinity.h"
#include "host/cgroup/delegation.h"
#include "host/perform.h"
#include "host/systemd/override.h"

/* Whether there is a cgroup that the operation applies to. A unit's property goes for whichever it has now. */
static bool target_present(const Site *site, const Target *t) {
    uint64_t id = cpuset_cgroup_id(site->root_fd, t->cgroup);

    return id != 0 && (t->unit || id == t->id);
}

static int read_override(const Site *site, Operation *op, Resource resource, const char *fragment,
                         const Strings *drop_ins) {
    const char *unit = op->target.unit;
    Control *c = &op->controls[resource];
    int r;

    r = op->pending[resource] ? override_stamp(site->root_fd, unit, resource, op->pending[resource]) : 0;
    if (r < 0)
        return r;

    r = override_read(site->root_fd, unit, resource, &c->override);
    if (r < 0)
        return r;

    c->override_ours = override_is_stamped(c->override);
    return override_declared(site->root_fd, unit, resource, fragment, drop_ins,
                             c->override_ours ? op->saved[resource] : c->override, &c->declared);
}

static int read_unit(const Site *site, Operation *op) {
    _cleanup_(strings_clear) Strings drop_ins = { 0 };
    _cleanup_free_ char *fragment = NULL;
    const Property properties[] = {
        { "FragmentPath", PROPERTY_STRING, &fragment, true },
        { "DropInPaths", PROPERTY_STRINGS, &drop_ins, true },
        { override_properties[RESOURCE_CPUS], PROPERTY_BITMAP, &op->controls[RESOURCE_CPUS].live, false },
        { override_properties[RESOURCE_MEMS], PROPERTY_BITMAP, &op->controls[RESOURCE_MEMS].live, false },
    };
    int r;

    r = systemd_get(site->systemd, op->target.unit, properties, ELEMENTSOF(properties), &op->error);
    if (r < 0)
        return r;

    for (Resource resource = 0; resource < N_RESOURCES; resource++) {
        r = read_override(site, op, resource, fragment, &drop_ins);
        if (r < 0)
            return error_set(&op->error, r, "the files of %s are out of reach: %m", op->target.unit);
    }
    return 0;
}

int perform_read(const Site *site, Operation *op) {
    const Target *t = &op->target;
    bool present;
    int r;

    r = t->unit ? read_unit(site, op) : 0;
    if (r < 0)
        return r;

    present = target_present(site, t);
    op->alive = present && cpuset_cgroup_id(site->root_fd, t->cgroup) == t->id;

    for (Resource resource = 0; resource < N_RESOURCES; resource++) {
        Control *c = &op->controls[resource];

        r = present ? cpuset_read(site->root_fd, t->cgroup, resource, &c->file) : 0;
        if (r < 0)
            return error_set(&op->error, r, "its cpuset.%s cannot be read: %m", resource_names[resource]);
        if (!c->file)
            c->file = bitmap_new();
        c->effective = present ? cpuset_effective(site->root_fd, t->cgroup, resource) : bitmap_new();
        c->inherited = cpuset_inherited(site->root_fd, t->cgroup, resource);
        c->widest = cpuset_widest(site->root_fd, t->cgroup, resource);
        if (hwloc_bitmap_iszero(c->widest) && resource == RESOURCE_CPUS)
            return error_set(&op->error, -EIO, "the list of possible CPUs cannot be read");
        if (!c->live)
            c->live = t->unit ? bitmap_new() : bitmap_dup(c->file);
        if (!c->declared)
            c->declared = bitmap_new();
    }
    return 0;
}

static int write_file(const Site *site, Operation *op, Resource resource) {
    int r;

    if (!target_present(site, &op->target))
        return 0;

    /* Without the file it is not restricted. A cgroup with tasks cannot go back to an empty set. */
    r = cpuset_write(site->root_fd, op->target.cgroup, resource, op->value);
    if (r >= 0 || r == -ENOENT || (r == -ENOSPC && hwloc_bitmap_iszero(op->value)))
        return 0;
    return error_set(&op->error, r, "the kernel refused the write to cpuset.%s: %m", resource_names[resource]);
}

static int set_cgroup(const Site *site, Operation *op) {
    int r;

    if (hwloc_bitmap_iszero(op->value) || !target_present(site, &op->target))
        return write_file(site, op, op->resource);

    r = delegation_enable_cpuset(site, op->target.cgroup, &op->error);
    if (r < 0 && target_present(site, &op->target))
        return r;

    string_replace(&op->error, NULL);
    return write_file(site, op, op->resource);
}

static bool unit_is_unloaded(const Site *site, const char *unit) {
    _cleanup_free_ char *error = NULL;

    return systemd_call(site->systemd, "GetUnit", NULL, &error, "s", unit) == -ENOENT;
}

/* Setting a property makes systemd create the unit's cgroup, which for a stopped unit nobody would remove. But of a
 * unit that is not loaded there is nothing except files, so it will do to change ours. Asking afterwards covers a unit
 * that is loaded at just that moment. */
static bool set_stopped_unit(const Site *site, const Operation *op) {
    return !target_present(site, &op->target) &&
           override_rewrite(site->root_fd, op->target.unit, op->resource, op->value) > 0 &&
           unit_is_unloaded(site, op->target.unit);
}

static int set_unit(const Site *site, Operation *op) {
    const char *unit = op->target.unit;
    int r;

    if (set_stopped_unit(site, op))
        return 0;

    r = systemd_set_bitmap(site->systemd, unit, override_properties[op->resource], op->value, &op->error);
    if (r == -ENOENT) {
        /* Its file was deleted or masked. If it runs all the same, nobody else will see to its cgroup. */
        string_replace(&op->error, NULL);
        return write_file(site, op, op->resource);
    }
    if (r < 0)
        return r;

    r = override_stamp(site->root_fd, unit, op->resource, op->value);
    return r < 0 ? error_set(&op->error, r, "the drop-in of %s cannot be marked as Huddle's: %m", unit) : 0;
}

/* How many of a cgroup's ancestors pass the cpuset controller on. */
static unsigned enabled_levels(int root_fd, const char *cgroup) {
    _cleanup_free_ char *parent = cpuset_parent(cgroup);

    return parent ? cpuset_listed(root_fd, parent, "cgroup.subtree_control") + enabled_levels(root_fd, parent) : 0;
}

int perform_set(const Site *site, Operation *op) {
    _cleanup_(affinities_freep) Affinities *members = affinities_new();
    const Target *t = &op->target;
    unsigned levels = enabled_levels(site->root_fd, t->cgroup);
    bool may_switch = hwloc_bitmap_iszero(op->value) || !cpuset_listed(site->root_fd, t->cgroup, "cgroup.controllers");
    int r;

    if (may_switch)
        affinities_save_host(site->bystanders, site->root_fd);
    affinities_save(members, site->root_fd, t->cgroup);

    r = t->unit ? set_unit(site, op) : set_cgroup(site, op);

    affinities_restore(members, site->root_fd);
    if (may_switch && enabled_levels(site->root_fd, t->cgroup) != levels)
        affinities_restore(site->bystanders, site->root_fd);

    op->effective = target_present(site, t) ? cpuset_effective(site->root_fd, t->cgroup, op->resource) : bitmap_new();
    return r;
}

int perform_put_override(const Site *site, Operation *op) {
    const char *unit = op->target.unit;
    int r = unit ? override_put(site->root_fd, unit, op->resource, op->saved[op->resource]) : 0;

    return r < 0 ? error_set(&op->error, r, "Huddle's drop-in of %s cannot be taken away: %m", unit) : 0;
}

int perform_unbind(const Site *site, Operation *op) {
    return write_file(site, op, RESOURCE_MEMS);
}
