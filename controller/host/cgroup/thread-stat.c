#include <sched.h>

#include "base/fileio.h"
#include "host/cgroup/thread-stat.h"

#define PF_IO_WORKER 0x10U

/* Fields of /proc/PID/stat, counted as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_FLAGS = 9,
    STAT_UTIME = 14,
    STAT_STIME = 15,
    STAT_STARTTIME = 22,
    STAT_EXIT_SIGNAL = 38,
    STAT_POLICY = 41,
};

int thread_stat_read(int root_fd, pid_t tid, ThreadStat *ret) {
    /* /proc/TID/stat would give the times of the whole process. */
    _cleanup_free_ char *path = xasprintf("proc/%d/task/%d/stat", tid, tid);
    uint64_t tick_usec = USEC_PER_SEC / (uint64_t) sysconf(_SC_CLK_TCK);
    long long fields[STAT_POLICY + 1];
    const char *at;
    Attribute stat;
    int r;

    r = read_short_at(root_fd, path, &stat);
    if (r < 0)
        return r;

    /* The name, in parentheses, may hold anything. */
    at = strrchr(stat.text, ')');
    for (unsigned field = STAT_STATE; field <= STAT_POLICY; field++) {
        at = at ? strchr(at + 1, ' ') : NULL;
        if (!at)
            return -EINVAL;
        fields[field] = strtoll(at, NULL, 10);
    }

    *ret = (ThreadStat){
        .started_usec = (uint64_t) fields[STAT_STARTTIME] * tick_usec,
        .cpu_usec = ((uint64_t) fields[STAT_UTIME] + (uint64_t) fields[STAT_STIME]) * tick_usec,
        .is_main = fields[STAT_EXIT_SIGNAL] >= 0,
        .is_realtime = fields[STAT_POLICY] == SCHED_FIFO || fields[STAT_POLICY] == SCHED_RR ||
                       fields[STAT_POLICY] == SCHED_DEADLINE,
        /* The thread that polls a submission queue has the flag too, but the program chooses that one's CPU. */
        .is_io_worker = ((uint64_t) fields[STAT_FLAGS] & PF_IO_WORKER) && !strstr(stat.text, " (iou-sqp-"),
    };
    return 0;
}
