#include "tests/unit/fake-perf.h"
#include "tests/unit/test.h"

#define CPUINFO_NEW CPUINFO_X86("GenuineIntel", 19, 1, 0)

/* One letter for each counted event: instructions, cycles, RFO (write), read, local. */
static void assert_counted(const Pmu *pmu, const char *expected) {
    char letters[N_EVENTS + 1] = "";

    for (Event e = 0, n = 0; e < N_EVENTS; e++)
        if (pmu->signal.counted[e])
            letters[n++] = "icwrl"[e];
    assert_string_equal(letters, expected);
    assert_int_equal(pmu_n_events(pmu), strlen(expected));
}

static void test_ladder(_unused_ void **state) {
    static const struct {
        const char *cpuinfo;
        bool generic_driver;
        FakeLimits limits;
        Rung rung;
        int error;
        const char *counted, *reason;
    } cases[] = {
        { CPUINFO_SKYLAKE,
          false,
          { .max_running = 4, .nmi_watchdog = true },
          RUNG_EXACT,
          0,
          "icwrl",
          "another socket." },
        { CPUINFO_SKYLAKE,
          false,
          { .max_running = 3, .nmi_watchdog = true },
          RUNG_EXACT,
          -EBUSY,
          "iwrl",
          "without Cycles=: the full set opens but never runs" },
        { CPUINFO_SKYLAKE,
          false,
          { .max_open = 2 },
          RUNG_EXACT,
          -EINVAL,
          "icwl",
          "without RemoteRead=: the kernel rejects" },
        { CPUINFO_SKYLAKE,
          false,
          { .max_open = 1 },
          RUNG_EXACT,
          -EINVAL,
          "icw",
          "without RemoteRead= and LocalSharing=" },
        { CPUINFO_SKYLAKE, false, { .offcore_error = -ENXIO }, RUNG_PROXY, -ENXIO, "icrl", "virtual machines" },
        { CPUINFO_SKYLAKE, true, { 0 }, RUNG_PROXY, -EMEDIUMTYPE, "icrl", "no offcore response events for this CPU" },
        { CPUINFO_HASWELL,
          false,
          { .haswell_smt = true, .nmi_watchdog = true },
          RUNG_EXACT,
          -EBUSY,
          "icwl",
          "never runs" },
        { CPUINFO_HASWELL,
          true,
          { .haswell_smt = true, .nmi_watchdog = true },
          RUNG_PROXY,
          -EMEDIUMTYPE,
          "irl",
          "Counting loads" },
        { CPUINFO_ZEN3, true, { 0 }, RUNG_PROXY, 0, "icw", "another CCX" },
        { CPUINFO_NEW, false, { 0 }, RUNG_TRIALS, -ENOKEY, "ic", "no set for the CPU GenuineIntel-13-01-0" },
        { CPUINFO_SKYLAKE, false, { .max_fds = 1 }, RUNG_TRIALS, -EMFILE, "i", "Only trials" },
        { CPUINFO_SKYLAKE, false, { .error = -ENOENT }, RUNG_NONE, -ENOENT, "", "no hardware counters" },
        { CPUINFO_NEW, false, { .error = -EACCES }, RUNG_NONE, -EACCES, "", "not permitted" },
        { CPUINFO_SKYLAKE, false, { .all_taken = true }, RUNG_NONE, -EBUSY, "", "holds all the counters" },
        { CPUINFO_SKYLAKE, false, { .stuck = true }, RUNG_NONE, -ENODATA, "", "count nothing" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(pmu_freep) Pmu *pmu = fake_pmu_open(c->cpuinfo, c->generic_driver, c->limits, (PmuOptions){ 0 });

        assert_contains(pmu->reason, c->reason);
        assert_counted(pmu, c->counted);
        assert_int_equal(pmu->rung, c->rung);
        assert_int_equal(pmu->error, c->error);
        assert_true(pmu->release_below > 0 && pmu->release_below < pmu->consolidate_above);
    }
}

static void test_overrides(_unused_ void **state) {
    static const struct {
        const char *cpuinfo;
        Event event;
        Rung rung;
        const char *spec, *counted, *reason;
    } cases[] = {
        { CPUINFO_SKYLAKE, EVENT_REMOTE_RFO, RUNG_EXACT, "", "icwrl", "Counting RFOs" },
        { CPUINFO_SKYLAKE, EVENT_REMOTE_RFO, RUNG_EXACT, "r1b7:0x103FC00002", "icwrl", "Counting RFOs" },
        { CPUINFO_SKYLAKE, EVENT_REMOTE_RFO, RUNG_PROXY, "0x1b7:0x1004000002", "icwrl", "as [Events] has it" },
        { CPUINFO_SKYLAKE, EVENT_REMOTE_RFO, RUNG_PROXY, "none", "icrl", "without RemoteRFO=" },
        { CPUINFO_SKYLAKE, EVENT_REMOTE_RFO, RUNG_PROXY, "NO_SUCH", "icrl", "[Events] RemoteRFO= cannot be used" },
        { CPUINFO_SKYLAKE, EVENT_LOCAL, RUNG_EXACT, "NO_SUCH", "icwr", "[Events] LocalSharing= cannot be used" },
        { CPUINFO_SKYLAKE, EVENT_CYCLES, RUNG_EXACT, "None", "iwrl", "without Cycles=." },
        { CPUINFO_SKYLAKE, EVENT_INSTRUCTIONS, RUNG_NONE, "none", "", "Instructions= is none" },
        { CPUINFO_SKYLAKE, EVENT_INSTRUCTIONS, RUNG_NONE, "NO_SUCH", "", "[Events] Instructions= cannot be used" },
        { CPUINFO_ZEN3, EVENT_REMOTE_RFO, RUNG_TRIALS, "none", "ic", "leaves no remote event" },
        { CPUINFO_ZEN3, EVENT_LOCAL, RUNG_PROXY, "0x243", "icwl", "another CCX" },
        { CPUINFO_NEW, EVENT_REMOTE_READ, RUNG_PROXY, "0x4d3", "icr", "as [Events] has it." },
        { CPUINFO_NEW, EVENT_LOCAL, RUNG_TRIALS, "0x4d2", "ic", "no set for the CPU" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(pmu_freep) Pmu *pmu = NULL;
        PmuOptions options = { 0 };

        options.overrides[c->event] = c->spec;
        pmu = fake_pmu_open(c->cpuinfo, false, (FakeLimits){ 0 }, options);
        assert_contains(pmu->reason, c->reason);
        assert_counted(pmu, c->counted);
        assert_int_equal(pmu->rung, c->rung);
        if (*c->spec && pmu->signal.counted[c->event])
            assert_string_equal(pmu->specs[c->event], c->spec);
    }
}

/* Policy=always must still choose an L3 there. */
static void test_boundary_outlives_counters(_unused_ void **state) {
    _cleanup_(pmu_freep) Pmu *pmu =
        fake_pmu_open(CPUINFO_ZEN3, true, (FakeLimits){ .error = -ENOENT }, (PmuOptions){ 0 });

    assert_string_equal(pmu->cpu, "Zen 3");
    assert_int_equal(pmu->signal.boundary, DOMAIN_L3);
}

static void test_guests_are_counted_unless_kvm_needs_the_counters(_unused_ void **state) {
    for (int mediated = 0; mediated <= 1; mediated++) {
        _cleanup_(pmu_freep) Pmu *pmu =
            fake_pmu_open(CPUINFO_SKYLAKE, false, (FakeLimits){ .mediated = mediated }, (PmuOptions){ 0 });

        assert_int_equal(pmu->rung, RUNG_EXACT);
        assert_int_equal(pmu->attrs[EVENT_REMOTE_RFO].exclude_guest, mediated);
        assert_int_equal(strstr(pmu->reason, "virtual machines") != NULL, mediated);
    }
}

static void test_new_cpu_needs_no_rebuild(_unused_ void **state) {
    _cleanup_(scratch_removep) char *dir = scratch_new();
    _cleanup_free_ char *path = xasprintf("%s/table", dir);
    _cleanup_(pmu_freep) Pmu *missing = NULL, *pmu = NULL;
    _cleanup_json_ json_t *json = NULL;
    const char *rung = NULL, *cpu = NULL, *config1 = NULL;
    double above = 0, cycles = 0;
    int exact = 0;

    missing = fake_pmu_open(CPUINFO_NEW, false, (FakeLimits){ 0 }, (PmuOptions){ .table = path });
    assert_int_equal(missing->rung, RUNG_TRIALS);
    assert_contains(missing->reason, path);

    scratch_put(dir, "table",
                "[Set Next]\nMatch=x GenuineIntel-13-0[01]-*\nExact=yes\nRemoteRFO=0x12a:0xf030000002\n"
                "ConsolidateAbove=0.4\nEventCycles=500\n");
    pmu = fake_pmu_open(CPUINFO_NEW, false, (FakeLimits){ 0 }, (PmuOptions){ .table = path });
    json = pmu_json(pmu);
    assert_int_equal(json_unpack(json, "{ss ss sb sf sf s{s{ss} sn}}", "rung", &rung, "cpu", &cpu, "exact", &exact,
                                 "consolidate_above", &above, "event_cycles", &cycles, "events", "remote_rfo",
                                 "config1", &config1, "remote_read"),
                     0);
    assert_string_equal(rung, "exact");
    assert_string_equal(cpu, "Next");
    assert_string_equal(config1, "0xf030000002");
    assert_true(exact && above == 0.4 && cycles == 500);

    assert_true(pmu_equal(pmu, pmu));
    assert_false(pmu_equal(pmu, missing));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ladder),
        cmocka_unit_test(test_overrides),
        cmocka_unit_test(test_boundary_outlives_counters),
        cmocka_unit_test(test_guests_are_counted_unless_kvm_needs_the_counters),
        cmocka_unit_test(test_new_cpu_needs_no_rebuild),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
