#include <pthread.h>
#include <sched.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/log.h"
#include "host/cgroup/affinity.h"

#define MASK_WORDS 256 /* enough for the kernel's limit of 8192 CPUs even with 32 bits to a word */

typedef struct Affinity {
    pid_t tid;
    const char *cgroup; /* points into Affinities.cgroups */
    hwloc_bitmap_t cpus;
} Affinity;

struct Affinities {
    Strings cgroups;
    VECTOR(Affinity) threads;
    uint64_t good_until_usec; /* CLOCK_MONOTONIC; until then affinities_save_host() keeps this record */
    uint64_t n_pins;          /* the counter below when the record was begun */
    LIST_ENTRY(Affinities) link;
};

/* The lock guards this list and the `threads` of each element, as well as what affinities_lock() describes. */
static LIST_HEAD(, Affinities) records = LIST_HEAD_INITIALIZER(records);
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* The calls of affinity_pin() so far. */
static _Atomic uint64_t n_pins;

void affinities_lock(void) {
    pthread_mutex_lock(&lock);
}

void affinities_unlock(void) {
    pthread_mutex_unlock(&lock);
}

hwloc_bitmap_t affinity_get(pid_t tid) {
    unsigned long mask[MASK_WORDS];
    unsigned n = MASK_WORDS;
    hwloc_bitmap_t cpus;

    if (sched_getaffinity(tid, sizeof(mask), (cpu_set_t *) mask) < 0)
        return NULL;

    while (n > 1 && mask[n - 1] == 0)
        n--;
    cpus = bitmap_new();
    hwloc_bitmap_from_ulongs(cpus, n, mask);
    return cpus;
}

int affinity_set(pid_t tid, hwloc_const_bitmap_t cpus) {
    unsigned long mask[MASK_WORDS];

    hwloc_bitmap_to_ulongs(cpus, MASK_WORDS, mask);
    return sched_setaffinity(tid, sizeof(mask), (cpu_set_t *) mask) < 0 ? -errno : 0;
}

int affinity_pin(pid_t tid, hwloc_const_bitmap_t cpus) {
    int r = affinity_set(tid, cpus);

    n_pins++;
    return r;
}

/* Another thread of ours may have recorded the copies as pins, and would put them back. */
static void widen_recorded_copies(const char *cgroup, hwloc_const_bitmap_t copy, hwloc_const_bitmap_t all) {
    for (const Affinities *a = LIST_FIRST(&records); a; a = LIST_NEXT(a, link))
        VECTOR_FOREACH(t, a->threads)
            if (bitmap_equal(t->cpus, copy) && streq(t->cgroup, cgroup))
                hwloc_bitmap_copy(t->cpus, all);
}

static void widen_copies_in(int root_fd, const char *cgroup, hwloc_const_bitmap_t confined, hwloc_const_bitmap_t all) {
    _cleanup_bitmap_ hwloc_bitmap_t effective = NULL, copy = NULL;
    _cleanup_(tasks_clear) Tasks threads = { 0 };

    cpuset_tasks(root_fd, cgroup, "cgroup.threads", &threads);
    if (threads.n == 0)
        return;

    /* If the administrator has narrowed the cpuset, the kernel shows only the part of the copy that lies within it. A
     * copy that lies wholly outside cannot be told from no affinity at all, so such threads are widened too. */
    effective = cpuset_effective(root_fd, cgroup, RESOURCE_CPUS);
    copy =
        hwloc_bitmap_intersects(effective, confined) ? bitmap_intersection(effective, confined) : bitmap_dup(effective);

    affinities_lock();
    widen_recorded_copies(cgroup, copy, all);
    VECTOR_FOREACH(tid, threads) {
        _cleanup_bitmap_ hwloc_bitmap_t cpus = affinity_get(*tid);
        int r = bitmap_equal(cpus, copy) ? affinity_set(*tid, all) : 0;

        /* The kernel refuses to change its own threads, such as those of io_uring. */
        if (r < 0)
            log_full(r == -ESRCH || r == -EINVAL ? LOG_DEBUG : LOG_WARNING, r, NULL,
                     "Cannot give thread %d of %s all CPUs back: %m. Use taskset, or restart its service.", *tid,
                     cgroup);
    }
    affinities_unlock();
}

void affinities_widen_copies(int root_fd, const char *cgroup, hwloc_const_bitmap_t confined) {
    _cleanup_bitmap_ hwloc_bitmap_t all = cpuset_system_list(root_fd, "cpu/isolated");
    _cleanup_(strings_clear) Strings cgroups = { 0 };

    hwloc_bitmap_not(all, all);
    (void) cpuset_subtree(root_fd, cgroup, &cgroups);
    VECTOR_FOREACH(path, cgroups)
        widen_copies_in(root_fd, *path, confined, all);
}

static void save_cgroup(Affinities *a, int root_fd, const char *cgroup, hwloc_const_bitmap_t isolated) {
    _cleanup_bitmap_ hwloc_bitmap_t allowed = NULL;
    _cleanup_(tasks_clear) Tasks threads = { 0 };

    cpuset_tasks(root_fd, cgroup, "cgroup.threads", &threads);
    if (threads.n == 0)
        return;

    affinities_lock();
    allowed = cpuset_effective(root_fd, cgroup, RESOURCE_CPUS);
    VECTOR_FOREACH(tid, threads) {
        _cleanup_bitmap_ hwloc_bitmap_t cpus = affinity_get(*tid);

        if (!cpus)
            continue;

        /* The thread has no affinity of its own. It is recorded only to keep a wider cpuset from putting the thread on
         * isolated CPUs. */
        if (hwloc_bitmap_isincluded(allowed, cpus)) {
            if (hwloc_bitmap_iszero(isolated) || hwloc_bitmap_intersects(cpus, isolated))
                continue;
            hwloc_bitmap_not(cpus, isolated);
        }
        VECTOR_PUSH(a->threads, (Affinity){ *tid, cgroup, TAKE_PTR(cpus) });
    }
    affinities_unlock();
}

Affinities *affinities_new(void) {
    Affinities *a = xcalloc(1, sizeof(*a));

    affinities_lock();
    LIST_INSERT_HEAD(&records, a, link);
    affinities_unlock();
    return a;
}

static void affinities_clear(Affinities *a) {
    affinities_lock();
    VECTOR_FOREACH(t, a->threads)
        hwloc_bitmap_free(t->cpus);
    free(a->threads.items);
    strings_clear(&a->cgroups);
    *a = (Affinities){ .link = a->link };
    affinities_unlock();
}

void affinities_save(Affinities *a, int root_fd, const char *cgroup) {
    _cleanup_bitmap_ hwloc_bitmap_t isolated = cpuset_system_list(root_fd, "cpu/isolated");

    affinities_clear(a);
    a->n_pins = n_pins;
    (void) cpuset_subtree(root_fd, cgroup, &a->cgroups);
    VECTOR_FOREACH(path, a->cgroups)
        if (!streq(*path, "/")) /* the root's cpuset never changes */
            save_cgroup(a, root_fd, *path, isolated);
}

void affinities_save_host(Affinities *a, int root_fd) {
    uint64_t began_usec = clock_usec(CLOCK_MONOTONIC), ended_usec;

    if (began_usec < a->good_until_usec && a->n_pins == n_pins)
        return;

    affinities_save(a, root_fd, "/");
    ended_usec = clock_usec(CLOCK_MONOTONIC);
    a->good_until_usec = ended_usec + 5 * (ended_usec - began_usec);
}

void affinities_restore(const Affinities *a, int root_fd) {
    _cleanup_bitmap_ hwloc_bitmap_t allowed = NULL;
    const char *cgroup = NULL;

    affinities_lock();
    VECTOR_FOREACH(t, a->threads) {
        _cleanup_bitmap_ hwloc_bitmap_t now = affinity_get(t->tid), wanted = NULL;
        int r;

        if (t->cgroup != cgroup) {
            cgroup = t->cgroup;
            hwloc_bitmap_free(allowed);
            allowed = cpuset_effective(root_fd, cgroup, RESOURCE_CPUS);
        }

        /* A thread that lost its affinity has all of its cgroup's CPUs. Any other mask is one that the kernel kept, or
         * that the thread has chosen since. */
        if (!bitmap_equal(now, allowed))
            continue;

        wanted = bitmap_intersection(t->cpus, allowed);
        if (hwloc_bitmap_iszero(wanted) || bitmap_equal(wanted, now))
            continue;

        r = affinity_set(t->tid, wanted);
        if (r < 0 && r != -ESRCH)
            log_warning_errno(
                r, "Cannot give thread %d of %s its CPU affinity back: %m. Use taskset, or restart its service.",
                t->tid, cgroup);
    }
    affinities_unlock();
}

void affinities_free(Affinities *a) {
    if (!a)
        return;

    affinities_lock();
    affinities_clear(a);
    LIST_REMOVE(a, link);
    affinities_unlock();
    free(a);
}
