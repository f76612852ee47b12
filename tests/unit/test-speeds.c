/* The comparison of speeds sample by sample, on series whose truth is known. */
#include <math.h>

#include "base/random.h"
#include "policies/speeds.h"
#include "test.h"

#define RUNS 500U

typedef struct Truth {
    double gain;      /* log(together / spread) */
    double dip;       /* lost in the second half of every cycle */
    unsigned cycle;   /* in samples */
    unsigned samples; /* in each of four periods */
} Truth;

/* Uniform, with a standard deviation of 10%. */
static double noise(uint64_t seed) {
    return ((double) (random_mix(seed) % 10000) / 10000 - 0.5) * sqrt(12) * 0.1;
}

static Speeds observe(const Truth *truth, unsigned run) {
    Speeds s = { 0 };

    for (unsigned i = 0; i < 4 * truth->samples; i++) {
        bool together = i / truth->samples % 2,
             dips = truth->cycle > 0 && 2 * ((i + run) % truth->cycle) >= truth->cycle;

        speeds_add(together ? &s.together : &s.spread,
                   20 + noise(1000 * (uint64_t) run + i) + (together ? truth->gain : 0) - (dips ? truth->dip : 0));
    }
    return s;
}

static unsigned runs_above(const Truth *truth, double z_score) {
    unsigned n = 0;

    for (unsigned run = 0; run < RUNS; run++) {
        Speeds s = observe(truth, run);

        n += speeds_z_score(&s) >= z_score;
    }
    return n;
}

static void test_known_values(_unused_ void **state) {
    Speeds s = { 0 };

    for (unsigned i = 0; i < 4; i++) {
        speeds_add(&s.spread, i % 2 ? 1.1 : 0.9);
        speeds_add(&s.spread, NAN);
        assert_true(speeds_z_score(&s) == 0);
    }
    for (unsigned i = 0; i < 4; i++)
        speeds_add(&s.together, i % 2 ? 1.4 : 1.2);

    /* The pooled variance is 0.08 / 6, and each mean rests on four values. */
    assert_true(speeds_autocorrelation(&s) == 0);
    assert_near(speeds_gain(&s).value, 0.3, 1e-9);
    assert_near(speeds_gain(&s).error, sqrt(0.08 / 6 / 2), 1e-9);
}

static void test_a_large_gain_shows_in_two_pairs(_unused_ void **state) {
    assert_in_range(runs_above(&(Truth){ .gain = 0.35, .samples = 10 }, 4), RUNS * 95 / 100, RUNS);
}

static void test_noise_is_no_gain(_unused_ void **state) {
    assert_in_range(runs_above(&(Truth){ .samples = 10 }, 4), 0, 1);
}

/* Only a cycle of exactly one pair could keep step with the periods, whose lengths a trial varies for that reason. */
static void test_a_cycle_is_no_gain(_unused_ void **state) {
    static const unsigned cycles[] = { 8, 15, 30, 60, 120 };

    ARRAY_FOREACH(cycle, cycles)
        assert_in_range(runs_above(&(Truth){ .dip = 0.35, .cycle = *cycle, .samples = 10 }, 4), 0, RUNS / 100);
}

static void test_a_cycle_shows_as_autocorrelation(_unused_ void **state) {
    Speeds white = observe(&(Truth){ .samples = 200 }, 1),
           cyclic = observe(&(Truth){ .dip = 0.35, .cycle = 30, .samples = 200 }, 1);

    assert_true(speeds_autocorrelation(&white) < 0.1);
    assert_true(speeds_autocorrelation(&cyclic) > 0.6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_known_values),
        cmocka_unit_test(test_a_large_gain_shows_in_two_pairs),
        cmocka_unit_test(test_noise_is_no_gain),
        cmocka_unit_test(test_a_cycle_is_no_gain),
        cmocka_unit_test(test_a_cycle_shows_as_autocorrelation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
