#include <perfmon/pfmlib.h>

#include "host/counters/event-table.h"
#include "tests/unit/fake-perf.h"
#include "tests/unit/test.h"

#define INTEL(model, stepping) CPUINFO_X86("GenuineIntel", 6, model, stepping)
#define AMD(family, model) CPUINFO_X86("AuthenticAMD", family, model, 1)
#define ARM(part) \
    "processor\t: 0\nBogoMIPS\t: 50.00\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: " #part "\n\n"
#define POWER(pvr) "processor\t: 0\ncpu\t\t: POWER, altivec supported\nrevision\t: 2.2 (pvr " pvr " 1202)\n\n"

/* The expected codes are put together from the vendors' fields, not taken from the table. */
#define CODE(event, umask) ((umask) << 8 | (event))
#define BITS(high, low) ((UINT64_C(2) << (high)) - (UINT64_C(1) << (low)))

/* Intel's offcore response mask. */
#define DEMAND_READ BITS(0, 0)
#define DEMAND_RFO BITS(1, 1)
#define L3_HIT BITS(21, 18)
#define L3_MISS BITS(29, 22) /* up to Cascade Lake */
#define OTHER_CLUSTER BITS(27, 27)
#define OTHER_SOCKET BITS(29, 28)
#define SNOOP_HITM BITS(36, 36)

#define OLD_REMOTE (DEMAND_RFO | L3_MISS | SNOOP_HITM)
#define NEW_REMOTE (DEMAND_RFO | OTHER_SOCKET | SNOOP_HITM)
#define OLD_LOCAL (DEMAND_READ | DEMAND_RFO | L3_HIT | SNOOP_HITM)
#define NEW_LOCAL (OLD_LOCAL | OTHER_CLUSTER)
#define OFFCORE_OLD CODE(0xb7, 0x01)
#define OFFCORE_NEW CODE(0x2a, 0x01)

/* AMD's sources of a fill. */
#define NEAR_CACHE 0x04
#define FAR_CACHE 0x10

typedef struct Code {
    uint64_t config, config1; /* no config means not counted */
} Code;

typedef struct Family {
    Rung rung;
    DomainKind boundary;
    Code rfo, read, local;
    uint64_t plain_local; /* on Intel, LocalSharing= where there are no offcore events */
} Family;

static const Family haswell = {
    RUNG_EXACT,      DOMAIN_SOCKET, { OFFCORE_OLD, OLD_REMOTE }, { CODE(0xd3, 0x10), 0 }, { OFFCORE_OLD, OLD_LOCAL },
    CODE(0xd2, 0x04)
};
static const Family skylake = {
    RUNG_EXACT,      DOMAIN_SOCKET, { OFFCORE_OLD, OLD_REMOTE }, { CODE(0xd3, 0x04), 0 }, { OFFCORE_OLD, OLD_LOCAL },
    CODE(0xd2, 0x04)
};
static const Family ice_lake = {
    RUNG_EXACT,      DOMAIN_SOCKET, { OFFCORE_OLD, NEW_REMOTE }, { CODE(0xd3, 0x04), 0 }, { OFFCORE_OLD, NEW_LOCAL },
    CODE(0xd2, 0x04)
};
static const Family rapids = {
    RUNG_EXACT,      DOMAIN_SOCKET, { OFFCORE_NEW, NEW_REMOTE }, { CODE(0xd3, 0x04), 0 }, { OFFCORE_NEW, NEW_LOCAL },
    CODE(0xd2, 0x04)
};
static const Family forest = {
    RUNG_PROXY, DOMAIN_SOCKET, .read = { CODE(0xd3, 0x08), 0 }, { OFFCORE_OLD, OLD_LOCAL }, CODE(0xd4, 0x08)
};
static const Family early_zen = { RUNG_PROXY, DOMAIN_L3, .rfo = { CODE(0x43, FAR_CACHE), 0 } };
static const Family zen = { RUNG_PROXY, DOMAIN_L3, .rfo = { CODE(0x43, NEAR_CACHE | FAR_CACHE), 0 } };
static const Family neoverse = { RUNG_PROXY, DOMAIN_SOCKET, .rfo = { 0x31, 0 } };
static const Family power9 = { RUNG_PROXY, DOMAIN_SOCKET, .read = { 0x2c046, 0 }, { 0x4c046, 0 } };
static const Family power10 = { RUNG_PROXY, DOMAIN_SOCKET, .read = { 0xc4240000001c040, 0 }, { 0x84040000000c040, 0 } };
static const Family unknown = { RUNG_TRIALS, .boundary = DOMAIN_SOCKET };

static const struct {
    const char *cpuinfo, *name;
    const Family *family;
} cpus[] = {
    { INTEL(63, 2), "Haswell-EP", &haswell },
    { INTEL(79, 1), "Broadwell-EP", &haswell },
    { INTEL(85, 0), "Skylake-SP", &skylake },
    { INTEL(85, 4), "Skylake-SP", &skylake },
    { INTEL(85, 5), "Cascade Lake", &skylake },
    { INTEL(85, 11), "Cascade Lake", &skylake },
    { INTEL(106, 6), "Ice Lake-SP", &ice_lake },
    { INTEL(108, 1), "Ice Lake-SP", &ice_lake },
    { INTEL(143, 8), "Sapphire Rapids", &rapids },
    { INTEL(207, 2), "Emerald Rapids", &rapids },
    { INTEL(173, 1), "Granite Rapids", &rapids },
    { INTEL(174, 1), "Granite Rapids", &rapids },
    { INTEL(175, 3), "Sierra Forest", &forest },
    { AMD(23, 1), "Zen 1", &early_zen },
    { AMD(23, 47), "Zen 1", &early_zen },
    { AMD(23, 48), "Zen 2", &early_zen },
    { AMD(23, 160), "Zen 2", &early_zen },
    { AMD(25, 1), "Zen 3", &zen },
    { AMD(25, 33), "Zen 3", &zen },
    { AMD(25, 95), "Zen 3", &zen },
    { AMD(25, 17), "Zen 4", &zen },
    { AMD(25, 96), "Zen 4", &zen },
    { AMD(25, 160), "Zen 4", &zen },
    { AMD(26, 2), "Zen 5", &zen },
    { AMD(26, 17), "Zen 5", &zen },
    { AMD(26, 127), "Zen 5", &zen },
    { ARM(0xd0c), "Neoverse N1", &neoverse },
    { ARM(0xd4f), "Neoverse V2", &neoverse },
    { POWER("004e"), "POWER9", &power9 },
    { POWER("0080"), "POWER10", &power10 },

    { INTEL(94, 3), "GenuineIntel-6-5e-3", &unknown },
    { AMD(26, 80), "AuthenticAMD-1a-50-1", &unknown },
    { ARM(0xd08), "arm-41-d08", &unknown },
    { POWER("004d"), "power-004d", &unknown },
    { "", "unknown", &unknown },
    { NULL, "unknown", &unknown },
};

static void assert_attr(const Pmu *pmu, Event e, uint32_t type, Code code) {
    const struct perf_event_attr expected = {
        .type = type, .size = sizeof(expected), .config = code.config, .config1 = code.config1
    };

    assert_int_equal(pmu->signal.counted[e], type == PERF_TYPE_HARDWARE || code.config != 0);
    /* All of it, so that no exclude_ bit hides guest or kernel mode. */
    if (pmu->signal.counted[e])
        assert_memory_equal(&pmu->attrs[e], &expected, sizeof(expected));
}

static void test_identity_to_attr(_unused_ void **state) {
    ARRAY_FOREACH(c, cpus) {
        _cleanup_(pmu_freep) Pmu *pmu = fake_pmu_open(c->cpuinfo, false, (FakeLimits){ 0 }, (PmuOptions){ 0 });

        assert_string_equal(pmu->cpu, c->name);
        assert_int_equal(pmu->rung, c->family->rung);
        assert_int_equal(pmu->signal.boundary, c->family->boundary);
        assert_int_equal(pmu->signal.follows_memory, c->family->boundary == DOMAIN_L3 || c->family == &neoverse);
        assert_attr(pmu, EVENT_INSTRUCTIONS, PERF_TYPE_HARDWARE, (Code){ PERF_COUNT_HW_INSTRUCTIONS, 0 });
        assert_attr(pmu, EVENT_CYCLES, PERF_TYPE_HARDWARE, (Code){ PERF_COUNT_HW_CPU_CYCLES, 0 });
        assert_attr(pmu, EVENT_REMOTE_RFO, PERF_TYPE_RAW, c->family->rfo);
        assert_attr(pmu, EVENT_REMOTE_READ, PERF_TYPE_RAW, c->family->read);
        assert_attr(pmu, EVENT_LOCAL, PERF_TYPE_RAW, c->family->local);
    }
}

static void test_identity_to_attr_without_offcore(_unused_ void **state) {
    ARRAY_FOREACH(c, cpus) {
        _cleanup_(pmu_freep) Pmu *pmu = fake_pmu_open(c->cpuinfo, true, (FakeLimits){ 0 }, (PmuOptions){ 0 });

        if (c->family->plain_local == 0)
            continue;
        assert_string_equal(pmu->cpu, c->name);
        assert_int_equal(pmu->rung, RUNG_PROXY);
        assert_attr(pmu, EVENT_REMOTE_RFO, PERF_TYPE_RAW, (Code){ 0 });
        assert_attr(pmu, EVENT_REMOTE_READ, PERF_TYPE_RAW, c->family->read);
        assert_attr(pmu, EVENT_LOCAL, PERF_TYPE_RAW, (Code){ c->family->plain_local, 0 });
    }
}

static bool libpfm_has_pmu(const char *event) {
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t info = { .size = sizeof(info) };
        const char *rest = pfm_get_pmu_info(id, &info) == PFM_SUCCESS ? startswith(event, info.name) : NULL;

        if (rest && startswith(rest, "::"))
            return true;
    }
    return false;
}

/* The code would cover for a misspelt name, so the names are checked by themselves. */
static void test_names_agree_with_codes(_unused_ void **state) {
    _cleanup_(event_table_clear) EventTable table = { 0 };
    _cleanup_free_ char *path = source_event_table(), *error = NULL;
    size_t checked = 0;

    assert_int_equal(pfm_initialize(), PFM_SUCCESS);
    assert_int_equal(event_table_load(path, &table, &error), 0);
    VECTOR_FOREACH(set, table)
        ARRAY_FOREACH(spec, set->specs) {
            _cleanup_free_ char *name = xstrdup(*spec);
            char *code = name ? strchr(name, ' ') : NULL;
            struct perf_event_attr named = { 0 }, coded = { 0 };

            if (!code || !libpfm_has_pmu(name))
                continue;
            *code++ = '\0';
            if (event_encode(name, &named, &error) < 0 || event_encode(code, &coded, &error) < 0)
                fail_msg("%s", error);
            assert_int_equal(named.config, coded.config);
            assert_int_equal(named.config1, coded.config1);
            assert_false(named.exclude_guest);
            checked++;
        }
    if (checked == 0)
        skip();
}

static void test_spellings(_unused_ void **state) {
    static const struct {
        const char *spec;
        int error;
        Code code;
    } cases[] = {
        { "0x4d3", 0, { 0x4d3, 0 } },
        { "0X4D3", 0, { 0x4d3, 0 } },
        { "r4d3", 0, { 0x4d3, 0 } },
        { "r0x4d3", 0, { 0x4d3, 0 } },
        { "0x1b7:0x103fc00002", 0, { 0x1b7, 0x103fc00002 } },
        { "0xffffffffffffffff", 0, { UINT64_MAX, 0 } },
        { "Instructions", 0, { PERF_COUNT_HW_INSTRUCTIONS, 0 } },
        { "nosuch::EVENT \t0x31", 0, { 0x31, 0 } },
        /* libpfm gives 0x1004000002, which has no remote supplier. */
        { "skx::OFFCORE_RESPONSE_0:DMND_RFO:L3_MISS:SNP_HITM 0x1b7:0x103fc00002", 0, { 0x1b7, 0x103fc00002 } },
        { "NO_SUCH_EVENT", .error = -ENOENT },
        { "", .error = -EINVAL },
        { "1235", .error = -EINVAL },
        { "4d3", .error = -EINVAL },
        { "0x", .error = -EINVAL },
        { "0x-1", .error = -EINVAL },
        { "0x0x4d3", .error = -EINVAL },
        { "0x4d3g", .error = -EINVAL },
        { "0x1b7:", .error = -EINVAL },
        { "0x1b7:103fc00002", .error = -EINVAL },
        { "0x1b7 0x103fc00002", .error = -EINVAL },
        { "0x1:0x2:0x3", .error = -EINVAL },
        { "0x10000000000000000", .error = -EINVAL },
        { "cpu/event=0xd3,umask=4/", .error = -EINVAL },
        { "ONE TWO", .error = -EINVAL },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *error = NULL, *check_error = NULL;
        struct perf_event_attr attr = { 0 };

        if (event_encode(c->spec, &attr, &error) != c->error)
            fail_msg("\"%s\" does not give %d", c->spec, c->error);
        assert_int_equal(event_spec_check(c->spec, &check_error), c->error == -EINVAL ? -EINVAL : 0);
        assert_int_equal(attr.config, c->code.config);
        assert_int_equal(attr.config1, c->code.config1);
        if (c->error)
            assert_contains(error, c->spec);
    }
}

static void test_bad_tables(_unused_ void **state) {
    static const struct {
        const char *text, *message;
    } cases[] = {
        { "[Skylake]\n", "table:1: expected a section such as" },
        { "[Set]\n", "table:1: expected a section such as" },
        { "Match=*\n", "table:1:" },
        { "[Set a]\nMatch=*\nRemoteRF0=0x1\n", "table:3:" },
        { "[Set a]\nMatch=*\nRemoteRFO=12\n", "table:3: \"12\" is not an event" },
        { "[Set a]\nBoundary=auto\n", "table:2:" },
        { "[Set a]\nRemoteRFO=0x1\n", "[Set a] has no Match=" },
        { "[Set a]\nMatch=*\n", "[Set a] has neither" },
        { "[Set a]\nMatch=*\nRemoteRead=0x1\nExact=yes\n", "Exact=yes without RemoteRFO=" },
        { "[Set a]\nMatch=*\nRemoteRFO=0x1\nReleaseBelow=0.25\n", "needs a ReleaseBelow= below" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(scratch_removep) char *dir = scratch_new();
        _cleanup_free_ char *path = xasprintf("%s/table", dir), *error = NULL;
        EventTable table = { 0 };

        scratch_put(dir, "table", c->text);
        assert_true(event_table_load(path, &table, &error) < 0);
        assert_contains(error, c->message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_identity_to_attr),
        cmocka_unit_test(test_identity_to_attr_without_offcore),
        cmocka_unit_test(test_names_agree_with_codes),
        cmocka_unit_test(test_spellings),
        cmocka_unit_test(test_bad_tables),
    };

    /* Makes libpfm encode for CPUs other than this one. */
    (void) setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
