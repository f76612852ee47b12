/* Keeps threads' own CPU affinities across a change of cpusets.
 *
 * Before Linux 6.2, changing a cgroup's CPUs gives all of them to each thread in it. So does enabling or disabling the
 * controller, which happens to siblings and cousins too. Later kernels remember what sched_setaffinity() asked for,
 * but not the mask that isolcpus= hands down from PID 1. */
#pragma once

#include "host/cgroup/cpuset.h"

/* The CPUs that a thread may run on, or NULL if it has ended. The caller frees them. */
hwloc_bitmap_t affinity_get(pid_t tid);

int affinity_set(pid_t tid, hwloc_const_bitmap_t cpus);

/* Like affinity_set(), for an affinity that must outlast later changes of cpusets. */
int affinity_pin(pid_t tid, hwloc_const_bitmap_t cpus);

/* Call this once a cgroup is no longer confined to the CPUs `confined`. Each thread in or below the cgroup that still
 * has exactly those CPUs gets all but the isolated ones. Such a thread has only set the mask that it found, as hwloc
 * and .NET do. */
void affinities_widen_copies(int root_fd, const char *cgroup, hwloc_const_bitmap_t confined);

/* Hold this lock while you write cpuset.cpus. The kernel changes the cpuset first and its threads one by one, so a
 * record made meanwhile would show pins that nobody has set. The lock is recursive. */
void affinities_lock(void);
void affinities_unlock(void);

/* A record of the threads that have an affinity of their own. */
typedef struct Affinities Affinities;

Affinities *affinities_new(void);

/* Records the affinities of the threads in and below a cgroup, in place of any earlier record. */
void affinities_save(Affinities *a, int root_fd, const char *cgroup);

/* Does the same for the whole host. In a burst of changes, a record is kept for five times as long as it took to make.
 * Otherwise freeing a thousand groups would walk a thousand cgroups for each. */
void affinities_save_host(Affinities *a, int root_fd);

/* Restores the affinity of each recorded thread that has lost it, as far as the thread's cgroup now allows. */
void affinities_restore(const Affinities *a, int root_fd);

void affinities_free(Affinities *a);
DEFINE_CLEANUP(Affinities *, affinities_free)
