#include <pthread.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "host/cgroup/affinity.h"
#include "host/cgroup/displaced.h"
#include "host/cgroup/libvirt-guest.h"
#include "host/cgroup/pins.h"
#include "host/cgroup/thread-stat.h"

/* Helpers may use a twentieth of the cgroup's CPU time. So that an idle cgroup's share does not rest on a few clock
 * ticks, they may always use a hundredth of one CPU and a few ticks. The time that each takes to start is not counted.
 */
#define SHARE_DIVISOR 20
#define CPU_DIVISOR 100
#define FREE_USEC (50 * USEC_PER_MSEC)
#define START_USEC (100 * USEC_PER_MSEC)

/* The times of two looks are compared if they are at least this far apart, and at most that. */
#define SHORTEST_SPAN_USEC USEC_PER_SEC
#define LONGEST_SPAN_USEC (10 * USEC_PER_MINUTE)

/* The threads of one cgroup that are helpers unless they work too much. */
typedef struct Tally {
    uint64_t id;           /* of the cgroup */
    uint64_t at_usec;      /* CLOCK_BOOTTIME */
    uint64_t usage_usec;   /* the cgroup's CPU time */
    uint64_t cpu_usec;     /* that of the threads, less START_USEC for each */
    uint64_t started_usec; /* of the oldest */
    uint64_t tid_sum;      /* changes with the set of threads; 0 for none */
    bool busy;             /* they worked too much since the look before */
} Tally;

/* The latest look at each cgroup that has such threads. Their whole lives say little about a change after weeks. */
static VECTOR(Tally) tallies;
static pthread_mutex_t tallies_lock = PTHREAD_MUTEX_INITIALIZER;

typedef struct Search {
    int root_fd;
    const Target *target;
    hwloc_bitmap_t isolated; /* NULL until it is needed */
    Tally tally;
    pid_t busiest; /* of the tallied threads */
    uint64_t busiest_usec;
    hwloc_bitmap_t busiest_cpus;
} Search;

static void search_clear(Search *s) {
    hwloc_bitmap_free(s->isolated);
    hwloc_bitmap_free(s->busiest_cpus);
}

static hwloc_const_bitmap_t isolated_cpus(Search *s) {
    if (!s->isolated)
        s->isolated = cpuset_system_list(s->root_fd, "cpu/isolated");
    return s->isolated;
}

static char *describe(int root_fd, pid_t tid, hwloc_const_bitmap_t cpus, const char *addition) {
    _cleanup_free_ char *list = bitmap_format(cpus), *path = xasprintf("proc/%d/comm", tid), *name = NULL;
    _cleanup_bitmap_ hwloc_bitmap_t of_init = affinity_get(1);
    bool named = read_attribute_at(root_fd, path, &name) >= 0;

    return xasprintf("thread %d%s%s%s is pinned to CPU%s %s%s%s; use AllowedCPUs= in place of CPUAffinity=, taskset or "
                     "the program's own pinning",
                     tid, named ? " (" : "", named ? name : "", named ? ")" : "",
                     hwloc_bitmap_weight(cpus) == 1 ? "" : "s", list, bitmap_equal(cpus, of_init) ? ", like PID 1" : "",
                     addition);
}

static uint64_t increase(uint64_t before, uint64_t after) {
    return after - MIN(before, after);
}

/* Takes in a thread that has an affinity of its own. Returns false if it cannot be a helper. */
static bool tally_thread(Search *s, pid_t tid, const ThreadStat *stat, hwloc_const_bitmap_t cpus) {
    Tally *t = &s->tally;

    if (stat->is_io_worker)
        return true;
    if (stat->is_main || stat->is_realtime || hwloc_bitmap_intersects(cpus, isolated_cpus(s)))
        return false;

    t->started_usec = t->tid_sum == 0 ? stat->started_usec : MIN(t->started_usec, stat->started_usec);
    t->cpu_usec += increase(START_USEC, stat->cpu_usec);
    t->tid_sum += (uint64_t) tid;
    if (stat->cpu_usec >= s->busiest_usec) {
        s->busiest = tid;
        s->busiest_usec = stat->cpu_usec;
        bitmap_assign(&s->busiest_cpus, cpus);
    }
    return true;
}

static bool is_too_much(uint64_t cpu_usec, uint64_t usage_usec, uint64_t span_usec) {
    return cpu_usec > usage_usec / SHARE_DIVISOR && cpu_usec > FREE_USEC + span_usec / CPU_DIVISOR;
}

/* Compares the tally with the cgroup's previous one, and keeps it for the next look. */
static bool was_busy_lately(Tally *now) {
    Tally *before = NULL;

    pthread_mutex_lock(&tallies_lock);
    for (size_t i = tallies.n; i-- > 0;)
        if (increase(tallies.items[i].at_usec, now->at_usec) > LONGEST_SPAN_USEC)
            VECTOR_REMOVE(tallies, i);
    VECTOR_FOREACH(t, tallies)
        if (t->id == now->id)
            before = t;

    if (!before)
        VECTOR_PUSH(tallies, *now);
    else if (before->tid_sum != now->tid_sum)
        *before = *now;
    else if (increase(before->at_usec, now->at_usec) < SHORTEST_SPAN_USEC)
        now->busy = before->busy;
    else {
        now->busy = is_too_much(increase(before->cpu_usec, now->cpu_usec),
                                increase(before->usage_usec, now->usage_usec), now->at_usec - before->at_usec);
        *before = *now;
    }
    pthread_mutex_unlock(&tallies_lock);
    return now->busy;
}

static char *find_busy_helpers(Search *s) {
    _cleanup_free_ char *stat = cpuset_attribute(s->root_fd, s->target->cgroup, "cpu.stat");
    Tally *t = &s->tally;

    if (stat)
        (void) keyed_value(stat, "usage_usec", &t->usage_usec);
    t->id = s->target->id;
    t->at_usec = clock_usec(CLOCK_BOOTTIME);
    if (!was_busy_lately(t) && !is_too_much(t->cpu_usec, t->usage_usec, increase(t->started_usec, t->at_usec)))
        return NULL;
    return describe(s->root_fd, s->busiest, s->busiest_cpus, ", and pinned threads do more than 5% of the work");
}

/* The cpuset is read after the affinity, so that a cpuset that was narrowed just now does not pass for a pin. */
static hwloc_bitmap_t usable_cpus(Search *s, hwloc_const_bitmap_t expected) {
    hwloc_bitmap_t usable = libvirt_effective_cpus(s->root_fd, s->target->cgroup);

    hwloc_bitmap_and(usable, usable, expected);
    hwloc_bitmap_andnot(usable, usable, isolated_cpus(s));
    return usable;
}

/* A new worker gets the CPUs that the cpuset had when its ring was first used, whatever the cpuset has by now. Asking
 * for all CPUs gives it those of the cpuset. */
static void fetch_io_worker(Search *s, pid_t tid) {
    _cleanup_bitmap_ hwloc_bitmap_t all = bitmap_new();
    ThreadStat stat;

    hwloc_bitmap_not(all, isolated_cpus(s));
    if (thread_stat_read(s->root_fd, tid, &stat) >= 0 && stat.is_io_worker)
        (void) affinity_set(tid, all);
}

static bool is_displaced(const Displaced *displaced, pid_t tid) {
    VECTOR_FOREACH(t, *displaced)
        if (t->tid == tid)
            return true;
    return false;
}

char *pins_find(int root_fd, const Target *target, const Tasks *threads, hwloc_const_bitmap_t expected, bool confined) {
    _cleanup_(search_clear) Search s = { .root_fd = root_fd, .target = target };
    _cleanup_bitmap_ hwloc_bitmap_t usable = NULL, effective = NULL;
    _cleanup_(displaced_clear) Displaced displaced = { 0 };
    ThreadStat stat;

    /* A single thread is a main thread, and so was never displaced. */
    if (confined && threads->n > 1)
        displaced_load(root_fd, target, &displaced);
    VECTOR_FOREACH(t, displaced)
        if (thread_stat_read(root_fd, t->tid, &stat) >= 0 && stat.started_usec == t->started_usec &&
            !tally_thread(&s, t->tid, &stat, t->cpus))
            return describe(root_fd, t->tid, t->cpus, "");

    VECTOR_FOREACH(tid, *threads) {
        _cleanup_bitmap_ hwloc_bitmap_t cpus = affinity_get(*tid);

        if (cpus && confined && !hwloc_bitmap_isincluded(cpus, effective ? effective : expected)) {
            if (!effective)
                effective = libvirt_effective_cpus(root_fd, target->cgroup);
            if (!hwloc_bitmap_isincluded(cpus, effective))
                fetch_io_worker(&s, *tid);
        }
        if (!cpus || hwloc_bitmap_isincluded(usable ? usable : expected, cpus) || is_displaced(&displaced, *tid))
            continue;

        hwloc_bitmap_free(usable);
        usable = usable_cpus(&s, expected);
        if (hwloc_bitmap_isincluded(usable, cpus))
            continue;
        if (thread_stat_read(root_fd, *tid, &stat) < 0 || !tally_thread(&s, *tid, &stat, cpus))
            return describe(root_fd, *tid, cpus, "");
    }
    return s.tally.tid_sum > 0 ? find_busy_helpers(&s) : NULL;
}
