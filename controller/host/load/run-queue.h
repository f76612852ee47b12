/* How long a cgroup's threads wait on run queues, from /proc/TID/schedstat. This stands in for cpu.pressure on a kernel
 * that runs without PSI. Reading a thread is costly, so only a few are followed, and those that sleep make way for
 * others. */
#pragma once

#include "host/cgroup/cpuset.h"

#define RUN_QUEUE_THREADS 32U

/* Nanoseconds on a CPU, and runnable without one. */
typedef struct RunTimes {
    uint64_t running, waiting;
} RunTimes;

typedef struct FollowedThread {
    pid_t tid;
    RunTimes times; /* at the last reading */
} FollowedThread;

/* Initialise it to zero. */
typedef struct RunQueue {
    VECTOR(FollowedThread) followed;
    RunTimes total;       /* grows by what the followed threads did */
    pid_t last_chosen;    /* the choice of threads goes on from here */
    pid_t newest;         /* the highest id at the last listing, so that a higher one has started since */
    uint64_t listed_usec; /* when that was */
} RunQueue;

void run_queue_clear(RunQueue *q);

/* Brings q->total up to date. Only the ratio of its two increases says something about the whole cgroup. */
void run_queue_read(RunQueue *q, int root_fd, const char *cgroup, uint64_t now_usec);
