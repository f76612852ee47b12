/* The cpu.max settings that can hold a cgroup back. The kernel counts throttling only in the cgroup that has the
 * quota, which may lie above or below the one that is measured. */
#pragma once

#include <limits.h>

#include "base/vector.h"

#define OUTER_QUOTAS_MAX 3U

/* The ancestors of a cgroup that have a quota. */
typedef struct OuterQuotas {
    size_t lengths[OUTER_QUOTAS_MAX]; /* of the nearest ones' paths, which begin the cgroup's own; then zeros */
    double limit;                     /* the lowest of all, in CPUs; INFINITY if there is none */
} OuterQuotas;

/* Siblings are sampled one after another, so remembering the last parent saves nearly every read. */
typedef struct QuotaCache {
    char parent[PATH_MAX];
    uint64_t round;
    OuterQuotas outer;
} QuotaCache;

/* Initialise it to zero. */
typedef struct Quotas {
    OuterQuotas outer;
    Strings inner; /* the descendants that have a quota */
    uint64_t hash; /* of which cgroups all these are */
} Quotas;

/* Totals from cpu.stat, in microseconds and summed over all CPUs. */
typedef struct Throttling {
    double usage, throttled;
} Throttling;

typedef struct QuotaReading {
    uint64_t hash;  /* as in Quotas */
    Throttling own; /* includes the throttling of descendants */
    Throttling outer[OUTER_QUOTAS_MAX];
} QuotaReading;

void quotas_clear(Quotas *q);

/* Finds the ancestors with a quota. Returns the lowest cpu.max of the cgroup and its ancestors, in CPUs. `round` says
 * whether the cache is current. */
double quotas_find_outer(Quotas *q, QuotaCache *cache, uint64_t round, int cgroup_fd, const char *cgroup);

/* Finds the descendants with a quota. That takes a walk, and matters only for a cgroup that waits. */
void quotas_find_inner(Quotas *q, int root_fd, int cgroup_fd, const char *cgroup);

/* `own` comes from the cgroup's own cpu.stat. Reads the other cgroups that have a quota, which are usually none. */
QuotaReading quotas_read(const Quotas *q, int cgroup_fd, const char *cgroup, Throttling own);

/* The share of a span in which tasks waited because of a quota, on the scale of cpu.pressure. */
double quotas_throttled(const QuotaReading *now, const QuotaReading *before, uint64_t span_usec);

/* Turns the CPUs' worth of tasks that ran and of those that waited into a share of the time. Like cpu.pressure, that is
 * an average over the CPUs which had work. */
static inline double share_of_waiting(double running, double waiting) {
    return waiting / (running + waiting < 1 ? 1 : running + waiting);
}
