/* Hardware counters that are opened for a single cgroup. shared-counters.h has the cheaper kind. */
#pragma once

#include "base/bitmap.h"
#include "host/counters/pmu.h"

/* The events of one cgroup. */
typedef struct Counters Counters;

/* Starts to count a cgroup on the given CPUs, leaving out those that are offline. Keeps no reference to its arguments.
 * Takes pmu_n_events() descriptors for each CPU and one more; on RUNG_NONE it takes none, and every read is NaN.
 * -EMFILE when descriptors run short, with nothing left open. Open anew when the set of CPUs grows. */
int counters_open(const Pmu *pmu, int cgroup_fd, hwloc_const_bitmap_t cpus, Counters **ret);
void counters_free(Counters *c);
DEFINE_CLEANUP(Counters *, counters_free)

/* Pauses or resumes the counters, which run when opened. Read them before a pause, and not during one. */
void counters_run(Counters *c, bool running);

/* Events per second since the last read, or the opening, scaled for multiplexing. NaN for an event that is not
 * counted or that ran too little to be trusted. A cgroup that did not run at all has zero of each counted event. */
void counters_read(Counters *c, uint64_t span_usec, double ret_events[static N_EVENTS]);
