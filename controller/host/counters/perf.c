#include <math.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/counters/perf.h"

/* The kernel rotates groups every few milliseconds, so a group that ran for a tenth of a second has still had dozens of
 * turns. */
#define MIN_RUNNING_SHARE 0.1

/* No CPU runs this long without retiring an instruction. */
#define STUCK_AFTER_NSEC 1000000

static int kernel_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd, unsigned long flags) {
    int fd = (int) syscall(SYS_perf_event_open, attr, pid, cpu, group_fd, flags);

    return fd < 0 ? -errno : fd;
}

static int kernel_enable(int fd, bool enabled) {
    return ioctl(fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0 ? -errno : 0;
}

static ssize_t kernel_read(int fd, void *buffer, size_t size) {
    ssize_t n = read(fd, buffer, size);

    return n < 0 ? -errno : n;
}

static void kernel_close(int fd) {
    (void) close(fd);
}

const PerfCalls perf_kernel = { kernel_open, kernel_enable, kernel_read, kernel_close };

int perf_group_open(const PerfCalls *calls, const struct perf_event_attr attrs[static N_EVENTS],
                    const bool counted[static N_EVENTS], int cgroup_fd, int cpu, PerfGroup *ret) {
    _cleanup_(perf_group_close) PerfGroup group = { .calls = calls };
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (cgroup_fd >= 0 ? PERF_FLAG_PID_CGROUP : 0);
    int r;

    for (Event e = 0; e < N_EVENTS; e++) {
        struct perf_event_attr attr = attrs[e];

        if (!counted[e])
            continue;

        /* The leader is disabled until the group is complete, so that all events cover the same time. */
        attr.disabled = group.n == 0;
        attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        r = calls->open(&attr, cgroup_fd, cpu, group.n == 0 ? -1 : group.fds[0], flags);
        if (r < 0)
            return r;
        group.fds[group.n] = r;
        group.events[group.n++] = e;
    }

    assert(group.n > 0);
    r = calls->enable(group.fds[0], true);
    if (r < 0)
        return r;

    *ret = group;
    group.n = 0;
    return 0;
}

void perf_group_close(PerfGroup *group) {
    /* The leader goes last: without it each of the others would be scheduled as a group of its own. */
    while (group->n > 0)
        group->calls->close(group->fds[--group->n]);
}

int perf_group_read(const PerfGroup *group, PerfReading *ret) {
    struct {
        uint64_t n, enabled_nsec, running_nsec, counts[N_EVENTS];
    } data = { 0 };
    ssize_t size = group->calls->read(group->fds[0], &data, sizeof(data));

    if (size < 0)
        return (int) size;
    if (data.n != group->n)
        return -ENODEV;

    *ret = (PerfReading){ .enabled_nsec = data.enabled_nsec, .running_nsec = data.running_nsec };
    for (size_t i = 0; i < group->n; i++)
        ret->counts[group->events[i]] = data.counts[i];
    return 0;
}

int perf_reading_subtract(const PerfReading *now, const PerfReading *before, PerfReading *ret) {
    PerfReading delta = {
        .enabled_nsec = now->enabled_nsec - before->enabled_nsec,
        .running_nsec = now->running_nsec - before->running_nsec,
    };

    if (now->enabled_nsec < before->enabled_nsec || now->running_nsec < before->running_nsec)
        return -ERANGE;
    for (Event e = 0; e < N_EVENTS; e++) {
        if (now->counts[e] < before->counts[e])
            return -ERANGE;
        delta.counts[e] = now->counts[e] - before->counts[e];
    }

    *ret = delta;
    return 0;
}

double perf_reading_scale(const PerfReading *reading) {
    double enabled = (double) reading->enabled_nsec, running = (double) reading->running_nsec;

    /* A hypervisor may offer counters that never move. */
    if (reading->counts[EVENT_INSTRUCTIONS] == 0 && reading->running_nsec > STUCK_AFTER_NSEC)
        return NAN;
    if (running >= enabled)
        return 1;
    return running >= MIN_RUNNING_SHARE * enabled ? enabled / running : (double) NAN;
}
