/* Times the decision pass over 1,000 busy groups on 1,920 CPUs, through an hour. See docs/performance.md. */
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "config/layer.h"
#include "host/topology/machine.h"
#include "policies/decide.h"

#define MACHINE "pack:16 [numa] l3:1 core:60 pu:2"
#define N_GROUPS 1000U
#define N_PASSES 3600U

typedef struct Load {
    double cpus, gain; /* no gain, no sharing */
    Inspection inspection;
    History history;
} Load;

static unsigned short seed[3] = { 1, 2, 3 };

static double between(double low, double high) {
    return low + (high - low) * erand48(seed);
}

/* The least that a host must do for the policies to go through trials, stays and evictions. */
static Observation observe(Load *l, const Snapshot *host, const Settings *settings) {
    const Decision *d = &l->history.decision;
    double cpus = l->cpus * between(0.9, 1.1), work = cpus * 1e9 * between(0.95, 1.05) * (d->confine ? 1 + l->gain : 1);
    double transfers = work * l->gain / 100;

    if (d->inspect) {
        l->inspection.at_usec = host->now_usec;
        bitmap_assign(&l->inspection.allowed_cpus, host->topology->cpus);
        bitmap_assign(&l->inspection.allowed_mems, host->topology->mems);
    }
    return (Observation){
        .name = "group",
        .settings = settings,
        .inspection = &l->inspection,
        .sample = { .span_usec = USEC_PER_SEC,
                    .cpus = cpus,
                    .cpu_limit = INFINITY,
                    .progress = NAN,
                    .populated = true,
                    .events = { [EVENT_INSTRUCTIONS] = work,
                                [EVENT_CYCLES] = cpus * 2e9,
                                [EVENT_REMOTE_RFO] = d->confine ? 0 : transfers,
                                [EVENT_LOCAL] = transfers } },
        .cpus_applied = true,
        .pages_moved = true,
    };
}

static int compare_times(const void *a, const void *b) {
    return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

static void run(Snapshot *host, unsigned n_sharing) {
    _cleanup_(workspace_clear) Workspace workspace = { 0 };
    _cleanup_free_ Load *loads = xcalloc(N_GROUPS, sizeof(*loads));
    Settings settings = settings_default();
    History *histories[N_GROUPS];
    double msec[N_PASSES];
    unsigned n_placed = 0;

    settings.policy = POLICY_AUTO;
    for (unsigned i = 0; i < N_GROUPS; i++) {
        loads[i] = (Load){ between(0.6, 2.4), i < n_sharing ? between(0.05, 1) : 0, .history = HISTORY_NEW };
        histories[i] = &loads[i].history;
    }

    ARRAY_FOREACH(time, msec) {
        uint64_t start_usec;

        host->now_usec += USEC_PER_SEC;
        host->groups.n = 0;
        for (unsigned i = 0; i < N_GROUPS; i++)
            VECTOR_PUSH(host->groups, observe(&loads[i], host, &settings));

        start_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID);
        policies_decide(host, histories, &workspace);
        *time = (double) (clock_usec(CLOCK_THREAD_CPUTIME_ID) - start_usec) / USEC_PER_MSEC;
    }

    for (unsigned i = 0; i < N_GROUPS; i++) {
        n_placed += loads[i].history.decision.state == STATE_PLACED;
        inspection_clear(&loads[i].inspection);
    }
    qsort(msec, N_PASSES, sizeof(*msec), compare_times);
    printf("Decision pass, %4u sharing, %3u placed at the end: median %.2f ms, 99th percentile %.2f, longest %.2f\n",
           n_sharing, n_placed, msec[N_PASSES / 2], msec[N_PASSES * 99 / 100], msec[N_PASSES - 1]);
}

int main(void) {
    _cleanup_(topology_freep) Topology *topology = NULL;
    _cleanup_free_ char *error = NULL;
    HostMemory memory = { 0 };
    Snapshot host = {
        .limits = { MODE_PLACE, USEC_PER_SEC, .max_trials = 4 },
        .signal = { { true, true, true, true, true }, DOMAIN_SOCKET, .event_cycles = 275 },
        .memory = &memory,
    };

    if (machine_load_input(MACHINE, &topology, &error) < 0) {
        log_error("%s", error);
        return EXIT_FAILURE;
    }
    host.topology = topology;
    BITMAP_FOREACH(node, topology->mems)
        VECTOR_PUSH(memory, (NodeMemory){ node, .total_bytes = 256 * GIB, .available_bytes = 200 * GIB });

    run(&host, N_GROUPS / 4);
    run(&host, N_GROUPS);
    free(host.groups.items);
    free(memory.items);
    return EXIT_SUCCESS;
}
