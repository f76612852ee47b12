/* The simulator itself, without the engine: its files, its physics and its systemd. */
#include <math.h>

#include "sim/score.h"
#include "test.h"
#include "tests/bench/hosts.h"

#define A "[Workload a.service]\n"
#define QUIET "[Host]\nNoise=0\nWarmUpSec=0\n"
#define NO_SMT QUIET "Topology=pack:2 [numa] l3:1 core:8 pu:1\n"
#define EPYC QUIET "Processor=epyc\nTopology=pack:2 [numa] l3:2 core:4 pu:1\n"
#define PURE "Misses=0\nTurnoverSec=0\n"

static Scenario *parse(const char *text) {
    _cleanup_free_ char *error = NULL;
    Scenario *s = NULL;

    if (scenario_parse("test.ini", text, strlen(text), &s, &error) < 0)
        fail_msg("%s", error);
    return allocated(s);
}

static void run_until(World *w, uint64_t sec) {
    while (w->now_usec < sec * USEC_PER_SEC) {
        world_turn(w);
        world_run(w, w->now_usec + TICK_USEC);
    }
}

static void test_refusals(_unused_ void **state) {
    static const struct {
        const char *text, *message;
    } cases[] = {
        { "", "no [Workload NAME]" },
        { "[Hosts]\n", "test.ini:1: unknown section [Hosts]" },
        { "[Workload a]\n", "as in [Workload db.service]" },
        { A A, "already a [Workload a.service]" },
        { A "Thread=4\n", "Threads" },
        { A "Polcy=auto\n", "Policy" },
        { A "Sharing=0,5\n", "test.ini:2: Sharing" },
        { A "AtSec=5\n", "StartSec=" },
        { A "AllowedCPUs=99\n", "names nothing that the host has; choose from 0-31" },
        { A "AllowedCPUs=3-\n", "not a list" },
        { A "EverySec=10\n", "RunSec=" },
        { A "PartnerSharing=1\n", "no Partners=" },
        { A "[Phase b.service]\n", "no [Workload b.service]" },
        { A "[Phase a.service]\nThreads=2\n", "AtSec=" },
        { A "[Phase a.service]\nKind=spinning\n", "cannot change with a phase" },
        { A "[Event]\nAtSec=5\n", "has no Do=" },
        { A "[Event]\nDo=restart-unit\n", "must name a workload" },
        { A "[Event a.service]\nDo=daemon-reload\n", "whole host" },
        { A "[Event]\nDo=offline\n", "needs CPUs=" },
        { "[Workload /a]\n[Event /a]\nDo=set-runtime\n", "needs a unit" },
        { A "[Host]\nTopology=nonsense\n", "neither a file nor a synthetic" },
        { A "[Host]\nTopology=pack:100 core:100 pu:100\n", "more than 8192 CPUs" },
        { A "[Host]\nTopology=pack:40 pu:1\n", "32 sockets" },
        { A "[Host]\nIsolatedCPUs=0-31\n", "not isolated" },
        { A "[Host]\nDurationSec=8d\n", "DurationSec" },
        { A "[Thresholds]\nReleaseBelow=1\n", "ConsolidateAbove" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *error = NULL;
        Scenario *s;

        assert_true(scenario_parse("test.ini", c->text, strlen(c->text), &s, &error) < 0);
        assert_contains(error, c->message);
    }
}

static void test_values(_unused_ void **state) {
    _cleanup_(scenario_freep) Scenario *s = parse(
        "\xef\xbb\xbf[ thresholds ]\r\nmingain = 5% ; why\r\n[workload a.service]\r\n\tTHREADS=\"6\"\r\n"
        "  Sharing = 2\r\n[Phase a.service]\r\nAtSec=1min 30s\r\nThreads=9\r\n[Workload b.slice]\r\nMinGain=7%\r\n"
        "Policy=off");
    const Workload *a = &s->workloads.items[0], *b = &s->workloads.items[1];

    assert_int_equal(a->phases.items[0].threads, 6);
    assert_int_equal(a->phases.items[1].threads, 9);
    assert_int_equal(a->phases.items[1].at_usec, 90 * USEC_PER_SEC);
    assert_near(a->phases.items[1].sharing, 2, 0);
    assert_int_equal(a->settings.policy, POLICY_AUTO);
    assert_near(a->settings.min_gain, 0.05, 1e-12);
    assert_int_equal(b->settings.policy, POLICY_OFF);
    assert_near(b->settings.min_gain, 0.07, 1e-12);
}

/* Expected values follow from the costs in docs/simulator.md. */
static void test_physics(_unused_ void **state) {
    static const struct {
        const char *text;
        double cpus, nsec, remote_pki, pressure; /* nsec: CPU time for 1,000 useful instructions */
    } cases[] = {
        { QUIET A PURE, 4, 333, 0, 0 },
        { QUIET A PURE "Sharing=2\n", 4, 333 + 47 + 134, 1, 0 },
        { QUIET A PURE "Sharing=2\nAllowedCPUs=0-15\n", 4, 333 + 2 * 47, 0, 0 },
        { QUIET A PURE "Sharing=2\nStall=0\n", 4, 333, 1, 0 },
        { QUIET A PURE "Sharing=2\nThreads=1\n", 1, 333, 0, 0 },
        { QUIET A PURE "Threads=32\n", 32, 333 / 0.625, 0, 0 },
        { NO_SMT A PURE "Threads=12\nAllowedCPUs=0-7\n", 8, 333, 0, 0.5 },
        { NO_SMT A PURE "Threads=8\nCPUQuota=200%\n", 2, 333, 0, 0.75 },
        { NO_SMT A PURE "Kind=spinning\nThreads=16\nAllowedCPUs=0-7\n", 8, 333 * 5.657, 0, 1 },
        { NO_SMT A PURE "Kind=fixed-rate\nSharing=2\n", 2 * 514.0 / 427, 514, 1, 0 },
        { NO_SMT A PURE "Kind=idle-polling\n", 4, 666, 0, 0 },
        { QUIET A "Misses=3\nAllowedCPUs=0-15\nStartingNodes=0\nTurnoverSec=0\n", 4, 333 + 90, 0, 0 },
        { QUIET A "Misses=3\nAllowedCPUs=0-15\nStartingNodes=1\nTurnoverSec=0\n", 4, 333 + 145, 0, 0 },
        { QUIET "Bandwidth=10G\n" A PURE "Kind=bandwidth-bound\nAllowedCPUs=0-15\n", 4, 4e9 * 40 * 64 / (10.0 * GIB), 0,
          0 },
        { EPYC A PURE "Sharing=2\nAllowedCPUs=0-3\n", 4, 333 + 2 * 23, 0, 0 },
        { EPYC A PURE "Sharing=2\nAllowedCPUs=0-7\nStartingNodes=0\n", 4, 333 + 23 + 108, 1, 0 },
        { EPYC A PURE "Sharing=2\nAllowedCPUs=0-7\nStartingNodes=1\n", 4, 333 + 23 + 200, 1, 0 },
        { QUIET A PURE "Partners=p\nPartnerSharing=2\nAllowedCPUs=0-15\n[Workload b.service]\nPartners=p\n"
                       "AllowedCPUs=16-31\n",
          4, 333 + 2 * 134, 2, 0 },
        /* A free group makes way for a confined one, and so ends up on one socket. */
        { NO_SMT A PURE "Sharing=2\n[Workload b.service]\nThreads=8\nAllowedCPUs=0-7\n", 4, 333 + 2 * 47, 0, 0 },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(scenario_freep) Scenario *s = parse(c->text);
        _cleanup_(world_freep) World *w = world_new(s);
        const Usage *rate = &w->model->jobs[0].rate;

        run_until(w, 3);
        assert_near(rate->cpus, c->cpus, 0.01);
        assert_near(rate->cpus * 1e9 / rate->work, c->nsec, 1);
        assert_near((rate->events[EVENT_REMOTE_RFO] + rate->events[EVENT_REMOTE_READ]) / rate->work, c->remote_pki,
                    0.01);
        assert_near(rate->pressure, c->pressure, 0.01);
    }
}

static void test_slow_spreading(_unused_ void **state) {
    _cleanup_(scenario_freep) Scenario *s = parse(QUIET "SpreadSec=10s\n" A "Sharing=2\nAllowedCPUs=0-15\n"
                                                        "[Event a.service]\nAtSec=5\nDo=set-runtime\nCPUs=0-31\n");
    _cleanup_(world_freep) World *w = world_new(s);

    run_until(w, 7);
    assert_true(w->model->jobs[0].counted_remote < 0.3);
    run_until(w, 60);
    assert_near(w->model->jobs[0].counted_remote, 1, 0.01);
}

static void test_oom_only_when_bound(_unused_ void **state) {
    _cleanup_(scenario_freep) Scenario *s =
        parse(QUIET "NodeMemory=4G\n" A "AllowedMemoryNodes=0\n[Phase a.service]\nAtSec=1\nMemory=5G\n"
                    "[Workload b.service]\nStartSec=6\nRunSec=9\nAllowedCPUs=16-31\nMemory=1M\n");
    _cleanup_(world_freep) World *w = world_new(s), *unbound = NULL;

    run_until(w, 6);
    assert_int_equal(w->processes[0].oom_kills, 1);

    bitmap_assign(&s->workloads.items[0].allowed_mems, NULL);
    unbound = world_new(s);
    run_until(unbound, 6);
    assert_int_equal(unbound->processes[0].oom_kills, 0);
    assert_near(unbound->processes[0].bytes, 5.0 * GIB, MIB);
}

static void test_systemd(_unused_ void **state) {
#define DO(at, action, cpus) "[Event a.service]\nAtSec=" at "\nDo=" action "\nCPUs=" cpus "\n"
#define SIBLING "[Workload b.service]\nAllowedCPUs=0\n"
    static const struct {
        const char *text, *property, *effective;
    } cases[] = {
        { A DO("1", "write-cpuset", "0-3") "[Event]\nAtSec=2\nDo=daemon-reload\n", "", "0-31" },
        { A DO("1", "set-runtime", "0-3") "[Event]\nAtSec=2\nDo=daemon-reload\n", "0-3", "0-3" },
        { A DO("1", "set-runtime", "0-3") DO("2", "set-runtime", ""), "", "0-31" },
        { A SIBLING DO("1", "set-runtime", "0-3") DO("2", "set-runtime", ""), "", "0-3" },
        { A DO("1", "set-runtime", "0-3") DO("2", "edit-unit", "8"), "0-3", "0-3" },
        { A DO("1", "set-runtime", "0-3") DO("2", "add-drop-in", "8"), "0-3,8", "0-3,8" },
        { A DO("1", "set-runtime", "0-3") DO("2", "restart-unit", ""), "0-3", "0-3" },
        { A DO("1", "set-persistent", "8") DO("2", "set-runtime", "0-3") DO("3", "edit-unit", "9"), "8", "8" },
        { "[Host]\nParentCPUs=8-15\n" A "AllowedCPUs=0-3\n", "0-3", "8-15" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(scenario_freep) Scenario *s = parse(c->text);
        _cleanup_(world_freep) World *w = world_new(s);

        run_until(w, 6);
        assert_bitmap(w->units.items[0].cpusets[RESOURCE_CPUS].property, c->property);
        assert_bitmap(w->units.items[0].cpusets[RESOURCE_CPUS].effective, c->effective);
    }
}

static void test_score(_unused_ void **state) {
    _cleanup_(scenario_freep) Scenario *s = parse(QUIET "DurationSec=2min\n" A PURE "Sharing=2\n");
    _cleanup_(world_freep) World *w = world_new(s);
    const Workload server = { .kind = WORKLOAD_FIXED_RATE };

    run_until(w, 120);

    _cleanup_(score_clear) Score score = score_compare(w);
    assert_near(score.gain[STRATEGY_HUDDLE], 0, 1e-12);
    assert_near(score.gain[STRATEGY_PIN], 514.0 / 427 - 1, 1e-6);
    assert_near(score.gain[STRATEGY_BEST], 514.0 / 427 - 1, 1e-6);

    assert_near(yield_ratio(&server, &(Yield){ .work = 100, .cpu_sec = 4 }, &(Yield){ .work = 100, .cpu_sec = 5 }),
                1.25, 1e-12);
    assert_near(yield_ratio(&server, &(Yield){ .work = 90, .cpu_sec = 2 }, &(Yield){ .work = 100, .cpu_sec = 5 }), 0.9,
                1e-12);
}

static void test_noise(_unused_ void **state) {
    _cleanup_(scenario_freep) Scenario *s = parse(A);
    double sum = 0, squares = 0, n = 10000;

    for (uint64_t i = 0; i < (uint64_t) n; i++) {
        double speed = demand_at(s, 0, i * TICK_USEC).speed;

        sum += speed;
        squares += (speed - 1) * (speed - 1);
    }
    assert_near(sum / n, 1, 0.005);
    assert_near(sqrt(squares / n), 0.1, 0.005);
}

/* On any generated host no CPU time comes from nowhere, no byte is lost, and a second run is the same as the first. */
static void test_conservation(_unused_ void **state) {
    for (uint64_t seed = 1; seed <= 40; seed++) {
        _cleanup_(scenario_freep) Scenario *s = host_scenario(HOSTS_STANDARD, seed, 0);
        _cleanup_(world_freep) World *w = world_new(s), *again = world_new(s);
        double cpus = 0, bytes = 0;

        run_until(w, 120);
        run_until(again, 120);
        for (size_t i = 0; i < s->workloads.n; i++) {
            assert_near(w->processes[i].total.work, again->processes[i].total.work, 0);
            cpus += w->processes[i].total.cpus / 120;
            bytes += w->processes[i].bytes;
        }
        for (unsigned n = 0; n < w->model->layout->n_nodes; n++) {
            assert_true(w->memory.used[n] <= w->memory.total[n] + 1);
            bytes -= w->memory.used[n];
        }
        assert_true(cpus > 0 && cpus <= hwloc_bitmap_weight(s->topology->cpus) * 1.01);
        assert_near(bytes, 0, KIB);
    }
}

/* A damaged file is either refused with its name, or runs. */
static void test_damage(_unused_ void **state) {
    static const char noise[] = "0159-,.%=[]\n #G";
    unsigned n_run = 0;

    for (uint64_t seed = 1, dice = 1; seed <= 300; seed++) {
        _cleanup_free_ char *text = host_generate((HostSet) (seed % N_HOST_SETS), seed, 3), *error = NULL;
        _cleanup_(scenario_freep) Scenario *s = NULL;

        /* Topology= is for hwloc to parse, and that leaks on some errors. */
        char *rest = strstr(text, "Processor=");

        for (int i = 0; i < 2; i++) {
            size_t place = test_random(&dice, strlen(rest));

            rest[place] = noise[test_random(&dice, strlen(noise))];
        }
        if (scenario_parse("test.ini", text, strlen(text), &s, &error) < 0) {
            assert_contains(error, "test.ini:");
            continue;
        }

        _cleanup_(world_freep) World *w = world_new(s);
        run_until(w, 3);
        for (size_t i = 0; i < s->workloads.n; i++)
            assert_true(isfinite(w->processes[i].total.work));
        n_run++;
    }
    assert_in_range(n_run, 1, 299);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_refusals),
        cmocka_unit_test(test_values),
        cmocka_unit_test(test_physics),
        cmocka_unit_test(test_slow_spreading),
        cmocka_unit_test(test_oom_only_when_bound),
        cmocka_unit_test(test_systemd),
        cmocka_unit_test(test_score),
        cmocka_unit_test(test_noise),
        cmocka_unit_test(test_conservation),
        cmocka_unit_test(test_damage),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
