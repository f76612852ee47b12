/* Tests the policies on samples that are made up here. Time is an argument, so hours pass in an instant.
 * tests/scenarios tests the policies on the simulator. */
#include <math.h>

#include "config/layer.h"
#include "host/topology/machine.h"
#include "policies/decide.h"
#include "policies/judge.h"
#include "policies/memory.h"
#include "policies/reason.h"
#include "policies/sampling.h"
#include "test.h"

#define TWO_SOCKETS "pack:2 [numa] l3:1 core:8 pu:1"
#define TWO_L3S_A_SOCKET "pack:2 [numa] l3:2 core:4 pu:1"
#define MOST_GROUPS 6

/* A group whose samples follow directly from these fields and from whether it is confined. */
typedef struct FakeGroup {
    Settings settings;
    Inspection inspection;
    History history;
    double cpus, sharing_pki;
    double speed_when_placed, cpu_when_placed, waiting_when_placed, waiting_when_free;
    bool unreadable;
    unsigned moves;
    uint64_t free_sec;
} FakeGroup;

typedef struct FakeHost {
    Topology *topology;
    HostMemory memory;
    Snapshot snapshot;
    FakeGroup groups[MOST_GROUPS];
    size_t n;
    double noise;
    uint64_t seed;
} FakeHost;

static FakeHost *fake_host_new(const char *machine) {
    FakeHost *host = xcalloc(1, sizeof(*host));
    _cleanup_free_ char *error = NULL;

    assert_int_equal(machine_load_input(machine, &host->topology, &error), 0);
    BITMAP_FOREACH(node, host->topology->mems)
        VECTOR_PUSH(host->memory, (NodeMemory){ node, 100 * GIB, .free_bytes = 80 * GIB, .available_bytes = 80 * GIB });
    host->snapshot = (Snapshot){
        .limits = limits_default(),
        .signal = { { true, true, true, true, true }, DOMAIN_SOCKET, .event_cycles = 275 },
        .topology = host->topology,
        .memory = &host->memory,
    };
    return host;
}

static void fake_host_free(FakeHost *host) {
    for (size_t i = 0; i < host->n; i++)
        inspection_clear(&host->groups[i].inspection);
    topology_free(host->topology);
    free(host->memory.items);
    free(host->snapshot.groups.items);
    free(host);
}
DEFINE_CLEANUP(FakeHost *, fake_host_free)

static FakeGroup *add(FakeHost *host, double cpus, double speed_when_placed) {
    FakeGroup *group = &host->groups[host->n++];

    *group = (FakeGroup){ settings_default(),
                          .history = HISTORY_NEW,
                          .cpus = cpus,
                          .sharing_pki = 2,
                          .speed_when_placed = speed_when_placed,
                          .cpu_when_placed = 1 };
    group->settings.policy = POLICY_AUTO;
    group->inspection.allowed_cpus = bitmap_dup(host->topology->cpus);
    group->inspection.allowed_mems = bitmap_dup(host->topology->mems);
    return group;
}

static Sample fake_sample(FakeHost *host, const FakeGroup *group) {
    bool placed = group->history.decision.confine;
    double jitter = 1 + host->noise * sqrt(3) * ((double) test_random(&host->seed, 2001) / 1000 - 1);
    double instructions =
        group->unreadable ? (double) NAN : 1e9 * group->cpus * (placed ? group->speed_when_placed : 1) * jitter;
    double shared = instructions * group->sharing_pki / 1000;

    return (Sample){
        .span_usec = USEC_PER_SEC,
        .cpus = group->cpus * (placed ? group->cpu_when_placed : 1),
        .pressure = placed ? group->waiting_when_placed : group->waiting_when_free,
        .cpu_limit = INFINITY,
        .events = { instructions, 0.8e9 * group->cpus, placed ? 0 : shared / 2, 0, placed ? shared : shared / 2 },
        .progress = NAN,
        .populated = true,
    };
}

static void pass(FakeHost *host, unsigned seconds) {
    _cleanup_(workspace_clear) Workspace workspace = { 0 };
    for (; seconds > 0; seconds--) {
        History *histories[MOST_GROUPS] = { 0 };
        bool confined[MOST_GROUPS] = { 0 };

        host->snapshot.now_usec += USEC_PER_SEC;
        host->snapshot.groups.n = 0;
        for (size_t i = 0; i < host->n; i++) {
            FakeGroup *group = &host->groups[i];

            if (group->history.decision.inspect)
                group->inspection.at_usec = host->snapshot.now_usec;
            VECTOR_PUSH(host->snapshot.groups,
                        (Observation){ "group", &group->settings, &group->inspection, fake_sample(host, group),
                                       .cpus_applied = true, .pages_moved = true });
            histories[i] = &group->history;
            confined[i] = group->history.decision.confine;
        }

        policies_decide(&host->snapshot, histories, &workspace);
        for (size_t i = 0; i < host->n; i++) {
            host->groups[i].moves += confined[i] != histories[i]->decision.confine;
            host->groups[i].free_sec += !confined[i];
        }
    }
}

static void assert_rule(const FakeGroup *group, const char *state, const char *rule) {
    assert_string_equal(state_names[group->history.decision.state], state);
    assert_string_equal(rule_names[group->history.decision.rule], rule);
}

static void assert_cpus(const FakeHost *host, const FakeGroup *group, const char *cpus) {
    assert_true(group->history.decision.confine);
    assert_bitmap(host->topology->domains.items[group->history.decision.domain].cpus, cpus);
}

static void assert_reason(FakeHost *host, size_t i, const char *part) {
    GroupContext g = context_of(&host->snapshot, &host->snapshot.groups.items[i], &host->groups[i].history);
    _cleanup_free_ char *why = reason_why(&g);

    assert_contains(why, part);
}

static void test_sustain(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 4, 1.5);

    group->settings.by_expected_gain = false;
    pass(host, 4);
    assert_rule(group, "watching", "sustaining");
    group->sharing_pki = 0.4;
    pass(host, 1);
    assert_rule(group, "watching", "quiet");
    group->sharing_pki = 2;
    pass(host, 4);
    assert_int_equal(group->moves, 0);
    pass(host, 1);
    assert_rule(group, "trial", "trial");
    assert_reason(host, 0, "1.00 cache lines from another socket per 1,000 instructions, above ConsolidateAbove=0.25");
}

static void test_verdicts(_unused_ void **state) {
    static const struct {
        double speed, cpu, waiting;
        const char *state, *rule, *reason;
    } cases[] = {
        { 1.5, 1, 0, "placed", "proven", "+50% +/- 3% throughput (estimated)" },
        { 1.05, 1, 0, "placed", "proven", "+5%" },
        { 1, 0.8, 0, "placed", "proven", "+25% +/- 3% work per CPU second" },
        { 1.01, 1, 0, "rejected", "no-gain", "short of MinGain=3%" },
        { 0.8, 1, 0, "rejected", "loss", "-20%" },
        /* Less CPU time is worth nothing if less gets done. */
        { 0.9, 0.6, 0, "rejected", "loss", "-10%" },
        /* Spinning retires instructions too. */
        { 1.5, 1, 0.4, "rejected", "pressure", "wait for CPUs" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
        FakeGroup *group = add(host, 4, c->speed);

        group->cpu_when_placed = c->cpu;
        group->waiting_when_placed = c->waiting;
        pass(host, 90);
        assert_rule(group, c->state, c->rule);
        assert_reason(host, 0, c->reason);
    }
}

static void test_pressure_ends_a_trial_at_once(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 4, 1);

    group->waiting_when_placed = 0.5;
    pass(host, 7);
    assert_rule(group, "rejected", "pressure");
}

static void test_a_step_in_load_is_no_gain(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 3, 1);

    pass(host, 5);
    group->cpus = 4.5;
    pass(host, 200);
    assert_rule(group, "rejected", "no-gain");

    group->history.verdict.gain = 0.15;
    assert_reason(host, 0, "too uncertain to prove MinGain=3%");
}

static void test_one_fast_period_is_no_gain(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 4, 1.5);

    while (!trial_has_pairs(&group->history.trial))
        pass(host, 1);
    group->speed_when_placed = 1;
    pass(host, 1800);
    assert_rule(group, "rejected", "no-gain");
}

static void test_noise_is_rarely_taken_for_gain(_unused_ void **state) {
    unsigned kept[2] = { 0 };

    for (unsigned seed = 0; seed < 200; seed++) {
        _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
        FakeGroup *group = add(host, 4, seed % 2 ? 1.15 : 1);

        host->seed = seed;
        host->noise = 0.1;
        for (unsigned sec = 0; group->history.verdict.outcome == OUTCOME_NONE; sec += 10) {
            assert_true(sec < 3600);
            pass(host, 10);
        }
        kept[seed % 2] += group->history.decision.state == STATE_PLACED;
    }
    assert_in_range(kept[0], 0, 8);
    assert_in_range(kept[1], 97, 100);
}

static Series series_of(double mean, double deviation, unsigned n) {
    Series s = { 0 };

    for (unsigned i = 0; i < n; i++)
        series_add(&s, mean + (i % 2 ? deviation : -deviation), 0);
    return s;
}

static void test_judging(_unused_ void **state) {
    static const struct {
        unsigned pairs;
        double throughput, scatter, efficiency, latency;
        Outcome outcome;
    } cases[] = {
        { 4, 0, 0.1, 0.4, 0, OUTCOME_GAIN },
        /* This drop is too uncertain to count as a loss, but less CPU time is no gain while less may get done. */
        { 4, -0.1, 0.1, 0.4, 0, OUTCOME_NONE },
        /* The counters promise 60% at most, so a cycle in the load is the likelier cause of more. */
        { 4, 0.6, 0.01, 0.6, 0, OUTCOME_NONE },
        { 6, 0.6, 0.01, 0.6, 0, OUTCOME_GAIN },
        /* This is more too, but by less than its standard error. */
        { 4, 0.48, 0.04, 0.475, 0, OUTCOME_GAIN },
        { 2, -0.3, 0.01, -0.3, 0, OUTCOME_NONE },
        { 4, -0.3, 0.01, -0.3, 0, OUTCOME_LOSS },
        { 2, -0.5, 0.01, -0.5, 0, OUTCOME_LOSS },
        { 4, 0.4, 0.01, 0.4, 0.3, OUTCOME_LATENCY },
        { 4, 0.4, 0.01, 0.4, 0.06, OUTCOME_NONE },
        { 40, 0.4, 0.01, 0.4, 0.052, OUTCOME_INCONCLUSIVE },
        /* Just short of MinGain=, and known as well as it ever will be after eight pairs. */
        { 6, 0.03, 0.5, 0.028, 0, OUTCOME_NONE },
        { 8, 0.03, 0.5, 0.028, 0, OUTCOME_NO_GAIN },
        { 38, 0.03, 0.5, 0.01, 0, OUTCOME_NO_GAIN },
        { 40, 0.02, 0.05, 0.026, 0, OUTCOME_NO_GAIN },
    };
    Settings settings = settings_default();

    ARRAY_FOREACH(c, cases) {
        Trial trial = { .evidence = { .throughput = series_of(c->throughput, c->scatter, c->pairs),
                                      .efficiency = series_of(c->efficiency, 0.02, c->pairs),
                                      .latency = series_of(c->latency, 0.03, c->pairs) },
                        .promise = 0.6 };

        assert_string_equal(outcome_names[judge_trial(&trial, &settings)], outcome_names[c->outcome]);
    }
}

static void test_an_unclear_trial_is_taken_up_again_soon(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 4, 1.03);

    group->settings.memory_placement = MEMORY_NONE;
    group->history.verdict = (Verdict){ .basis = verdict_basis(&group->settings) };
    for (host->noise = 0.55; group->history.verdict.outcome != OUTCOME_INCONCLUSIVE; pass(host, 1)) {
        assert_true(host->snapshot.now_usec < 10 * USEC_PER_HOUR);
        if (group->history.verdict.outcome != OUTCOME_NONE)
            group->history = HISTORY_NEW;
    }
    assert_rule(group, "rejected", "inconclusive");
    assert_reason(host, 0, "was inconclusive");
    assert_near(evidence_pairs(&group->history.verdict.evidence), 40, 0);

    pass(host, 40 * 60);
    assert_in_range(evidence_pairs(&group->history.verdict.evidence), 41, 50);
}

/* Gives a trial one second with this remote rate, and returns whether the sample counted. */
static bool sample_counts(Trial *trial, double remote_pki, uint64_t lag_sec) {
    Settings settings = settings_default();
    Observation seen = {
        .name = "group",
        .settings = &settings,
        .sample = { .span_usec = USEC_PER_SEC,
                    .cpus = 4,
                    .progress = 100,
                    .progress_lag_usec = lag_sec * USEC_PER_SEC },
        .cpus_applied = true,
    };
    double before = trial->tally.n;

    assert_int_equal(trial_observe(trial, &(Snapshot){ 0 }, &seen, &(Rates){ .remote_pki = remote_pki }, true),
                     TRIAL_GOES_ON);
    return trial->tally.n > before;
}

static Trial new_period(bool placed) {
    return (Trial){ .measured = true, .placed = placed, .free_pki = 1, .length_usec = USEC_PER_MINUTE };
}

static void test_a_trial_ignores_cold_caches(_unused_ void **state) {
    Trial trial = new_period(true);

    assert_false(sample_counts(&trial, 0, 0));
    assert_false(sample_counts(&trial, 0, 0));
    assert_true(sample_counts(&trial, 0, 0));
}

static void test_a_trial_ignores_work_from_an_earlier_period(_unused_ void **state) {
    Trial trial = new_period(true);

    for (unsigned i = 0; i < 31; i++)
        assert_false(sample_counts(&trial, 0, 30));
    assert_true(sample_counts(&trial, 0, 30));
}

static void test_a_free_period_counts_only_while_threads_are_spread(_unused_ void **state) {
    Trial trial = new_period(false);

    for (unsigned i = 0; i < 4; i++)
        assert_false(sample_counts(&trial, 0.6, 0));
    for (unsigned i = 0; i < 2; i++)
        assert_false(sample_counts(&trial, 0.8, 0));
    assert_true(sample_counts(&trial, 0.8, 0));
    assert_false(sample_counts(&trial, 0.3, 0));
    assert_true(sample_counts(&trial, 0.6, 0));
}

static SpeedSeries independent_speeds(double mean, double scatter) {
    Series values = series_of(mean, scatter, 20);

    return (SpeedSeries){ values, mean, 2 * series_squared_deviations(&values) };
}

static void test_a_speed_that_follows_the_remote_rate_needs_no_more_pairs(_unused_ void **state) {
    Settings settings = { .min_gain = 0.03 };
    static const struct {
        unsigned pairs;
        double change, scatter;
        Outcome outcome;
    } cases[] = {
        { 3, 0.6, 0.3, OUTCOME_NONE },  { 3, 0.6, 0.1, OUTCOME_GAIN },  { 3, -0.3, 0.05, OUTCOME_LOSS },
        { 7, -0.3, 0.3, OUTCOME_NONE }, { 8, -0.3, 0.3, OUTCOME_LOSS },
    };

    ARRAY_FOREACH(c, cases) {
        Trial trial = { .evidence = { .throughput = series_of(c->change, 0.01, c->pairs),
                                      .efficiency = series_of(c->change, 0.02, c->pairs) },
                        .promise = 0.2,
                        .speeds = { independent_speeds(20, c->scatter),
                                    independent_speeds(20 + c->change, c->scatter) } };

        assert_string_equal(outcome_names[judge_trial(&trial, &settings)], outcome_names[c->outcome]);
    }
}

/* Speeds like those of three workers in the guest, which wander with the remote rate. */
static void test_a_speed_that_drifts_while_spread_still_follows(_unused_ void **state) {
    static const double spread[] = { 264, 281, 245, 226, 225, 230, 244, 258, 274, 276, 284, 299 },
                        together[] = { 393, 378, 360, 365, 376, 385, 342, 334, 330, 330, 341, 339 };
    Trial trial = { .evidence = { .throughput = series_of(0.3, 0.03, 2), .efficiency = series_of(0.3, 0.03, 2) },
                    .promise = 0.27 };

    for (size_t i = 0; i < ELEMENTSOF(spread); i++) {
        speeds_add(&trial.speeds.spread, log(spread[i]));
        speeds_add(&trial.speeds.together, log(together[i]));
    }
    assert_true(speeds_z_score(&trial.speeds) < 8);
    assert_int_equal(judge_trial(&trial, &(Settings){ .min_gain = 0.03 }), OUTCOME_GAIN);
}

static void test_back_off_doubles(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 4, 0.8);

    while (group->history.verdict.outcome == OUTCOME_NONE)
        pass(host, 1);
    pass(host, 60);
    for (unsigned hours = 3; hours <= 12; hours *= 2) {
        group->moves = 0;
        pass(host, hours * 3600 - 120);
        assert_int_equal(group->moves, 0);
        pass(host, 120);
        assert_int_equal(group->moves, 2);
    }
}

static void test_checks_cost_under_a_hundredth(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 4, 1.5);

    pass(host, 60);
    group->moves = 0;
    group->free_sec = 0;
    pass(host, 9 * 3600 + 600);
    assert_int_equal(group->moves, 4);
    assert_in_range(group->free_sec, 1, 60);
    assert_int_equal(group->history.verdict.confirmations, 2);
    assert_true(evidence_pairs(&group->history.verdict.evidence) >= 4);

    group->speed_when_placed = 0.9;
    pass(host, 12 * 3600);
    assert_rule(group, "rejected", "loss");
}

static bool skips_counting(const FakeGroup *group) {
    return may_skip_counting(&group->settings, &group->history);
}

static void test_a_steady_group_skips_counting(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 2, 1.5);

    group->sharing_pki = 0;
    pass(host, 24);
    assert_false(skips_counting(group));
    pass(host, 3);
    assert_true(skips_counting(group));

    group->cpus = 4;
    pass(host, 1);
    assert_false(skips_counting(group));
    pass(host, 30);
    assert_true(skips_counting(group));

    /* The group is counted from the first sign of sharing, and all through its trial. */
    group->sharing_pki = 2;
    for (unsigned i = 0; i < 60 && group->history.decision.state != STATE_PLACED; i++) {
        pass(host, 1);
        assert_false(skips_counting(group));
    }
    pass(host, 30);
    assert_rule(group, "placed", "proven");
    assert_true(skips_counting(group));

    group->sharing_pki = 0;
    pass(host, 1);
    assert_false(skips_counting(group));
}

static void test_dwell(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 4, 1.5);

    pass(host, 30);
    group->sharing_pki = 0.01;
    pass(host, 34);
    assert_rule(group, "placed", "proven");
    pass(host, 1);
    assert_rule(group, "watching", "sharing-ended");

    /* The verdict still stands, so there is no second trial. */
    group->sharing_pki = 2;
    pass(host, 2);
    assert_rule(group, "placed", "proven");
}

static void test_unknown_is_not_zero(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *placed = add(host, 4, 1.5), *other;

    pass(host, 30);
    other = add(host, 4, 1.5);
    placed->unreadable = other->unreadable = true;
    pass(host, 600);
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
        { TWO_L3S_A_SOCKET, NULL, 3, "0-3", "always" },
        { TWO_L3S_A_SOCKET, NULL, 5, "0-7", "always" },
        { "pack:1 [numa] l3:2 core:4 pu:1", NULL, 3, "0-3", "always" },
        { "pack:4 [numa] core:4 pu:1", NULL, 6, "0-7", "always" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(c->machine);
        FakeGroup *group = add(host, c->cpus, 1);

        group->settings.policy = POLICY_ALWAYS;
        if (c->allowed) {
            hwloc_bitmap_free(group->inspection.allowed_cpus);
            group->inspection.allowed_cpus = test_bitmap(c->allowed);
        }
        pass(host, 3);
        assert_string_equal(rule_names[group->history.decision.rule], c->rule);
        if (c->placed_on)
            assert_cpus(host, group, c->placed_on);
    }
}

static void test_siblings_compete_for_the_cpus_that_they_are_allowed(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);

    /* Both would fit the second socket, but not the five CPUs of it that they may use. */
    for (size_t i = 0; i < 2; i++) {
        FakeGroup *group = add(host, 3, 1);

        group->settings.policy = POLICY_ALWAYS;
        hwloc_bitmap_free(group->inspection.allowed_cpus);
        group->inspection.allowed_cpus = test_bitmap("3,9-13");
    }
    pass(host, 3);
    assert_cpus(host, &host->groups[0], "8-15");
    assert_rule(&host->groups[1], "watching", "no-room");
}

static void test_only_added_waiting_starves_a_group(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 2, 1.5);

    group->waiting_when_free = group->waiting_when_placed = 0.3;
    pass(host, 60);
    assert_rule(group, "placed", "proven");
    group->waiting_when_placed = 0.5;
    pass(host, 5);
    assert_rule(group, "watching", "starved");
}

static void test_a_group_goes_to_its_memory(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 2, 1.5), *other = add(host, 2, 1.5);

    VECTOR_PUSH(group->inspection.footprint.nodes, (NodeShare){ 1, .mapped_bytes = GIB });
    pass(host, 60);
    assert_cpus(host, group, "8-15");
    assert_cpus(host, other, "0-7");
}

static void test_trials_on_the_same_cpus_take_turns(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *first = add(host, 1, 1.5), *second = add(host, 1, 1.5);

    for (size_t i = 0; i < 2; i++)
        VECTOR_PUSH(host->groups[i].inspection.footprint.nodes, (NodeShare){ 1, .mapped_bytes = GIB });
    pass(host, 10);
    assert_rule(first, "trial", "trial");
    assert_rule(second, "watching", "queued");
    pass(host, 90);
    assert_rule(second, "placed", "proven");
}

static void test_eviction_needs_a_wide_margin(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *small = add(host, 6, 1.1), *large = add(host, 6, 1.5), *newcomer;

    pass(host, 120);
    newcomer = add(host, 6, 1.5);
    newcomer->sharing_pki = 1;
    pass(host, 60);
    assert_rule(newcomer, "watching", "no-room");

    newcomer->sharing_pki = 10;
    pass(host, 60);
    assert_rule(newcomer, "placed", "proven");
    assert_rule(large, "placed", "proven");
    assert_rule(small, "watching", "no-room");
}

static void test_eviction_waits_for_the_dwell_time(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *small = add(host, 6, 1.1), *large = add(host, 6, 1.5), *newcomer;

    small->settings.dwell_usec = large->settings.dwell_usec = 10 * USEC_PER_MINUTE;
    pass(host, 120);
    newcomer = add(host, 6, 1.5);
    newcomer->sharing_pki = 10;
    pass(host, 470);
    assert_rule(small, "placed", "proven");
    assert_rule(newcomer, "watching", "no-room");
    pass(host, 70);
    assert_rule(small, "watching", "no-room");
    assert_rule(newcomer, "placed", "proven");
}

/* Adds a group that gains 50% on a socket, falls idle, and comes back small enough for a trial on one L3 cache. */
static FakeGroup *add_shrinking_group(FakeHost *host, double later_speed) {
    FakeGroup *group = add(host, 6, 1.5);

    pass(host, 40);
    assert_rule(group, "placed", "proven");
    assert_cpus(host, group, "0-7");
    group->cpus = 0;
    pass(host, 120);
    group->cpus = 3;
    group->speed_when_placed = later_speed;
    pass(host, 90);
    assert_rule(group, "placed", "proven");
    return group;
}

static void test_a_smaller_domain_must_gain_as_much(_unused_ void **state) {
    static const struct {
        double speed;
        const char *cpus;
    } cases[] = { { 1.2, "0-7" }, { 1.8, "0-3" } };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_L3S_A_SOCKET);

        assert_cpus(host, add_shrinking_group(host, c->speed), c->cpus);
    }
}

static void test_new_settings_end_both_verdicts(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_L3S_A_SOCKET);
    FakeGroup *group = add_shrinking_group(host, 1.2);

    assert_cpus(host, group, "0-7");
    group->settings.min_gain = 0.05;
    pass(host, 1);
    assert_rule(group, "watching", "settings");
    assert_false(history_has_verdict(&group->history));
    pass(host, 60);
    assert_cpus(host, group, "0-3");
}

static void test_a_group_grows_before_it_is_freed(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_L3S_A_SOCKET);
    FakeGroup *group = add(host, 3, 1.5);

    pass(host, 30);
    assert_cpus(host, group, "0-3");
    group->cpus = 6;
    pass(host, 3);
    assert_cpus(host, group, "0-7");
    pass(host, 60);
    assert_rule(group, "placed", "proven");
    group->cpus = 10;
    pass(host, 3);
    assert_rule(group, "watching", "outgrown");
}

static void test_a_lack_of_cpus_is_explained_in_cpus(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new("pack:2 [numa] l3:1 core:16 pu:2");
    FakeGroup *group = add(host, 4, 1.5);

    VECTOR_PUSH(group->inspection.footprint.nodes, (NodeShare){ 1, .mapped_bytes = GIB });
    pass(host, 30);
    group->cpus = 31;
    pass(host, 3);
    assert_reason(host, 0, "the socket with CPUs 32-63 is too small: the group needs at least 31.0 CPUs");
    assert_reason(host, 0, "may use 32 CPUs there, which count as 20.0 because a core's second thread adds only 25%");

    /* The group is allowed one CPU of the first socket, and one thread each of ten cores of the second. */
    hwloc_bitmap_free(group->inspection.allowed_cpus);
    group->inspection.allowed_cpus = test_bitmap("0,32,34,36,38,40,42,44,46,48,50");
    pass(host, 70);
    assert_reason(host, 0, "the socket with CPUs 32-63, admits only 8.5: it may use 10 CPUs there, and MaxCPUFill=");
}

static void test_a_grown_group_ends_its_trial_before_it_goes_back(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_L3S_A_SOCKET);
    FakeGroup *group = add(host, 3, 1.5);

    pass(host, 30);
    group->cpus = 6;
    pass(host, 3);
    assert_rule(group, "trial", "grown");

    /* Without readings at times, the trial outlasts the pause after a lack of CPUs. */
    group->cpus = 3;
    for (unsigned i = 0; i < 90; i++) {
        group->unreadable = i % 5 != 0;
        pass(host, 1);
    }
    assert_string_equal(state_names[group->history.decision.state], "trial");
    assert_bitmap(host->topology->domains.items[group->history.decision.domain].cpus, "0-7");
}

static void test_trials_take_turns(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *mild = add(host, 2, 1.5), *heavy = add(host, 2, 1.5);

    heavy->sharing_pki = 4;
    host->snapshot.limits.max_trials = 1;
    pass(host, 6);
    assert_rule(heavy, "trial", "trial");
    assert_rule(mild, "watching", "queued");
    pass(host, 50);
    assert_rule(mild, "placed", "proven");
}

static void test_only_the_next_few_are_inspected(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);

    host->snapshot.limits.max_trials = 1;
    for (size_t i = 0; i < 6; i++)
        add(host, 1, 1)->settings.policy = POLICY_ALWAYS;
    pass(host, 1);
    for (size_t i = 0; i < 6; i++)
        assert_rule(&host->groups[i], "watching", i < 4 ? "inspecting" : "queued");
    pass(host, 7);
    for (size_t i = 0; i < 6; i++)
        assert_rule(&host->groups[i], "placed", "always");
}

static void test_advice_frees_and_never_confines(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 4, 1.5);

    pass(host, 30);
    host->snapshot.limits.mode = MODE_ADVISE;
    pass(host, 600);
    assert_rule(group, "advised", "advised");
    assert_int_equal(group->moves, 4);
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
        _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
        FakeGroup *group = add(host, 4, 1.5);

        group->settings.memory_placement = c->placement;
        group->inspection.footprint.huge_pages = c->huge_pages;
        VECTOR_PUSH(group->inspection.footprint.nodes, (NodeShare){ 0, .mapped_bytes = 40 * GIB });
        VECTOR_PUSH(group->inspection.footprint.nodes, (NodeShare){ 1, .mapped_bytes = c->away_gib * GIB });
        host->memory.items[0].free_bytes = host->memory.items[0].available_bytes = c->available_gib * GIB;

        pass(host, 8);
        assert_int_equal(group->history.decision.memory, MEMORY_STAY);
        pass(host, 26);
        assert_cpus(host, group, "0-7");
        assert_string_equal(memory_step_names[group->history.decision.memory], c->step);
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
        _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
        FakeGroup *group = add(host, 4, 1.5);

        VECTOR_PUSH(group->inspection.footprint.nodes, (NodeShare){ 0, .mapped_bytes = GIB });
        host->memory.items[0] = c->target;
        host->memory.items[0].total_bytes = 100 * GIB;
        host->memory.items[0].available_bytes = 90 * GIB;
        host->memory.items[1].huge_bytes = c->huge_bytes_elsewhere;

        pass(host, 34);
        if (!streq(memory_step_names[group->history.decision.memory], c->step))
            fail_msg("With %s, the memory is not %s.", c->what, c->step);
    }
}

/* Pages are allocated on any node during a free period, and binding again would move them all at once. */
static void test_a_recheck_unbinds_memory(_unused_ void **state) {
    _cleanup_(fake_host_freep) FakeHost *host = fake_host_new(TWO_SOCKETS);
    FakeGroup *group = add(host, 4, 1.5);

    pass(host, 60);
    assert_int_equal(group->history.decision.memory, MEMORY_BOUND);
    for (unsigned i = 0; i < 4 * 3600 && group->history.decision.confine; i++)
        pass(host, 1);
    assert_rule(group, "trial", "trial-free");
    assert_int_equal(group->history.decision.memory, MEMORY_MOVED);
}

static void test_unreadable_nodes_count_as_full(_unused_ void **state) {
    assert_true(memory_endangered(&(NodeMemory){ 0 }, 0, 100 * USEC_PER_MSEC));
}

static void test_guard_extrapolates_growth(_unused_ void **state) {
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
    Sample sample = { .events = { 1e6, 1e6, 100, 200, 400 } };
    Rates with = sample_rates(&sample, &signal, true), without = sample_rates(&sample, &signal, false);

    assert_near(with.rfo_pki, 0.1, 1e-12);
    assert_near(with.remote_pki, 0.3, 1e-12);
    assert_near(with.sharing_pki, 0.7, 1e-12);
    assert_near(without.remote_pki, 0.1, 1e-12);
    sample.events[EVENT_REMOTE_READ] = NAN;
    assert_true(isnan(sample_rates(&sample, &signal, true).remote_pki));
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
        cmocka_unit_test(test_judging),
        cmocka_unit_test(test_an_unclear_trial_is_taken_up_again_soon),
        cmocka_unit_test(test_a_trial_ignores_work_from_an_earlier_period),
        cmocka_unit_test(test_a_trial_ignores_cold_caches),
        cmocka_unit_test(test_a_free_period_counts_only_while_threads_are_spread),
        cmocka_unit_test(test_a_speed_that_follows_the_remote_rate_needs_no_more_pairs),
        cmocka_unit_test(test_a_speed_that_drifts_while_spread_still_follows),
        cmocka_unit_test(test_back_off_doubles),
        cmocka_unit_test(test_checks_cost_under_a_hundredth),
        cmocka_unit_test(test_a_steady_group_skips_counting),
        cmocka_unit_test(test_dwell),
        cmocka_unit_test(test_unknown_is_not_zero),
        cmocka_unit_test(test_room),
        cmocka_unit_test(test_siblings_compete_for_the_cpus_that_they_are_allowed),
        cmocka_unit_test(test_only_added_waiting_starves_a_group),
        cmocka_unit_test(test_a_group_goes_to_its_memory),
        cmocka_unit_test(test_trials_on_the_same_cpus_take_turns),
        cmocka_unit_test(test_eviction_needs_a_wide_margin),
        cmocka_unit_test(test_eviction_waits_for_the_dwell_time),
        cmocka_unit_test(test_a_smaller_domain_must_gain_as_much),
        cmocka_unit_test(test_new_settings_end_both_verdicts),
        cmocka_unit_test(test_a_group_grows_before_it_is_freed),
        cmocka_unit_test(test_a_lack_of_cpus_is_explained_in_cpus),
        cmocka_unit_test(test_a_grown_group_ends_its_trial_before_it_goes_back),
        cmocka_unit_test(test_trials_take_turns),
        cmocka_unit_test(test_only_the_next_few_are_inspected),
        cmocka_unit_test(test_advice_frees_and_never_confines),
        cmocka_unit_test(test_memory_steps),
        cmocka_unit_test(test_binding_needs_more_than_available_memory),
        cmocka_unit_test(test_a_recheck_unbinds_memory),
        cmocka_unit_test(test_unreadable_nodes_count_as_full),
        cmocka_unit_test(test_guard_extrapolates_growth),
        cmocka_unit_test(test_guard_reads_a_fuller_node_sooner),
        cmocka_unit_test(test_rates),
        cmocka_unit_test(test_throttling_is_not_demand),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
