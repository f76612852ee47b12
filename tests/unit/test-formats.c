/* Files as each release stored them, kept in tests/formats/VERSION/, must open in every later one. Never edit those. */
#include <fcntl.h>

#include "base/fileio.h"
#include "sim/simulation.h"
#include "test.h"

#define UNDO_FILE "undo-8a0e4c4aa40d7662.json"

typedef struct Fixture {
    Scenario *scenario;
    Simulation *sim;
} Fixture;

static char *fixture_path(const char *name) {
    return xasprintf("%s/tests/formats/%s", getenv("top_srcdir"), name);
}

static int set_up(void **state) {
    _cleanup_free_ char *path = fixture_path("1/host.ini"), *error = NULL;
    Fixture *f = *state = xcalloc(1, sizeof(Fixture));

    assert_int_equal(scenario_load(path, &f->scenario, &error), 0);
    f->sim = simulation_new(f->scenario);
    return 0;
}

static int tear_down(void **state) {
    Fixture *f = *state;

    simulation_free(f->sim);
    scenario_free(f->scenario);
    free(f);
    return 0;
}

/* With `text`, stores that in place of the released file. */
static void put_in_store(Fixture *f, Store store, const char *name, const char *text) {
    _cleanup_free_ char *path = fixture_path(name), *released = NULL;

    assert_int_equal(read_file_at(AT_FDCWD, path, MIB, &released, NULL), 0);
    VECTOR_PUSH(f->sim->host->stores[store], (StoredFile){ xstrdup(basename(path)), xstrdup(text ? text : released) });
}

static bool is_stored(const Fixture *f, Store store, const char *name) {
    VECTOR_FOREACH(file, f->sim->host->stores[store])
        if (streq(file->name, name))
            return true;
    return false;
}

static void assert_state(const Fixture *f, const char *name, const char *state) {
    _cleanup_json_ json_t *status = engine_status(f->sim->engine, name);

    assert_string_equal(
        json_string_value(json_object_get(json_array_get(json_object_get(status, "groups"), 0), "state")), state);
}

static void test_verdicts_and_holds(void **state) {
    Fixture *f = *state;

    put_in_store(f, STORE_PERSISTENT, "1/verdicts.json", NULL);
    put_in_store(f, STORE_PERSISTENT, "1/holds.json", NULL);
    simulation_run(f->sim, 8 * USEC_PER_SEC);
    assert_state(f, "app.service", "placed");
    assert_state(f, "batch.service", "held");
}

/* test-upgrade undoes the record of version 1, which describes unit properties. */
static void test_undo_record(void **state) {
    Fixture *f = *state;
    const SimUnit *unit = &f->sim->world->units.items[0];

    /* This neighbour keeps the controller on, so that only the record can free the unit. */
    sim_unit_set_property(&f->sim->world->units, &f->sim->world->units.items[1], RESOURCE_CPUS,
                          f->sim->world->units.inherited[RESOURCE_CPUS], false);
    put_in_store(f, STORE_PERSISTENT, "1/verdicts.json", NULL);
    simulation_run(f->sim, 15 * USEC_PER_SEC);
    assert_true(is_stored(f, STORE_RUNTIME, UNDO_FILE));
    assert_bitmap(unit->cpusets[RESOURCE_CPUS].effective, "0-3");
    assert_bitmap(unit->cpusets[RESOURCE_MEMS].effective, "0");

    /* Swap the record that was just written for the released one. */
    assert_int_equal(sim_host_save(&f->sim->host->host, STORE_RUNTIME, UNDO_FILE, NULL), 0);
    put_in_store(f, STORE_RUNTIME, "2/" UNDO_FILE, NULL);
    f->sim->host->crashed = true;
    assert_true(simulation_shut_down(f->sim));
    assert_int_equal(f->sim->host->stores[STORE_RUNTIME].n, 0);
    assert_bitmap(unit->cpusets[RESOURCE_CPUS].effective, "0-7");
    assert_bitmap(unit->cpusets[RESOURCE_MEMS].effective, "0-1");
}

static void test_damaged_files_are_set_aside(void **state) {
    Fixture *f = *state;

    put_in_store(f, STORE_PERSISTENT, "1/verdicts.json", "{\"version\": 1, \"ker");
    put_in_store(f, STORE_PERSISTENT, "1/holds.json", "");
    simulation_run(f->sim, 20 * USEC_PER_SEC);
    assert_true(is_stored(f, STORE_PERSISTENT, "damaged-verdicts.json"));
    assert_true(is_stored(f, STORE_PERSISTENT, "damaged-holds.json"));
    assert_state(f, "app.service", "held");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_verdicts_and_holds, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_undo_record, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_damaged_files_are_set_aside, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
