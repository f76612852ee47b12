#include <stdio.h>

#include "base/fileio.h"
#include "host/load/run-queue.h"

/* Listing the threads of a large service costs more than reading the followed ones. */
#define LISTING_USEC (500 * USEC_PER_MSEC)

/* After a longer pause, what a new thread has done is not part of the recent past. */
#define RECENT_USEC (5 * USEC_PER_SEC)

void run_queue_clear(RunQueue *q) {
    free(q->followed.items);
    *q = (RunQueue){ 0 };
}

static bool read_times(int root_fd, pid_t tid, RunTimes *ret) {
    char path[sizeof("proc/2147483647/schedstat")], *end;
    Attribute t;

    (void) snprintf(path, sizeof(path), "proc/%d/schedstat", tid);
    if (read_short_at(root_fd, path, &t) <= 0)
        return false;
    ret->running = strtoull(t.text, &end, 10);
    ret->waiting = strtoull(end, NULL, 10);
    return true;
}

/* Returns whether the thread has run or waited. The times fall if its id has gone to another thread. */
static bool add_times(RunQueue *q, const RunTimes *before, const RunTimes *now) {
    if (now->running < before->running || now->waiting < before->waiting)
        return false;
    q->total.running += now->running - before->running;
    q->total.waiting += now->waiting - before->waiting;
    return now->running > before->running || now->waiting > before->waiting;
}

static bool is_followed(const RunQueue *q, pid_t tid) {
    VECTOR_FOREACH(thread, q->followed)
        if (thread->tid == tid)
            return true;
    return false;
}

static int compare_ids(const void *a, const void *b) {
    return *(const pid_t *) a - *(const pid_t *) b;
}

/* Goes through the threads from the newest to the oldest, and round again at later calls. */
static void follow_more(RunQueue *q, int root_fd, const char *cgroup, bool recent) {
    _cleanup_(strings_clear) Strings cgroups = { 0 };
    _cleanup_(tasks_clear) Tasks threads = { 0 };
    size_t next = 0;

    (void) cpuset_subtree(root_fd, cgroup, &cgroups);
    VECTOR_FOREACH(path, cgroups)
        cpuset_tasks(root_fd, *path, "cgroup.threads", &threads);
    if (threads.n == 0)
        return;

    VECTOR_SORT(threads, compare_ids);
    while (next < threads.n && threads.items[next] < q->last_chosen)
        next++;
    for (size_t i = 0; i < threads.n && q->followed.n < RUN_QUEUE_THREADS; i++) {
        FollowedThread thread;

        next = (next + threads.n - 1) % threads.n;
        thread.tid = q->last_chosen = threads.items[next];
        if (is_followed(q, thread.tid) || !read_times(root_fd, thread.tid, &thread.times))
            continue;
        if (recent && thread.tid > q->newest)
            (void) add_times(q, &(RunTimes){ 0 }, &thread.times);
        VECTOR_PUSH(q->followed, thread);
    }
    q->newest = threads.items[threads.n - 1];
}

void run_queue_read(RunQueue *q, int root_fd, const char *cgroup, uint64_t now_usec) {
    bool listing = q->listed_usec == 0 || now_usec - q->listed_usec >= LISTING_USEC;
    size_t kept = 0;

    VECTOR_FOREACH(thread, q->followed) {
        RunTimes now;

        if (read_times(root_fd, thread->tid, &now) && (add_times(q, &thread->times, &now) || !listing))
            q->followed.items[kept++] = (FollowedThread){ thread->tid, now };
    }
    q->followed.n = kept;

    if (!listing)
        return;
    if (kept < RUN_QUEUE_THREADS)
        follow_more(q, root_fd, cgroup, q->newest > 0 && now_usec - q->listed_usec < RECENT_USEC);
    else
        q->newest = 0;
    q->listed_usec = now_usec;
}
