/* When a group spills and when it returns, look by look. tests/scenarios/spill-*.ini test that on the simulator. */
#include <math.h>

#include "host/topology/machine.h"
#include "policies/spill.h"
#include "test.h"

#define LOOK_USEC (100 * USEC_PER_MSEC)

typedef struct Rig {
    Topology *topology;
    Inspection inspection;
    Spill spill;
    uint64_t now_usec;
} Rig;

/* What each look finds. The idle CPUs are those of the home, of the rest of its socket, and of the other socket. */
typedef struct Load {
    double cpus, pressure, throttled, cpu_limit;
    double idle[3];
    double taken, free_waiting;
} Load;

static const Load usual = { .cpus = 3, .idle = { 1, 4, 8 } }, burst = { .cpus = 4, .idle = { 0, 4, 8 } };

static void rig_clear(Rig *r) {
    spill_clear(&r->spill);
    inspection_clear(&r->inspection);
    topology_free(r->topology);
}

/* The group's home is the L3 cache with CPUs 0-3. */
static Rig rig_new(const char *allowed, bool may_spill) {
    Rig r = { .inspection.allowed_cpus = test_bitmap(allowed), .now_usec = USEC_PER_HOUR };
    _cleanup_free_ char *error = NULL;
    int home = 0;

    assert_int_equal(machine_load_input("pack:2 [numa] l3:2 core:4 pu:1", &r.topology, &error), 0);
    while (r.topology->domains.items[home].kind != DOMAIN_L3)
        home++;
    spill_begin(&r.spill, r.topology, home, &r.inspection, may_spill);
    return r;
}

static unsigned look(Rig *r, const Load *load, unsigned n) {
    Sample sample = { LOOK_USEC, load->cpus, load->pressure, load->throttled,
                      .cpu_limit = load->cpu_limit > 0 ? load->cpu_limit : (double) INFINITY };

    for (; n > 0; n--) {
        for (unsigned i = 0; i < r->spill.n_levels; i++) {
            r->spill.levels[i].idle = load->idle[i] + (i > 0 ? r->spill.levels[i - 1].idle : 0);
            r->spill.levels[i].taken = load->taken;
        }
        r->now_usec += LOOK_USEC;
        if (spill_needs_sample(&r->spill))
            spill_decide(&r->spill, &sample, load->free_waiting, 1, r->now_usec);
        else
            spill_rest(&r->spill);
    }
    return r->spill.level;
}

static void test_levels(_unused_ void **state) {
    static const struct {
        const char *allowed;
        bool may_spill;
        const char *levels[SPILL_LEVELS_MAX];
    } cases[] = {
        { "0-15", true, { "0-3", "0-7", "0-15" } },
        { "0-15", false, { "0-3" } },
        { "1-3,9", true, { "1-3", "1-3,9" } },
        { "0-5", true, { "0-3", "0-5" } },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_clear) Rig r = rig_new(c->allowed, c->may_spill);

        for (unsigned i = 0; i < r.spill.n_levels; i++)
            assert_bitmap(r.spill.levels[i].cpus, c->levels[i]);
        assert_null(c->levels[r.spill.n_levels]);
    }
}

static void test_what_widens(_unused_ void **state) {
    static const struct {
        Load load;
        unsigned level;
    } cases[] = {
        /* It fills its home, with or without knowing of any waiting. The nearest CPUs come first, unless busy. */
        { { .cpus = 4, .idle = { 0, 4, 8 } }, 1 },
        { { .cpus = 4, .pressure = NAN, .idle = { 0, 4, 8 } }, 1 },
        { { .cpus = 4, .idle = { 0, 0.2, 8 } }, 2 },
        /* Neighbours make it wait, or give way to it. */
        { { .cpus = 2, .pressure = 0.36, .idle = { 0, 4, 8 } }, 1 },
        { { .cpus = 3.1, .idle = { 0, 4, 8 } }, 0 },
        /* It would wait anywhere. */
        { { .cpus = 2, .pressure = 0.36, .idle = { 0, 0, 0.1 } }, 0 },
        { { .cpus = 2, .pressure = 0.36, .idle = { 0, 4, 8 }, .free_waiting = 0.3 }, 0 },
        /* A quota holds it back: its own, or one that it shares. */
        { { .cpus = 4, .pressure = 0.7, .cpu_limit = 4, .idle = { 0, 4, 8 } }, 0 },
        { { .cpus = 1, .pressure = 0.9, .throttled = 0.5, .cpu_limit = 8, .idle = { 0, 4, 8 } }, 0 },
        { { .cpus = 4, .idle = { NAN, NAN, NAN } }, 0 },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_clear) Rig r = rig_new("0-15", true);

        assert_int_equal(look(&r, &c->load, 1), 0);
        assert_int_equal(look(&r, &c->load, 1), c->level);
    }
}

static void test_single_looks_are_noise(_unused_ void **state) {
    _cleanup_(rig_clear) Rig r = rig_new("0-15", true);

    for (unsigned i = 0; i < 10; i++)
        assert_int_equal(look(&r, &burst, 1) + look(&r, &usual, 1), 0);
    assert_true(spill_is_urgent(&r.spill, r.now_usec));
    (void) look(&r, &(Load){ .cpus = 1, .idle = { 3, 4, 8 } }, 1);
    assert_false(spill_is_urgent(&r.spill, r.now_usec));
}

static void test_what_narrows(_unused_ void **state) {
    static const struct {
        Load load;
        unsigned level;
    } cases[] = {
        { { .cpus = 3, .idle = { 2, 3, 8 } }, 0 },
        /* It would only just fit. */
        { { .cpus = 3.5, .idle = { 2, 3, 8 } }, 1 },
        /* Its home is busy, or has too little left beside work that cannot leave. */
        { { .cpus = 3, .idle = { 0.2, 3, 8 } }, 1 },
        { { .cpus = 3, .idle = { 2, 1, 8 }, .taken = 2 }, 1 },
        /* Batch work soaks up every CPU, and gives way anywhere. */
        { { .cpus = 3, .idle = { 0, 0, 0 } }, 0 },
        { { .cpus = NAN, .idle = { 4, 4, 8 } }, 1 },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_clear) Rig r = rig_new("0-15", true);

        assert_int_equal(look(&r, &burst, 2), 1);
        assert_int_equal(look(&r, &c->load, 9), 1);
        assert_int_equal(look(&r, &c->load, 20), c->level);
    }
}

static unsigned looks_until_home(Rig *r) {
    unsigned n = 1;

    assert_int_equal(look(r, &burst, 2), 1);
    while (look(r, &usual, 1) > 0)
        n++;
    return n;
}

static void test_relapses_lengthen_the_stay(_unused_ void **state) {
    _cleanup_(rig_clear) Rig r = rig_new("0-15", true);

    for (unsigned i = 0; i < 9; i++)
        assert_in_range(looks_until_home(&r), 10U << MIN(i, 6), (10U << MIN(i, 6)) + 5);
    (void) look(&r, &usual, 50);
    assert_in_range(looks_until_home(&r), 10, 15);
}

static void test_a_burst_keeps_the_looks_frequent_for_a_minute(_unused_ void **state) {
    static const Load light = { .cpus = 1, .idle = { 3, 4, 8 } };
    _cleanup_(rig_clear) Rig r = rig_new("0-15", true);

    (void) looks_until_home(&r);
    (void) look(&r, &light, 590);
    assert_true(spill_is_urgent(&r.spill, r.now_usec));
    (void) look(&r, &light, 20);
    assert_false(spill_is_urgent(&r.spill, r.now_usec));
}

static void test_a_server_stays_out_between_frequent_bursts(_unused_ void **state) {
    static const struct {
        bool fixed_rate;
        double pressure;
        unsigned calm_looks, level;
    } cases[] = {
        { true, 0.5, 80, 1 }, { true, 0.5, 500, 1 }, { true, 0.5, 700, 0 }, { true, 0, 80, 0 }, { false, 0.5, 80, 0 },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_clear) Rig r = rig_new("0-15", true);

        r.spill.fixed_rate = c->fixed_rate;
        for (unsigned i = 0; i < 8; i++) {
            assert_int_equal(look(&r, &(Load){ .cpus = 4, .pressure = c->pressure, .idle = { 0, 4, 8 } }, 2), 1);
            (void) look(&r, &usual, c->calm_looks);
        }
        assert_int_equal(r.spill.level, c->level);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_levels),
        cmocka_unit_test(test_what_widens),
        cmocka_unit_test(test_single_looks_are_noise),
        cmocka_unit_test(test_what_narrows),
        cmocka_unit_test(test_relapses_lengthen_the_stay),
        cmocka_unit_test(test_a_burst_keeps_the_looks_frequent_for_a_minute),
        cmocka_unit_test(test_a_server_stays_out_between_frequent_bursts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
