/* Other programs that set cpusets or affinities by themselves. These functions block, and are safe from any thread.
 * Each gives a clause that names the program and the remedy, which the caller frees; or NULL. */
#pragma once

#include <stdint.h>

/* Lets a burst of calls share one search for numad. Start it zeroed, and use it from one thread. */
typedef struct RivalCache {
    uint64_t no_numad_until_usec; /* CLOCK_MONOTONIC */
} RivalCache;

/* Finds a program that places this cgroup. Outside Kubernetes' pods that takes at most one system call, unless numad
 * has a PID file. For a pod, kubelet's state is read each time, but /proc is scanned only now and then. */
char *rival_find(int root_fd, const char *cgroup, RivalCache *cache);

/* Finds a program that places any cgroup of the host, by scanning all of /proc. */
char *rival_find_any(int root_fd);
