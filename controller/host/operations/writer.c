/* Reads and writes a cgroup's cpuset files. Nothing here waits for systemd. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "host/cgroup/displaced.h"
#include "host/cgroup/libvirt-guest.h"
#include "host/cgroup/rewrites.h"
#include "host/operations/perform.h"
#include "host/operations/thread-cgroups.h"

int perform_read(const Lane *lane, Operation *op) {
    const char *cgroup = op->target.cgroup;

    op->alive = cpuset_is_alive(lane->root_fd, &op->target);
    for (Resource resource = 0; resource < N_RESOURCES; resource++) {
        CpusetState *c = &op->cpusets[resource];
        int r = op->alive ? cpuset_read(lane->root_fd, cgroup, resource, &c->file) : 0;

        if (r < 0)
            return error_set(&op->error, r, "its cpuset.%s cannot be read: %m", resource_names[resource]);
        op->has_controller = c->file;
        c->rewritten = rewrites_seen(&op->target, resource);
        if (!c->file)
            c->file = bitmap_new();
        c->effective = op->alive ? cpuset_effective(lane->root_fd, cgroup, resource) : bitmap_new();
        c->inherited = cpuset_inherited(lane->root_fd, cgroup, resource);
        c->widest = cpuset_widest(lane->root_fd, cgroup, resource);
        if (hwloc_bitmap_iszero(c->widest) && resource == RESOURCE_CPUS)
            return error_set(&op->error, -EIO, "/sys/devices/system/cpu/possible cannot be read");
    }
    if (op->alive)
        thread_cgroups_read(lane, op);
    return 0;
}

/* The write goes through a descriptor whose cgroup id has been checked, so a cgroup that a restart has created at the
 * same path cannot be hit. */
static int replace(const Lane *lane, Operation *op) {
    _cleanup_free_ char *path = cpuset_path(op->target.cgroup, ""), *text = bitmap_format(op->value),
                        *file = xasprintf("cpuset.%s", resource_names[op->resource]);
    _cleanup_close_ int dir_fd = openat(lane->root_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    _cleanup_bitmap_ hwloc_bitmap_t found = NULL;
    struct stat st = { 0 };
    int r;

    r = dir_fd < 0 || fstat(dir_fd, &st) < 0 ? -errno : read_bitmap_at(dir_fd, file, &found);
    if (r >= 0 && (st.st_ino != op->target.id || !bitmap_equal(found, op->expected)))
        r = -ESTALE;
    if (r >= 0) {
        rewrites_forget(&op->target, op->resource);
        r = write_attribute_at(dir_fd, file, text);
        if (!op->target.unit)
            rewrites_watch(lane->root, lane->root_fd, &op->target, op->resource);
    }

    if (r == -ENOENT || r == -ENODEV || r == -ESTALE)
        return error_set(&op->error, -ESTALE, "its %s was changed or removed just before Huddle could write it", file);
    return r < 0 ? error_set(&op->error, r, "the kernel refused to set its %s to \"%s\": %m", file, text) : 0;
}

static int write_cpus(const Lane *lane, Operation *op) {
    _cleanup_bitmap_ hwloc_bitmap_t before = libvirt_effective_cpus(lane->root_fd, op->target.cgroup);
    _cleanup_(affinities_freep) Affinities *pins = affinities_new();
    _cleanup_(displaced_clear) Displaced displaced = { 0 };
    int r;

    displaced_load(lane->root_fd, &op->target, &displaced);
    r = displaced_note(lane->root_fd, &op->target, op->value, &displaced);
    if (r < 0)
        return error_set(&op->error, r, "the affinities of its threads cannot be noted in /run/huddle: %m");

    affinities_lock();
    affinities_save(pins, lane->root_fd, op->target.cgroup);
    r = op->by_threads ? thread_cgroups_write(lane, op, replace) : replace(lane, op);
    if (r >= 0) {
        affinities_restore(pins, lane->root_fd);
        displaced_restore(lane->root_fd, &op->target, before, &displaced);
    }
    affinities_unlock();
    return r;
}

int perform_write(const Lane *lane, Operation *op) {
    int r;

    if (op->resource == RESOURCE_CPUS)
        return write_cpus(lane, op);

    r = op->wide ? guard_process_add(lane->guard, &op->target, op->value, op->wide, &op->error) : 0;
    if (r < 0)
        return r == -ENOENT ? -ESTALE : r;
    return replace(lane, op);
}

int perform_unbind(const Lane *lane, Operation *op) {
    return replace(lane, op);
}

static void clean_up_cpus(const Lane *lane, const Operation *op) {
    _cleanup_(displaced_clear) Displaced displaced = { 0 };

    if (cpuset_is_alive(lane->root_fd, &op->target)) {
        affinities_widen_copies(lane->root_fd, op->target.cgroup, op->value);
        displaced_load(lane->root_fd, &op->target, &displaced);
        displaced_restore(lane->root_fd, &op->target, op->value, &displaced);
    }
    if (op->last)
        displaced_forget(lane->root_fd, &op->target);
}

int perform_clean_up(const Lane *lane, Operation *op) {
    /* The undo record outlasts the clean-up by one more reading, which must still see a rewrite. */
    if (op->last && !rewrites_seen(&op->target, op->resource))
        rewrites_forget(&op->target, op->resource);

    if (op->resource == RESOURCE_MEMS)
        guard_process_remove(lane->guard, op->target.id);
    else
        clean_up_cpus(lane, op);
    return 0;
}
