/* What an undo entry makes of what it finds. test-faults has the whole sequence. */
#include "engine/document.h"
#include "engine/undo.h"
#include "test.h"

#define ADMINS "[Slice]\nAllowedCPUs=2-5\n"

static void test_what_comes_back(_unused_ void **state) {
    /* We found `original` and set 0-3. */
    static const struct {
        const char *what, *original, *live, *declared, *override;
        bool ours, changed;
        const char *back_to, *next;
    } cases[] = {
        { "nothing happened", "", "0-3", "", "ours", true, false, "", "0-15" },
        { "their mask", "0-5", "0-3", "0-5", "ours", true, false, "0-5", "0-5" },
        { "set-property --runtime", "", "2-5", "2-5", ADMINS, false, true, "2-5", NULL },
        { "the same, to our very value", "", "0-3", "0-3", ADMINS, false, true, "0-3", NULL },
        { "set-property", "", "2-5", "2-5", "ours", true, true, "2-5", NULL },
        { "a unit file that our drop-in hides", "", "0-3", "4-7", "ours", true, true, "4-7", "4-7" },
        { "a drop-in that adds to ours", "", "0-3,6", "6", "ours", true, true, "6", "6" },
        { "their restriction removed", "0-5", "0-3", "", "ours", true, true, "", "0-15" },
        { "our drop-in deleted", "", "0-3", "", NULL, false, false, "", "0-15" },
        { "a transient unit that is gone", "0-5", "", "", NULL, false, true, "", NULL },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(undo_entry_clear)
            UndoEntry entry = { test_bitmap(c->original), test_bitmap(c->original), .value = test_bitmap("0-3") };
        _cleanup_(cpuset_state_clear) CpusetState found = {
            .live = test_bitmap(c->live),
            .declared = test_bitmap(c->declared),
            .override = xstrdup(c->override),
            .override_ours = c->ours,
            .file = test_bitmap(c->live),
            .widest = test_bitmap("0-15"),
        };

        if (undo_entry_absorb(&entry, &found, true) != c->changed)
            fail_msg("%s: misjudged", c->what);
        assert_bitmap(entry.original, c->back_to);
        assert_true(streq_ptr(entry.override, c->ours ? NULL : c->override));
        if (c->next)
            assert_bitmap(undo_entry_next(&entry, &found), c->next);
        else
            assert_null(undo_entry_next(&entry, &found));
    }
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
            (UndoEntry){ random_set(&seed), random_set(&seed), xstrdup(ADMINS), .pending = random_set(&seed) };
        json = undo_record_encode(&record);
        text = json_dumps(json, 0);

        assert_int_equal(document_parse(text, UNDO_VERSION, undo_record_decode, &whole, &error), 0);
        assert_string_equal(whole.target.cgroup, record.target.cgroup);
        assert_int_equal(whole.target.id, record.target.id);
        assert_string_equal(whole.entries[r].override, ADMINS);
        assert_true(bitmap_equal(whole.entries[r].original, record.entries[r].original));
        assert_true(bitmap_equal(whole.entries[r].pending, record.entries[r].pending));
        assert_null(whole.entries[r].value);

        text[test_random(&seed, strlen(text))] = '\0';
        assert_int_equal(document_parse(text, UNDO_VERSION, undo_record_decode, &cut, &error), -EBADMSG);
    }
}

static void test_bad_records(_unused_ void **state) {
    static const struct {
        const char *text, *error;
    } cases[] = {
        { "{\"version\": 2}", "not of version 1" },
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
        cmocka_unit_test(test_what_comes_back),
        cmocka_unit_test(test_records_survive_and_cuts_are_refused),
        cmocka_unit_test(test_bad_records),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
