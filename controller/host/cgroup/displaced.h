/* Remembers the affinities that a narrower cpuset takes from a cgroup's threads, and gives them back.
 *
 * Before Linux 6.2 the kernel forgets such an affinity. Later kernels remember it, but do not show it. So it is noted
 * in /run/huddle before the cpuset is written, where a later process finds it too. */
#pragma once

#include "host/cgroup/cpuset.h"

typedef struct DisplacedThread {
    pid_t tid;
    uint64_t started_usec; /* as in ThreadStat */
    hwloc_bitmap_t cpus;   /* its own affinity */
} DisplacedThread;

typedef VECTOR(DisplacedThread) Displaced;

void displaced_clear(Displaced *d);

/* Appends the threads that are noted for the cgroup, some of which may have ended. */
void displaced_load(int root_fd, const Target *target, Displaced *d);

/* Call this before the cgroup is narrowed to `cpus`. Adds the threads whose affinity is at stake to `d`, which
 * displaced_load() has filled, and stores it. */
int displaced_note(int root_fd, const Target *target, hwloc_const_bitmap_t cpus, Displaced *d);

/* Call this once the cgroup no longer has the CPUs `before`. Gives each thread its affinity back as far as the cpuset
 * allows, unless the thread has chosen another meanwhile. */
void displaced_restore(int root_fd, const Target *target, hwloc_const_bitmap_t before, const Displaced *d);

void displaced_forget(int root_fd, const Target *target);
