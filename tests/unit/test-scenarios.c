/* Runs every tests/scenarios/NAME.ini with several seeds and checks the expectations in its comments:
 *
 *     #? 2min db.service state=placed width=8 gain>0.1
 *
 * docs/simulator.md lists the quantities that can be asked for. $SEEDS says how many seeds to try. */
#include <glob.h>
#include <inttypes.h>
#include <math.h>

#include "base/log.h"
#include "config/value.h"
#include "sim/score.h"
#include "sim/simulation.h"
#include "test.h"

static char *json_quantity(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);

    if (json_is_boolean(value))
        return xstrdup(json_is_true(value) ? "yes" : "no");
    return json_is_number(value) ? xasprintf("%g", json_number_value(value))
                                 : xstrdup(json_is_string(value) ? json_string_value(value) : "none");
}

/* What `huddlectl explain` would say. NULL for a quantity of another sort. */
static char *status_quantity(const Simulation *sim, const Workload *w, const char *quantity) {
    _cleanup_json_ json_t *status = NULL;
    const json_t *group;

    assert_non_null(sim->engine);
    status = engine_status(sim->engine, w->settings.together[0] ? w->settings.together : w->name);
    group = json_array_get(json_object_get(status, "groups"), 0);

    /* A group that is missing must not pass for one that has no domain or no gain. */
    if (!group)
        return xstrdup("no such group");

    if (streq(quantity, "domain"))
        return json_quantity(json_object_get(group, "domain"), "kind");
    if (streq(quantity, "domain-cpus"))
        return json_quantity(json_object_get(group, "domain"), "cpus");
    if (streq(quantity, "gain"))
        return json_quantity(json_object_get(group, "gain"), "value");
    if (streq(quantity, "uncertainty") || streq(quantity, "source") || streq(quantity, "of"))
        return json_quantity(json_object_get(group, "gain"), quantity);
    return json_object_get(group, quantity) ? json_quantity(group, quantity) : NULL;
}

static char *set_quantity(hwloc_const_bitmap_t set, hwloc_const_bitmap_t all) {
    return hwloc_bitmap_iszero(set) ? xstrdup("none") : bitmap_equal(set, all) ? xstrdup("all") : bitmap_format(set);
}

/* How many other confined workloads have a CPU in common with this one. */
static unsigned count_neighbours(const SimUnits *units, size_t i) {
    unsigned n = 0;

    for (size_t j = 0; j < units->n; j++) {
        hwloc_const_bitmap_t cpus = units->items[j].cpusets[RESOURCE_CPUS].effective;

        n += j != i && !bitmap_equal(cpus, units->inherited[RESOURCE_CPUS]) &&
             hwloc_bitmap_intersects(cpus, units->items[i].cpusets[RESOURCE_CPUS].effective);
    }
    return n;
}

/* The share of its memory that lies on the nodes of its CPUs. */
static double local_share(const World *world, size_t i) {
    const Job *job = &world->model->jobs[i];
    uint64_t nodes = 0;
    double share = 0;

    for (unsigned c = 0; c < job->pool->n_cells; c++)
        nodes |= UINT64_C(1) << world->model->layout->cells[job->pool->cells[c]].node;
    for (unsigned n = 0; n < world->model->layout->n_nodes; n++)
        share += node_bit(nodes, n) ? job->memory[n] : 0;
    return share;
}

/* The share of its memory that the fullest node has free. */
static double least_free_share(const World *world) {
    double least = 1;

    for (unsigned n = 0; n < world->model->layout->n_nodes; n++)
        least = MIN(least, 1 - world->memory.used[n] / world->memory.total[n]);
    return least;
}

static double true_gain(const Simulation *sim, size_t i) {
    assert_true(sim->now_usec >= sim->scenario->duration_usec);

    _cleanup_(score_clear) Score score = score_compare(sim->world);
    return score.workloads[i].gain[STRATEGY_HUDDLE];
}

static double added_wait(const Simulation *sim, size_t i) {
    assert_true(sim->now_usec >= sim->scenario->duration_usec);

    _cleanup_(score_clear) Score score = score_compare(sim->world);
    return score.workloads[i].wait_sec - score.workloads[i].unplaced_wait_sec;
}

static unsigned count_trials(const Simulation *sim) {
    unsigned n = 0;

    for (size_t i = 0; i < sim->scenario->workloads.n; i++)
        n += sim->tracks[i].state == STATE_TRIAL;
    return n;
}

/* What is really so on the modelled host. NULL for a quantity of another sort. */
static char *world_quantity(const Simulation *sim, size_t i, const char *quantity) {
    const SimUnits *units = &sim->world->units;
    const SimCpuset *cpus = &units->items[i].cpusets[RESOURCE_CPUS], *mems = &units->items[i].cpusets[RESOURCE_MEMS];
    const struct {
        const char *name;
        double value;
    } figures[] = {
        { "width", hwloc_bitmap_weight(cpus->effective) },
        { "neighbours", count_neighbours(units, i) },
        { "local", local_share(sim->world, i) },
        { "moves", sim->host->probes[i].moves },
        { "widenings", sim->host->probes[i].spills },
        { "later-moves", simulation_later_moves(sim, i) },
        { "confined-starts", sim->world->processes[i].confined_starts },
        { "gigabytes", sim->world->processes[i].bytes / (double) GIB },
        { "moved-gigabytes", sim->world->processes[i].moved_bytes / (double) GIB },
        { "node-free", least_free_share(sim->world) },
        { "writes", (double) sim->host->writes },
        { "records", (double) sim->host->stores[STORE_RUNTIME].n },
        { "trials", count_trials(sim) },
    };

    ARRAY_FOREACH(figure, figures)
        if (streq(quantity, figure->name))
            return xasprintf("%g", figure->value);
    if (streq(quantity, "true-gain"))
        return xasprintf("%g", true_gain(sim, i));
    if (streq(quantity, "added-wait"))
        return xasprintf("%g", added_wait(sim, i));
    if (streq(quantity, "cpus"))
        return set_quantity(cpus->effective, units->inherited[RESOURCE_CPUS]);
    if (streq(quantity, "mems"))
        return set_quantity(mems->effective, units->inherited[RESOURCE_MEMS]);
    if (streq(quantity, "property"))
        return set_quantity(cpus->property, NULL);
    if (streq(quantity, "anchored"))
        return xstrdup(units->anchored ? "yes" : "no");
    return NULL;
}

/* "a|b" allows either. */
static bool is_among(const char *value, const char *choices) {
    _cleanup_free_ char *all = xasprintf("|%s|", choices), *one = xasprintf("|%s|", value);

    return strstr(all, one);
}

static bool check_quantity(const Simulation *sim, size_t i, char *expectation, char **ret_found) {
    char *sign = strpbrk(expectation, "=<>~"), *end;
    _cleanup_free_ char *quantity = NULL;
    double number, limit;

    assert_non_null(sign);
    quantity = xasprintf("%.*s", (int) (sign - expectation), expectation);
    *ret_found = world_quantity(sim, i, quantity);
    if (!*ret_found)
        *ret_found = status_quantity(sim, &sim->scenario->workloads.items[i], quantity);
    if (!*ret_found) {
        *ret_found = xstrdup("no such quantity");
        return false;
    }

    if (*sign == '~')
        return strstr(*ret_found, sign + 1);
    if (*sign == '=')
        return is_among(*ret_found, sign + 1);
    limit = strtod(sign + 1, &end);
    assert_true(end > sign + 1 && *end == '\0');
    number = strtod(*ret_found, &end);
    return end > *ret_found && *end == '\0' && (*sign == '<' ? number < limit : number > limit);
}

/* Returns how many of the line's expectations are false. */
static unsigned check_line(Simulation *sim, char *line) {
    const char *time = strsep(&line, " "), *name = strsep(&line, " ");
    _cleanup_free_ char *error = NULL;
    unsigned failures = 0;
    uint64_t at_usec;
    size_t i;

    assert_non_null(line);
    assert_int_equal(value_parse_duration(time, &at_usec, &error), 0);
    assert_true(at_usec + TICK_USEC / 2 >= sim->now_usec);
    i = scenario_find(sim->scenario, name);
    assert_true(i != SIZE_MAX);

    /* Halfway to the next tick, what was decided at this one has been carried out. */
    simulation_run(sim, at_usec + TICK_USEC / 2);
    for (char *expectation; (expectation = strsep(&line, " "));) {
        _cleanup_free_ char *found = NULL;

        if (check_quantity(sim, i, expectation, &found))
            continue;
        print_error("seed %" PRIu64 ", %s, %s: expected %s, found %s\n", sim->scenario->seed, time, name, expectation,
                    found);
        failures++;
    }
    return failures;
}

/* Whatever else a scenario shows, nobody is killed and nothing is left behind. */
static void check_ending(Simulation *sim) {
    simulation_run(sim, sim->scenario->duration_usec);
    assert_true(simulation_shut_down(sim));
    for (size_t i = 0; i < sim->world->units.n; i++)
        assert_int_equal(sim->world->processes[i].oom_kills, 0);
}

static unsigned run_seed(const Scenario *s, const char *text) {
    _cleanup_(simulation_freep) Simulation *sim = simulation_new(s);
    _cleanup_free_ char *copy = xstrdup(text);
    unsigned failures = 0, lines = 0;

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        if (startswith(line, "#? ")) {
            failures += check_line(sim, line + strlen("#? "));
            lines++;
        }
    assert_true(lines > 0);
    check_ending(sim);
    return failures;
}

static void test_scenario(void **state) {
    const char *path = *state, *seeds = getenv("SEEDS");
    _cleanup_(scenario_freep) Scenario *s = NULL;
    _cleanup_free_ char *text = NULL, *error = NULL;
    uint64_t n_seeds = seeds ? strtoull(seeds, NULL, 10) : 3;
    unsigned failures = 0;
    size_t size;

    if (reader_load(path, &text, &size, &error) < 0 || scenario_parse(path, text, size, &s, &error) < 0) {
        fail_msg("%s", error);
        return;
    }
    assert_int_not_equal(n_seeds, 0);
    for (s->seed = 1; s->seed <= n_seeds; s->seed++)
        failures += run_seed(s, text);
    assert_int_equal(failures, 0);
}

/* Runs the files that are named, or else all. */
int main(int argc, char **argv) {
    const char *top = getenv("top_srcdir");
    _cleanup_free_ char *pattern = xasprintf("%s/tests/scenarios/*.ini", top ? top : ".");
    _cleanup_(globfree) glob_t found = { 0 };
    char **paths = argv + 1;
    size_t n = (size_t) argc - 1;

    log_set_level(LOG_WARNING);

    if (n == 0) {
        if (glob(pattern, 0, NULL, &found) != 0) {
            print_error("Nothing matches %s.\n", pattern);
            return EXIT_FAILURE;
        }
        paths = found.gl_pathv;
        n = found.gl_pathc;
    }

    _cleanup_free_ struct CMUnitTest *tests = xcalloc(n, sizeof(*tests));
    for (size_t i = 0; i < n; i++)
        tests[i] = (struct CMUnitTest){ basename(paths[i]), test_scenario, .initial_state = paths[i] };
    return _cmocka_run_group_tests("scenarios", tests, n, NULL, NULL) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
