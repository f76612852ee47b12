#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "sim/demand.h"
#include "tests/bench/hosts.h"

#define WORKLOADS_MAX 1000U

typedef struct Machine {
    unsigned weight;
    bool epyc;
    unsigned sockets, nodes, l3s, cores, threads; /* each within the one before */
} Machine;

static const Machine machines[] = {
    { 10, false, 2, 1, 1, 8, 2 },  { 15, false, 2, 1, 1, 16, 2 }, { 10, false, 2, 1, 1, 24, 1 },
    { 10, false, 2, 1, 1, 32, 2 }, { 10, false, 2, 2, 1, 14, 2 }, { 10, false, 4, 1, 1, 18, 2 },
    { 10, true, 1, 1, 8, 8, 2 },   { 15, true, 2, 1, 4, 8, 2 },   { 10, true, 2, 2, 2, 6, 2 },
};

typedef struct Generator {
    HostSet set;
    uint64_t state;
    FILE *out;
    const Machine *machine;
    bool steady;
    unsigned partners_left; /* workloads that are still to join the current Together= group */
    unsigned n_together;
} Generator;

static double between(Generator *g, double low, double high) {
    g->state += UINT64_C(0x9e3779b97f4a7c15);
    return low + (high - low) * (double) (random_mix(g->state) >> 11) * 0x1p-53;
}

static double log_between(Generator *g, double low, double high) {
    return exp(between(g, log(low), log(high)));
}

static bool chance(Generator *g, double probability) {
    return between(g, 0, 1) < probability;
}

/* Each call draws one number, so that the text does not depend on the order in which a compiler takes arguments. */
static void put(Generator *g, const char *key, double value, int decimals, const char *unit) {
    fprintf(g->out, "%s=%.*f%s\n", key, decimals, value, unit);
}

static unsigned socket_cores(const Machine *m) {
    return m->nodes * m->l3s * m->cores;
}

static void write_host(Generator *g, uint64_t seed) {
    double pick = between(g, 0, 100);
    const Machine *m = machines;

    while (m < machines + ELEMENTSOF(machines) - 1 && (pick -= m->weight) >= 0)
        m++;
    g->machine = m;

    fprintf(g->out, "[Host]\nTopology=pack:%u ", m->sockets);
    if (m->nodes == 1)
        fprintf(g->out, "[numa] l3:%u", m->l3s);
    else if (m->epyc)
        fprintf(g->out, "group:%u [numa] l3:%u", m->nodes, m->l3s);
    else
        fprintf(g->out, "l3:1 group:%u [numa]", m->nodes);
    fprintf(g->out, " core:%u pu:%u\nProcessor=%s\n", m->cores, m->threads, m->epyc ? "epyc" : "intel");
    fprintf(g->out, "DurationSec=1h\nSeed=%" PRIu64 "\nNoise=10%%\nDrift=20%%\n", seed);
    if (g->set >= HOSTS_LASTING)
        fputs("LastingNoise=10%\n", g->out);
    put(g, "NodeMemory", 4.0 * m->l3s * m->cores, 0, "G");
    put(g, "Bandwidth", socket_cores(m) * between(g, 2.5, 5), 0, "G");
    put(g, "SMTYield", between(g, 15, 35), 0, "%");
    put(g, "SpreadSec", log_between(g, 1, 10), 1, "");
    put(g, "WarmUpSec", log_between(g, 0.3, 2), 1, "");
}

static WorkloadKind pick_kind(Generator *g) {
    double pick = between(g, 0, 100);

    return pick < 35   ? WORKLOAD_CLOSED_LOOP
           : pick < 70 ? WORKLOAD_FIXED_RATE
           : pick < 78 ? WORKLOAD_SPINNING
           : pick < 85 ? WORKLOAD_IDLE_POLLING
                       : WORKLOAD_BANDWIDTH_BOUND;
}

static void write_size(Generator *g, WorkloadKind kind, double cpus) {
    put(g, "Threads", fmax(kind == WORKLOAD_FIXED_RATE ? ceil(cpus * between(g, 2, 4)) : round(cpus), 2), 0, "");
    if (kind == WORKLOAD_FIXED_RATE)
        put(g, "Load", cpus * 0.8, 1, "");
    if (kind == WORKLOAD_IDLE_POLLING)
        put(g, "Load", cpus * between(g, 0.2, 0.7), 1, "");
}

static void write_sharing(Generator *g) {
    put(g, "Sharing", chance(g, 0.35) ? between(g, 0, 0.1) : log_between(g, 0.2, 8), 2, "");
}

static void write_role(Generator *g, bool last) {
    if (g->partners_left == 0 && !last && chance(g, 0.08)) {
        g->partners_left = 2;
        g->n_together++;
    }

    if (g->partners_left > 0) {
        g->partners_left--;
        fprintf(g->out, "Together=stack%u\nPartners=stack%u\n", g->n_together, g->n_together);
        put(g, "PartnerSharing", log_between(g, 0.3, 4), 2, "");
    } else if (chance(g, 0.15)) {
        unsigned cpus = socket_cores(g->machine) * g->machine->threads;
        unsigned socket = (unsigned) between(g, 0, g->machine->sockets);

        fputs("Policy=off\n", g->out);
        if (chance(g, 0.4))
            fprintf(g->out, "CPUAffinity=%u-%u\n", socket * cpus, (socket + 1) * cpus - 1);
    }
}

static void write_changes(Generator *g, const char *name, WorkloadKind kind, double cpus) {
    double pick = between(g, 0, 1);

    if (pick < 0.15 && kind != WORKLOAD_SPINNING) {
        put(g, "Burst", between(g, 1.5, 3), 1, "");
        put(g, "BurstSec", between(g, 3, 30), 0, "");
        put(g, "BurstEverySec", between(g, 60, 600), 0, "");
    } else if (pick >= 0.15 && pick < 0.25) {
        double run = round(log_between(g, 30, 300));

        put(g, "RunSec", run, 0, "");
        put(g, "EverySec", run * between(g, 1.5, 4), 0, "");
    } else if (pick >= 0.25 && pick < 0.5) {
        fprintf(g->out, "\n[Phase %s]\n", name);
        put(g, "AtSec", between(g, 600, 3000), 0, "");
        if (chance(g, 0.5))
            write_size(g, kind, cpus * log_between(g, 0.3, 3));
        else
            write_sharing(g);
    }
}

/* Draws from a copy of the generator, so that the rest of the host is as in the other sets. */
static void write_hardships(const Generator *original) {
    Generator g = *original;

    g.state = random_mix(g.state);
    if (chance(&g, 0.3)) {
        put(&g, "CycleSec", log_between(&g, 8, 120), 0, "");
        put(&g, "SpeedDip", between(&g, 0, 30), 0, "%");
        put(&g, "LoadDip", between(&g, 0, 50), 0, "%");
    }
    if (chance(&g, 0.5))
        put(&g, "ProgressSec", log_between(&g, 2, 60), 0, "");
    if (chance(&g, 0.4))
        put(&g, "EvictedMisses", log_between(&g, 0.5, 8), 1, "");
}

static void write_workload(Generator *g, unsigned index, double cpus, bool last) {
    static const char *const kinds[N_WORKLOAD_KINDS] = { "closed-loop", "fixed-rate", "spinning", "idle-polling",
                                                         "bandwidth-bound" };
    WorkloadKind kind = pick_kind(g);
    _cleanup_free_ char *name = xasprintf("%s-%u.service", kinds[kind], index);

    fprintf(g->out, "\n[Workload %s]\nKind=%s\n", name, kinds[kind]);
    write_size(g, kind, cpus);
    write_sharing(g);
    put(g, "Stall", chance(g, 0.1) ? 0 : between(g, 30, 100), 0, "%");
    put(g, "ReadShare", between(g, 10, 90), 0, "%");
    put(g, "Misses", log_between(g, 0.1, 3), 2, "");
    if (chance(g, 0.25))
        put(g, "CrowdedMisses", log_between(g, 0.5, 8), 1, "");
    put(g, "PrivateShare", between(g, 30, 100), 0, "%");
    put(g, "Memory", 1024 * cpus * log_between(g, 0.05, 2), 0, "M");
    put(g, "TurnoverSec", log_between(g, 2, 120), 0, "min");
    if (chance(g, 0.35))
        fputs("ProgressFile=/run/progress\n", g->out);
    if (g->set == HOSTS_HARD)
        write_hardships(g);
    write_role(g, last);
    if (!g->steady)
        write_changes(g, name, kind, cpus);
}

char *host_generate(HostSet set, uint64_t seed, unsigned n_workloads) {
    Generator g = { .set = set, .state = random_mix(seed), .steady = host_is_steady(seed) };
    double weights[WORKLOADS_MAX], total = 0, busy_cpus;
    char *text = NULL;
    size_t size;

    g.out = allocated(open_memstream(&text, &size));
    write_host(&g, seed);
    busy_cpus = g.machine->sockets * socket_cores(g.machine) * between(&g, 0.2, 1.1);
    n_workloads = n_workloads > 0 ? MIN(n_workloads, WORKLOADS_MAX) : (unsigned) between(&g, 3, 13);

    for (unsigned i = 0; i < n_workloads; i++) {
        weights[i] = log_between(&g, 1, 12);
        total += weights[i];
    }
    for (unsigned i = 0; i < n_workloads; i++)
        write_workload(&g, i, busy_cpus * weights[i] / total, i + 1 == n_workloads);
    (void) fclose(g.out);
    return allocated(text);
}

Scenario *host_scenario(HostSet set, uint64_t seed, unsigned n_workloads) {
    _cleanup_free_ char *text = host_generate(set, seed, n_workloads), *error = NULL;
    Scenario *s;

    if (scenario_parse("generated", text, strlen(text), &s, &error) < 0) {
        fprintf(stderr, "Seed %" PRIu64 ": %s\n", seed, error);
        abort();
    }
    return s;
}
