/* Measures the load of the threads that cannot leave a domain, by scanning all threads now and then on a worker. */
#pragma once

#include <systemd/sd-event.h>

#include "policies/topology.h"

/* The CPU time of one thread that is confined to part of the machine. */
typedef struct PinnedThread {
    pid_t tid;
    uint64_t started_usec; /* CLOCK_BOOTTIME */
    uint64_t cpu_usec;     /* user and system time since it started */
    size_t class;          /* an index into ThreadScan.classes */
} PinnedThread;

/* The affinity and cgroup that consecutive threads of a scan have in common. */
typedef struct AffinityClass {
    hwloc_bitmap_t affinity;
    char *cgroup;  /* NULL if unknown */
    bool excluded; /* by thread_scan_exclude() */
} AffinityClass;

typedef struct ThreadScan {
    uint64_t at_usec;             /* CLOCK_BOOTTIME; 0 for no scan */
    VECTOR(PinnedThread) threads; /* by id */
    VECTOR(AffinityClass) classes;
} ThreadScan;

void thread_scan_clear(ThreadScan *scan);

/* Finds the threads that may run on some of `cpus` but not all. */
int thread_scan(int root_fd, hwloc_const_bitmap_t cpus, uint64_t now_usec, ThreadScan *ret);

/* Leaves the threads in and below a cgroup out of thread_scan_load(). */
void thread_scan_exclude(ThreadScan *scan, const char *cgroup);

/* Busy CPUs for each domain between two scans. The caller frees it. */
double *thread_scan_load(const ThreadScan *before, const ThreadScan *after, const Topology *t);

typedef struct PinnedLoad PinnedLoad;

/* `root_fd` must outlive the result. */
int pinned_load_new(sd_event *event, int root_fd, PinnedLoad **ret);
void pinned_load_free(PinnedLoad *p);

/* Whether to call pinned_load_start(). */
bool pinned_load_due(const PinnedLoad *p);

void pinned_load_start(PinnedLoad *p, const Topology *t);

/* Leaves a cgroup out of the latest scan and the one under way. */
void pinned_load_exclude(PinnedLoad *p, const char *cgroup);

/* The latest load of each of the topology's domains in busy CPUs, or NULL if no scan is recent. `revision` identifies
 * the topology. The address of the result changes only when `revision` does. */
const double *pinned_load_get(PinnedLoad *p, const Topology *t, uint64_t revision);
