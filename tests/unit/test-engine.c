/* What the engine asks of its host while a unit is placed. The host is the simulator's, with some calls intercepted. */
#include "base/log.h"
#include "sim/simulation.h"
#include "test.h"

/* Nodes 0 and 2 have the CPUs. Nodes 1 and 3 have none, and the service may use them too. */
static const char scenario_text[] = "[Host]\n"
                                    "Topology=pack:2 [numa] [numa] l3:1 core:4 pu:1\n"
                                    "DurationSec=1h\n"
                                    "[Workload a.service]\n"
                                    "Policy=always\n"
                                    "Threads=2\n"
                                    "Memory=64M\n"
                                    "StartingNodes=0\n"
                                    "[Workload idle.service]\n"
                                    "Kind=fixed-rate\n"
                                    "Load=0.001\n"
                                    "Memory=1M\n"
                                    "[Phase idle.service]\n"
                                    "AtSec=50min\n"
                                    "Load=2\n";

static struct {
    Scenario *scenario;
    Simulation *sim;
    const HostCalls *real;
    HostCalls calls;
    unsigned submitted[N_OPERATION_KINDS];
    unsigned samples[2];         /* of each workload */
    hwloc_bitmap_t cleaned_cpus; /* the value of the latest OPERATION_CLEAN_UP for CPUs */
    double free_share;           /* of node 0; negative if the nodes cannot be read */
} f;

static void spy_submit(Host *host, Operation *op) {
    f.submitted[op->kind]++;
    if (op->kind == OPERATION_CLEAN_UP && op->resource == RESOURCE_CPUS)
        bitmap_assign(&f.cleaned_cpus, op->value);
    f.real->submit(host, op);
}

static int spy_read_memory(Host *host, HostMemory *memory) {
    int r = f.free_share < 0 ? -EIO : f.real->read_memory(host, memory);

    if (r >= 0)
        memory->items[0].free_bytes = (uint64_t) (f.free_share * (double) memory->items[0].total_bytes);
    return r;
}

static Sample spy_sample(Host *host, Member *member, SampleRequest request, uint64_t now_usec) {
    f.samples[(Probe *) member - f.sim->host->probes]++;
    return f.real->sample(host, member, request, now_usec);
}

static unsigned nine_dormant_intervals(_unused_ Host *host, _unused_ Member *member) {
    return 9;
}

static SimUnit *unit(void) {
    return &f.sim->world->units.items[0];
}

static bool is_confined(Resource r) {
    return !bitmap_equal(unit()->cpusets[r].effective, f.sim->world->units.inherited[r]);
}

static void run_for(uint64_t usec) {
    simulation_run(f.sim, f.sim->now_usec + usec);
}

/* Leaves the service on socket 0, with its memory bound, between two steps. */
static int set_up(_unused_ void **state) {
    _cleanup_free_ char *error = NULL;

    memset(&f, 0, sizeof(f));
    assert_int_equal(scenario_parse("test", scenario_text, strlen(scenario_text), &f.scenario, &error), 0);
    f.scenario->latency_usec = 0;
    f.sim = simulation_new(f.scenario);
    f.free_share = 0.9;
    f.real = f.sim->host->host.calls;
    f.calls = *f.real;
    f.calls.submit = spy_submit;
    f.calls.sample = spy_sample;
    f.calls.read_memory = spy_read_memory;
    f.sim->host->host.calls = &f.calls;

    run_for(20500 * USEC_PER_MSEC);
    assert_bitmap(unit()->cpusets[RESOURCE_CPUS].effective, "0-3");
    assert_true(is_confined(RESOURCE_MEMS));
    return 0;
}

static int tear_down(_unused_ void **state) {
    simulation_free(f.sim);
    scenario_free(f.scenario);
    hwloc_bitmap_free(f.cleaned_cpus);
    return 0;
}

/* Runs the guard alone, so that no step of the policies can stand in for it. */
static void guard_with(double free_share) {
    f.free_share = free_share;
    engine_guard(f.sim->engine, SIM_BOOT_USEC + f.sim->now_usec);
}

static void test_release_frees_threads_that_copied_their_mask(_unused_ void **state) {
    assert_null(f.cleaned_cpus);
    assert_true(simulation_shut_down(f.sim));
    assert_bitmap(f.cleaned_cpus, "0-3");
}

static void test_new_obstacle_frees_within_ten_seconds(_unused_ void **state) {
    unsigned checks = f.submitted[OPERATION_CHECK];

    /* The worst moment is just after a check. */
    for (int i = 0; i < 100 && f.submitted[OPERATION_CHECK] == checks; i++)
        run_for(USEC_PER_SEC / 10);
    f.scenario->workloads.items[0].obstacle = xstrdup("thread 7 is pinned");
    run_for(10 * USEC_PER_SEC);
    assert_false(is_confined(RESOURCE_CPUS));
    assert_false(is_confined(RESOURCE_MEMS));
}

static void test_passing_obstacle_frees_nothing(_unused_ void **state) {
    char **obstacle = &f.scenario->workloads.items[0].obstacle;
    unsigned moves = f.sim->host->probes[0].moves;

    for (int round = 0; round < 3; round++) {
        unsigned checks = f.submitted[OPERATION_CHECK];

        *obstacle = xstrdup("thread 7 is pinned");
        for (int i = 0; i < 10 && f.submitted[OPERATION_CHECK] == checks; i++)
            run_for(USEC_PER_SEC);
        assert_int_equal(f.submitted[OPERATION_CHECK], checks + 1);
        string_replace(obstacle, NULL);
        run_for(5 * USEC_PER_SEC);
    }
    assert_int_equal(f.sim->host->probes[0].moves, moves);
}

/* The unit restarts while the daemon is dead, and its next run is given the very CPUs that the record names. They are
 * not Huddle's to take away. */
static void test_record_spares_a_later_cgroup(_unused_ void **state) {
    _cleanup_bitmap_ hwloc_bitmap_t cpus = test_bitmap("0-3");
    SimUnits *units = &f.sim->world->units;

    f.sim->host->crashed = true;
    sim_unit_stop(units, unit());
    sim_unit_start(units, unit());
    assert_int_equal(sim_unit_write_file(units, unit(), RESOURCE_CPUS, cpus), 0);
    f.submitted[OPERATION_WRITE] = 0;

    run_for(4 * USEC_PER_SEC);
    assert_int_equal(f.sim->host->stores[STORE_RUNTIME].n, 0);
    assert_int_equal(f.submitted[OPERATION_WRITE], 0);
}

/* The node without CPUs is empty, which must not hide that the other is full. The level falls slowly. */
static void test_guard_unbinds_at_a_quarter(_unused_ void **state) {
    for (unsigned thousandths = 899; thousandths >= 265; thousandths--) {
        f.free_share = thousandths / 1000.0;
        run_for(USEC_PER_SEC);
    }
    assert_true(is_confined(RESOURCE_MEMS));

    guard_with(0.24);
    assert_int_equal(f.submitted[OPERATION_UNBIND], 1);
    assert_false(is_confined(RESOURCE_MEMS));
    assert_true(is_confined(RESOURCE_CPUS));
}

static void test_guard_unbinds_ahead_of_growth(_unused_ void **state) {
    guard_with(0.9);
    assert_true(is_confined(RESOURCE_MEMS));
    guard_with(0.8);
    assert_false(is_confined(RESOURCE_MEMS));
}

static void test_guard_unbinds_when_it_cannot_read(_unused_ void **state) {
    guard_with(-1);
    assert_false(is_confined(RESOURCE_MEMS));
}

static void test_unbinding_lasts_ten_minutes(_unused_ void **state) {
    guard_with(0.1);
    f.free_share = 0.9;
    run_for(9 * USEC_PER_MINUTE);
    assert_false(is_confined(RESOURCE_MEMS));
    run_for(2 * USEC_PER_MINUTE);
    assert_true(is_confined(RESOURCE_MEMS));
}

static void assert_samples_in_a_minute(unsigned of_placed, unsigned of_other) {
    f.samples[0] = f.samples[1] = 0;
    run_for(USEC_PER_MINUTE);
    assert_int_equal(f.samples[0], of_placed);
    assert_int_equal(f.samples[1], of_other);
}

static void test_only_idle_groups_wait_for_their_turn(_unused_ void **state) {
    f.calls.dormant_intervals = nine_dormant_intervals;
    run_for(USEC_PER_MINUTE);
    assert_samples_in_a_minute(60, 6);

    simulation_run(f.sim, 50 * USEC_PER_MINUTE + 21500 * USEC_PER_MSEC);
    assert_samples_in_a_minute(60, 60);
}

static void test_a_hold_ends_dormancy(_unused_ void **state) {
    f.calls.dormant_intervals = nine_dormant_intervals;
    for (unsigned samples = f.samples[1]; f.samples[1] == samples;)
        run_for(USEC_PER_SEC);

    assert_true(engine_hold(f.sim->engine, "idle.service", USEC_PER_HOUR, SIM_BOOT_USEC + f.sim->now_usec) >= 0);
    assert_samples_in_a_minute(60, 60);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_release_frees_threads_that_copied_their_mask, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_new_obstacle_frees_within_ten_seconds, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_passing_obstacle_frees_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_record_spares_a_later_cgroup, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_guard_unbinds_at_a_quarter, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_guard_unbinds_ahead_of_growth, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_guard_unbinds_when_it_cannot_read, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_unbinding_lasts_ten_minutes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_only_idle_groups_wait_for_their_turn, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_hold_ends_dormancy, set_up, tear_down),
    };

    log_set_level(LOG_WARNING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
