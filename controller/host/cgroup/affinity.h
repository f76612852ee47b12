/* Keeps threads' own CPU affinities across a change of cpusets.
 *
 * Before Linux 6.2, changing a cgroup's CPUs gives all of them to each thread in it. So does enabling or disabling the
 * controller, which happens to siblings and cousins too. Later kernels remember what sched_setaffinity() asked for,
 * but not the mask that isolcpus= hands down from PID 1. */
#pragma once

#include "host/cgroup/cpuset.h"

/* The CPUs that a thread may run on, or NULL if it has ended. The caller frees them. */
hwloc_bitmap_t affinity_get(pid_t tid);

/* Gives all CPUs but the isolated ones to each thread in and below a cgroup that has just the CPUs `confined`, now that
 * the cgroup has more. Such a thread has only set the mask that it found, as hwloc and .NET do. */
void affinities_widen_copies(int root_fd, const char *cgroup, hwloc_const_bitmap_t confined);

/* Hold this lock while you write cpuset.cpus. The kernel changes the cpuset first and its threads one by one, so a
 * record made meanwhile would show pins that nobody has set. The lock is recursive. */
void affinities_lock(void);
void affinities_unlock(void);

/* A record of the threads that have an affinity of their own. */
typedef struct Affinities Affinities;

Affinities *affinities_new(void);

/* Notes the affinities of the threads in and below a cgroup, in place of any earlier notes. */
void affinities_save(Affinities *a, int root_fd, const char *cgroup);

/* The same for the whole host, but in a burst of changes notes serve for five times as long as they took to make.
 * Otherwise freeing a thousand groups would walk a thousand cgroups for each. */
void affinities_save_host(Affinities *a, int root_fd);

/* Gives its affinity back to each thread that has lost it since, as far as its cgroup now allows. */
void affinities_restore(const Affinities *a, int root_fd);

void affinities_free(Affinities *a);
DEFINE_CLEANUP(Affinities *, affinities_free)
