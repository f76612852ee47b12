/* Keeps threads' own CPU affinities across a change of cpusets.
 *
 * Before Linux 6.2, changing a cgroup's CPUs gives all of them to each thread in it. So does enabling or disabling the
 * controller, which happens to siblings and cousins too. Later kernels remember what sched_setaffinity() asked for,
 * but not the mask that isolcpus= hands down from PID 1. */
#pragma once

#include "host/cpuset.h"

typedef struct Affinities Affinities;

/* Notes the affinities of the threads in and below a cgroup. */
Affinities *affinities_save(int root_fd, const char *cgroup);

/* Gives its affinity back to each thread that has lost it since, as far as its cgroup now allows. */
void affinities_restore(const Affinities *a, int root_fd);

void affinities_free(Affinities *a);
DEFINE_CLEANUP(Affinities *, affinities_free)
