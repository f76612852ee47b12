/* Measures how often a trial keeps a move whose true gain is known, under several kinds of noise. */
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "config/value.h"
#include "sim/simulation.h"

typedef struct Case {
    const char *name, *host_keys, *workload_keys;
} Case;

static const Case noises[] = {
    { "10% of white noise", "", "" },
    { "and 15% that lasts 10 s", "LastingNoise=15%", "" },
    { "and a 30% dip every 15 s", "", "SpeedDip=30%" },
    { "and a 30% dip every 22 s", "", "SpeedDip=30%\nCycleSec=22s" },
    { "and a 30% dip every 60 s", "", "SpeedDip=30%\nCycleSec=60s" },
    { "and a progress file of 30 s", "", "ProgressFile=/run/work\nProgressSec=30s" },
    { "the same without counters", "Counters=no", "ProgressFile=/run/work\nProgressSec=30s" },
};

/* The gains follow from the model's costs. main() prints what they really are. */
static const char *const truths[] = { "Stall=0\nCrowdedMisses=0.63", "Stall=0", "Stall=100%" };

/* The order and lengths of a trial's periods follow from the group's name, so that varies with the seed too. */
static Scenario *make_scenario(const Case *c, const char *truth, uint64_t seed) {
    _cleanup_free_ char *error = NULL,
                        *text = xasprintf(
                            "[Host]\nTopology=pack:2 [numa] l3:1 core:16 pu:2\nDurationSec=3h\nSeed=%" PRIu64 "\n%s\n"
                            "[Workload a%" PRIu64 ".service]\nThreads=8\nSharing=0.858\nMisses=0\n"
                            "MemoryPlacement=none\nTurnoverSec=0\n%s\n%s\n",
                            seed, c->host_keys, seed, c->workload_keys, truth);
    Scenario *s;

    if (scenario_parse("generated", text, strlen(text), &s, &error) < 0) {
        log_error("%s", error);
        abort();
    }
    return s;
}

static double work_under(const char *truth, Policy policy) {
    _cleanup_(scenario_freep) Scenario *s = make_scenario(&(Case){ NULL, "Noise=0", "" }, truth, 1);

    s->workloads.items[0].settings.policy = policy;

    _cleanup_(simulation_freep) Simulation *sim = simulation_new(s);
    simulation_run(sim, USEC_PER_MINUTE);
    return sim->world->model->jobs[0].rate.work;
}

static void print_cell(const Case *c, const char *truth, uint64_t first, uint64_t runs) {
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

    printf("Simulated: the share of %" PRIu64 " first trials that keep the move, and their mean length\n\n%-28s", runs,
           "True gain");
    ARRAY_FOREACH(truth, truths)
        printf("  %+13.1f%%", 100 * (work_under(*truth, POLICY_ALWAYS) / work_under(*truth, POLICY_ADVISE) - 1));
    putchar('\n');
    ARRAY_FOREACH(c, noises) {
        printf("%-28s", c->name);
        ARRAY_FOREACH(truth, truths)
            print_cell(c, *truth, first, runs);
        putchar('\n');
    }
    return EXIT_SUCCESS;
}
