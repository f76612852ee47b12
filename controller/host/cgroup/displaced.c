#include <fcntl.h>
#include <inttypes.h>

#include "base/fileio.h"
#include "base/json.h"
#include "base/log.h"
#include "host/cgroup/affinity.h"
#include "host/cgroup/displaced.h"
#include "host/cgroup/libvirt-guest.h"
#include "host/cgroup/thread-stat.h"

#define DIRECTORY "run/huddle"
#define FORMAT_VERSION 1
#define TEXT_LIMIT (16 * MIB)

static char *file_name(const char *prefix, const Target *target) {
    return xasprintf("%saffinities-%" PRIu64 ".json", prefix, target->id);
}

void displaced_clear(Displaced *d) {
    VECTOR_FOREACH(t, *d)
        hwloc_bitmap_free(t->cpus);
    free(d->items);
    *d = (Displaced){ 0 };
}

void displaced_load(int root_fd, const Target *target, Displaced *d) {
    _cleanup_free_ char *path = file_name(DIRECTORY "/", target), *text = NULL;
    _cleanup_json_ json_t *document = NULL;
    const json_t *threads;

    if (read_file_at(root_fd, path, TEXT_LIMIT, &text, NULL) < 0)
        return;

    document = json_loads(text, 0, NULL);
    threads = json_object_get(document, "threads");
    if (!json_is_array(threads))
        log_debug("/%s is damaged, ignoring it.", path);

    for (size_t i = 0; i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i);
        json_int_t tid = json_integer_value(json_object_get(thread, "tid"));
        DisplacedThread t = { .started_usec = (uint64_t) json_integer_value(json_object_get(thread, "started_usec")) };

        if (tid <= 0 || tid > INT32_MAX || json_to_bitmap(json_object_get(thread, "cpus"), &t.cpus) < 0 || !t.cpus)
            continue;
        t.tid = (pid_t) tid;
        VECTOR_PUSH(*d, t);
    }
}

static int store(int root_fd, const Target *target, const Displaced *d) {
    _cleanup_json_ json_t *threads = allocated(json_array()), *document = NULL;
    _cleanup_free_ char *name = file_name("", target), *text = NULL;
    _cleanup_close_ int fd = openat(root_fd, DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return -errno;

    VECTOR_FOREACH(t, *d)
        (void) json_array_append_new(threads, json_pack("{si sI so}", "tid", t->tid, "started_usec",
                                                        (json_int_t) t->started_usec, "cpus", json_bitmap(t->cpus)));
    document = allocated(json_pack("{si sO}", "version", FORMAT_VERSION, "threads", threads));
    text = allocated(json_dumps(document, JSON_COMPACT));
    return replace_file_at(fd, name, text);
}

static bool still_runs(int root_fd, const DisplacedThread *t) {
    ThreadStat stat;

    return thread_stat_read(root_fd, t->tid, &stat) >= 0 && stat.started_usec == t->started_usec;
}

/* Whether `now` is what a cpuset with the CPUs `allowed` leaves of the thread's affinity. */
static bool is_remnant(const DisplacedThread *t, hwloc_const_bitmap_t now, hwloc_const_bitmap_t allowed) {
    _cleanup_bitmap_ hwloc_bitmap_t common = bitmap_intersection(t->cpus, allowed);

    return bitmap_equal(now, allowed) || bitmap_equal(now, common);
}

/* Takes over `t.cpus`. */
static void add(Displaced *d, DisplacedThread t, hwloc_const_bitmap_t allowed) {
    VECTOR_FOREACH(known, *d)
        if (known->tid == t.tid) {
            if (!is_remnant(known, t.cpus, allowed))
                bitmap_assign(&known->cpus, t.cpus);
            hwloc_bitmap_free(t.cpus);
            return;
        }
    VECTOR_PUSH(*d, t);
}

int displaced_note(int root_fd, const Target *target, hwloc_const_bitmap_t cpus, Displaced *d) {
    _cleanup_bitmap_ hwloc_bitmap_t allowed = libvirt_effective_cpus(root_fd, target->cgroup), usable = NULL;
    _cleanup_(strings_clear) Strings cgroups = { 0 };
    _cleanup_(tasks_clear) Tasks threads = { 0 };

    if (hwloc_bitmap_iszero(cpus) || hwloc_bitmap_isincluded(allowed, cpus))
        return 0;

    for (size_t i = d->n; i-- > 0;)
        if (!still_runs(root_fd, &d->items[i])) {
            hwloc_bitmap_free(d->items[i].cpus);
            VECTOR_REMOVE(*d, i);
        }

    usable = cpuset_system_list(root_fd, "cpu/isolated");
    hwloc_bitmap_andnot(usable, allowed, usable);
    (void) cpuset_subtree(root_fd, target->cgroup, &cgroups);
    VECTOR_FOREACH(cgroup, cgroups)
        cpuset_tasks(root_fd, *cgroup, "cgroup.threads", &threads);

    VECTOR_FOREACH(tid, threads) {
        _cleanup_bitmap_ hwloc_bitmap_t own = affinity_get(*tid);
        ThreadStat stat;

        /* The kernel keeps the mask of an io_uring worker with the ring, and gives it to the next worker. */
        if (own && !hwloc_bitmap_isincluded(usable, own) && thread_stat_read(root_fd, *tid, &stat) >= 0 &&
            !stat.is_io_worker)
            add(d, (DisplacedThread){ *tid, stat.started_usec, TAKE_PTR(own) }, allowed);
    }
    return d->n > 0 ? store(root_fd, target, d) : 0;
}

void displaced_restore(int root_fd, const Target *target, hwloc_const_bitmap_t before, const Displaced *d) {
    _cleanup_bitmap_ hwloc_bitmap_t allowed = NULL, usable = NULL;

    if (d->n == 0)
        return;

    allowed = libvirt_effective_cpus(root_fd, target->cgroup);
    usable = cpuset_system_list(root_fd, "cpu/isolated");
    hwloc_bitmap_andnot(usable, allowed, usable);

    VECTOR_FOREACH(t, *d) {
        _cleanup_bitmap_ hwloc_bitmap_t now = affinity_get(t->tid), wanted = bitmap_intersection(t->cpus, allowed);
        int r;

        if (!now || hwloc_bitmap_iszero(wanted) || bitmap_equal(now, wanted) ||
            !(hwloc_bitmap_isincluded(usable, now) || is_remnant(t, now, before)) || !still_runs(root_fd, t))
            continue;

        r = affinity_pin(t->tid, t->cpus);
        if (r < 0 && r != -ESRCH)
            log_warning_errno(
                r, "Cannot give thread %d of %s its CPU affinity back: %m. Use taskset, or restart its service.",
                t->tid, target->cgroup);
    }
}

void displaced_forget(int root_fd, const Target *target) {
    _cleanup_free_ char *path = file_name(DIRECTORY "/", target);

    if (unlinkat(root_fd, path, 0) < 0 && errno != ENOENT)
        (void) log_debug_errno(-errno, "Cannot remove /%s, ignoring: %m", path);
}
