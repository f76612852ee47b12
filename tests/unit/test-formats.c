/* Files as each release stored them, kept in tests/formats/VERSION/, must open in every later one. Never edit those. */
#include <fcntl.h>

#include "base/fileio.h"
#include "recording/codec.h"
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

/* What the host calls app.service, as if a runtime had made it. */
static struct {
    const HostCalls *real;
    HostCalls calls;
    char name[32], lasting[32], cgroup[32];
} renamed;

static void refresh_and_rename(Host *host, uint64_t now_usec) {
    renamed.real->refresh(host, now_usec);
    VECTOR_FOREACH(m, host->members)
        if (streq((*m)->target.unit, "app.service")) {
            (*m)->name = renamed.name;
            (*m)->names = (MemberNames){ .lasting = renamed.lasting, .cgroup = renamed.cgroup };
        }
}

/* A trial takes longer than this waits, so only a verdict can have the group placed. */
static void assert_state_as(Fixture *f, const char *name, const char *lasting, const char *cgroup, const char *state) {
    f->sim->host->host.members_revision++;
    snprintf(renamed.name, sizeof(renamed.name), "%s", name);
    snprintf(renamed.lasting, sizeof(renamed.lasting), "%s", lasting);
    snprintf(renamed.cgroup, sizeof(renamed.cgroup), "%s", cgroup);
    simulation_run(f->sim, f->sim->now_usec + 10 * USEC_PER_SEC);
    assert_state(f, name, state);
}

static void test_verdict_passes_to_a_pod_and_its_successors(void **state) {
    _cleanup_free_ char *stored = NULL;
    Fixture *f = *state;

    renamed.real = f->sim->host->host.calls;
    renamed.calls = *renamed.real;
    renamed.calls.refresh = refresh_and_rename;
    f->sim->host->host.calls = &renamed.calls;
    put_in_store(f, STORE_PERSISTENT, "1/verdicts.json", NULL);

    assert_state_as(f, "pod:shop/app-1", "pod:shop/app", "app.service", "placed");
    assert_state_as(f, "pod:shop/app-2", "pod:shop/app", "second.slice", "placed");
    assert_int_equal(renamed.real->load(&f->sim->host->host, STORE_PERSISTENT, "verdicts.json", &stored), 0);
    assert_non_null(strstr(stored, "\"pod:shop/app\""));
    assert_null(strstr(stored, "app-1"));
    assert_state_as(f, "pod:shop/other-1", "pod:shop/other", "third.slice", "trial");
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

/* The line of a recording's first interval. */
static json_t *first_frame(const char *name) {
    _cleanup_free_ char *path = fixture_path(name), *text = NULL;
    json_t *frame;

    assert_int_equal(read_file_at(AT_FDCWD, path, MIB, &text, NULL), 0);
    frame = json_loads(strchr(text, '\n'), JSON_DISABLE_EOF_CHECK, NULL);
    assert_non_null(frame);
    return frame;
}

static void assert_covers(const OptionTable *table, json_t *recorded) {
    _cleanup_free_ void *object = xcalloc(1, MAX(sizeof(Settings), sizeof(Limits)));
    size_t n_known = 0;

    assert_int_equal(codec_decode_options(table, recorded, object), 0);
    for (const Option *o = table->options; o < table->options + table->n; o++)
        if (o->stored && json_object_get(recorded, o->stored))
            n_known++;
        else if (o->stored && !o->unrecorded)
            fail_msg("Old recordings lack %s=. Give its row in settings.def an .unrecorded value.", o->key);

    /* Otherwise a stored name has been changed or dropped. */
    assert_int_equal(n_known, json_object_size(recorded));
}

static void test_every_setting_has_a_value_in_old_recordings(_unused_ void **state) {
    static const char *const names[] = { "1/recording", "2/recording" };

    ARRAY_FOREACH(name, names) {
        _cleanup_json_ json_t *frame = first_frame(*name);

        assert_covers(&limits_table, json_object_get(frame, "limits"));
        assert_covers(&settings_table,
                      json_object_get(json_array_get(json_object_get(frame, "groups"), 0), "settings"));
    }
}

static void test_new_setting_is_not_given_its_default(_unused_ void **state) {
    const Option row = { "Thresholds",     "New",           &type_percent,       OPTION_FIELD(Settings, min_gain),
                         .fallback = "3%", .stored = "new", .unrecorded = "100%" };
    _cleanup_json_ json_t *old = json_object(), *recent = json_pack("{sf}", "new", 0.5);
    Settings settings = { 0 };

    assert_int_equal(codec_decode_options(&(OptionTable){ &row, 1 }, old, &settings), 0);
    assert_near(settings.min_gain, 1, 1e-12);
    assert_int_equal(codec_decode_options(&(OptionTable){ &row, 1 }, recent, &settings), 0);
    assert_near(settings.min_gain, 0.5, 1e-12);
}

static void test_annotated_settings(_unused_ void **state) {
    static const Setting version_1_order[] = {
        SETTING_POLICY,
        SETTING_GROUP_BY,
        SETTING_TOGETHER,
        SETTING_DOMAIN,
        SETTING_MEMORY_PLACEMENT,
        SETTING_PROGRESS_FILE,
        SETTING_CONSOLIDATE_ABOVE,
        SETTING_SUSTAIN,
        SETTING_COUNT_READS,
        SETTING_RELEASE_BELOW,
        SETTING_DWELL,
        SETTING_MIN_BUSY_CPUS,
        SETTING_MAX_CPU_FILL,
        SETTING_MIN_GAIN,
        SETTING_MEMORY_MOVE_MAX,
    };
    _cleanup_json_ json_t *later = json_pack("[ss]", "Unheard", "DwellSec"), *damaged = json_pack("[i]", 1);
    uint32_t found = 0;

    for (size_t i = 0; i < ELEMENTSOF(version_1_order); i++) {
        uint32_t bit = 1U << version_1_order[i];
        _cleanup_json_ json_t *number = json_integer(1U << i), *keys = codec_encode_annotated(bit);

        assert_int_equal(codec_decode_annotated(number, &found), 0);
        assert_int_equal(found, bit);
        assert_int_equal(json_array_size(keys), 1);
        assert_string_equal(json_string_value(json_array_get(keys, 0)), settings_table.options[version_1_order[i]].key);
    }

    assert_int_equal(codec_decode_annotated(later, &found), 0);
    assert_int_equal(found, 1U << SETTING_DWELL);
    assert_int_equal(codec_decode_annotated(damaged, &found), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_verdicts_and_holds, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_verdict_passes_to_a_pod_and_its_successors, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_undo_record, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_damaged_files_are_set_aside, set_up, tear_down),
        cmocka_unit_test(test_every_setting_has_a_value_in_old_recordings),
        cmocka_unit_test(test_new_setting_is_not_given_its_default),
        cmocka_unit_test(test_annotated_settings),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
