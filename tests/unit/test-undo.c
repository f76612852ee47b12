/* What an undo entry makes of what it finds. test-faults has the whole sequence. */
#include "engine/document.h"
#include "engine/undo.h"
#include "test.h"

/* Huddle found `original` and wrote 0-3. The host has CPUs 0-7 online, of 0-15. */
static UndoEntry entry_from(const char *original) {
    return (UndoEntry){ test_bitmap(original), .value = test_bitmap("0-3") };
}

static CpusetState state_with(const char *file) {
    return (CpusetState){ .file = test_bitmap(file), .inherited = test_bitmap("0-7"), .widest = test_bitmap("0-15") };
}

static void test_who_wrote_last(_unused_ void **state) {
    static const struct {
        const char *original, *file, *property;
        Writer writer;
    } cases[] = {
        { "", "0-3", "", WRITER_HUDDLE },        { "", "0-3", NULL, WRITER_HUDDLE },
        { "", "", "", WRITER_SYSTEMD },          { "", "", NULL, WRITER_OTHER },
        { "0-5", "0-5", "0-5", WRITER_SYSTEMD }, { "0-5", "0-5", NULL, WRITER_OTHER },
        { "0-5", "", "0-5", WRITER_SYSTEMD },    { "0-5", "2-5", "0-5", WRITER_OTHER },
        { "0-15", "0-15", "", WRITER_OTHER }, /* a rival that keeps writing what we found */
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(undo_entry_clear) UndoEntry entry = entry_from(c->original);
        _cleanup_(cpuset_state_clear) CpusetState found = state_with(c->file);
        _cleanup_bitmap_ hwloc_bitmap_t property = c->property ? test_bitmap(c->property) : NULL;

        assert_int_equal(undo_entry_writer(&entry, &found, property), c->writer);
    }
}

static void test_what_comes_back(_unused_ void **state) {
    static const struct {
        const char *what, *original, *file, *property, *next;
    } cases[] = {
        { "nothing happened", "", "0-3", NULL, "" },
        { "their mask", "0-5", "0-3", NULL, "0-5" },
        { "their mask, and still their property", "0-5", "0-3", "0-5", "0-5" },
        { "the write never happened", "0-5", "0-5", "0-5", NULL },
        { "widened, since the kernel would not empty it", "", "0-15", "", NULL },
        { "set-property", "", "2-5", "2-5", NULL },
        { "a rival", "", "2-5", "", NULL },
        { "a rival after set-property", "", "6", "2-5", NULL },
        { "set-property to our very value", "", "0-3", "0-3", NULL },
        { "the same, found after we have widened it", "", "0-15", "0-3", "0-3" },
        { "their restriction removed, which the kernel refused", "0-5", "0-3", "", "" },
        { "the same, found after we have put it back", "0-5", "0-5", "", "" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(undo_entry_clear) UndoEntry entry = entry_from(c->original);
        _cleanup_(cpuset_state_clear) CpusetState found = state_with(c->file);
        _cleanup_bitmap_ hwloc_bitmap_t property = c->property ? test_bitmap(c->property) : NULL;
        hwloc_const_bitmap_t next = undo_entry_next(&entry, &found, property);

        if (!next != !c->next)
            fail_msg("%s: misjudged", c->what);
        if (next)
            assert_bitmap(next, c->next);
        assert_bitmap(undo_entry_wide(&entry, &found), *c->original ? c->original : "0-15");
    }
}

/* Version 1 could stop between two values, and either may be in the file. */
static void test_version_1(_unused_ void **state) {
    static const char *const files[] = { "0-3", "4-7" };
    _cleanup_(undo_record_clear) UndoRecord plain = { 0 }, unit = { 0 };
    _cleanup_free_ char *error = NULL;

    assert_int_equal(document_parse("{\"version\": 1, \"id\": 1, \"cgroup\": \"/a\", \"unit\": null, \"cpus\": "
                                    "{\"original\": \"0-9\", \"value\": \"0-3\", \"pending\": \"4-7\"}}",
                                    UNDO_VERSION, undo_record_decode, &plain, &error),
                     0);
    ARRAY_FOREACH(file, files) {
        _cleanup_(cpuset_state_clear) CpusetState found = state_with(*file);

        assert_bitmap(undo_entry_next(&plain.entries[RESOURCE_CPUS], &found, NULL), "0-9");
    }

    /* A unit's record describes properties, which test-upgrade sees undone. */
    assert_int_equal(document_parse("{\"version\": 1, \"id\": 1, \"cgroup\": \"/a.service\", \"unit\": \"a.service\", "
                                    "\"cpus\": {\"original\": \"\", \"value\": \"0-3\"}}",
                                    UNDO_VERSION, undo_record_decode, &unit, &error),
                     0);
    assert_true(undo_record_is_empty(&unit));
}

static hwloc_bitmap_t random_set(uint64_t *seed) {
    hwloc_bitmap_t set = bitmap_new();

    for (uint64_t n = test_random(seed, 20); n > 0; n--)
        hwloc_bitmap_set(set, (unsigned) test_random(seed, 1920));
    return set;
}

static void test_records_survive_and_cuts_are_refused(_unused_ void **state) {
    uint64_t seed = 1;

    for (int round = 0; round < 200; round++) {
        _cleanup_(undo_record_clear) UndoRecord record = { 0 }, whole = { 0 }, cut = { 0 };
        _cleanup_free_ char *text = NULL, *error = NULL;
        _cleanup_json_ json_t *json = NULL;
        Resource r = (Resource) test_random(&seed, N_RESOURCES);

        record.target.cgroup = xasprintf("/a \"\\\n%%%c", (int) (1 + test_random(&seed, 255)));
        record.target.id = seed;
        record.entries[r] =
            (UndoEntry){ random_set(&seed), random_set(&seed), random_set(&seed), test_random(&seed, 2) };
        json = undo_record_encode(&record);
        text = json_dumps(json, 0);

        assert_int_equal(document_parse(text, UNDO_VERSION, undo_record_decode, &whole, &error), 0);
        assert_string_equal(whole.target.cgroup, record.target.cgroup);
        assert_int_equal(whole.target.id, record.target.id);
        assert_true(bitmap_equal(whole.entries[r].original, record.entries[r].original));
        assert_true(bitmap_equal(whole.entries[r].pending, record.entries[r].pending));
        assert_true(bitmap_equal(whole.entries[r].value, record.entries[r].value));
        assert_int_equal(whole.entries[r].by_threads, record.entries[r].by_threads);

        text[test_random(&seed, strlen(text))] = '\0';
        assert_int_equal(document_parse(text, UNDO_VERSION, undo_record_decode, &cut, &error), -EBADMSG);
    }
}

static void test_bad_records(_unused_ void **state) {
    static const struct {
        const char *text, *error;
    } cases[] = {
        { "{\"version\": 3}", "version" },
        { "{\"version\": 1, \"id\": 1, \"cgroup\": \"/../etc\"}", "names no cgroup" },
        { "{\"version\": 1, \"id\": 1, \"cgroup\": \"/a\", \"unit\": \"../a\"}", "names no cgroup" },
        { "{\"version\": 1, \"id\": 1, \"cgroup\": \"/a\"}", "nothing to undo" },
        { "{\"version\": 1, \"id\": 1, \"cgroup\": \"/a\", \"cpus\": {\"original\": \"x\"}}",
          "\"cpus\" cannot be read" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(undo_record_clear) UndoRecord record = { 0 };
        _cleanup_free_ char *error = NULL;

        assert_int_equal(document_parse(c->text, UNDO_VERSION, undo_record_decode, &record, &error), -EBADMSG);
        assert_contains(error, c->error);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_who_wrote_last), cmocka_unit_test(test_what_comes_back),
        cmocka_unit_test(test_version_1),      cmocka_unit_test(test_records_survive_and_cuts_are_refused),
        cmocka_unit_test(test_bad_records),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
