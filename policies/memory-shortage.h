/* When a cgroup whose cpuset.mems is narrowed must be unbound at once. huddled and huddle-guard share this rule, which
 * is inline because huddle-guard links only the C library. */
#pragma once

#include "base/macro.h"

/* The share of its nodes that must be free, with page cache counted as used, for a cgroup to remain bound. */
#define MEMORY_ROOM_TO_STAY_BOUND 0.25

/* A cgroup is also unbound if growth at the present speed would use up that share within this time. */
#define MEMORY_LOOKAHEAD_USEC USEC_PER_SEC

/* Whether the cgroup must be unbound. The figures are sums over the bound nodes, and `before_bytes` were free
 * `span_usec` ago. Nodes that could not be read have a total of 0, and count as full. */
static inline bool memory_runs_short(uint64_t total_bytes, uint64_t free_bytes, uint64_t before_bytes,
                                     uint64_t span_usec) {
    double growth_bytes = before_bytes > free_bytes && span_usec > 0
                              ? (double) (before_bytes - free_bytes) / (double) span_usec * MEMORY_LOOKAHEAD_USEC
                              : 0;

    return total_bytes == 0 || (double) free_bytes - growth_bytes < MEMORY_ROOM_TO_STAY_BOUND * (double) total_bytes;
}

/* The time between two readings of a node that has just MEMORY_ROOM_TO_STAY_BOUND free. */
#define MEMORY_GUARD_USEC (100 * USEC_PER_MSEC)

/* The time until a node must be read again. It grows in step with the free memory, so the burst that it would take to
 * fill the node between two readings is the same at any level: two and a half nodes a second. */
static inline uint64_t memory_guard_period_usec(uint64_t free_bytes, uint64_t total_bytes) {
    double margins = total_bytes > 0 ? (double) free_bytes / (double) total_bytes / MEMORY_ROOM_TO_STAY_BOUND : 0;

    return (uint64_t) (CLAMP(margins, 1, 1 / MEMORY_ROOM_TO_STAY_BOUND) * (double) MEMORY_GUARD_USEC);
}
