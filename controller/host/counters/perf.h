/* A group of events on one CPU, and the system calls behind it, which tests replace. */
#pragma once

#include <perfmon/perf_event.h>
#include <sys/types.h>

#include "policies/sample.h"

/* These return a negative errno on failure. */
typedef struct PerfCalls {
    int (*open)(const struct perf_event_attr *attr, int pid, int cpu, int group_fd, unsigned long flags);
    int (*enable)(int fd, bool enabled);
    ssize_t (*read)(int fd, void *buffer, size_t size);
    void (*close)(int fd);
} PerfCalls;

extern const PerfCalls perf_kernel;

/* The kernel schedules a group whole or not at all, so ratios within it hold however it is multiplexed. */
typedef struct PerfGroup {
    const PerfCalls *calls;
    size_t n;               /* the number of events; 0 while closed */
    int fds[N_EVENTS];      /* the first is the leader */
    Event events[N_EVENTS]; /* what each descriptor counts */
} PerfGroup;

/* Totals since the group was opened. */
typedef struct PerfReading {
    uint64_t enabled_nsec; /* how long its cgroup or thread ran on the CPU */
    uint64_t running_nsec; /* the part of that in which the group had the counters */
    uint64_t counts[N_EVENTS];
} PerfReading;

/* Opens and starts the events that `counted` selects, which must be at least one. They count a cgroup on one CPU. With
 * a `cgroup_fd` of -1 they count everything on that CPU. */
int perf_group_open(const PerfCalls *calls, const struct perf_event_attr attrs[static N_EVENTS],
                    const bool counted[static N_EVENTS], int cgroup_fd, int cpu, PerfGroup *ret);
void perf_group_close(PerfGroup *group);

/* One read(). -ENODEV if the group is no longer whole, which is what a CPU that went offline leaves. */
int perf_group_read(const PerfGroup *group, PerfReading *ret);

/* What happened between two readings. -ERANGE if a total went backwards. */
int perf_reading_subtract(const PerfReading *now, const PerfReading *before, PerfReading *ret);

/* What to multiply the counts by to make up for multiplexing. NaN if the group ran too little to be trusted. */
double perf_reading_scale(const PerfReading *reading);
