/* Scores the policies over seeded hosts. docs/simulator.md defines the measures. */
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "config/value.h"
#include "sim/score.h"
#include "sim/simulation.h"
#include "tests/bench/hosts.h"

#define SHOWN 10
#define TIMED_HOSTS 10
#define MOST_HOURS 168

static const char usage[] =
    "Usage: bench-policies [--set SET] [--first SEED] [--hosts N] [--hours N] [--config FILE]\n"
    "       bench-policies [--set SET] --show SEED\n"
    "\n"
    "Simulates an hour of each of N seeded hosts, 1,000 from seed 1 by default, and prints the\n"
    "measures and the worst seeds. --show prints a seed's scenario, for `huddlectl simulate`.\n"
    "SET is standard (the default), lasting or hard.\n";

static const char *const set_names[N_HOST_SETS] = { "standard", "lasting", "hard" };

typedef struct Options {
    HostSet set;
    uint64_t first, hosts, hours;
    const char *config_path;
} Options;

/* One of the worst of something. */
typedef struct Case {
    double badness;
    char *text;
} Case;

typedef VECTOR(Case) Cases;

typedef struct Totals {
    double gain[N_PROCESSORS][N_STRATEGIES];
    double worst_host;
    uint64_t worst_seed;
    size_t losing_hosts, wholes, wholes_slower_5; /* a whole is a Together= group, or a workload that is in none */
    size_t hosts, epochs, epochs_beyond_search, oom_kills;
    size_t workloads, slower_2, slower_5, managed, managed_2, managed_5, best_2, pin_2;
    size_t judged, later_moves, restless;
    Cases missed, harmed, moved;
    json_t *missed_by_rule;
} Totals;

static int compare_cases(const void *a, const void *b) {
    const Case *x = a, *y = b;

    return x->badness != y->badness ? (x->badness < y->badness ? 1 : -1) : strcmp(x->text, y->text);
}

static void print_cases(const char *title, Cases *cases) {
    VECTOR_SORT(*cases, compare_cases);
    printf("\n%s\n", title);
    VECTOR_FOREACH(c, *cases) {
        if (c - cases->items < SHOWN)
            printf("  %s\n", c->text);
        free(c->text);
    }
    free(cases->items);
}

static void count_workload(Totals *t, uint64_t seed, const Simulation *sim, const Score *score, size_t i) {
    const Workload *w = &sim->scenario->workloads.items[i];
    const double *gain = score->workloads[i].gain;
    bool moved = sim->host->probes[i].moves > 0, slower_2 = gain[STRATEGY_HUDDLE] < -0.02,
         slower_5 = gain[STRATEGY_HUDDLE] < -0.05;
    unsigned moves = simulation_later_moves(sim, i);

    t->workloads++;
    t->slower_2 += slower_2;
    t->slower_5 += slower_5;
    t->managed += moved;
    t->managed_2 += moved && slower_2;
    t->managed_5 += moved && slower_5;
    t->best_2 += gain[STRATEGY_BEST] < -0.02;
    t->pin_2 += gain[STRATEGY_PIN] < -0.02;
    t->oom_kills += sim->world->processes[i].oom_kills;
    if (slower_2)
        VECTOR_PUSH(t->harmed, (Case){ -gain[STRATEGY_HUDDLE],
                                       xasprintf("seed %-4" PRIu64 " %-28s %+.1f%%, %s after %u moves", seed, w->name,
                                                 100 * gain[STRATEGY_HUDDLE],
                                                 w->settings.policy == POLICY_OFF ? "unmanaged"
                                                                                  : state_names[sim->tracks[i].state],
                                                 sim->host->probes[i].moves) });

    if (!host_is_steady(seed) || w->group != i || sim->tracks[i].verdict_usec == UINT64_MAX)
        return;
    t->judged++;
    t->later_moves += moves;
    t->restless += moves > 2;
    if (moves > 2)
        VECTOR_PUSH(t->moved, (Case){ moves, xasprintf("seed %-4" PRIu64 " %-28s %u moves", seed, w->name, moves) });
}

static void count_whole(Totals *t, const Scenario *s, const Score *score, size_t group) {
    double gained = 0, cpus = 0;

    for (size_t i = group; i < s->workloads.n; i++)
        if (s->workloads.items[i].group == group) {
            gained += score->workloads[i].gain[STRATEGY_HUDDLE] * score->workloads[i].cpus;
            cpus += score->workloads[i].cpus;
        }
    t->wholes += s->workloads.items[group].group == group;
    t->wholes_slower_5 += gained < -0.05 * cpus;
}

/* Books what each workload fell short by under the rule that last decided for it. */
static void blame(Totals *t, const Simulation *sim, const Score *score) {
    const Scenario *s = sim->scenario;
    double cpus = 0;

    for (size_t i = 0; i < s->workloads.n; i++)
        cpus += score->workloads[i].cpus;
    VECTOR_FOREACH(w, s->workloads) {
        const WorkloadScore *own = &score->workloads[w - s->workloads.items];
        _cleanup_json_ json_t *status =
            engine_status(sim->engine, w->settings.together[0] ? w->settings.together : w->name);
        const char *rule =
            json_string_value(json_object_get(json_array_get(json_object_get(status, "groups"), 0), "rule"));
        double missed = (own->gain[STRATEGY_BEST] - own->gain[STRATEGY_HUDDLE]) * own->cpus / cpus;

        rule = rule ? rule : w->settings.policy == POLICY_OFF ? "(unmanaged)" : "(not running)";
        (void) json_object_set_new(t->missed_by_rule, rule,
                                   json_real(json_real_value(json_object_get(t->missed_by_rule, rule)) + missed));
    }
}

static int configure(Scenario *s, const char *path) {
    _cleanup_free_ char *error = NULL;
    Config *config;

    if (path && (config_load(NULL, path, &config, &error) < 0 || scenario_configure(s, config, &error) < 0))
        return log_error_errno(-EINVAL, "%s", error);
    return 0;
}

static int run_host(Totals *t, uint64_t seed, const Options *o) {
    _cleanup_(scenario_freep) Scenario *s = host_scenario(o->set, seed, 0);
    int r = configure(s, o->config_path);

    if (r < 0)
        return r;
    s->duration_usec = o->hours * USEC_PER_HOUR;

    _cleanup_(simulation_freep) Simulation *sim = simulation_new(s);
    simulation_run(sim, s->duration_usec);
    _cleanup_(score_clear) Score score = score_compare(sim->world);

    t->hosts++;
    t->epochs += scenario_epochs(s);
    t->epochs_beyond_search += score.epochs_beyond_search;
    for (Strategy k = 0; k < N_STRATEGIES; k++)
        t->gain[s->processor][k] += score.gain[k];
    t->losing_hosts += score.gain[STRATEGY_HUDDLE] <= -0.01;
    if (t->hosts == 1 || score.gain[STRATEGY_HUDDLE] < t->worst_host) {
        t->worst_host = score.gain[STRATEGY_HUDDLE];
        t->worst_seed = seed;
    }
    for (size_t i = 0; i < s->workloads.n; i++) {
        count_workload(t, seed, sim, &score, i);
        count_whole(t, s, &score, i);
    }
    blame(t, sim, &score);
    VECTOR_PUSH(t->missed, (Case){ score.gain[STRATEGY_BEST] - score.gain[STRATEGY_HUDDLE],
                                   xasprintf("seed %-4" PRIu64 " %+.1f%% of %+.1f%% on %s", seed,
                                             100 * score.gain[STRATEGY_HUDDLE], 100 * score.gain[STRATEGY_BEST],
                                             s->topology_input) });
    return 0;
}

static double cpu_sec(void) {
    return usec_to_sec(clock_usec(CLOCK_PROCESS_CPUTIME_ID));
}

static void print_speed(void) {
    double slowest = 0, slowest_compared = 0;

    for (uint64_t seed = 1; seed <= TIMED_HOSTS; seed++) {
        _cleanup_(scenario_freep) Scenario *s = host_scenario(HOSTS_STANDARD, seed, 50);
        double start = cpu_sec();

        VECTOR_FOREACH(w, s->workloads) {
            w->settings.policy = POLICY_AUTO;
            w->settings.together[0] = '\0';
            w->group = (size_t) (w - s->workloads.items);
        }

        _cleanup_(simulation_freep) Simulation *sim = simulation_new(s);
        simulation_run(sim, s->duration_usec);
        slowest = fmax(slowest, cpu_sec() - start);
        _cleanup_(score_clear) Score score = score_compare(sim->world);
        slowest_compared = fmax(slowest_compared, cpu_sec() - start);
    }
    printf("CPU time for an hour of 50 groups     %.2f s, or %.2f s with the comparisons; the slowest of %d hosts\n",
           slowest, slowest_compared, TIMED_HOSTS);
}

static double percent(double part, double whole) {
    return whole > 0 ? 100 * part / whole : 0;
}

static void print_measures(const Totals *t, const Options *o) {
    const double *intel = t->gain[PROCESSOR_INTEL], *epyc = t->gain[PROCESSOR_EPYC];
    double mean[N_STRATEGIES], workloads = (double) t->workloads;

    for (Strategy k = 0; k < N_STRATEGIES; k++)
        mean[k] = percent(intel[k] + epyc[k], (double) t->hosts);

    printf("Simulated: %zu %s hosts, %zu workloads, %" PRIu64 " h each, in %.0f s of CPU time\n\n", t->hosts,
           set_names[o->set], t->workloads, o->hours, cpu_sec());
    printf("Share of the best-in-hindsight gain   %.1f%% (Intel %.1f%%, EPYC %.1f%%)\n",
           percent(mean[STRATEGY_HUDDLE], mean[STRATEGY_BEST]), percent(intel[STRATEGY_HUDDLE], intel[STRATEGY_BEST]),
           percent(epyc[STRATEGY_HUDDLE], epyc[STRATEGY_BEST]));
    printf("  mean gain: Huddle %+.2f%%, pinning everything %+.2f%%, best in hindsight %+.2f%%\n",
           mean[STRATEGY_HUDDLE], mean[STRATEGY_PIN], mean[STRATEGY_BEST]);
    printf("  Huddle beat the search in %.1f%% of the epochs\n",
           percent((double) t->epochs_beyond_search, (double) t->epochs));
    printf("Workloads more than 2%% slower         %.2f%% (%zu), %zu of them beyond 5%%\n",
           percent((double) t->slower_2, workloads), t->slower_2, t->slower_5);
    printf("  of the %zu that Huddle ever moved: %zu, %zu of them beyond 5%%\n", t->managed, t->managed_2,
           t->managed_5);
    printf("  when pinning everything %.2f%%, with the best in hindsight %.2f%%\n",
           percent((double) t->pin_2, workloads), percent((double) t->best_2, workloads));
    printf("The same beyond 5%%, Together= as one  %.2f%% (%zu)\n",
           percent((double) t->wholes_slower_5, (double) t->wholes), t->wholes_slower_5);
    printf("Hosts that lose 1%% in all             %zu; the worst, seed %" PRIu64 ", gains %+.1f%%\n", t->losing_hosts,
           t->worst_seed, 100 * t->worst_host);
    printf("Moves after the first verdict         %.2f a group in a steady hour; %zu of %zu groups had more than 2 in "
           "all\n",
           percent((double) t->later_moves, (double) (t->judged * o->hours)) / 100, t->restless, t->judged);
    printf("OOM kills                             %zu\n", t->oom_kills);
}

static void print_blame(const Totals *t) {
    double best = t->gain[PROCESSOR_INTEL][STRATEGY_BEST] + t->gain[PROCESSOR_EPYC][STRATEGY_BEST];
    Cases cases = { 0 };
    const char *rule;
    json_t *missed;

    json_object_foreach(t->missed_by_rule, rule, missed)
        VECTOR_PUSH(cases, (Case){ json_real_value(missed),
                                   xasprintf("%-16s %.1f%%", rule, percent(json_real_value(missed), best)) });
    print_cases("Share of the best gain missed, by the rule that applied at the end", &cases);
}

static int run(const Options *o) {
    _cleanup_json_ json_t *missed_by_rule = json_object();
    Totals totals = { .missed_by_rule = missed_by_rule };

    for (uint64_t i = 0; i < o->hosts; i++)
        if (run_host(&totals, o->first + i, o) < 0)
            return EXIT_FAILURE;

    print_measures(&totals, o);
    print_speed();
    print_blame(&totals);
    print_cases("Most gain missed", &totals.missed);
    print_cases("Most slowed", &totals.harmed);
    print_cases("Most moved", &totals.moved);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        { "first", required_argument, NULL, 'f' },  { "hosts", required_argument, NULL, 'n' },
        { "config", required_argument, NULL, 'c' }, { "show", required_argument, NULL, 's' },
        { "set", required_argument, NULL, 'S' },    { "hours", required_argument, NULL, 'H' },
        { "help", no_argument, NULL, 'h' },         { 0 },
    };
    _cleanup_free_ char *error = NULL, *text = NULL;
    Options o = { .first = 1, .hosts = 1000, .hours = 1 };
    int set = HOSTS_STANDARD;
    bool show = false;

    for (int c; (c = getopt_long(argc, argv, "h", options, NULL)) >= 0;) {
        if (c == 'h' || c == '?') {
            fputs(usage, c == 'h' ? stdout : stderr);
            return c == 'h' ? EXIT_SUCCESS : 2;
        }
        show |= c == 's';
        if (c == 'c')
            o.config_path = optarg;
        else if (c == 'S')
            set = name_lookup(set_names, N_HOST_SETS, optarg);
        else if (value_parse_count(optarg, c == 'n' ? &o.hosts : c == 'H' ? &o.hours : &o.first, &error) < 0) {
            log_error("%s", error);
            return 2;
        }
    }
    if (optind < argc || set < 0 || o.hours < 1 || o.hours > MOST_HOURS) {
        fputs(usage, stderr);
        return 2;
    }

    o.set = (HostSet) set;
    if (!show)
        return run(&o);
    text = host_generate(o.set, o.first, 0);
    fputs(text, stdout);
    return EXIT_SUCCESS;
}
