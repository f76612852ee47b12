/* Measures how often a trial keeps a move whose true gain is known, under several kinds of noise. */
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "config/value.h"
#include "sim/simulation.h"

typedef struct Case {
    const char *name, *host_keys, *workload_keys;
    bool overstated; /* the group has six times the transfers, and feels a sixth of each */
} Case;

static const Case noises[] = {
    { "10% of white noise", "", "", false },
    { "and 15% that lasts 10 s", "LastingNoise=15%", "", false },
    { "and a 30% dip every 15 s", "", "SpeedDip=30%", false },
    { "and a 30% dip every 22 s", "", "SpeedDip=30%\nCycleSec=22s", false },
    { "and a 30% dip every 60 s", "", "SpeedDip=30%\nCycleSec=60s", false },
    { "the 22 s dip, six times the rate", "", "SpeedDip=30%\nCycleSec=22s", true },
    { "and a progress file of 30 s", "", "ProgressFile=/run/work\nProgressSec=30s", false },
    { "the same without counters", "Counters=no", "ProgressFile=/run/work\nProgressSec=30s", false },
};

typedef struct Truth {
    double stall, crowded_misses;
} Truth;

/* The gains follow from the model's costs. main() prints what they really are. */
static const Truth truths[] = { { 0, 0.63 }, { 0, 0 }, { 1, 0 } };

/* The order and lengths of a trial's periods follow from the group's name, so that varies with the seed too. */
static Scenario *make_scenario(const Case *c, const Truth *truth, uint64_t seed) {
    double factor = c->overstated ? 6 : 1;
    _cleanup_free_ char *error = NULL,
                        *text = xasprintf(
                            "[Host]\nTopology=pack:2 [numa] l3:1 core:16 pu:2\nDurationSec=3h\nSeed=%" PRIu64 "\n%s\n"
                            "[Workload a%" PRIu64 ".service]\nThreads=8\nSharing=%g\nMisses=0\n"
                            "MemoryPlacement=none\nTurnoverSec=0\nStall=%g%%\nCrowdedMisses=%g\n%s\n",
                            seed, c->host_keys, seed, 0.858 * factor, 100 * truth->stall / factor,
                            truth->crowded_misses, c->workload_keys);
    Scenario *s;

    if (scenario_parse("generated", text, strlen(text), &s, &error) < 0) {
        log_error("%s", error);
        abort();
    }
    return s;
}

static double work_under(const Truth *truth, Policy policy) {
    _cleanup_(scenario_freep) Scenario *s = make_scenario(&(Case){ NULL, "Noise=0", "", false }, truth, 1);

    s->workloads.items[0].settings.policy = policy;

    _cleanup_(simulation_freep) Simulation *sim = simulation_new(s);
    simulation_run(sim, USEC_PER_MINUTE);
    return sim->world->model->jobs[0].rate.work;
}

static void print_cell(const Case *c, const Truth *truth, uint64_t first, uint64_t runs) {
    double kept = 0, seconds = 0;

    for (uint64_t seed = first; seed < first + runs; seed++) {
        _cleanup_(scenario_freep) Scenario *s = make_scenario(c, truth, seed);
        _cleanup_(simulation_freep) Simulation *sim = simulation_new(s);

        for (uint64_t usec = 0; usec < s->duration_usec && sim->tracks[0].verdict_usec == UINT64_MAX;
             usec += USEC_PER_SEC)
            simulation_run(sim, usec);
        kept += sim->tracks[0].state == STATE_PLACED;
        seconds += usec_to_sec(sim->now_usec);
    }
    printf("  %5.1f%% %5.0f s", 100 * kept / (double) runs, seconds / (double) runs);
}

int main(int argc, char **argv) {
    _cleanup_free_ char *error = NULL;
    uint64_t first = 1, runs = 1000;

    if (argc > 3 || (argc > 1 && value_parse_count(argv[1], &first, &error) < 0) ||
        (argc > 2 && value_parse_count(argv[2], &runs, &error) < 0) || runs == 0) {
        fputs("Usage: bench-verdicts [FIRST_SEED [RUNS]]\n", stderr);
        return 2;
    }

    printf("Simulated: the share of %" PRIu64 " first trials that keep the move, and their mean length\n\n%-32s", runs,
           "True gain");
    ARRAY_FOREACH(truth, truths)
        printf("  %+13.1f%%", 100 * (work_under(truth, POLICY_ALWAYS) / work_under(truth, POLICY_ADVISE) - 1));
    putchar('\n');
    ARRAY_FOREACH(c, noises) {
        printf("%-32s", c->name);
        ARRAY_FOREACH(truth, truths)
            print_cell(c, truth, first, runs);
        putchar('\n');
    }
    return EXIT_SUCCESS;
}
