/* What placements save, and what an operator can do about a verdict. The host is the simulator's. */
#include "base/log.h"
#include "sim/simulation.h"
#include "test.h"

#define HOST "[Host]\nTopology=pack:2 [numa] l3:1 core:16 pu:1\nDurationSec=1h\n"
#define SHARER "[Workload db.service]\nThreads=8\nSharing=3\n"

static Scenario *scenario;
static Simulation *sim;

static void start(const char *text) {
    _cleanup_free_ char *error = NULL;

    if (scenario_parse("test", text, strlen(text), &scenario, &error) < 0)
        fail_msg("%s", error);
    sim = simulation_new(scenario);
}

static int tear_down(_unused_ void **state) {
    simulation_free(TAKE_PTR(sim));
    scenario_free(TAKE_PTR(scenario));
    return 0;
}

static void run_to(uint64_t minute) {
    simulation_run(sim, minute * USEC_PER_MINUTE);
}

/* A figure of the first group. `inner` may be NULL. */
static double figure(const char *key, const char *inner) {
    _cleanup_json_ json_t *status = engine_status(sim->engine, NULL);
    const json_t *value = json_object_get(json_array_get(json_object_get(status, "groups"), 0), key);

    return json_to_figure(inner ? json_object_get(value, inner) : value);
}

static double host_saving(void) {
    _cleanup_json_ json_t *status = engine_status(sim->engine, NULL);

    return json_to_figure(json_object_get(json_object_get(status, "saved"), "cpu_sec"));
}

static int revise(const char *name, Revision revision) {
    return engine_revise(sim->engine, name, revision, SIM_BOOT_USEC + sim->now_usec);
}

/* Whether a trial begins within a minute. */
static bool is_tried_soon(void) {
    for (unsigned sec = 0; sec < 60 && sim->tracks[0].state != STATE_TRIAL; sec++)
        simulation_run(sim, sim->now_usec + USEC_PER_SEC);
    return sim->tracks[0].state == STATE_TRIAL;
}

static double mean_busy_cpus(unsigned seconds) {
    double sum = 0;

    for (unsigned i = 0; i < seconds; i++) {
        simulation_run(sim, sim->now_usec + USEC_PER_SEC);
        sum += figure("busy_cpus", NULL);
    }
    return sum / seconds;
}

/* The model says how much CPU time the same work takes with and without Huddle. The noise is low, since it
 * would go into the gain of the one trial. */
static void test_saving_is_what_the_model_saves(_unused_ void **state) {
    double free_cpus, before, truth;

    start(HOST "Noise=2%\n" SHARER "Kind=fixed-rate\nLoad=3\nPolicy=advise\n");
    run_to(5);
    free_cpus = mean_busy_cpus(20 * 60);
    assert_true(host_saving() == 0 && figure("potential_cpus", NULL) > 0);
    tear_down(NULL);

    start(HOST "Noise=2%\n" SHARER "Kind=fixed-rate\nLoad=3\n");
    run_to(10);
    before = host_saving();
    truth = (free_cpus - mean_busy_cpus(20 * 60)) * 20 * 60;
    assert_true(truth > 100);
    assert_near(host_saving() - before, truth, truth / 10);
    assert_true(figure("saved", "cpu_sec") == host_saving() && figure("saved", "uncertainty_sec") > 0);
    assert_true(figure("potential_cpus", NULL) == 0);
}

static void test_saving_never_falls(_unused_ void **state) {
    double before = 0, at_crash = 0;

    start(HOST SHARER "[Event]\nAtSec=610\nDo=kill-huddled\nForSec=5\n");
    for (uint64_t sec = 1; sec < 900; sec++) {
        simulation_run(sim, sec * USEC_PER_SEC);
        if (!sim->engine) {
            at_crash = before;
            continue;
        }
        assert_true(host_saving() >= before);
        before = host_saving();
    }
    assert_true(at_crash > 0 && before > at_crash && figure("saved", "cpu_sec") == before);
}

static void test_an_unproven_placement_saves_nothing(_unused_ void **state) {
    start(HOST SHARER "Policy=always\n");
    run_to(5);
    assert_int_equal(sim->tracks[0].state, STATE_PLACED);
    assert_true(host_saving() == 0);
}

static void test_retry(_unused_ void **state) {
    start(HOST SHARER "MinGain=1000%\n");
    run_to(15);
    assert_int_equal(sim->tracks[0].state, STATE_REJECTED);
    assert_false(is_tried_soon());
    assert_int_equal(revise("other.service", REVISION_RETRY), -ENOENT);
    assert_int_equal(revise("db.service", REVISION_RETRY), 1);
    assert_true(is_tried_soon());
}

static void test_forget(_unused_ void **state) {
    start(HOST SHARER);
    run_to(10);
    assert_true(figure("gain", "value") > 0);
    assert_int_equal(revise(NULL, REVISION_FORGET), 1);
    assert_int_equal(revise(NULL, REVISION_FORGET), 0);
    assert_false(figure("gain", "value") > 0);
    assert_true(is_tried_soon());
    assert_true(host_saving() > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(test_saving_is_what_the_model_saves, tear_down),
        cmocka_unit_test_teardown(test_saving_never_falls, tear_down),
        cmocka_unit_test_teardown(test_an_unproven_placement_saves_nothing, tear_down),
        cmocka_unit_test_teardown(test_retry, tear_down),
        cmocka_unit_test_teardown(test_forget, tear_down),
    };

    log_set_level(LOG_WARNING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
