#include "host/operations/thread-cgroups.h"
#include "host/cgroup/libvirt-guest.h"
#include "host/cgroup/rewrites.h"

typedef struct ThreadCgroup {
    Target target;
    hwloc_bitmap_t file;
    bool blank, rewritten;
} ThreadCgroup;

typedef VECTOR(ThreadCgroup) ThreadCgroups;

static void thread_cgroups_clear(ThreadCgroups *all) {
    VECTOR_FOREACH(t, *all) {
        target_clear(&t->target);
        hwloc_bitmap_free(t->file);
    }
    free(all->items);
}

static void list(int root_fd, const Target *guest, ThreadCgroups *all) {
    _cleanup_(strings_clear) Strings paths = { 0 };
    _cleanup_bitmap_ hwloc_bitmap_t online = NULL;

    libvirt_thread_cgroups(root_fd, guest->cgroup, &paths);
    /* The paths of a guest that has been started again would be its successor's. */
    if (paths.n == 0 || !cpuset_is_alive(root_fd, guest))
        return;

    online = cpuset_system_list(root_fd, "cpu/online");
    VECTOR_FOREACH(path, paths) {
        ThreadCgroup t = {
            .target = { .cgroup = xstrdup(*path), .id = cpuset_cgroup_id(root_fd, *path) },
            .file = cpuset_file(root_fd, *path, RESOURCE_CPUS),
        };

        t.blank = hwloc_bitmap_iszero(t.file) || hwloc_bitmap_isincluded(online, t.file);
        t.rewritten = rewrites_seen(&t.target, RESOURCE_CPUS);
        VECTOR_PUSH(*all, t);
    }
}

static bool holds(const ThreadCgroup *t, hwloc_const_bitmap_t ours) {
    return !t->rewritten && bitmap_equal(t->file, ours);
}

static const ThreadCgroup *find_holder(const ThreadCgroups *all, hwloc_const_bitmap_t ours) {
    VECTOR_FOREACH(t, *all)
        if (holds(t, ours))
            return t;
    return NULL;
}

static const ThreadCgroup *find_restricted(const ThreadCgroups *all) {
    VECTOR_FOREACH(t, *all)
        if (!t->blank)
            return t;
    return NULL;
}

void thread_cgroups_read(const Lane *lane, Operation *op) {
    _cleanup_(thread_cgroups_clear) ThreadCgroups all = { 0 };
    CpusetState *c = &op->cpusets[RESOURCE_CPUS];
    const ThreadCgroup *ours, *shown;

    if (!op->by_threads && op->value)
        return;

    list(lane->root_fd, &op->target, &all);
    if (!op->by_threads && (all.n == 0 || find_restricted(&all)))
        return;

    /* The earlier value comes first, so that a change that was interrupted is finished. */
    ours = find_holder(&all, op->expected);
    if (!ours)
        ours = find_holder(&all, op->value);
    shown = ours ? ours : find_restricted(&all);

    c->by_threads = true;
    c->rewritten = shown && !ours;
    bitmap_assign(&c->inherited, c->effective);
    hwloc_bitmap_zero(c->file);
    if (shown) {
        bitmap_assign(&c->file, shown->file);
        hwloc_bitmap_free(c->effective);
        c->effective = cpuset_effective(lane->root_fd, shown->target.cgroup, RESOURCE_CPUS);
    }
}

int thread_cgroups_write(const Lane *lane, Operation *op, int (*replace)(const Lane *lane, Operation *op)) {
    _cleanup_(thread_cgroups_clear) ThreadCgroups all = { 0 };
    bool written = false;

    list(lane->root_fd, &op->target, &all);
    VECTOR_FOREACH(t, all) {
        Operation one = { .target = t->target, .resource = RESOURCE_CPUS, .value = op->value, .expected = t->file };
        int r;

        if (hwloc_bitmap_iszero(op->expected) ? !t->blank : !holds(t, op->expected))
            continue;

        r = replace(lane, &one);
        written |= r >= 0;
        if (r < 0 && r != -ESTALE) {
            string_replace(&op->error, one.error);
            return r;
        }
        free(one.error);
    }
    return written ? 0 : error_set(&op->error, -ESTALE, "the cpusets of its threads changed just before a write");
}

char *thread_cgroups_find_change(const Lane *lane, const Operation *op) {
    _cleanup_(thread_cgroups_clear) ThreadCgroups all = { 0 };

    list(lane->root_fd, &op->target, &all);
    VECTOR_FOREACH(t, all) {
        _cleanup_free_ char *cpus = NULL;

        if (holds(t, op->value))
            continue;
        if (t->blank)
            return xasprintf("libvirt has added or reset %s; wait until it is placed again",
                             basename(t->target.cgroup));

        cpus = bitmap_format(t->file);
        return xasprintf("libvirt has pinned %s to CPUs %s; unpin it to have the guest placed",
                         basename(t->target.cgroup), cpus);
    }
    return NULL;
}
