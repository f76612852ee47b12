#include <fcntl.h>
#include <math.h>

#include "base/fileio.h"
#include "base/vector.h"
#include "host/counters/counters.h"

/* A cgroup that runs only briefly on a CPU can miss its turn at the counters there. If the CPUs that did count cover
 * this share of its run time, their counts are scaled up to stand for the rest. */
#define MIN_SEEN_SHARE 0.9

typedef struct CpuCounters {
    int cpu;
    PerfGroup group; /* closed while the CPU is offline */
    PerfReading last;
} CpuCounters;

struct Counters {
    const PerfCalls *perf;
    struct perf_event_attr attrs[N_EVENTS];
    bool counted[N_EVENTS];
    int cgroup_fd;
    VECTOR(CpuCounters) cpus;
};

/* An offline CPU is no error, and leaves the group closed. */
static int cpu_open(const Counters *c, CpuCounters *cpu) {
    int r = perf_group_open(c->perf, c->attrs, c->counted, c->cgroup_fd, cpu->cpu, &cpu->group);

    cpu->last = (PerfReading){ 0 };
    return r == -ENODEV ? 0 : r;
}

int counters_open(const Pmu *pmu, int cgroup_fd, hwloc_const_bitmap_t cpus, Counters **ret) {
    _cleanup_(counters_freep) Counters *c = xcalloc(1, sizeof(*c));
    int r;

    *c = (Counters){ .perf = pmu->perf, .cgroup_fd = -1 };
    memcpy(c->attrs, pmu->attrs, sizeof(c->attrs));
    memcpy(c->counted, pmu->signal.counted, sizeof(c->counted));

    if (pmu->rung != RUNG_NONE) {
        c->cgroup_fd = fcntl(cgroup_fd, F_DUPFD_CLOEXEC, 3);
        if (c->cgroup_fd < 0)
            return -errno;

        BITMAP_FOREACH(id, cpus) {
            r = cpu_open(c, VECTOR_PUSH(c->cpus, (CpuCounters){ .cpu = (int) id }));
            if (r < 0)
                return r;
        }
    }

    *ret = TAKE_PTR(c);
    return 0;
}

void counters_free(Counters *c) {
    if (!c)
        return;

    VECTOR_FOREACH(cpu, c->cpus)
        perf_group_close(&cpu->group);
    free(c->cpus.items);
    closep(&c->cgroup_fd);
    free(c);
}

void counters_run(Counters *c, bool running) {
    VECTOR_FOREACH(cpu, c->cpus)
        if (cpu->group.n > 0)
            (void) c->perf->enable(cpu->group.fds[0], running);
}

/* What one CPU counted since the last call. Fails if the cgroup may have run there uncounted. */
static int cpu_read(const Counters *c, CpuCounters *cpu, PerfReading *ret) {
    bool was_open = cpu->group.n > 0;
    PerfReading now;
    int r;

    if (was_open && perf_group_read(&cpu->group, &now) == 0) {
        r = perf_reading_subtract(&now, &cpu->last, ret);
        cpu->last = now;
        return r;
    }

    /* The kernel takes the events off a CPU that goes offline, and does not put them back. */
    perf_group_close(&cpu->group);
    r = cpu_open(c, cpu);
    if (r < 0)
        return r;
    if (was_open || cpu->group.n > 0)
        return -ENODATA;

    *ret = (PerfReading){ 0 };
    return 0;
}

void counters_read(Counters *c, uint64_t span_usec, double ret_events[static N_EVENTS]) {
    double sums[N_EVENTS] = { 0 }, ran_nsec = 0, seen_nsec = 0, per_second = NAN;
    bool complete = true;

    /* Each CPU is scaled separately, since another program may hold the counters of only some. Enabled time is the time
     * for which the cgroup ran on a CPU, so an unused CPU has no weight. */
    VECTOR_FOREACH(cpu, c->cpus) {
        PerfReading delta;
        double scale;

        if (cpu_read(c, cpu, &delta) < 0) {
            complete = false;
            continue;
        }

        ran_nsec += (double) delta.enabled_nsec;
        scale = perf_reading_scale(&delta);
        if (isnan(scale))
            continue;

        seen_nsec += (double) delta.enabled_nsec;
        for (Event e = 0; e < N_EVENTS; e++)
            sums[e] += (double) delta.counts[e] * scale;
    }

    if (complete && span_usec > 0 && seen_nsec >= MIN_SEEN_SHARE * ran_nsec)
        per_second = (seen_nsec > 0 ? ran_nsec / seen_nsec : 1) / usec_to_sec(span_usec);
    for (Event e = 0; e < N_EVENTS; e++)
        ret_events[e] = c->counted[e] ? sums[e] * per_second : (double) NAN;
}
