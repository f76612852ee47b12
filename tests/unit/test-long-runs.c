/* Hours of the real engine on modelled hosts: some seeds of the benchmark, and a day of churn. */
#include <malloc.h>

#include "sim/score.h"
#include "sim/simulation.h"
#include "test.h"
#include "tests/bench/hosts.h"

#define BENCHMARK_SEEDS 8

static void test_benchmark_seeds(_unused_ void **state) {
    size_t epochs = 0, epochs_beyond_search = 0;
    double achieved = 0, pinned = 0, best = 0;

    for (uint64_t seed = 1; seed <= BENCHMARK_SEEDS; seed++) {
        _cleanup_(scenario_freep) Scenario *s = host_scenario(HOSTS_STANDARD, seed, 0);
        _cleanup_(simulation_freep) Simulation *sim = simulation_new(s);

        simulation_run(sim, s->duration_usec);

        _cleanup_(score_clear) Score score = score_compare(sim->world);
        epochs += scenario_epochs(s);
        epochs_beyond_search += score.epochs_beyond_search;
        for (size_t i = 0; i < s->workloads.n; i++) {
            assert_true(score.workloads[i].gain[STRATEGY_HUDDLE] > -0.05);
            assert_int_equal(sim->world->processes[i].oom_kills, 0);
        }
        achieved += score.gain[STRATEGY_HUDDLE];
        pinned += score.gain[STRATEGY_PIN];
        best += score.gain[STRATEGY_BEST];
        assert_true(simulation_shut_down(sim));
    }

    /* A floor against regressions. The benchmark, over a thousand seeds, gives the figure. */
    print_message("gains: %.3f, pinned %.3f, best %.3f; ahead of the search in %zu of %zu epochs\n", achieved, pinned,
                  best, epochs_beyond_search, epochs);
    assert_true(achieved > 0.6 * best);
    assert_true(achieved > pinned);

    /* The best counts Huddle's own result too, so it means something only while the search is rarely beaten. */
    assert_true(epochs_beyond_search < epochs / 20);
}

/* AddressSanitizer has its own heap, which mallinfo2() does not see. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static size_t live_bytes(void) {
    return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes() : mallinfo2().uordblks;
}

static void test_day_of_churn(_unused_ void **state) {
    static const char text[] =
        "[Host]\nDurationSec=24h\nDrift=30%\n"
        "[Controller]\nIntervalSec=2s\n"
        "[Workload job.service]\nSharing=4\nThreads=3\nRunSec=40s\nEverySec=1min\n"
        "[Workload run.scope]\nPolicy=always\nThreads=2\nRunSec=10s\nEverySec=20s\n"
        "[Workload /plain]\nPolicy=always\nThreads=2\nRunSec=25s\nEverySec=30s\n"
        "[Workload web.service]\nSharing=3\nThreads=2\nTogether=shop\nBurst=8\n"
        "[Workload php.service]\nSharing=3\nThreads=2\nTogether=shop\nRunSec=4min\nEverySec=5min\n"
        "[Workload none.service]\nSharing=3\nThreads=2\nStall=0\n"
        "[Event web.service]\nEverySec=10min\nDo=set-runtime\nCPUs=1-30\n"
        "[Event job.service]\nAtSec=10s\nEverySec=15min\nDo=release\nForSec=1min\n"
        "[Event]\nEverySec=3min\nDo=daemon-reload\n"
        "[Event]\nAtSec=20min\nEverySec=1h\nDo=offline\nCPUs=30-31\n"
        "[Event]\nAtSec=40min\nEverySec=1h\nDo=online\nCPUs=30-31\n";
    _cleanup_(scenario_freep) Scenario *s = NULL;
    _cleanup_free_ char *error = NULL;
    size_t early;

    assert_int_equal(scenario_parse("churn", text, strlen(text), &s, &error), 0);

    _cleanup_(simulation_freep) Simulation *sim = simulation_new(s);
    simulation_run(sim, 4 * USEC_PER_HOUR);
    early = live_bytes();
    simulation_run(sim, s->duration_usec);
    print_message("%zu bytes live after 4 hours, %zu after 24 and %zu cgroups\n", early, live_bytes(),
                  (size_t) sim->world->units.last_id);

    /* Some 7,000 cgroups come and go in between, so even the smallest block lost for each would show. */
    assert_true(sim->host->probes[1].moves > 1000);
    assert_true(early > 0 && live_bytes() < early + 32 * KIB);
    assert_true(simulation_shut_down(sim));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_benchmark_seeds),
        cmocka_unit_test(test_day_of_churn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
