#include <fcntl.h>

#include "base/cgroup-path.h"
#include "base/clock.h"
#include "base/fileio.h"
#include "base/log.h"
#include "base/worker.h"
#include "host/cgroup/affinity.h"
#include "host/cgroup/cgroup-name.h"
#include "host/cgroup/thread-stat.h"
#include "host/load/pinned-load.h"

#define PERIOD_USEC (5 * USEC_PER_SEC)
#define FIRST_SPAN_USEC (500 * USEC_PER_MSEC)

/* Scans are spaced so that they use at most 1/COST_DIVISOR of a CPU, however many threads there are. */
#define COST_DIVISOR 200

/* A scan this many periods old says nothing about now. */
#define STALE_PERIODS 3

typedef struct ScanJob {
    PinnedLoad *owner;
    int root_fd;
    hwloc_bitmap_t cpus;
    bool twice; /* there is no recent scan to compare with */
    ThreadScan first, scan;
    uint64_t cost_usec; /* the CPU time of `scan` */
} ScanJob;

struct PinnedLoad {
    int root_fd;
    Worker *worker;
    bool running;
    uint64_t period_usec, next_usec; /* between scans; when the next is due, on CLOCK_BOOTTIME */
    ThreadScan before, after;        /* the last two scans */
    Strings excluded;                /* from the scan under way */

    double *loads;           /* busy CPUs for each domain */
    uint64_t loads_revision; /* of the topology that `loads` is for */
    bool loads_current;      /* `loads` follows from the last two scans */
};

void thread_scan_clear(ThreadScan *scan) {
    VECTOR_FOREACH(class, scan->classes) {
        hwloc_bitmap_free(class->affinity);
        free(class->cgroup);
    }
    free(scan->classes.items);
    free(scan->threads.items);
    *scan = (ThreadScan){ 0 };
}

/* Takes `cgroup` over. */
static size_t add_class(ThreadScan *scan, hwloc_const_bitmap_t affinity, char *cgroup) {
    const AffinityClass *last = scan->classes.n > 0 ? &scan->classes.items[scan->classes.n - 1] : NULL;

    if (last && hwloc_bitmap_isequal(last->affinity, affinity) && streq_ptr(last->cgroup, cgroup))
        free(cgroup);
    else
        VECTOR_PUSH(scan->classes, (AffinityClass){ .affinity = bitmap_dup(affinity), .cgroup = cgroup });
    return scan->classes.n - 1;
}

void thread_scan_exclude(ThreadScan *scan, const char *cgroup) {
    VECTOR_FOREACH(class, scan->classes)
        class->excluded |= class->cgroup && cgroup_is_below(class->cgroup, cgroup);
}

static void scan_process(ThreadScan *scan, int root_fd, const char *pid, hwloc_const_bitmap_t cpus) {
    _cleanup_free_ char *path = xasprintf("proc/%s/task", pid);
    _cleanup_(closedirp) DIR *tasks = opendir_at(root_fd, path);

    for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
        PinnedThread thread = { .tid = (pid_t) strtol(entry->d_name, NULL, 10) };
        _cleanup_bitmap_ hwloc_bitmap_t affinity = thread.tid > 0 ? affinity_get(thread.tid) : NULL;
        ThreadStat stat;

        /* Most threads are free, and cost only this one system call. */
        if (!affinity || hwloc_bitmap_isincluded(cpus, affinity))
            continue;

        hwloc_bitmap_and(affinity, affinity, cpus);
        if (hwloc_bitmap_iszero(affinity) || thread_stat_read(root_fd, thread.tid, &stat) < 0)
            continue;

        thread.started_usec = stat.started_usec;
        thread.cpu_usec = stat.cpu_usec;
        thread.class = add_class(scan, affinity, cgroup_of_task(dirfd(tasks), entry->d_name));
        VECTOR_PUSH(scan->threads, thread);
    }
}

static int compare_threads(const void *a, const void *b) {
    return ((const PinnedThread *) a)->tid - ((const PinnedThread *) b)->tid;
}

int thread_scan(int root_fd, hwloc_const_bitmap_t cpus, uint64_t now_usec, ThreadScan *ret) {
    _cleanup_(closedirp) DIR *proc = opendir_at(root_fd, "proc");
    ThreadScan scan = { .at_usec = now_usec };

    if (!proc)
        return -errno;

    for (const struct dirent *entry; (entry = readdir(proc));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            scan_process(&scan, root_fd, entry->d_name, cpus);

    VECTOR_SORT(scan.threads, compare_threads);
    *ret = scan;
    return 0;
}

/* Returns 0 for a thread that existed at the earlier scan and was not pinned then, since there is nothing to compare
 * with. */
static uint64_t time_used_since(const ThreadScan *before, const PinnedThread *thread) {
    const PinnedThread *old = NULL;

    if (before->threads.n > 0)
        old = bsearch(thread, before->threads.items, before->threads.n, sizeof(*thread), compare_threads);
    if (old && old->started_usec == thread->started_usec)
        return thread->cpu_usec - MIN(old->cpu_usec, thread->cpu_usec);
    return thread->started_usec >= before->at_usec ? thread->cpu_usec : 0;
}

double *thread_scan_load(const ThreadScan *before, const ThreadScan *after, const Topology *t) {
    _cleanup_free_ uint64_t *used_usec = xcalloc(after->classes.n + 1, sizeof(*used_usec));
    double *load = xcalloc(t->domains.n + 1, sizeof(*load));

    VECTOR_FOREACH(thread, after->threads)
        used_usec[thread->class] += time_used_since(before, thread);

    for (size_t a = 0; a < after->classes.n; a++)
        for (size_t d = 0; used_usec[a] > 0 && !after->classes.items[a].excluded && d < t->domains.n; d++)
            if (hwloc_bitmap_isincluded(after->classes.items[a].affinity, t->domains.items[d].cpus))
                load[d] += (double) used_usec[a] / (double) (after->at_usec - before->at_usec);
    return load;
}

static int job_run(void *userdata) {
    ScanJob *job = userdata;
    uint64_t start_usec;
    int r;

    if (job->twice) {
        r = thread_scan(job->root_fd, job->cpus, clock_usec(CLOCK_BOOTTIME), &job->first);
        if (r < 0)
            return r;
        (void) usleep(FIRST_SPAN_USEC);
    }

    start_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID);
    r = thread_scan(job->root_fd, job->cpus, clock_usec(CLOCK_BOOTTIME), &job->scan);
    job->cost_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID) - start_usec;
    return r;
}

static void job_finish(void *userdata, int result) {
    _cleanup_free_ ScanJob *job = userdata;
    PinnedLoad *p = job->owner;

    if (result >= 0) {
        ThreadScan *earlier = job->twice ? &job->first : &p->after;

        thread_scan_clear(&p->before);
        p->before = *earlier;
        *earlier = (ThreadScan){ 0 };
        thread_scan_clear(&p->after);
        p->after = job->scan;
        VECTOR_FOREACH(cgroup, p->excluded)
            thread_scan_exclude(&p->after, *cgroup);
        p->period_usec = MAX(PERIOD_USEC, COST_DIVISOR * job->cost_usec);
    } else if (result != -ECANCELED)
        (void) log_debug_errno(result, "Cannot scan /proc for pinned threads, and will try again: %m");

    p->running = p->loads_current = false;
    p->next_usec = clock_usec(CLOCK_BOOTTIME) + p->period_usec;
    thread_scan_clear(&job->first);
    hwloc_bitmap_free(job->cpus);
    strings_clear(&p->excluded);
}

static bool is_recent(const PinnedLoad *p) {
    return p->after.at_usec > 0 && clock_usec(CLOCK_BOOTTIME) - p->after.at_usec < STALE_PERIODS * p->period_usec;
}

bool pinned_load_due(const PinnedLoad *p) {
    return !p->running && clock_usec(CLOCK_BOOTTIME) >= p->next_usec;
}

void pinned_load_start(PinnedLoad *p, const Topology *t) {
    ScanJob *job = xcalloc(1, sizeof(*job));

    *job = (ScanJob){
        .owner = p,
        .root_fd = p->root_fd,
        .cpus = bitmap_dup(t->cpus),
        .twice = !is_recent(p),
    };
    p->running = true;
    worker_submit(p->worker, job_run, job_finish, job);
}

void pinned_load_exclude(PinnedLoad *p, const char *cgroup) {
    thread_scan_exclude(&p->after, cgroup);
    p->loads_current = false;
    if (p->running)
        VECTOR_PUSH(p->excluded, xstrdup(cgroup));
}

const double *pinned_load_get(PinnedLoad *p, const Topology *t, uint64_t revision) {
    _cleanup_free_ double *fresh = NULL;

    if (!is_recent(p))
        return NULL;
    if (p->loads_current && revision == p->loads_revision)
        return p->loads;

    fresh = thread_scan_load(&p->before, &p->after, t);
    if (p->loads && revision == p->loads_revision)
        memcpy(p->loads, fresh, t->domains.n * sizeof(*fresh));
    else {
        free(p->loads);
        p->loads = TAKE_PTR(fresh);
    }
    p->loads_current = true;
    p->loads_revision = revision;
    return p->loads;
}

int pinned_load_new(sd_event *event, int root_fd, PinnedLoad **ret) {
    Worker *worker = NULL;
    int r;

    r = worker_new(event, "pinned-load", &worker);
    if (r < 0)
        return r;

    *ret = xcalloc(1, sizeof(**ret));
    **ret = (PinnedLoad){ .root_fd = root_fd, .worker = worker, .period_usec = PERIOD_USEC };
    return 0;
}

void pinned_load_free(PinnedLoad *p) {
    if (!p)
        return;

    worker_free(p->worker);
    thread_scan_clear(&p->before);
    thread_scan_clear(&p->after);
    free(p->loads);
    free(p);
}
