/* Tells the pins that a placement must respect from the affinities of helper threads, which it may override.
 *
 * io_uring's workers are helpers. So are other pinned threads while together they do next to none of the cgroup's work,
 * like jemalloc's background threads or those of .NET's server garbage collector. A process's main thread, a real-time
 * thread and a thread on an isolated CPU never are, since somebody has chosen their CPUs on purpose. */
#pragma once

#include "host/cgroup/cpuset.h"

/* Gives a clause with a remedy, which the caller frees, if some of the cgroup's `threads` are pinned; else NULL. A
 * thread has an affinity of its own if it lacks an `expected` CPU that its cpuset allows and that is not isolated.
 *
 * With `confined`, Huddle has written the cpuset. The threads that this displaced then count too, and io_uring workers
 * that the kernel has since started outside the cpuset are brought into it. Blocks, and is safe from any thread. */
char *pins_find(int root_fd, const Target *target, const Tasks *threads, hwloc_const_bitmap_t expected, bool confined);
