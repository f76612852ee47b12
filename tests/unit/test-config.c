#include <ctype.h>
#include <math.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "config/config.h"
#include "host/counters/events.h"
#include "test.h"

static const OptionTable *const tables[] = { &limits_table, &host_table, &settings_table };

static Config *parse(const char *text) {
    _cleanup_free_ char *error = NULL;
    Config *config = NULL;

    if (config_parse("f", text, strlen(text), &config, &error) < 0)
        fail_msg("%s", error);
    return config;
}

static void test_errors(_unused_ void **state) {
    static const struct {
        const char *text, *cause;
    } cases[] = {
        { "[Threshold]", "f:1: Unknown section [Threshold]. Did you mean [Thresholds]?" },
        { "[Groupweb]", "or [Group NAME]" },
        { "[X-Huddle]", "belongs in a unit file" },
        { "[Thresholds]\nConsolidateAbove=0,25", "f:2: ConsolidateAbove=: \"0,25\" has a comma" },
        { "[Thresholds]\nConsolidateAbov=1", "Did you mean ConsolidateAbove=?" },
        { "[Thresholds]\nPolicy=auto", "Policy= belongs in [Group], not in [Thresholds]" },
        { "[Controller]\nDwellSec=1", "belongs in [Thresholds]" },
        { "[Controller]\nMatch=/a", "belongs in [Group]" },
        { "[Controller]\nIntervalSec=0", "The minimum is 100ms" },
        { "[Events]\nRemoteRFO=0xZZ", "f:2: RemoteRFO=" },
        { "[Group a]\nMatch=/a\nMode=advise", "belongs in [Controller]" },
        { "[Group a]\nMatch=/a\nDomain=socket-pair", "one of auto, socket, node, l3." },
        { "[Group a]\nMacth=/a", "Did you mean Match=?" },
        { "[Group a]\nPolicy=auto", "f:1: The group has no Match=" },
        { "[Group a]\nMatch=/a\n[group A]", "f:3: [Group A] appears twice" },
        { "[Group a]\nMatch=app.service", "Did you mean /system.slice/app.service?" },
        { "[Group a]\nMatch=/sys/fs/cgroup/a.slice", "Did you mean /a.slice?" },
        { "[Group a]\nMatch=/a /b", "looks like a list" },
        { "[Group a]\nMatch=/a.slice,b.slice", "looks like a list" },
        { "[Group a]\nMatch=/{a,b}.slice", "looks like a list" },
        { "[Group a]\nMatch=/a#mine", "comment needs a blank" },
        { "[Group a]\nExclude=/**.scope", "must stand alone" },
        { "[Group a]\nMatch=/a/../b", "plain path" },
        { "[Thresholds]\nReleaseBelow=1\nConsolidateAbove=1",
          "ReleaseBelow=1 (f:2) must be below ConsolidateAbove=1 (f:3)" },
        { "[Thresholds]\nReleaseBelow=0.1\n[Group a]\nMatch=/a\nConsolidateAbove=0.06",
          "ReleaseBelow=0.1 (f:2) must be below ConsolidateAbove=0.06 (f:5)" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *error = NULL;
        Config *config = NULL;

        assert_true(config_parse("f", c->text, strlen(c->text), &config, &error) < 0);
        assert_contains(error, c->cause);
    }
}

static void test_cpu_defaults(_unused_ void **state) {
    _cleanup_(config_freep) Config *config = parse("[Thresholds]\nConsolidateAbove=0.04");
    _cleanup_(layer_clear) Layer base = { 0 };
    _cleanup_free_ char *error = NULL;

    assert_int_equal(config_set_cpu(config, NAN, NAN, "Any", &error), -EINVAL);
    assert_contains(error, "ReleaseBelow=0.05 (default) must be below ConsolidateAbove=0.04 (f:2)");

    assert_int_equal(config_set_cpu(config, 0.1, 0.02, "Some CPU", &error), 0);
    base = config_base(config);
    assert_near(base.settings.consolidate_above, 0.04, 0);
    assert_near(base.settings.release_below, 0.02, 0);
    assert_string_equal(base.origins[SETTING_RELEASE_BELOW], "default for Some CPU");
}

static void test_dropins(_unused_ void **state) {
    static const char *const order[] = {
        "/etc/huddle/huddle.conf",           "/run/huddle/huddle.conf.d/10.conf",
        "/etc/huddle/huddle.conf.d/20.conf", "/usr/lib/huddle/huddle.conf.d/30.conf",
        "/etc/huddle/huddle.conf.d/40.conf",
    };
    _cleanup_(scratch_removep) char *root = scratch_new();
    _cleanup_free_ char *error = NULL, *mask = xasprintf("%s%s", root, order[4]);
    _cleanup_(config_freep) Config *config = NULL, *empty = NULL;

    assert_int_equal(config_load(root, NULL, &empty, &error), 0);
    assert_int_equal(empty->files.n, 0);

    scratch_put(root, order[0],
                "[Controller]\nMode=advise\n[Thresholds]\nDwellSec=1\n[Group a]\nMatch=/a\nPolicy=auto");
    scratch_put(root, order[1], "[Controller]\nMaxTrials=1\n[Group a]\nMatch=\nMatch=/b//c/\n");
    scratch_put(root, order[2], "[Controller]\nMaxTrials=2\n[Thresholds]\nDwellSec=");
    scratch_put(root, order[3], "[Controller]\nMaxTrials=3");
    scratch_put(root, "usr/lib/huddle/huddle.conf", "masked");
    scratch_put(root, "usr/lib/huddle/huddle.conf.d/10.conf", "masked");
    scratch_put(root, "run/huddle/huddle.conf.d/20.conf", "masked");
    scratch_put(root, "run/huddle/huddle.conf.d/40.conf", "masked");
    scratch_put(root, "etc/huddle/huddle.conf.d/20.conf~", "ignored");
    scratch_put(root, "etc/huddle/huddle.conf.d/.#20.conf", "ignored");
    assert_int_equal(symlink("/dev/null", mask), 0);

    assert_int_equal(config_load(root, NULL, &config, &error), 0);
    assert_int_equal(config->files.n, ELEMENTSOF(order));
    for (size_t i = 0; i < ELEMENTSOF(order); i++)
        assert_string_equal(config->files.items[i] + strlen(root), order[i]);
    assert_int_equal(config->limits.mode, MODE_ADVISE);
    assert_int_equal(config->limits.max_trials, 3);
    assert_null(config->thresholds.origins[SETTING_DWELL]);
    assert_int_equal(config->groups.n, 1);
    assert_int_equal(config->groups.items[0].match.n, 1);
    assert_string_equal(config->groups.items[0].match.items[0], "/b/c");
    assert_int_equal(config->groups.items[0].layer.settings.policy, POLICY_AUTO);
}

static void test_named_file(_unused_ void **state) {
    _cleanup_(scratch_removep) char *root = scratch_new();
    _cleanup_free_ char *error = NULL, *file = xasprintf("%s/my.conf", root);
    _cleanup_(config_freep) Config *config = NULL;

    assert_int_equal(config_load(root, file, &config, &error), -ENOENT);
    assert_contains(error, "my.conf: No such file");
    assert_int_equal(mkfifo(file, 0600), 0);
    assert_int_equal(config_load(root, file, &config, &error), -EBADFD);
    assert_int_equal(unlink(file), 0);
    scratch_put(root, "my.conf", "");
    assert_int_equal(truncate(file, READER_FILE_LIMIT + 1), 0);
    assert_int_equal(config_load(root, file, &config, &error), -EFBIG);
    assert_contains(error, "larger than 4 MiB");

    scratch_put(root, "my.conf", "[Controller]\nMaxTrials=1");
    scratch_put(root, "my.conf.d/a.conf", "[Controller]\nMaxTrials=2");
    scratch_put(root, "etc/huddle/huddle.conf.d/a.conf", "ignored");
    assert_int_equal(config_load(root, file, &config, &error), 0);
    assert_int_equal(config->limits.max_trials, 2);
}

static void test_limits(_unused_ void **state) {
    static const struct {
        const char *line;
        unsigned n;
    } cases[] = { { "[Group]\n", CONFIG_GROUPS_LIMIT }, { "Match=/a\n", CONFIG_GLOBS_LIMIT + 1 } };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *text = xcalloc(c->n + 1, 16), *error = NULL;
        char *end = stpcpy(text, "[Group]\n");
        Config *config = NULL;

        for (unsigned i = 0; i < c->n; i++)
            end = stpcpy(end, c->line);
        assert_int_equal(config_parse("f", text, strlen(text), &config, &error), -E2BIG);
    }
}

static void test_events_are_those_of_the_table(_unused_ void **state) {
    for (Event e = 0; e < N_EVENTS; e++) {
        _cleanup_free_ char *text = xasprintf("[Events]\n%s=0x1b7:0x2", event_keys[e]);
        _cleanup_(config_freep) Config *config = parse(text);

        assert_string_equal(config->events[e], "0x1b7:0x2");
    }
}

static char *read_source(const char *name) {
    _cleanup_free_ char *path = xasprintf("%s/%s", getenv("top_srcdir") ?: ".", name), *error = NULL;
    char *text = NULL;
    size_t size;

    if (reader_load(path, &text, &size, &error) < 0)
        fail_msg("%s", error);
    return text;
}

static void test_installed_file_shows_every_default(_unused_ void **state) {
    _cleanup_free_ char *text = read_source("etc/huddle.conf");
    _cleanup_(config_freep) Config *as_shipped = parse(text), *uncommented = NULL;

    assert_int_equal(as_shipped->groups.n, 0);
    ARRAY_FOREACH(table, tables)
        for (const Option *o = (*table)->options; o < (*table)->options + (*table)->n; o++) {
            _cleanup_free_ char *line = xasprintf("\n#%s=%s\n", o->key, o->fallback ?: "");

            assert_contains(text, line);
        }

    /* Nothing stale, and every key under its own section. */
    for (char *p = text; (p = strstr(p, "\n#")); p++)
        if (isalpha((unsigned char) p[2]) || p[2] == '[')
            p[1] = ' ';
    uncommented = parse(text);
    assert_int_equal(uncommented->groups.n, 1);
}

/* Gives the manual's entry for a key, up to the next one. */
static char *manual_entry(const char *manual, const char *key) {
    _cleanup_free_ char *head = xasprintf("\n\n*%s=*", key);
    const char *start = strstr(manual, head), *end;

    assert_contains(manual, head);
    end = strstr(start + 1, "\n\n*") ?: start + strlen(start);
    return allocated(strndup(start, (size_t) (end - start)));
}

static void test_manual_describes_every_key(_unused_ void **state) {
    _cleanup_free_ char *manual = read_source("docs/huddle.conf.5.scd");
    size_t n_entries = 0;

    ARRAY_FOREACH(table, tables)
        for (const Option *o = (*table)->options; o < (*table)->options + (*table)->n; o++) {
            _cleanup_free_ char *entry = manual_entry(manual, o->key);
            _cleanup_free_ char *fallback = xasprintf("Default: %s.", o->fallback ?: "empty");

            assert_contains(entry, fallback);
            for (size_t i = 0; i < o->n_names; i++)
                assert_contains(entry, o->names[i]);
            if (o->max)
                assert_contains(entry, o->max);
        }

    for (const char *p = manual; (p = strstr(p, "\n\n*")); p++)
        n_entries += p[3 + strcspn(p + 3, "=*")] == '=';
    assert_int_equal(n_entries, N_LIMITS + N_HOST_OPTIONS + N_SETTINGS + 3); /* and the keys that choose cgroups */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_errors),
        cmocka_unit_test(test_cpu_defaults),
        cmocka_unit_test(test_dropins),
        cmocka_unit_test(test_named_file),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_events_are_those_of_the_table),
        cmocka_unit_test(test_installed_file_shows_every_default),
        cmocka_unit_test(test_manual_describes_every_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
