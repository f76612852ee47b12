#include <math.h>

#include "sim/plan.h"
#include "sim/score.h"

/* A workload's gain in one epoch, weighted by the CPU seconds that it uses with no placement. */
static double gained(const Scenario *s, size_t i, const Yield *yields, const Yield *unplaced) {
    return unplaced[i].cpu_sec * (yield_ratio(&s->workloads.items[i], &yields[i], &unplaced[i]) - 1);
}

static void add_epoch(const Scenario *s, const Yield *yields[N_STRATEGIES], Score *score) {
    double totals[N_STRATEGIES] = { 0 }, cpu_sec = 0;
    const Yield *unplaced = yields[STRATEGY_NONE];
    Strategy best = STRATEGY_NONE;

    for (Strategy k = 0; k < N_STRATEGIES; k++) {
        for (size_t i = 0; i < s->workloads.n; i++)
            totals[k] += gained(s, i, yields[k], unplaced);
        if (totals[k] > totals[best])
            best = k;
    }
    yields[STRATEGY_BEST] = yields[best];

    for (size_t i = 0; i < s->workloads.n; i++) {
        cpu_sec += unplaced[i].cpu_sec;
        score->workloads[i].cpus += unplaced[i].cpu_sec;
        score->workloads[i].wait_sec += yields[STRATEGY_HUDDLE][i].wait_sec;
        score->workloads[i].unplaced_wait_sec += unplaced[i].wait_sec;
        for (Strategy k = 0; k < N_STRATEGIES; k++)
            score->workloads[i].gain[k] += gained(s, i, yields[k], unplaced);
    }
    score->epochs_beyond_search += totals[STRATEGY_HUDDLE] > totals[STRATEGY_BEST] + 0.01 * cpu_sec;
}

/* Turns sums of CPU seconds into shares. */
static void normalise(const Scenario *s, Score *score) {
    double cpu_sec = 0;

    for (WorkloadScore *w = score->workloads; w < score->workloads + s->workloads.n; w++) {
        for (Strategy k = 0; k < N_STRATEGIES; k++) {
            score->gain[k] += w->gain[k];
            w->gain[k] = w->cpus > 0 ? w->gain[k] / w->cpus : 0;
        }
        cpu_sec += w->cpus;
        w->cpus /= usec_to_sec(s->duration_usec);
    }
    for (Strategy k = 0; k < N_STRATEGIES; k++)
        score->gain[k] = cpu_sec > 0 ? score->gain[k] / cpu_sec : 0;
}

Score score_compare(const World *huddle) {
    const Scenario *s = huddle->scenario;
    size_t n = s->workloads.n;
    _cleanup_(world_freep) World *world = world_new(s);
    _cleanup_(plan_freep) Plan *pin = plan_new(world), *search = plan_new(world);
    _cleanup_free_ Yield *yields = xcalloc(2 * n, sizeof(Yield));
    Score score = { .workloads = xcalloc(n, sizeof(WorkloadScore)) };

    for (size_t epoch = 0; epoch < scenario_epochs(s); epoch++) {
        uint64_t end_usec = MIN((epoch + 1) * EPOCH_USEC, s->duration_usec);

        memset(yields, 0, 2 * n * sizeof(Yield));
        while (world->now_usec < end_usec) {
            uint64_t span_usec = MIN(TICK_USEC, end_usec - world->now_usec);

            world_turn(world);
            if (world->now_usec == 0)
                plan_pin_everything(pin);
            if (world->now_usec % EPOCH_USEC == 0)
                plan_search(search);
            world_run(world, world->now_usec + span_usec);
            plan_run(pin, yields, usec_to_sec(span_usec));
            plan_run(search, yields + n, usec_to_sec(span_usec));
        }
        add_epoch(s, (const Yield *[]){ world->yields + epoch * n, yields, huddle->yields + epoch * n, yields + n },
                  &score);
    }
    normalise(s, &score);
    return score;
}

void score_clear(Score *score) {
    free(score->workloads);
    *score = (Score){ 0 };
}

double score_share(const Score *score) {
    return score->gain[STRATEGY_BEST] >= 0.001 ? score->gain[STRATEGY_HUDDLE] / score->gain[STRATEGY_BEST]
                                               : (double) NAN;
}
