/* Crashes the daemon at every step, and fails every operation and save in turn, on the modelled host. A twin of that
 * host sees the same administrator but no Huddle, and in the end the two must agree. */
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "sim/simulation.h"
#include "test.h"

#define RUN_SEC 24U
#define RECOVERY_STEPS 12U
#define RANDOM_RUNS 1000U

static const char host_text[] = "[Host]\n"
                                "Topology=pack:2 l3:1 group:2 [numa] core:4 pu:1\n"
                                "DurationSec=1min\n"
                                "Noise=0\n"
                                "[Thresholds]\n"
                                "SustainSec=1s\n";

#define PLACED "Domain=socket\nThreads=2\nMemory=64M\nSharing=4\n"
#define ALWAYS PLACED "Policy=always\n"
#define SIBLING "[Workload sibling.service]\nPolicy=off\nThreads=1\nAllowedCPUs=0-1\n"
#define RELOAD "[Event]\nAtSec=5s\nDo=daemon-reload\n"
#define RELEASE "[Event]\nAtSec=8s\nDo=release\n"

/* The first burst spills in two steps and ends. The second lasts until after the release. */
#define BURSTS                                                                                                \
    "Threads=2\nMemory=64M\nPolicy=always\nDomain=node\n" PHASE("7s", "6") PHASE("8s", "12") PHASE("9s", "1") \
        PHASE("13s", "12")
#define PHASE(time, threads) "[Phase a.service]\nAtSec=" time "\nThreads=" threads "\n"
#define LATE_RELEASE "[Event]\nAtSec=14s\nDo=release\n"

/* Each is placed, bound and released. */
static const char *const subjects[] = {
    "[Workload a.service]\n" ALWAYS RELEASE,
    "[Workload a.service]\n" ALWAYS SIBLING RELEASE,
    "[Workload a.service]\n" ALWAYS "AllowedCPUs=2-13\nAllowedMemoryNodes=0-2\n" SIBLING RELEASE,
    "[Workload a.slice]\n" ALWAYS "[Event a.slice]\nDo=set-runtime\nCPUs=1-14\nMemoryNodes=1-3\n" SIBLING RELEASE,
    "[Workload a.service]\n" ALWAYS RELOAD RELEASE,
    "[Workload a.service]\n" ALWAYS "AllowedCPUs=2-13\n" RELOAD RELEASE,
    "[Workload a.scope]\n" ALWAYS "RunSec=8s\n" SIBLING,
    "[Workload a.service]\n" ALWAYS "[Event a.service]\nAtSec=8s\nDo=restart-unit\n" SIBLING,
    "[Workload /plain]\n" ALWAYS RELEASE,
    "[Workload /plain]\n" ALWAYS "AllowedCPUs=2-13\nRunSec=8s\nEverySec=10s\n",
    "[Workload a.service]\n" BURSTS LATE_RELEASE,
    "[Workload a.service]\nAllowedCPUs=0-13\n" BURSTS SIBLING RELOAD LATE_RELEASE,
};

static const char crowd[] = "[Workload a.service]\n" ALWAYS "Burst=6\nBurstSec=2s\nBurstEverySec=7s\n"
                            "[Workload b.slice]\n" PLACED "AllowedCPUs=2-13\n"
                            "[Workload c.scope]\n" ALWAYS "RunSec=9s\nEverySec=11s\n"
                            "[Workload /d]\n" ALWAYS "[Workload e.service]\n" ALWAYS "Together=pair\n"
                            "[Workload f.service]\n" ALWAYS "Together=pair\n";

/* No cut of these to a socket equals another, since Huddle cannot tell its own value from the same one set by hand. */
static const char *const admin_cpus[] = { "1-14", "3-12", "5-6", "0,7,9,15", "" };
static const char *const admin_mems[] = { "0-2", "1-3", "0,3" };

typedef struct Rig {
    Simulation *sim;
    World *twin;
    char *story; /* what was done, for the message */
} Rig;

static unsigned total_runs, total_crashes;

static void rig_clear(Rig *rig) {
    simulation_free(rig->sim);
    world_free(rig->twin);
    free(rig->story);
}

static Rig rig_new(const Scenario *s) {
    total_runs++;
    return (Rig){ simulation_new(s), world_new(s), xstrdup("") };
}

static void rig_add_fault(Rig *rig, uint64_t step, FaultKind kind) {
    VECTOR_PUSH(rig->sim->host->faults, (Fault){ step, kind });
    string_replace(&rig->story, xasprintf("%s fault %u at step %" PRIu64 ";", rig->story, kind, step));
}

/* Brings the twin to the simulation's tick. */
static void catch_up(Rig *rig) {
    while (rig->twin->now_usec + TICK_USEC <= rig->sim->now_usec) {
        world_run(rig->twin, rig->twin->now_usec + TICK_USEC);
        world_turn(rig->twin);
    }
}

static bool cpusets_agree(const SimCpuset *found, const SimCpuset *twin, hwloc_const_bitmap_t all) {
    hwloc_const_bitmap_t meant = hwloc_bitmap_iszero(twin->property) ? all : twin->property;

    /* The twin may be stuck with a mask that the kernel refused to empty. Being free of that is no harm. */
    return (bitmap_equal(found->effective, twin->effective) || bitmap_equal(found->effective, meant)) &&
           bitmap_equal(found->property, twin->property);
}

static void print_cpuset(const char *title, const SimCpuset *c) {
    _cleanup_free_ char *property = bitmap_format(c->property), *file = bitmap_format(c->file),
                        *effective = bitmap_format(c->effective);

    print_error("    %s: property '%s', file '%s', effective '%s'\n", title, property, file, effective);
}

/* Stops the daemon, restores until that works, and compares. */
static bool ends_clean(Rig *rig, const char *label) {
    const World *world = rig->sim->world;
    bool clean = false;

    for (size_t i = 0; !clean && i <= rig->sim->host->faults.n; i++)
        clean = simulation_shut_down(rig->sim);
    catch_up(rig);
    total_crashes += rig->sim->crashes;
    if (!clean)
        print_error("%s:%s a record or the anchor is left\n", label, rig->story);

    for (size_t i = 0; i < world->units.n; i++)
        for (Resource r = 0; r < N_RESOURCES; r++) {
            const SimUnit *unit = &world->units.items[i];
            const SimCpuset *twin = &rig->twin->units.items[i].cpusets[r];

            if (cpusets_agree(&unit->cpusets[r], twin, world->units.inherited[r]))
                continue;
            print_error("%s:%s %s of %s differ\n", label, rig->story, resource_names[r],
                        world->scenario->workloads.items[i].name);
            print_cpuset("found", &unit->cpusets[r]);
            print_cpuset("expected", twin);
            clean = false;
        }
    return clean;
}

static Scenario *parse(const char *text) {
    _cleanup_free_ char *whole = xasprintf("%s%s", host_text, text), *error = NULL;
    Scenario *s = NULL;

    if (scenario_parse("test", whole, strlen(whole), &s, &error) < 0)
        fail_msg("%s", error);
    return allocated(s);
}

/* A step of 0 is no fault. */
static bool survives(const Scenario *s, const char *label, Fault first, Fault second, uint64_t *ret_steps) {
    _cleanup_(rig_clear) Rig rig = rig_new(s);
    bool bursts = s->workloads.items[0].phases.n > 1, clean;

    rig_add_fault(&rig, first.step, first.kind);
    rig_add_fault(&rig, second.step, second.kind);
    world_turn(rig.twin);
    simulation_run(rig.sim, 7 * USEC_PER_SEC);
    if (first.step == 0)
        for (Resource r = 0; r < N_RESOURCES; r++)
            assert_false(bitmap_equal(rig.sim->world->units.items[0].cpusets[r].effective,
                                      rig.twin->units.items[0].cpusets[r].effective));
    simulation_run(rig.sim, (bursts ? 16 : 12) * USEC_PER_SEC);
    if (first.step == 0 && bursts)
        assert_true(rig.sim->host->probes[0].spills >= 3);
    clean = ends_clean(&rig, label);
    if (ret_steps)
        *ret_steps = rig.sim->host->steps;
    return clean;
}

static unsigned sweep(size_t subject, bool empties_cpusets, bool twice) {
    _cleanup_(scenario_freep) Scenario *s = parse(subjects[subject]);
    _cleanup_free_ char *label = xasprintf("subject %zu", subject);
    unsigned failures = 0;
    uint64_t steps;

    s->empties_cpusets = empties_cpusets;
    assert_true(survives(s, label, (Fault){ 0 }, (Fault){ 0 }, &steps));
    for (uint64_t step = 1; step <= steps; step++) {
        for (FaultKind kind = 0; !twice && kind < N_FAULT_KINDS; kind++)
            failures += !survives(s, label, (Fault){ step, kind }, (Fault){ 0 }, NULL);
        for (uint64_t later = 1; twice && later <= RECOVERY_STEPS; later++)
            failures += !survives(s, label, (Fault){ step, FAULT_CRASH_AFTER },
                                  (Fault){ step + later, (FaultKind) (FAULT_CRASH_BEFORE + (step + later) % 2) }, NULL);
    }
    return failures;
}

static void test_every_step(_unused_ void **state) {
    unsigned failures = 0;

    for (size_t i = 0; i < ELEMENTSOF(subjects); i++)
        failures += sweep(i, false, false) + sweep(i, true, false);
    assert_int_equal(failures, 0);
}

static void test_crash_during_recovery(_unused_ void **state) {
    unsigned failures = 0;

    for (size_t i = 0; i < ELEMENTSOF(subjects); i++)
        failures += sweep(i, i % 2, true);
    assert_int_equal(failures, 0);
}

static Incident random_incident(const Scenario *s, uint64_t *seed) {
    static const Action actions[] = { ACTION_SET_RUNTIME,  ACTION_SET_PERSISTENT, ACTION_EDIT_UNIT, ACTION_ADD_DROPIN,
                                      ACTION_RESTART_UNIT, ACTION_RELOAD,         ACTION_RELEASE,   ACTION_RESUME,
                                      ACTION_KILL_DAEMON,  ACTION_RESTART_DAEMON };
    Incident incident = { .action = actions[test_random(seed, ELEMENTSOF(actions))] };
    bool plain;

    incident.workload = test_random(seed, s->workloads.n);
    incident.for_usec = (1 + test_random(seed, 5)) * USEC_PER_SEC;
    if (incident.action > ACTION_WRITE_CPUSET)
        return incident;

    plain = s->workloads.items[incident.workload].unit_kind == UNIT_NONE;
    if (plain)
        incident.action = ACTION_WRITE_CPUSET;
    if (test_random(seed, 3) == 0)
        incident.mems = test_bitmap(admin_mems[test_random(seed, ELEMENTSOF(admin_mems))]);
    else
        incident.cpus = test_bitmap(admin_cpus[test_random(seed, ELEMENTSOF(admin_cpus) - plain)]);
    return incident;
}

static void act_on_both(Rig *rig, const Incident *incident) {
    world_act(rig->sim->world, incident);
    rig->twin->memory_usec = rig->sim->world->memory_usec;
    world_act(rig->twin, incident);
}

/* Emptying the CPUs of a placed group's sibling does not free it. docs/safety.md says to widen them first. */
static void widen_if_free(Rig *rig, Incident incident) {
    const SimCpuset *own = &rig->sim->world->units.items[incident.workload].cpusets[RESOURCE_CPUS];
    const SimCpuset *twin = &rig->twin->units.items[incident.workload].cpusets[RESOURCE_CPUS];

    if (!incident.cpus || !bitmap_equal(own->effective, twin->effective))
        return;
    incident.cpus = rig->twin->units.inherited[RESOURCE_CPUS];
    act_on_both(rig, &incident);
}

static void administer(Rig *rig, uint64_t *seed) {
    Incident incident = random_incident(rig->sim->scenario, seed);
    _cleanup_free_ char *set = bitmap_format(incident.cpus ? incident.cpus : incident.mems);

    catch_up(rig);
    if (!*set)
        widen_if_free(rig, incident);
    act_on_both(rig, &incident);
    string_replace(&rig->story,
                   xasprintf("%s %" PRIu64 "s %s %s %s%s;", rig->story, rig->sim->now_usec / USEC_PER_SEC,
                             action_names[incident.action], rig->sim->scenario->workloads.items[incident.workload].name,
                             incident.mems ? "nodes " : "", set));
    hwloc_bitmap_free(incident.cpus);
    hwloc_bitmap_free(incident.mems);
}

static bool survives_seed(Scenario *s, uint64_t seed) {
    _cleanup_free_ char *label = xasprintf("seed %" PRIu64, seed);

    s->latency_usec = test_random(&seed, 4) * 5 * USEC_PER_MSEC;
    s->empties_cpusets = test_random(&seed, 2);

    _cleanup_(rig_clear) Rig rig = rig_new(s);
    rig.sim->restart_usec = test_random(&seed, 4) * USEC_PER_SEC;
    for (uint64_t n = test_random(&seed, 5), step = 0; n > 0; n--) {
        step += 1 + test_random(&seed, 60);
        rig_add_fault(&rig, step, (FaultKind) test_random(&seed, N_FAULT_KINDS));
    }

    world_turn(rig.twin);
    for (uint64_t sec = 1; sec <= RUN_SEC; sec++) {
        simulation_run(rig.sim, sec * USEC_PER_SEC - 1);
        /* Nothing can save a change that falls between Huddle's read and its write: cgroupfs has no compare-and-set. */
        if (test_random(&seed, 4) == 0 && rig.sim->host->pending.n == 0)
            administer(&rig, &seed);
    }
    return ends_clean(&rig, label);
}

static void test_with_administrator(_unused_ void **state) {
    _cleanup_(scenario_freep) Scenario *s = parse(crowd);
    const char *runs = getenv("SEEDS");
    unsigned failures = 0;

    for (uint64_t seed = 1; seed <= (runs ? strtoull(runs, NULL, 10) : RANDOM_RUNS); seed++)
        failures += !survives_seed(s, seed);
    assert_int_equal(failures, 0);
}

static void test_full_disk(_unused_ void **state) {
    _cleanup_(scenario_freep) Scenario *s = parse("[Workload a.service]\n" ALWAYS);
    _cleanup_(rig_clear) Rig rig = rig_new(s);

    /* No record, no move. */
    world_turn(rig.twin);
    rig.sim->host->disk_full = true;
    simulation_run(rig.sim, 20 * USEC_PER_SEC);
    assert_int_equal(rig.sim->host->probes[0].moves, 0);

    /* But the way back stays open. */
    rig.sim->host->disk_full = false;
    simulation_run(rig.sim, 5 * USEC_PER_MINUTE);
    assert_int_equal(rig.sim->tracks[0].state, STATE_PLACED);
    rig.sim->host->disk_full = true;
    assert_true(ends_clean(&rig, "full disk"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_step),
        cmocka_unit_test(test_crash_during_recovery),
        cmocka_unit_test(test_with_administrator),
        cmocka_unit_test(test_full_disk),
    };
    int r;

    log_set_level(LOG_CRIT);
    r = cmocka_run_group_tests(tests, NULL, NULL);
    printf("%u runs, %u crashes\n", total_runs, total_crashes);
    return r;
}
