#include <fcntl.h>
#include <math.h>

#include "base/fileio.h"
#include "host/counters/counters.h"
#include "tests/unit/fake-perf.h"
#include "tests/unit/test.h"

#define MSEC 1000000

static int open_on(const char *cpuinfo, FakeLimits limits, const char *list, Counters **ret) {
    _cleanup_(pmu_freep) Pmu *pmu = fake_pmu_open(cpuinfo, false, limits, (PmuOptions){ 0 });
    _cleanup_close_ int fd = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _cleanup_bitmap_ hwloc_bitmap_t cpus = test_bitmap(list);

    fake_perf.n_reads = 0;
    return counters_open(pmu, fd, cpus, ret);
}

static void run(int cpu, uint64_t enabled_msec, uint64_t running_msec, uint64_t instructions, uint64_t rfos) {
    fake_perf_run(cpu, enabled_msec * MSEC, running_msec * MSEC,
                  (uint64_t[N_EVENTS]){ instructions, 2 * instructions, rfos, 2 * rfos, 3 * rfos });
}

/* Reads two seconds of a Skylake. */
static void assert_totals(Counters *c, double instructions, double rfos) {
    const double expected[N_EVENTS] = { instructions, 2 * instructions, rfos, 2 * rfos, 3 * rfos };
    double events[N_EVENTS];

    counters_read(c, 2 * USEC_PER_SEC, events);
    for (Event e = 0; e < N_EVENTS; e++)
        if (isnan(instructions))
            assert_true(isnan(events[e]));
        else
            assert_near(events[e], expected[e] / 2, 1e-6);
}

static void test_scaling(_unused_ void **state) {
    static const struct {
        struct {
            uint64_t enabled_msec, running_msec, instructions, rfos;
        } cpus[2];
        double instructions, rfos;
    } cases[] = {
        { { { 2000, 2000, 8000, 40 }, { 500, 500, 1000, 2 } }, 9000, 42 },
        /* A cgroup that did not run, or left one CPU alone. */
        { { { 0 }, { 0 } }, 0, 0 },
        { { { 100, 100, 500, 5 }, { 0 } }, 500, 5 },
        /* Scaled by its own run time, not by the span. */
        { { { 1000, 300, 300, 30 }, { 0 } }, 1000, 100 },
        /* Scaling the sums would give 200 RFOs. */
        { { { 1000, 250, 250, 125 }, { 1000, 1000, 1000, 0 } }, 2000, 500 },
        /* Never ran, or hardly. */
        { { { 1000, 0, 0, 0 }, { 1000, 0, 0, 0 } }, NAN, NAN },
        { { { 1000, 50, 50, 5 }, { 1000, 50, 50, 5 } }, NAN, NAN },
        { { { 1000, 1000, 1000, 0 }, { 1000, 0, 0, 0 } }, NAN, NAN },
        /* A brief visit that missed its turn is made up for. */
        { { { 1000, 500, 500, 50 }, { 10, 0, 0, 0 } }, 1010, 101 },
        /* Counters that run and stand still. */
        { { { 1000, 1000, 0, 0 }, { 0 } }, NAN, NAN },
        { { { 1000, 1001, 1000, 10 }, { 0 } }, 1000, 10 },
    };
    _cleanup_(counters_freep) Counters *c = NULL;

    /* One after another, so that each must leave nothing behind. */
    assert_int_equal(open_on(CPUINFO_SKYLAKE, (FakeLimits){ 0 }, "0-1", &c), 0);
    ARRAY_FOREACH(k, cases) {
        for (int i = 0; i < 2; i++)
            run(i, k->cpus[i].enabled_msec, k->cpus[i].running_msec, k->cpus[i].instructions, k->cpus[i].rfos);
        assert_totals(c, k->instructions, k->rfos);
    }
    assert_int_equal(fake_perf.n_reads, 2 * ELEMENTSOF(cases));
}

static void test_totals_that_go_backwards(_unused_ void **state) {
    _cleanup_(counters_freep) Counters *c = NULL;

    assert_int_equal(open_on(CPUINFO_SKYLAKE, (FakeLimits){ 0 }, "0", &c), 0);
    run(0, 100, 100, 1000, 10);
    assert_totals(c, 1000, 10);
    fake_perf.events[0].enabled_nsec = fake_perf.events[0].running_nsec = 0;
    assert_totals(c, NAN, NAN);
    run(0, 100, 100, 500, 5);
    assert_totals(c, 500, 5);
}

static void test_hotplug(_unused_ void **state) {
    _cleanup_(counters_freep) Counters *c = NULL;

    assert_int_equal(open_on(CPUINFO_SKYLAKE, (FakeLimits){ 0 }, "0-1", &c), 0);

    /* Only the intervals in which a CPU comes or goes are lost. */
    fake_perf_unplug(1);
    assert_totals(c, NAN, NAN);
    run(0, 100, 100, 1000, 10);
    assert_totals(c, 1000, 10);
    assert_int_equal(fake_perf.n_open, N_EVENTS);

    fake_perf.offline[1] = false;
    assert_totals(c, NAN, NAN);
    run(1, 100, 100, 700, 7);
    assert_totals(c, 700, 7);

    /* Gone and back between two reads, with no descriptors to be had for a while. */
    fake_perf_unplug(1);
    fake_perf.offline[1] = false;
    fake_perf.limits.max_fds = N_EVENTS + 1;
    assert_totals(c, NAN, NAN);
    assert_totals(c, NAN, NAN);
    fake_perf.limits.max_fds = 0;
    assert_totals(c, NAN, NAN);
    run(1, 100, 100, 300, 3);
    assert_totals(c, 300, 3);
}

static void test_one_group_for_each_cpu(_unused_ void **state) {
    _cleanup_(counters_freep) Counters *c = NULL;
    double events[N_EVENTS];

    assert_int_equal(open_on(CPUINFO_ZEN3, (FakeLimits){ 0 }, "2,5", &c), 0);
    assert_int_equal(fake_perf.n_open, 6);
    for (int fd = 0; fd < 6; fd++) {
        const FakeEvent *e = &fake_perf.events[fd];

        assert_int_equal(e->cpu, fd < 3 ? 2 : 5);
        assert_int_equal(e->leader, fd < 3 ? 0 : 3);
        assert_int_equal(e->flags, PERF_FLAG_PID_CGROUP | PERF_FLAG_FD_CLOEXEC);
        assert_true(fcntl(e->pid, F_GETFD) >= 0);
    }

    run(5, 10, 10, 100, 7);
    counters_read(c, USEC_PER_SEC, events);
    assert_true(events[EVENT_REMOTE_RFO] == 7 && isnan(events[EVENT_REMOTE_READ]) && isnan(events[EVENT_LOCAL]));
    counters_read(c, 0, events);
    assert_true(isnan(events[EVENT_INSTRUCTIONS]));

    counters_free(TAKE_PTR(c));
    assert_int_equal(fake_perf.n_open, 0);
}

static void test_short_of_descriptors(_unused_ void **state) {
    Counters *c = NULL;

    assert_int_equal(open_on(CPUINFO_SKYLAKE, (FakeLimits){ .max_fds = 12 }, "0-3", &c), -EMFILE);
    assert_null(c);
    assert_int_equal(fake_perf.n_open, 0);
}

static void test_no_pmu(_unused_ void **state) {
    _cleanup_(counters_freep) Counters *c = NULL;

    assert_int_equal(open_on(CPUINFO_SKYLAKE, (FakeLimits){ .error = -ENOENT }, "0-3", &c), 0);
    assert_totals(c, NAN, NAN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_scaling),
        cmocka_unit_test(test_totals_that_go_backwards),
        cmocka_unit_test(test_hotplug),
        cmocka_unit_test(test_one_group_for_each_cpu),
        cmocka_unit_test(test_short_of_descriptors),
        cmocka_unit_test(test_no_pmu),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
