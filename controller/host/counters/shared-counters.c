#include <math.h>

#include "base/log.h"
#include "base/vector.h"
#include "host/counters/shared-counters.h"

/* Since Linux 5.13, which is later than libpfm's header. */
#define SOFTWARE_CGROUP_SWITCHES 11

/* A busy thread may never switch, so a timer flushes each CPU's counts this often. */
#define FLUSHES_PER_INTERVAL 5
#define LONGEST_FLUSH_USEC (200 * USEC_PER_MSEC)

/* A cgroup that used fewer CPUs than this may have run only since the last flush, or only in time slices that were not
 * counted. */
#define NEGLIGIBLE_CPUS 0.01

_Static_assert(N_EVENTS == BPF_COUNTERS_CLOCK, "a BpfRow has a column for each event");

typedef struct SharedCpu {
    PerfGroup group;
    int clock_fd;
    int trigger_fds[N_BPF_TRIGGERS]; /* a group, so that one call pauses both */
} SharedCpu;

struct SharedCounters {
    const PerfCalls *perf;
    bool counted[N_EVENTS];
    BpfCounters *bpf;
    VECTOR(SharedCpu) cpus;
    bool running;
    BpfRow rest; /* row 0, as last read */

    bool taken[BPF_COUNTERS_ROWS];
    uint32_t n_taken, last_taken;
};

size_t shared_counters_cost(const Pmu *pmu, hwloc_const_bitmap_t cpus) {
    return (pmu_n_events(pmu) + 1 + N_BPF_TRIGGERS) * (size_t) hwloc_bitmap_weight(cpus);
}

static int open_software_event(const SharedCounters *c, uint64_t config, uint64_t period, unsigned cpu, int leader_fd) {
    struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .size = sizeof(attr), .config = config };

    attr.sample_period = period;
    attr.disabled = leader_fd < 0;
    return c->perf->open(&attr, -1, (int) cpu, leader_fd, PERF_FLAG_FD_CLOEXEC);
}

/* Some kernels refuse the BPF helper that gives an event's running time. A clock in the same group gives that too. */
static int open_counters(const SharedCounters *c, const Pmu *pmu, unsigned id, SharedCpu *cpu) {
    int r;

    r = perf_group_open(c->perf, pmu->attrs, c->counted, -1, (int) id, &cpu->group);
    if (r < 0)
        return r;

    cpu->clock_fd = open_software_event(c, PERF_COUNT_SW_CPU_CLOCK, 0, id, cpu->group.fds[0]);
    if (cpu->clock_fd < 0)
        return cpu->clock_fd;

    r = bpf_counters_set_counter(c->bpf, id, BPF_COUNTERS_CLOCK, cpu->clock_fd);
    for (size_t i = 0; r >= 0 && i < cpu->group.n; i++)
        r = bpf_counters_set_counter(c->bpf, id, cpu->group.events[i], cpu->group.fds[i]);
    return r;
}

static int open_triggers(const SharedCounters *c, unsigned id, uint64_t flush_usec, SharedCpu *cpu) {
    const struct {
        uint64_t config, period;
    } triggers[N_BPF_TRIGGERS] = {
        [BPF_COUNTERS_ON_SWITCH] = { SOFTWARE_CGROUP_SWITCHES, 1 },
        [BPF_COUNTERS_ON_TIMER] = { PERF_COUNT_SW_CPU_CLOCK, flush_usec * 1000 },
    };

    for (BpfTrigger t = 0; t < N_BPF_TRIGGERS; t++) {
        int r = open_software_event(c, triggers[t].config, triggers[t].period, id, cpu->trigger_fds[0]);

        if (r < 0)
            return r;
        cpu->trigger_fds[t] = r;

        r = bpf_counters_attach(c->bpf, t, cpu->trigger_fds[t]);
        if (r < 0)
            return r;
    }
    return 0;
}

/* With the perf_event controller on a v1 hierarchy, or absent, the switch event would open and miss our switches. */
static int check_hierarchy(const Pmu *pmu, int cgroup_fd, int cpu) {
    struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .size = sizeof(attr), .config = PERF_COUNT_SW_DUMMY };
    int fd = pmu->perf->open(&attr, cgroup_fd, cpu, -1, PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP);

    if (fd >= 0)
        pmu->perf->close(fd);
    return MIN(fd, 0);
}

int shared_counters_open(const Pmu *pmu, hwloc_const_bitmap_t cpus, int cgroup_fd, uint64_t interval_usec,
                         SharedCounters **ret, char **ret_error) {
    _cleanup_(shared_counters_freep) SharedCounters *c = xcalloc(1, sizeof(*c));
    int r;

    c->perf = pmu->perf;
    memcpy(c->counted, pmu->signal.counted, sizeof(c->counted));

    r = bpf_counters_open((unsigned) hwloc_bitmap_last(cpus) + 1, &c->bpf, ret_error);
    if (r < 0)
        return r;

    r = check_hierarchy(pmu, cgroup_fd, hwloc_bitmap_first(cpus));
    if (r < 0)
        return error_set(ret_error, r, "the perf_event controller is not available on cgroup v2: %m");

    BITMAP_FOREACH(id, cpus) {
        SharedCpu *cpu = VECTOR_PUSH(c->cpus, (SharedCpu){ .clock_fd = -1, .trigger_fds = { -1, -1 } });

        r = open_counters(c, pmu, id, cpu);
        if (r >= 0)
            r = open_triggers(c, id, MIN(interval_usec / FLUSHES_PER_INTERVAL, LONGEST_FLUSH_USEC), cpu);
        if (r < 0)
            return error_set(ret_error, r, "the events of CPU %u cannot be opened: %m", id);
    }

    *ret = TAKE_PTR(c);
    return 0;
}

static void close_event(const SharedCounters *c, int fd) {
    if (fd >= 0)
        c->perf->close(fd);
}

void shared_counters_free(SharedCounters *c) {
    if (!c)
        return;

    VECTOR_FOREACH(cpu, c->cpus) {
        close_event(c, cpu->trigger_fds[BPF_COUNTERS_ON_TIMER]);
        close_event(c, cpu->trigger_fds[BPF_COUNTERS_ON_SWITCH]);
        close_event(c, cpu->clock_fd);
        perf_group_close(&cpu->group);
    }
    bpf_counters_free(c->bpf);
    free(c->cpus.items);
    free(c);
}

void shared_counters_run(SharedCounters *c, bool running) {
    if (running == c->running || (running && bpf_counters_restart(c->bpf) < 0))
        return;

    c->running = running;

    /* The events of a CPU outrank those of a thread, so `perf stat COMMAND` gets only the counters that ours leave. */
    VECTOR_FOREACH(cpu, c->cpus) {
        (void) c->perf->enable(cpu->group.fds[0], running);
        (void) c->perf->enable(cpu->trigger_fds[0], running);
    }
}

OtherWork shared_counters_read_rest(SharedCounters *c, uint64_t span_usec) {
    BpfRow now = bpf_counters_read(c->bpf, 0), before = c->rest;

    c->rest = now;
    if (span_usec == 0)
        return (OtherWork){ 0 };
    return (OtherWork){
        (double) (now.columns[EVENT_INSTRUCTIONS] - before.columns[EVENT_INSTRUCTIONS]) / usec_to_sec(span_usec),
        (double) (now.columns[BPF_COUNTERS_CLOCK] - before.columns[BPF_COUNTERS_CLOCK]) / 1000 / (double) span_usec,
    };
}

bool shared_counters_full(const SharedCounters *c) {
    return c->n_taken == BPF_COUNTERS_ROWS - 1;
}

/* Rows are given out in rotation, since a CPU may still flush to a row that has only just been freed. */
int shared_counters_join(SharedCounters *c, uint64_t cgroup_id, SharedRow *ret) {
    uint32_t row = c->last_taken;
    int r;

    assert(!shared_counters_full(c));
    do
        row = row % (BPF_COUNTERS_ROWS - 1) + 1;
    while (c->taken[row]);

    r = bpf_counters_assign(c->bpf, cgroup_id, row);
    if (r < 0)
        return r;

    c->taken[row] = true;
    c->n_taken++;
    c->last_taken = row;
    *ret = (SharedRow){ cgroup_id, row, bpf_counters_read(c->bpf, row) };
    return 0;
}

void shared_counters_leave(SharedCounters *c, SharedRow *share) {
    int r = bpf_counters_assign(c->bpf, share->cgroup_id, 0);

    if (r < 0)
        (void) log_debug_errno(r, "Cannot remove a cgroup from the BPF program's map, ignoring: %m");
    c->taken[share->row] = false;
    c->n_taken--;
    *share = (SharedRow){ 0 };
}

void shared_counters_read(const SharedCounters *c, SharedRow *share, uint64_t span_usec, double cpus,
                          double ret_events[static N_EVENTS]) {
    BpfRow now = bpf_counters_read(c->bpf, share->row);
    PerfReading delta = {
        .enabled_nsec = cpus > 0 ? (uint64_t) (cpus * (double) span_usec * 1000) : 0,
        .running_nsec = now.columns[BPF_COUNTERS_CLOCK] - share->last.columns[BPF_COUNTERS_CLOCK],
    };
    double per_second = NAN;

    for (Event e = 0; e < N_EVENTS; e++)
        delta.counts[e] = now.columns[e] - share->last.columns[e];
    share->last = now;

    if (delta.running_nsec > 0 && !isnan(perf_reading_scale(&delta)))
        per_second = cpus * 1e9 / (double) delta.running_nsec;
    else if (cpus < NEGLIGIBLE_CPUS)
        per_second = 0;
    for (Event e = 0; e < N_EVENTS; e++)
        ret_events[e] = c->counted[e] ? (double) delta.counts[e] * per_second : (double) NAN;
}
