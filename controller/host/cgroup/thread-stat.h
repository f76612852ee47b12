/* What /proc says about one thread. */
#pragma once

#include <sys/types.h>

#include "base/macro.h"

typedef struct ThreadStat {
    uint64_t started_usec; /* CLOCK_BOOTTIME; tells the thread from a later one with the same id */
    uint64_t cpu_usec;     /* its own user and system time */
    bool is_main;          /* the first thread of its process */
    bool is_realtime;      /* SCHED_FIFO, SCHED_RR or SCHED_DEADLINE */
    bool is_io_worker;     /* one that the kernel starts for io_uring's blocking requests */
} ThreadStat;

/* -ENOENT or -ESRCH if the thread has ended. */
int thread_stat_read(int root_fd, pid_t tid, ThreadStat *ret);
