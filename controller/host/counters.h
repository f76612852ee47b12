/* Hardware counters for cgroups. */
#pragma once

#include "base/bitmap.h"
#include "policies/sample.h"

/* The event set of this host, chosen once and shared by all groups. */
typedef struct Pmu Pmu;

/* The events of one cgroup. */
typedef struct Counters Counters;

/* Starts to count a cgroup on the given CPUs. -EMFILE when descriptors run short, with nothing left open. */
int counters_open(Pmu *pmu, int cgroup_fd, hwloc_const_bitmap_t cpus, Counters **ret);
void counters_free(Counters *c);
DEFINE_CLEANUP(Counters *, counters_free)

/* Events per second since the last read, or the opening, scaled for multiplexing. NaN for an event that is not
 * counted or that ran too little to be trusted. */
void counters_read(Counters *c, uint64_t span_usec, double ret_events[static N_EVENTS]);
