#include "tests/unit/fake-perf.h"
#include "tests/unit/test.h"

FakePerf fake_perf;

static size_t general_counters_used(int leader) {
    size_t n = 0;

    ARRAY_FOREACH(e, fake_perf.events)
        if (e->open && e->leader == leader)
            n += e->attr.type != PERF_TYPE_HARDWARE ||
                 (e->attr.config == PERF_COUNT_HW_CPU_CYCLES && fake_perf.limits.nmi_watchdog);
    return n;
}

static bool can_run(int leader) {
    size_t limit = fake_perf.limits.max_running;

    ARRAY_FOREACH(e, fake_perf.events)
        if (e->open && e->leader == leader && fake_perf.limits.haswell_smt && (e->attr.config & 0xfc) == 0xd0)
            limit = 2;
    return !fake_perf.limits.all_taken && (limit == 0 || general_counters_used(leader) <= limit);
}

static void fake_close(int fd) {
    assert_true(fake_perf.events[fd].open);
    fake_perf.events[fd].open = false;
    fake_perf.n_open--;
}

static int fake_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd, unsigned long flags) {
    const FakeLimits *limits = &fake_perf.limits;
    bool cgroup = flags & PERF_FLAG_PID_CGROUP;
    int fd = 0;

    if (limits->error)
        return limits->error;
    if (limits->mediated && !attr->exclude_guest)
        return -EOPNOTSUPP;
    if (limits->offcore_error && attr->config1)
        return limits->offcore_error;
    if (cgroup && limits->cgroup_error)
        return limits->cgroup_error;
    if (cgroup && fake_perf.offline[cpu])
        return -ENODEV;
    if (limits->max_fds && fake_perf.n_open == limits->max_fds)
        return -EMFILE;

    while (fake_perf.events[fd].open)
        assert_true(++fd < FAKE_CPUS * N_EVENTS);
    fake_perf.n_open++;
    fake_perf.events[fd] = (FakeEvent){
        .open = true,
        .enabled = !attr->disabled,
        .leader = group_fd < 0 ? fd : group_fd,
        .pid = pid,
        .cpu = cpu,
        .flags = flags,
        .attr = *attr,
    };
    if (limits->max_open && general_counters_used(fake_perf.events[fd].leader) > limits->max_open) {
        fake_close(fd);
        return -EINVAL;
    }
    return fd;
}

static int fake_enable(int fd, bool enabled) {
    fake_perf.events[fd].enabled = enabled;
    return 0;
}

static ssize_t fake_read(int fd, void *buffer, size_t size) {
    FakeEvent *leader = &fake_perf.events[fd];
    uint64_t data[3 + N_EVENTS] = { 0 };
    bool ticks = !(leader->flags & PERF_FLAG_PID_CGROUP) && leader->enabled, runs = ticks && can_run(fd);

    assert_true(leader->open && size >= sizeof(data));
    assert_int_equal(leader->attr.read_format,
                     PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    fake_perf.n_reads++;

    /* For anything but a cgroup, time passes by itself. */
    data[1] = leader->enabled_nsec += ticks ? 1000 : 0;
    data[2] = leader->running_nsec += runs ? 1000 : 0;
    ARRAY_FOREACH(e, fake_perf.events)
        if (e->open && e->leader == fd && (e == leader || !e->detached))
            data[3 + data[0]++] = e->count += runs && !fake_perf.limits.stuck ? 1000 : 0;

    memcpy(buffer, data, sizeof(data));
    return (ssize_t) ((3 + data[0]) * sizeof(data[0]));
}

void fake_perf_run(int cpu, uint64_t enabled_nsec, uint64_t running_nsec, const uint64_t counts[static N_EVENTS]) {
    ARRAY_FOREACH(e, fake_perf.events)
        if (e->open && e->cpu == cpu && !e->detached && fake_perf.events[e->leader].enabled) {
            e->enabled_nsec += enabled_nsec;
            e->running_nsec += running_nsec;
            e->count += *counts++;
        }
}

void fake_perf_unplug(int cpu) {
    fake_perf.offline[cpu] = true;
    ARRAY_FOREACH(e, fake_perf.events)
        e->detached |= e->cpu == cpu;
}

char *source_event_table(void) {
    const char *top = getenv("top_srcdir");

    return xasprintf("%s/etc/events.ini", top ? top : "..");
}

Pmu *fake_pmu_open(const char *cpuinfo, bool generic_driver, FakeLimits limits, PmuOptions options) {
    static const PerfCalls calls = { fake_open, fake_enable, fake_read, fake_close };
    _cleanup_(scratch_removep) char *root = scratch_new();
    _cleanup_free_ char *table = source_event_table();
    Pmu *pmu;

    if (cpuinfo)
        scratch_put(root, "proc/cpuinfo", cpuinfo);
    if (!generic_driver)
        scratch_put(root, "sys/bus/event_source/devices/cpu/format/offcore_rsp", "config1:0-63\n");

    scratch_put(root, "sys/module/kvm_intel/parameters/enable_mediated_pmu", limits.mediated ? "Y\n" : "N\n");

    fake_perf = (FakePerf){ .limits = limits };
    options.root = root;
    options.table = options.table ? options.table : table;
    options.perf = &calls;
    pmu = pmu_open(&options);
    assert_int_equal(fake_perf.n_open, 0);
    return pmu;
}
