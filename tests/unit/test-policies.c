/* The policies, fed by hand. Time is an argument, so hours pass in an instant. tests/scenarios has them on a model. */
#include <math.h>

#include "config/layer.h"
#include "host/topology/machine.h"
#include "policies/decide.h"
#include "policies/memory.h"
#include "policies/reason.h"
#include "policies/sampling.h"
#include "test.h"

#define TWO_SOCKETS "pack:2 [numa] l3:1 core:8 pu:1"
#define MOST_GROUPS 6

/* A group that does exactly what it is told to. */
typedef struct Puppet {
    Settings settings;
    Inspection inspection;
    History history;
    double cpus, sharing_pki;
    double speed_when_placed, cpu_when_placed, waiting_when_placed;
    bool unreadable;
    unsigned moves;
    uint64_t free_sec;
} Puppet;

typedef struct Stage {
    Topology *topology;
    HostMemory memory;
    Snapshot snapshot;
    Puppet groups[MOST_GROUPS];
    size_t n;
    double noise;
    uint64_t seed;
} Stage;

static Stage *stage_new(const char *machine) {
    Stage *s = xcalloc(1, sizeof(*s));
    _cleanup_free_ char *error = NULL;

    assert_int_equal(machine_load_input(machine, &s->topology, &error), 0);
    BITMAP_FOREACH(node, s->topology->mems)
        VECTOR_PUSH(s->memory, (NodeMemory){ node, 100 * GIB, .free_bytes = 80 * GIB, .available_bytes = 80 * GIB });
    s->snapshot = (Snapshot){
        .limits = limits_default(),
        .signal = { { true, true, true, true, true }, DOMAIN_SOCKET, .event_cycles = 275 },
        .topology = s->topology,
        .memory = &s->memory,
    };
    return s;
}

static void stage_free(Stage *s) {
    for (size_t i = 0; i < s->n; i++)
        inspection_clear(&s->groups[i].inspection);
    topology_free(s->topology);
    free(s->memory.items);
    free(s->snapshot.groups.items);
    free(s);
}
DEFINE_CLEANUP(Stage *, stage_free)

static Puppet *add(Stage *s, double cpus, double speed_when_placed) {
    Puppet *p = &s->groups[s->n++];

    *p = (Puppet){ settings_default(),
                   .history = HISTORY_NEW,
                   .cpus = cpus,
                   .sharing_pki = 2,
                   .speed_when_placed = speed_when_placed,
                   .cpu_when_placed = 1 };
    p->settings.policy = POLICY_AUTO;
    p->inspection.allowed_cpus = bitmap_dup(s->topology->cpus);
    p->inspection.allowed_mems = bitmap_dup(s->topology->mems);
    return p;
}

static Sample perform(Stage *s, const Puppet *p) {
    bool placed = p->history.decision.confine;
    double jitter = 1 + s->noise * sqrt(3) * ((double) test_random(&s->seed, 2001) / 1000 - 1);
    double instructions = p->unreadable ? (double) NAN : 1e9 * p->cpus * (placed ? p->speed_when_placed : 1) * jitter;
    double shared = instructions * p->sharing_pki / 1000;

    return (Sample){
        .span_usec = USEC_PER_SEC,
        .cpus = p->cpus * (placed ? p->cpu_when_placed : 1),
        .pressure = placed ? p->waiting_when_placed : 0,
        .cpu_limit = INFINITY,
        .events = { instructions, 2.5e9 * p->cpus, placed ? 0 : shared / 2, 0, placed ? shared : shared / 2 },
        .progress = NAN,
        .populated = true,
    };
}

static void pass(Stage *s, unsigned seconds) {
    _cleanup_(workspace_clear) Workspace workspace = { 0 };
    for (; seconds > 0; seconds--) {
        History *histories[MOST_GROUPS] = { 0 };
        bool confined[MOST_GROUPS] = { 0 };

        s->snapshot.now_usec += USEC_PER_SEC;
        s->snapshot.groups.n = 0;
        for (size_t i = 0; i < s->n; i++) {
            Puppet *p = &s->groups[i];

            if (p->history.decision.inspect)
                p->inspection.at_usec = s->snapshot.now_usec;
            VECTOR_PUSH(s->snapshot.groups, (Observation){ "group", &p->settings, &p->inspection, perform(s, p),
                                                           .cpus_applied = true, .pages_moved = true });
            histories[i] = &p->history;
            confined[i] = p->history.decision.confine;
        }

        policies_decide(&s->snapshot, histories, &workspace);
        for (size_t i = 0; i < s->n; i++) {
            s->groups[i].moves += confined[i] != histories[i]->decision.confine;
            s->groups[i].free_sec += !confined[i];
        }
    }
}

static void assert_rule(const Puppet *p, const char *state, const char *rule) {
    assert_string_equal(state_names[p->history.decision.state], state);
    assert_string_equal(rule_names[p->history.decision.rule], rule);
}

static void assert_cpus(const Stage *s, const Puppet *p, const char *cpus) {
    assert_true(p->history.decision.confine);
    assert_bitmap(s->topology->domains.items[p->history.decision.domain].cpus, cpus);
}

static void assert_reason(Stage *s, size_t i, const char *part) {
    GroupContext g = context_of(&s->snapshot, &s->snapshot.groups.items[i], &s->groups[i].history);
    _cleanup_free_ char *why = reason_why(&g);

    assert_contains(why, part);
}

static void test_sustain(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *p = add(s, 4, 1.5);

    pass(s, 4);
    assert_rule(p, "watching", "sustaining");
    p->sharing_pki = 0.4;
    pass(s, 1);
    assert_rule(p, "watching", "quiet");
    p->sharing_pki = 2;
    pass(s, 4);
    assert_int_equal(p->moves, 0);
    pass(s, 1);
    assert_rule(p, "trial", "trial");
    assert_reason(s, 0, "1.00 cache lines from another socket per 1,000 instructions, above ConsolidateAbove=0.25");
}

static void test_verdicts(_unused_ void **state) {
    static const struct {
        double speed, cpu, waiting;
        const char *state, *rule, *reason;
    } cases[] = {
        { 1.5, 1, 0, "placed", "proven", "+50% +/- 2% throughput (estimated)" },
        { 1.05, 1, 0, "placed", "proven", "+5%" },
        { 1, 0.8, 0, "placed", "proven", "+25% +/- 2% work per CPU second" },
        { 1.01, 1, 0, "rejected", "no-gain", "short of MinGain=3%" },
        { 0.8, 1, 0, "rejected", "loss", "-20%" },
        /* Less CPU time is worth nothing if less gets done. */
        { 0.9, 0.6, 0, "rejected", "loss", "-10%" },
        /* Spinning retires instructions too. */
        { 1.5, 1, 0.4, "rejected", "pressure", "wait for CPUs" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
        Puppet *p = add(s, 4, c->speed);

        p->cpu_when_placed = c->cpu;
        p->waiting_when_placed = c->waiting;
        pass(s, 60);
        assert_rule(p, c->state, c->rule);
        assert_reason(s, 0, c->reason);
    }
}

static void test_pressure_ends_a_trial_at_once(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *p = add(s, 4, 1);

    p->waiting_when_placed = 0.5;
    pass(s, 7);
    assert_rule(p, "rejected", "pressure");
}

static void test_a_step_in_load_is_no_gain(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *p = add(s, 3, 1);

    pass(s, 5);
    p->cpus = 4.5;
    pass(s, 200);
    assert_rule(p, "rejected", "no-gain");

    p->history.verdict.gain = 0.15;
    assert_reason(s, 0, "too uncertain to prove MinGain=3%");
}

static void test_one_fast_period_is_no_gain(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *p = add(s, 4, 1.5);

    pass(s, 12);
    assert_rule(p, "trial", "trial-free");
    p->speed_when_placed = 1;
    pass(s, 200);
    assert_rule(p, "rejected", "no-gain");
}

static void test_noise_is_rarely_taken_for_gain(_unused_ void **state) {
    unsigned kept[2] = { 0 };

    for (unsigned seed = 0; seed < 200; seed++) {
        _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
        Puppet *p = add(s, 4, seed % 2 ? 1.15 : 1);

        s->seed = seed;
        s->noise = 0.1;
        pass(s, 240);
        assert_int_not_equal(p->history.verdict.outcome, OUTCOME_NONE);
        kept[seed % 2] += p->history.decision.state == STATE_PLACED;
    }
    assert_in_range(kept[0], 0, 8);
    assert_in_range(kept[1], 97, 100);
}

static void test_back_off_doubles(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *p = add(s, 4, 0.8);

    pass(s, 60);
    for (unsigned hours = 1; hours <= 4; hours *= 2) {
        p->moves = 0;
        pass(s, hours * 3600 - 120);
        assert_int_equal(p->moves, 0);
        pass(s, 120);
        assert_int_equal(p->moves, 2);
    }
}

static void test_checks_cost_under_a_hundredth(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *p = add(s, 4, 1.5);

    pass(s, 60);
    p->moves = 0;
    p->free_sec = 0;
    pass(s, 5 * 3600 + 600);
    assert_int_equal(p->moves, 10);
    assert_in_range(p->free_sec, 1, 5 * 36);

    p->speed_when_placed = 0.9;
    pass(s, 3600);
    assert_rule(p, "rejected", "loss");
}

static bool settled(const Puppet *p) {
    return may_skip_counting(&p->settings, &p->history);
}

static void test_a_steady_group_settles(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *p = add(s, 2, 1.5);

    p->sharing_pki = 0;
    pass(s, 24);
    assert_false(settled(p));
    pass(s, 3);
    assert_true(settled(p));

    p->cpus = 4;
    pass(s, 1);
    assert_false(settled(p));
    pass(s, 30);
    assert_true(settled(p));

    /* It is counted from the first sign of sharing, all through its trial. */
    p->sharing_pki = 2;
    for (unsigned i = 0; i < 60 && p->history.decision.state != STATE_PLACED; i++) {
        pass(s, 1);
        assert_false(settled(p));
    }
    pass(s, 30);
    assert_rule(p, "placed", "proven");
    assert_true(settled(p));

    p->sharing_pki = 0;
    pass(s, 1);
    assert_false(settled(p));
}

static void test_dwell(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *p = add(s, 4, 1.5);

    pass(s, 30);
    p->sharing_pki = 0.01;
    pass(s, 34);
    assert_rule(p, "placed", "proven");
    pass(s, 1);
    assert_rule(p, "watching", "sharing-ended");

    /* Its verdict stands, so there is no second trial. */
    p->sharing_pki = 2;
    pass(s, 2);
    assert_rule(p, "placed", "proven");
}

static void test_unknown_is_not_zero(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *placed = add(s, 4, 1.5), *other;

    pass(s, 30);
    other = add(s, 4, 1.5);
    placed->unreadable = other->unreadable = true;
    pass(s, 600);
    assert_rule(placed, "placed", "proven");
    assert_rule(other, "unknown", "no-reading");
}

static void test_room(_unused_ void **state) {
    static const struct {
        const char *machine, *allowed;
        double cpus;
        const char *placed_on, *rule;
    } cases[] = {
        { TWO_SOCKETS, NULL, 6.7, "0-7", "always" },
        { TWO_SOCKETS, NULL, 6.9, NULL, "no-room" },
        { "pack:2 [numa] core:4 pu:2", NULL, 4.5, NULL, "no-room" },
        { TWO_SOCKETS, "3,9-13", 4, "8-15", "always" },
        { TWO_SOCKETS, "3,9-13", 4.5, NULL, "no-room" },
        { TWO_SOCKETS, "0-5", 1, NULL, "no-domain" },
        { "pack:2 [numa] l3:2 core:4 pu:1", NULL, 3, "0-3", "always" },
        { "pack:2 [numa] l3:2 core:4 pu:1", NULL, 5, "0-7", "always" },
        { "pack:1 [numa] l3:2 core:4 pu:1", NULL, 3, "0-3", "always" },
        { "pack:4 [numa] core:4 pu:1", NULL, 6, "0-7", "always" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(stage_freep) Stage *s = stage_new(c->machine);
        Puppet *p = add(s, c->cpus, 1);

        p->settings.policy = POLICY_ALWAYS;
        if (c->allowed) {
            hwloc_bitmap_free(p->inspection.allowed_cpus);
            p->inspection.allowed_cpus = test_bitmap(c->allowed);
        }
        pass(s, 3);
        assert_string_equal(rule_names[p->history.decision.rule], c->rule);
        if (c->placed_on)
            assert_cpus(s, p, c->placed_on);
    }
}

static void test_a_group_goes_to_its_memory(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *p = add(s, 2, 1.5), *q = add(s, 2, 1.5);

    VECTOR_PUSH(p->inspection.footprint.nodes, (NodeShare){ 1, .mapped_bytes = GIB });
    pass(s, 20);
    assert_cpus(s, p, "8-15");
    assert_cpus(s, q, "0-7");
}

static void test_eviction_needs_a_wide_margin(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *small = add(s, 6, 1.1), *large = add(s, 6, 1.5), *newcomer;

    pass(s, 120);
    newcomer = add(s, 6, 1.5);
    pass(s, 60);
    assert_rule(newcomer, "watching", "no-room");

    newcomer->sharing_pki = 10;
    pass(s, 60);
    assert_rule(newcomer, "placed", "proven");
    assert_rule(large, "placed", "proven");
    assert_rule(small, "watching", "no-room");
}

static void test_a_group_grows_before_it_is_freed(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new("pack:2 [numa] l3:2 core:4 pu:1");
    Puppet *p = add(s, 3, 1.5);

    pass(s, 30);
    assert_cpus(s, p, "0-3");
    p->cpus = 6;
    pass(s, 3);
    assert_cpus(s, p, "0-7");
    pass(s, 60);
    assert_rule(p, "placed", "proven");
    p->cpus = 10;
    pass(s, 3);
    assert_rule(p, "watching", "outgrown");
}

static void test_a_lack_of_cpus_is_explained_in_cpus(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new("pack:2 [numa] l3:1 core:16 pu:2");
    Puppet *p = add(s, 4, 1.5);

    VECTOR_PUSH(p->inspection.footprint.nodes, (NodeShare){ 1, .mapped_bytes = GIB });
    pass(s, 30);
    p->cpus = 30;
    pass(s, 3);
    assert_reason(s, 0, "the socket with CPUs 32-63 is too small: the group needs at least 30.0 CPUs");
    assert_reason(s, 0, "may use 32 CPUs there, which count as 20.0 because a core's second thread adds only 25%");

    /* The group is allowed one CPU of the first socket, and one thread each of ten cores of the second. */
    hwloc_bitmap_free(p->inspection.allowed_cpus);
    p->inspection.allowed_cpus = test_bitmap("0,32,34,36,38,40,42,44,46,48,50");
    pass(s, 70);
    assert_reason(s, 0, "the socket with CPUs 32-63, admits only 8.5: it may use 10 CPUs there, and MaxCPUFill=");
}

static void test_a_grown_group_ends_its_trial_before_it_goes_back(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new("pack:2 [numa] l3:2 core:4 pu:1");
    Puppet *p = add(s, 3, 1.5);

    pass(s, 30);
    p->cpus = 6;
    pass(s, 3);
    assert_rule(p, "trial", "grown");

    /* Without readings at times, the trial outlasts the pause after a lack of CPUs. */
    p->cpus = 3;
    for (unsigned i = 0; i < 90; i++) {
        p->unreadable = i % 5 != 0;
        pass(s, 1);
    }
    assert_string_equal(state_names[p->history.decision.state], "trial");
    assert_bitmap(s->topology->domains.items[p->history.decision.domain].cpus, "0-7");
}

static void test_trials_take_turns(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *mild = add(s, 2, 1.5), *heavy = add(s, 2, 1.5);

    heavy->sharing_pki = 4;
    s->snapshot.limits.max_trials = 1;
    pass(s, 6);
    assert_rule(heavy, "trial", "trial");
    assert_rule(mild, "watching", "queued");
    pass(s, 50);
    assert_rule(mild, "placed", "proven");
}

static void test_only_the_next_few_are_inspected(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);

    s->snapshot.limits.max_trials = 1;
    for (size_t i = 0; i < 6; i++)
        add(s, 1, 1)->settings.policy = POLICY_ALWAYS;
    pass(s, 1);
    for (size_t i = 0; i < 6; i++)
        assert_rule(&s->groups[i], "watching", i < 4 ? "inspecting" : "queued");
    pass(s, 7);
    for (size_t i = 0; i < 6; i++)
        assert_rule(&s->groups[i], "placed", "always");
}

static void test_advice_frees_and_never_confines(_unused_ void **state) {
    _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
    Puppet *p = add(s, 4, 1.5);

    pass(s, 30);
    s->snapshot.limits.mode = MODE_ADVISE;
    pass(s, 600);
    assert_rule(p, "advised", "advised");
    assert_int_equal(p->moves, 4);
}

static void test_memory_steps(_unused_ void **state) {
    static const struct {
        MemoryPlacement placement;
        uint64_t away_gib, available_gib;
        bool huge_pages;
        const char *step;
    } cases[] = {
        { MEMORY_AUTO, 0, 80, false, "bound" },
        { MEMORY_AUTO, 0, 39, false, "moved" },
        { MEMORY_AUTO, 0, 80, true, "moved" },
        { MEMORY_AUTO, 1, 80, false, "moved" }, /* pages that would not move */
        { MEMORY_AUTO, 33, 80, false, "stay" },
        { MEMORY_AUTO, 20, 29, false, "stay" },
        { MEMORY_MIGRATE, 0, 80, false, "moved" },
        { MEMORY_NONE, 0, 80, false, "stay" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
        Puppet *p = add(s, 4, 1.5);

        p->settings.memory_placement = c->placement;
        p->inspection.footprint.huge_pages = c->huge_pages;
        VECTOR_PUSH(p->inspection.footprint.nodes, (NodeShare){ 0, .mapped_bytes = 40 * GIB });
        VECTOR_PUSH(p->inspection.footprint.nodes, (NodeShare){ 1, .mapped_bytes = c->away_gib * GIB });
        s->memory.items[0].free_bytes = s->memory.items[0].available_bytes = c->available_gib * GIB;

        pass(s, 8);
        assert_int_equal(p->history.decision.memory, MEMORY_STAY);
        pass(s, 26);
        assert_cpus(s, p, "0-7");
        assert_string_equal(memory_step_names[p->history.decision.memory], c->step);
    }
}

static void test_binding_needs_more_than_available_memory(_unused_ void **state) {
    static const struct {
        const char *what;
        NodeMemory target;
        uint64_t huge_bytes_elsewhere;
        const char *step;
    } cases[] = {
        { "page cache", { .free_bytes = 39 * GIB }, 0, "moved" },
        { "free memory", { .free_bytes = 41 * GIB }, 0, "bound" },
        { "no normal memory", { .free_bytes = 80 * GIB, .movable = true }, 0, "moved" },
        { "a huge-page pool elsewhere", { .free_bytes = 80 * GIB }, 2 * MIB, "moved" },
        { "a huge-page pool here", { .free_bytes = 80 * GIB, .huge_bytes = 2 * MIB }, 0, "bound" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(stage_freep) Stage *s = stage_new(TWO_SOCKETS);
        Puppet *p = add(s, 4, 1.5);

        VECTOR_PUSH(p->inspection.footprint.nodes, (NodeShare){ 0, .mapped_bytes = GIB });
        s->memory.items[0] = c->target;
        s->memory.items[0].total_bytes = 100 * GIB;
        s->memory.items[0].available_bytes = 90 * GIB;
        s->memory.items[1].huge_bytes = c->huge_bytes_elsewhere;

        pass(s, 34);
        if (!streq(memory_step_names[p->history.decision.memory], c->step))
            fail_msg("With %s, the memory is not %s.", c->what, c->step);
    }
}

static void test_guard_looks_ahead(_unused_ void **state) {
    NodeMemory node = { .total_bytes = 100 * GIB, .free_bytes = 50 * GIB, .available_bytes = 90 * GIB };

    assert_false(memory_endangered(&node, 52 * GIB, 100 * USEC_PER_MSEC));
    assert_true(memory_endangered(&node, 53 * GIB, 100 * USEC_PER_MSEC));
    node.free_bytes = 24 * GIB;
    assert_true(memory_endangered(&node, 24 * GIB, 100 * USEC_PER_MSEC));
}

static void test_guard_reads_a_fuller_node_sooner(_unused_ void **state) {
    assert_int_equal(memory_guard_period_usec(0, 0), 100 * USEC_PER_MSEC);
    assert_int_equal(memory_guard_period_usec(10 * GIB, 100 * GIB), 100 * USEC_PER_MSEC);
    assert_int_equal(memory_guard_period_usec(50 * GIB, 100 * GIB), 200 * USEC_PER_MSEC);
    assert_int_equal(memory_guard_period_usec(200 * GIB, 100 * GIB), 400 * USEC_PER_MSEC);
}

static void test_rates(_unused_ void **state) {
    const Signal signal = { .counted = { true, true, true, true, true } };
    Sample s = { .events = { 1e6, 1e6, 100, 200, 400 } };
    Rates with = sample_rates(&s, &signal, true), without = sample_rates(&s, &signal, false);

    assert_near(with.rfo_pki, 0.1, 1e-12);
    assert_near(with.remote_pki, 0.3, 1e-12);
    assert_near(with.sharing_pki, 0.7, 1e-12);
    assert_near(without.remote_pki, 0.1, 1e-12);
    s.events[EVENT_REMOTE_READ] = NAN;
    assert_true(isnan(sample_rates(&s, &signal, true).remote_pki));
}

static void test_throttling_is_not_demand(_unused_ void **state) {
    assert_near(sample_load(&(Sample){ .cpus = 4, .pressure = 0.5, .cpu_limit = INFINITY }), 6, 1e-12);
    assert_near(sample_load(&(Sample){ .cpus = 4, .pressure = 0.5, .cpu_limit = 5 }), 5, 1e-12);
    assert_near(sample_load(&(Sample){ .cpus = 4, .pressure = 0.5, .throttled = 0.9, .cpu_limit = 5 }), 4, 1e-12);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_sustain),
        cmocka_unit_test(test_verdicts),
        cmocka_unit_test(test_pressure_ends_a_trial_at_once),
        cmocka_unit_test(test_a_step_in_load_is_no_gain),
        cmocka_unit_test(test_one_fast_period_is_no_gain),
        cmocka_unit_test(test_noise_is_rarely_taken_for_gain),
        cmocka_unit_test(test_back_off_doubles),
        cmocka_unit_test(test_checks_cost_under_a_hundredth),
        cmocka_unit_test(test_a_steady_group_settles),
        cmocka_unit_test(test_dwell),
        cmocka_unit_test(test_unknown_is_not_zero),
        cmocka_unit_test(test_room),
        cmocka_unit_test(test_a_group_goes_to_its_memory),
        cmocka_unit_test(test_eviction_needs_a_wide_margin),
        cmocka_unit_test(test_a_group_grows_before_it_is_freed),
        cmocka_unit_test(test_a_lack_of_cpus_is_explained_in_cpus),
        cmocka_unit_test(test_a_grown_group_ends_its_trial_before_it_goes_back),
        cmocka_unit_test(test_trials_take_turns),
        cmocka_unit_test(test_only_the_next_few_are_inspected),
        cmocka_unit_test(test_advice_frees_and_never_confines),
        cmocka_unit_test(test_memory_steps),
        cmocka_unit_test(test_binding_needs_more_than_available_memory),
        cmocka_unit_test(test_guard_looks_ahead),
        cmocka_unit_test(test_guard_reads_a_fuller_node_sooner),
        cmocka_unit_test(test_rates),
        cmocka_unit_test(test_throttling_is_not_demand),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
