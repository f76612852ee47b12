#include <math.h>
#include <sched.h>

#include "client/calibrate.h"
#include "client/diagnose/calibration.h"
#include "config/config.h"
#include "host/topology/machine.h"
#include "tests/unit/fake-perf.h"
#include "tests/unit/test.h"

static const PingPongCpus three_cpus = { 7, 6, 3 };

static void test_choose_cpus(_unused_ void **state) {
    static const struct {
        const char *machine, *allowed;
        DomainKind boundary;
        PingPongCpus cpus;
    } cases[] = {
        { "pack:2 [numa] l3:1 core:4 pu:1", "0-7", DOMAIN_SOCKET, { 7, 6, 3 } },
        { "pack:2 [numa] l3:1 core:2 pu:2", "0-7", DOMAIN_SOCKET, { 7, 5, 3 } },
        { "pack:2 [numa] l3:1 core:4 pu:1", "0,1,7", DOMAIN_SOCKET, { 1, 0, 7 } },
        { "pack:2 [numa] l3:1 core:4 pu:1", "4-7", DOMAIN_SOCKET, { 7, 6, -1 } },
        { "pack:2 [numa] l3:1 core:4 pu:1", "0,4", DOMAIN_SOCKET, { 4, -1, 0 } },
        { "pack:2 [numa] l3:2 core:4 pu:1", "0-15", DOMAIN_L3, { 15, 14, 7 } },
        { "pack:1 group:2 [numa] l3:2 core:4 pu:1", "0-15", DOMAIN_L3, { 15, 14, 7 } },
        { "pack:1 [numa] l3:2 core:4 pu:1", "0-7", DOMAIN_L3, { 7, 6, 3 } },
        { "pack:1 [numa] l3:2 core:4 pu:1", "0-7", DOMAIN_SOCKET, { 7, 6, -1 } },
        { "pack:1 core:1 pu:2", "0-1", DOMAIN_SOCKET, { 1, -1, -1 } },
        { "pack:1 core:1 pu:2", "9", DOMAIN_SOCKET, { -1, -1, -1 } },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_bitmap_ hwloc_bitmap_t allowed = test_bitmap(c->allowed);
        _cleanup_(topology_freep) Topology *t = NULL;
        _cleanup_free_ char *error = NULL;
        PingPongCpus cpus;

        assert_int_equal(machine_load_input(c->machine, &t, &error), 0);
        cpus = ping_pong_choose_cpus(t, c->boundary, allowed);
        if (memcmp(&cpus, &c->cpus, sizeof(cpus)) != 0)
            fail_msg("%s on %s gives %d, %d, %d", c->machine, c->allowed, cpus.observer, cpus.near, cpus.far);
    }
}

/* What an honest Skylake at 2.5 GHz would give, cut down to the events that `pmu` counts. */
static void make_results(const Pmu *pmu, double across_nsec, PingPong ret[static N_EXPERIMENTS]) {
    const PingPong results[N_EXPERIMENTS] = {
        [EXPERIMENT_PRIVATE] = { 1000, 10, { 20, 50, 0.008, 0.008, 0 }, 2.5 },
        [EXPERIMENT_NEAR_WRITE] = { 1000, 57, { 20, 300, 0, 0, 1.01 }, 2.5 },
        [EXPERIMENT_NEAR_READ] = { 1000, 57, { 20, 300, 0, 0, 0.97 }, 2.5 },
        [EXPERIMENT_FAR_WRITE] = { 1000, 10 + across_nsec, { 20, 600, 1, 0.008, 0 }, 2.5 },
        [EXPERIMENT_FAR_READ] = { 1000, 10 + across_nsec, { 20, 600, 0.008, 1, 0 }, 2.5 },
    };

    for (Experiment x = 0; x < N_EXPERIMENTS; x++) {
        ret[x] = results[x];
        for (Event e = 0; e < N_EVENTS; e++)
            if (!pmu->signal.counted[e])
                ret[x].events[e] = NAN;
    }
}

static char *render(const json_t *document) {
    char *text = NULL;
    size_t size = 0;
    Output out = { .file = allocated(open_memstream(&text, &size)), .columns = 1000 };

    calibrate_render(&out, document);
    assert_int_equal(fclose(out.file), 0);
    return text;
}

static void assert_verdict(const Pmu *pmu, const PingPongCpus *cpus, const PingPong *results, const char *problem) {
    _cleanup_json_ json_t *document = calibration_judge(pmu, cpus, results);
    _cleanup_free_ char *text = render(document);

    assert_contains(text, problem ? problem : "The counters count what they should.");
    assert_int_equal(json_is_true(json_object_get(document, "ok")), !problem);
    assert_int_equal(json_is_object(json_object_get(document, "thresholds")), !problem);
}

static void test_verdicts(_unused_ void **state) {
    static const struct {
        const char *cpuinfo;
        bool generic_driver;
        Experiment experiment;
        Event event;
        double count;
        const char *problem;
    } cases[] = {
        { CPUINFO_SKYLAKE, false, EXPERIMENT_FAR_WRITE, EVENT_REMOTE_RFO, 0.6, NULL },
        { CPUINFO_SKYLAKE, false, EXPERIMENT_FAR_WRITE, EVENT_REMOTE_RFO, 0,
          "counted 0.00 for each of the writes across, and should count 1" },
        { CPUINFO_SKYLAKE, false, EXPERIMENT_FAR_WRITE, EVENT_REMOTE_RFO, 2, "counted 2.00" },
        { CPUINFO_SKYLAKE, false, EXPERIMENT_PRIVATE, EVENT_REMOTE_RFO, 1, "private writes, and should count 0" },
        { CPUINFO_SKYLAKE, false, EXPERIMENT_NEAR_WRITE, EVENT_REMOTE_RFO, 1, "writes within, and should count 0" },
        { CPUINFO_SKYLAKE, false, EXPERIMENT_FAR_READ, EVENT_REMOTE_RFO, 1, "reads across, and should count 0" },
        { CPUINFO_SKYLAKE, false, EXPERIMENT_FAR_READ, EVENT_REMOTE_READ, 0, "- RemoteRead=" },
        { CPUINFO_SKYLAKE, false, EXPERIMENT_NEAR_READ, EVENT_LOCAL, 0, "- LocalSharing=" },
        { CPUINFO_SKYLAKE, false, EXPERIMENT_NEAR_WRITE, EVENT_LOCAL, 0, "- LocalSharing=" },
        { CPUINFO_SKYLAKE, false, EXPERIMENT_FAR_WRITE, EVENT_LOCAL, 1, "- LocalSharing=" },
        { CPUINFO_SKYLAKE, false, EXPERIMENT_PRIVATE, EVENT_CYCLES, 0, "- Cycles=" },
        { CPUINFO_SKYLAKE, false, EXPERIMENT_FAR_READ, EVENT_INSTRUCTIONS, NAN, "did not run during the reads across" },
        /* Loads need not see writes, and AMD's fills may see reads. */
        { CPUINFO_SKYLAKE, true, EXPERIMENT_NEAR_WRITE, EVENT_LOCAL, 0, NULL },
        { CPUINFO_ZEN3, true, EXPERIMENT_FAR_READ, EVENT_REMOTE_RFO, 1, NULL },
        { CPUINFO_ZEN3, true, EXPERIMENT_NEAR_READ, EVENT_REMOTE_RFO, 1, "reads within, and should count 0" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(pmu_freep) Pmu *pmu =
            fake_pmu_open(c->cpuinfo, c->generic_driver, (FakeLimits){ 0 }, (PmuOptions){ 0 });
        PingPong results[N_EXPERIMENTS];

        make_results(pmu, 110, results);
        results[c->experiment].events[c->event] = c->count;
        assert_verdict(pmu, &three_cpus, results, c->problem);
    }
}

static void test_nothing_to_prove(_unused_ void **state) {
    _cleanup_(pmu_freep) Pmu *pmu = fake_pmu_open(CPUINFO_SKYLAKE, false, (FakeLimits){ 0 }, (PmuOptions){ 0 });
    _cleanup_(pmu_freep) Pmu *none =
        fake_pmu_open(CPUINFO_SKYLAKE, false, (FakeLimits){ .error = -ENOENT }, (PmuOptions){ 0 });
    PingPong results[N_EXPERIMENTS];

    make_results(none, 110, results);
    assert_verdict(none, &three_cpus, results, "nothing to check");
    assert_verdict(none, &three_cpus, results, "Moving a cache line across socket domains costs 110 ns.");

    make_results(pmu, 110, results);
    results[EXPERIMENT_FAR_WRITE] = results[EXPERIMENT_FAR_READ] = (PingPong){ 0 };
    assert_verdict(pmu, &(PingPongCpus){ 1, 0, -1 }, results, "in one socket domain, so no transfer between domains");
}

static void test_drop_in(_unused_ void **state) {
    static const struct {
        double nsec, above, below;
    } cases[] = { { 110, 0.25, 0.05 }, { 55, 0.5, 0.1 }, { 170, 0.16, 0.032 }, { 0, 1, 0.2 }, { 9000, 0.062, 0.013 } };
    _cleanup_(pmu_freep) Pmu *pmu = fake_pmu_open(CPUINFO_SKYLAKE, false, (FakeLimits){ 0 }, (PmuOptions){ 0 });

    ARRAY_FOREACH(c, cases) {
        _cleanup_(config_freep) Config *config = NULL;
        _cleanup_json_ json_t *document = NULL;
        _cleanup_free_ char *error = NULL;
        PingPong results[N_EXPERIMENTS];
        const char *text;

        make_results(pmu, c->nsec, results);
        document = calibration_judge(pmu, &three_cpus, results);
        text = field_text(json_object_get(document, "thresholds"), "drop_in");
        assert_int_equal(config_parse("drop-in", text, strlen(text), &config, &error), 0);
        assert_near(config->thresholds.settings.consolidate_above, c->above, 0.0011);
        assert_near(config->thresholds.settings.release_below, c->below, 0.0011);
    }
}

/* Real threads. The fake PMU counts 1,000 of everything, and one CPU will do for that. */
static void test_bounce(_unused_ void **state) {
    _cleanup_(pmu_freep) Pmu *pmu = fake_pmu_open(CPUINFO_ZEN3, true, (FakeLimits){ 0 }, (PmuOptions){ 0 });
    int cpu = sched_getcpu();
    PingPong b = { 0 };

    assert_int_equal(ping_pong_run(pmu, cpu, cpu, ACCESS_WRITE, &b), 0);
    assert_true(b.accesses > 0 && isnan(b.events[EVENT_LOCAL]));
    assert_near(b.events[EVENT_REMOTE_RFO] * (double) b.accesses, 1000, 1e-6);
    assert_int_equal(fake_perf.n_open, 0);

    assert_int_equal(ping_pong_run(pmu, BITMAP_ID_LIMIT - 1, cpu, ACCESS_READ, &b), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_choose_cpus), cmocka_unit_test(test_verdicts), cmocka_unit_test(test_nothing_to_prove),
        cmocka_unit_test(test_drop_in),     cmocka_unit_test(test_bounce),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
