/* Hardware counters that are opened once for each CPU. A BPF program credits their counts to cgroups. */
#pragma once

#include "base/bitmap.h"
#include "host/counters/bpf-counters.h"
#include "host/counters/pmu.h"
#include "policies/snapshot.h"

typedef struct SharedCounters SharedCounters;

/* The row to which one cgroup's counts are credited. */
typedef struct SharedRow {
    uint64_t cgroup_id;
    uint32_t row; /* 0 while the cgroup has none */
    BpfRow last;  /* the row as last read */
} SharedRow;

/* Opens the counters, paused. `cgroup_fd` is any cgroup, and serves to check that perf events follow its hierarchy.
 * Takes shared_counters_cost() descriptors, whatever the number of cgroups. The error is a clause. */
int shared_counters_open(const Pmu *pmu, hwloc_const_bitmap_t cpus, int cgroup_fd, uint64_t interval_usec,
                         SharedCounters **ret, char **ret_error);
void shared_counters_free(SharedCounters *c);
DEFINE_CLEANUP(SharedCounters *, shared_counters_free)

size_t shared_counters_cost(const Pmu *pmu, hwloc_const_bitmap_t cpus);

/* While they are paused, no switch costs anything, no timer runs, no cgroup is credited, and other programs have
 * the hardware counters. */
void shared_counters_run(SharedCounters *c, bool running);

/* What the cgroups without a row did since the last call, which was `span_usec` ago. */
OtherWork shared_counters_read_rest(SharedCounters *c, uint64_t span_usec);

/* Joining gives a cgroup a row, and is allowed only while the rows are not full. Leaving frees the row. */
bool shared_counters_full(const SharedCounters *c);
int shared_counters_join(SharedCounters *c, uint64_t cgroup_id, SharedRow *ret);
void shared_counters_leave(SharedCounters *c, SharedRow *share);

/* As counters_read(), for a cgroup that kept `cpus` CPUs busy. Its counts are scaled from the time that was counted to
 * all of its CPU time, which makes up for multiplexing, for a pause and for the timer's lag alike. */
void shared_counters_read(const SharedCounters *c, SharedRow *share, uint64_t span_usec, double cpus,
                          double ret_events[static N_EVENTS]);
