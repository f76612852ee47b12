/* Which cgroups are counted, and how. A fake replaces the BPF program, which the guest's scenarios test. */
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "host/counters/meter.h"
#include "tests/unit/fake-perf.h"
#include "tests/unit/test.h"

#define SEC USEC_PER_SEC
#define N_CPUS 2
#define N_CGROUPS 3
#define SHARED_FDS (N_CPUS * (N_EVENTS + 3))
#define OWN_FDS (N_CPUS * N_EVENTS + 1)

struct BpfCounters {
    int error; /* of opening it */
    unsigned n_opened, n_restarts;
    uint64_t cgroups[BPF_COUNTERS_ROWS];
    BpfRow rows[BPF_COUNTERS_ROWS];
};

static BpfCounters bpf;

int bpf_counters_open(_unused_ unsigned n_cpus, BpfCounters **ret, char **ret_error) {
    if (bpf.error < 0)
        return error_set(ret_error, bpf.error, "no BPF here");
    bpf.n_opened++;
    *ret = &bpf;
    return 0;
}

void bpf_counters_free(_unused_ BpfCounters *c) {
}

int bpf_counters_set_counter(_unused_ BpfCounters *c, unsigned cpu, unsigned column, int fd) {
    assert_int_equal(fake_perf.events[fd].cpu, cpu);
    assert_int_equal(fake_perf.events[fd].attr.type == PERF_TYPE_SOFTWARE, column == BPF_COUNTERS_CLOCK);
    return 0;
}

int bpf_counters_attach(_unused_ BpfCounters *c, _unused_ BpfTrigger trigger, int fd) {
    assert_true(fake_perf.events[fd].attr.sample_period > 0);
    return 0;
}

int bpf_counters_assign(BpfCounters *c, uint64_t cgroup_id, uint32_t row) {
    ARRAY_FOREACH(id, c->cgroups)
        if (*id == cgroup_id)
            *id = 0;
    c->cgroups[row] = row > 0 ? cgroup_id : 0;
    return 0;
}

int bpf_counters_restart(BpfCounters *c) {
    c->n_restarts++;
    return 0;
}

BpfRow bpf_counters_read(const BpfCounters *c, uint32_t row) {
    return c->rows[row];
}

typedef struct Rig {
    char *root;
    int root_fd;
    Pmu *pmu;
    hwloc_bitmap_t cpus;
    Metering all;
    Meter meters[N_CGROUPS];
    uint64_t ids[N_CGROUPS];
} Rig;

static const char *const names[N_CGROUPS] = { "a", "b", "c" };

static void next_round(Rig *r, uint64_t seconds) {
    metering_next_round(&r->all, r->all.now_usec + seconds * SEC);
}

static int setup(void **state) {
    Rig *r = *state = xcalloc(1, sizeof(*r));

    memset(&bpf, 0, sizeof(bpf));
    r->root = scratch_new();
    r->root_fd = open(r->root, O_PATH | O_CLOEXEC);
    r->pmu = fake_pmu_open(CPUINFO_SKYLAKE, false, (FakeLimits){ 0 }, (PmuOptions){ 0 });
    r->cpus = test_bitmap("0-1");
    r->all = (Metering){ .pmu = r->pmu, .cpus = r->cpus, .may_share = true, .interval_usec = SEC, .fd_budget = 100 };
    for (size_t i = 0; i < N_CGROUPS; i++) {
        struct stat st;

        assert_int_equal(mkdirat(r->root_fd, names[i], 0700), 0);
        assert_int_equal(fstatat(r->root_fd, names[i], &st, 0), 0);
        r->ids[i] = st.st_ino;
    }
    next_round(r, 1);
    return 0;
}

static int teardown(void **state) {
    _cleanup_free_ Rig *r = *state;

    metering_reset(&r->all);
    assert_int_equal(fake_perf.n_open + r->all.n_fds + r->all.n_running, 0);
    pmu_freep(&r->pmu);
    hwloc_bitmap_free(r->cpus);
    closep(&r->root_fd);
    scratch_removep(&r->root);
    return 0;
}

static void run(Rig *r, size_t i) {
    meter_run(&r->all, &r->meters[i], r->root_fd, names[i], r->ids[i]);
}

static void flush_counts(uint64_t cgroup_id, double counted_sec, uint64_t instructions) {
    for (size_t row = 1; row < BPF_COUNTERS_ROWS; row++)
        if (bpf.cgroups[row] == cgroup_id) {
            bpf.rows[row].columns[BPF_COUNTERS_CLOCK] += (uint64_t) (counted_sec * 1e9);
            bpf.rows[row].columns[EVENT_INSTRUCTIONS] += instructions;
        }
}

static double instructions(Rig *r, size_t i, double cpus) {
    Sample sample = sample_unknown();

    sample.span_usec = SEC;
    sample.cpus = cpus;
    meter_read(&r->all, &r->meters[i], &sample);
    return sample.events[EVENT_INSTRUCTIONS];
}

static size_t n_triggers_enabled(void) {
    size_t n = 0;

    ARRAY_FOREACH(e, fake_perf.events)
        n += e->open && e->attr.sample_period > 0 && fake_perf.events[e->leader].enabled;
    return n;
}

static void assert_counting(const Rig *r, const char *key, const char *part) {
    _cleanup_json_ json_t *counting = metering_json(&r->all);

    assert_contains(json_string_value(json_object_get(counting, key)), part);
}

static void test_one_set_serves_all(void **state) {
    Rig *r = *state;

    for (size_t i = 0; i < N_CGROUPS; i++) {
        run(r, i);
        assert_int_equal(fake_perf.n_open, SHARED_FDS);
        assert_int_equal(r->all.n_fds, SHARED_FDS);
    }
    assert_counting(r, "method", "shared");

    fake_perf.n_reads = 0;
    flush_counts(r->ids[0], 2, 6000);
    flush_counts(r->ids[1], 0.5, 100);
    assert_near(instructions(r, 0, 2), 6000, 1e-6);
    assert_near(instructions(r, 1, 1), 200, 1e-6); /* it had the counters half of the time */
    assert_near(instructions(r, 2, 0), 0, 0);
    assert_int_equal(fake_perf.n_reads, 0);
}

static void test_reused_row_inherits_nothing(void **state) {
    Rig *r = *state;

    for (size_t i = 0; i < BPF_COUNTERS_ROWS + 10; i++) {
        run(r, 0);
        flush_counts(r->ids[0], 1, 1000);
        assert_near(instructions(r, 0, 1), 1000, 1e-6);
        flush_counts(r->ids[0], 1, 777);
        meter_close(&r->all, &r->meters[0]);
    }
}

static void test_silent_counters_are_unknown_and_reopened(void **state) {
    Rig *r = *state;

    run(r, 0);
    flush_counts(r->ids[0], 0.01, 10);
    assert_true(isnan(instructions(r, 0, 1)));
    assert_contains(r->meters[0].problem, "ran too little");

    next_round(r, 1);
    run(r, 0);
    assert_int_equal(bpf.n_opened, 1);
    next_round(r, 60);
    run(r, 0);
    assert_int_equal(bpf.n_opened, 2);
}

static void test_pausing(void **state) {
    Rig *r = *state;

    run(r, 0);
    run(r, 1);
    meter_pause(&r->all, &r->meters[0]);
    assert_int_equal(n_triggers_enabled(), N_CPUS * N_BPF_TRIGGERS);
    meter_pause(&r->all, &r->meters[1]);
    assert_int_equal(n_triggers_enabled(), 0);
    ARRAY_FOREACH(e, fake_perf.events)
        assert_false(e->open && fake_perf.events[e->leader].enabled);
    assert_true(isnan(instructions(r, 0, 1)));

    run(r, 0);
    assert_int_equal(n_triggers_enabled(), N_CPUS * N_BPF_TRIGGERS);
    assert_int_equal(bpf.n_restarts, 2);

    meter_close(&r->all, &r->meters[0]);
    meter_close(&r->all, &r->meters[1]);
    next_round(r, 61);
    assert_int_equal(fake_perf.n_open, 0);
}

static void test_other_work_is_counted(void **state) {
    Rig *r = *state;

    run(r, 0);
    bpf.rows[0].columns[EVENT_INSTRUCTIONS] = 8000;
    bpf.rows[0].columns[BPF_COUNTERS_CLOCK] = 6 * SEC * 1000;
    next_round(r, 2);
    assert_near(r->all.rest.instructions, 4000, 1e-6);
    assert_near(r->all.rest.cpus, 3, 1e-6);
}

static bool sees_remote_after(Rig *r, uint64_t n_instructions) {
    Signal signal;

    flush_counts(r->ids[0], 1, n_instructions);
    (void) instructions(r, 0, 1);
    signal = metering_signal(&r->all);
    return signal_sees_remote(&signal);
}

static void test_a_remote_event_that_stays_zero_is_not_trusted(void **state) {
    Rig *r = *state;

    run(r, 0);
    assert_true(sees_remote_after(r, 60 * GIB));
    assert_false(sees_remote_after(r, 60 * GIB));
    bpf.rows[r->meters[0].share.row].columns[EVENT_REMOTE_READ]++;
    assert_true(sees_remote_after(r, GIB));
    assert_true(sees_remote_after(r, 600 * GIB));
}

static void test_fallback(void **state) {
    Rig *r = *state;

    bpf.error = -EPERM;
    run(r, 0);
    assert_counting(r, "method", "per-cgroup");
    assert_counting(r, "problem", "no BPF here");
    fake_perf_run(1, SEC * 1000, SEC * 1000, (uint64_t[N_EVENTS]){ 50, 50, 50, 50, 50 });
    assert_near(instructions(r, 0, 1), 50, 1e-6);
}

static void test_sharing_can_be_turned_off(void **state) {
    Rig *r = *state;

    r->all.may_share = false;
    run(r, 0);
    assert_counting(r, "method", "per-cgroup");
    assert_int_equal(bpf.n_opened, 0);
}

/* There is room for one meter. Each is paused after an interval of counting, and so gives way to the other. */
static void test_turns_when_descriptors_run_short(void **state) {
    size_t n_turns[N_CGROUPS] = { 0 };
    Rig *r = *state;

    r->all.may_share = false;
    r->all.fd_budget = 2 * OWN_FDS - 1;
    for (size_t round = 0; round < 30; round++, next_round(r, 1))
        for (size_t i = 0; i < N_CGROUPS; i++) {
            if (r->meters[i].running) {
                n_turns[i]++;
                meter_pause(&r->all, &r->meters[i]);
            } else
                run(r, i);
            assert_true(r->all.n_fds <= r->all.fd_budget);
            if (round == 0 && i > 0)
                assert_contains(r->meters[i].problem, "LimitNOFILE=");
        }
    ARRAY_FOREACH(n, n_turns)
        assert_in_range(*n, 4, 11);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(test_one_set_serves_all),
        RIGGED(test_reused_row_inherits_nothing),
        RIGGED(test_silent_counters_are_unknown_and_reopened),
        RIGGED(test_pausing),
        RIGGED(test_other_work_is_counted),
        RIGGED(test_a_remote_event_that_stays_zero_is_not_trusted),
        RIGGED(test_fallback),
        RIGGED(test_sharing_can_be_turned_off),
        RIGGED(test_turns_when_descriptors_run_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
