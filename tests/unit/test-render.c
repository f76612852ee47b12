/* What huddlectl shows to people, given a document. */
#include <math.h>

#include "base/unit-name.h"
#include "client/help.h"
#include "client/topology.h"
#include "client/verb.h"
#include "client/view/explain-text.h"
#include "client/view/status-text.h"
#include "client/view/top-view.h"
#include "host/topology/machine.h"
#include "test.h"

/* Runs a statement that prints to `out`, and gives the text. */
#define CAPTURE(width, ...)                                        \
    ({                                                             \
        char *text_ = NULL;                                        \
        size_t size_;                                              \
        Output out = { open_memstream(&text_, &size_), width, 0 }; \
        __VA_ARGS__;                                               \
        assert_int_equal(fclose(out.file), 0);                     \
        text_;                                                     \
    })

/* Reads JSON in which ' stands for ". */
static json_t *parse(const char *source) {
    _cleanup_free_ char *text = xstrdup(source);

    for (char *p = text; (p = strchr(p, '\''));)
        *p = '"';
    return allocated(json_loads(text, 0, NULL));
}

static json_t *status_new(void) {
    return parse("{'mode': 'place', 'problem': null, 'held': false, 'groups': [], 'domains': ["
                 "{'kind': 'node', 'cpus': '0-1', 'capacity': 2, 'placed_load': 1.5},"
                 "{'kind': 'socket', 'cpus': '0-1', 'capacity': 2, 'placed_load': 1.5},"
                 "{'kind': 'socket', 'cpus': '2-3', 'capacity': 2, 'placed_load': 0}]}");
}

/* Adds a placed group, with `changes` laid over it. */
static void add_group(json_t *status, const char *name, const char *changes) {
    _cleanup_json_ json_t *upper = parse(changes);
    json_t *group = parse(
        "{'cgroup': '/app.slice', 'members': [{'cgroup': '/app.slice'}], 'state': 'placed', 'state_sec': 90.4,"
        " 'rule': 'proven', 'reason': 'It gained', 'next': 'Less sharing.', 'cpus': '0-1', 'mems': '0',"
        " 'domain': {'kind': 'socket', 'cpus': '0-1'}, 'remote_pki': 0, 'sharing_pki': 2.2, 'rfo_pki': 0,"
        " 'consolidate_above': 0.25, 'release_below': 0.05, 'busy_cpus': 1.5, 'demand_cpus': 1.7, 'pressure': 0.02,"
        " 'fits': true, 'populated': true,"
        " 'gain': {'value': 0.42, 'uncertainty': 0.03, 'source': 'estimated', 'of': 'throughput', 'kept': true},"
        " 'settings': {'Policy': {'value': 'auto', 'origin': '/etc/a.conf:2'},"
        "              'DwellSec': {'value': '1min', 'origin': 'default'}}}");

    assert_int_equal(json_object_set_new(group, "name", json_string(name)), 0);
    assert_int_equal(json_object_update(group, upper), 0);
    assert_int_equal(json_array_append_new(json_object_get(status, "groups"), group), 0);
}

/* Also insists on plain ASCII without trailing blanks. Returns the number of lines. */
static size_t assert_fits(const char *text, size_t columns) {
    size_t lines = 0;

    for (const char *p = text; *p; p++)
        assert_true(*p == '\n' || (*p >= ' ' && *p <= '~'));
    for (const char *p = text; *p; p += strcspn(p, "\n") + 1, lines++)
        if (strcspn(p, "\n") > columns)
            fail_msg("wider than %zu: %.*s", columns, (int) strcspn(p, "\n"), p);
    assert_null(strstr(text, " \n"));
    return lines;
}

static void test_figures(_unused_ void **state) {
    static const struct {
        ShortText (*format)(double);
        double value;
        const char *text;
    } cases[] = {
        { format_figure, 0, "0.00" },      { format_figure, 0.004, "0.004" }, { format_figure, 9.999, "10.0" },
        { format_figure, 250.4, "250" },   { format_figure, NAN, "-" },       { format_figure, 1e300, "1e+300" },
        { format_percent, 0.004, "0.4%" }, { format_percent, 1, "100%" },     { format_percent, INFINITY, "-" },
        { format_gain, -0.012, "-1.2%" },  { format_gain, -0.00001, "+0%" },  { format_gain, 1.8, "+180%" },
    };

    ARRAY_FOREACH(c, cases)
        assert_string_equal(c->format(c->value).text, c->text);
}

static void test_names(_unused_ void **state) {
    static const struct {
        char *(*convert)(const char *);
        const char *given, *expected;
    } cases[] = {
        { unit_name_complete, "app", "app.service" },
        { unit_name_complete, "php8.2-fpm", "php8.2-fpm.service" },
        { unit_name_complete, "app.slice", "app.slice" },
        { unit_name_complete, "/a/b", "/a/b" },
        { shell_quote, "db@1.service", "db@1.service" },
        { shell_quote, "a\\x2db.scope", "'a\\x2db.scope'" },
        { shell_quote, "it's", "'it'\\''s'" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *text = c->convert(c->given);

        assert_string_equal(text, c->expected);
    }
}

static void test_wrapping(_unused_ void **state) {
    static const char *const cases[][2] = {
        { "one two three four", "  one two\n  three four\n" },
        { "a\n\nb", "  a\n\n  b\n" },
        { "a /a/very/long/path b", "  a\n  /a/very/long/path\n  b\n" },
        { "0,2,4,6,8,10,12 x", "  0,2,4,6,8,\n  10,12 x\n" },
        { "at most 1,000", "  at most\n  1,000\n" },
        { "\033[2J", "  \\x1b[2J\n" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *text = CAPTURE(12, output_paragraph(&out, 2, "%s", (*c)[0]));

        assert_string_equal(text, (*c)[1]);
    }
}

static void test_table(_unused_ void **state) {
    static const struct {
        Fit fit;
        unsigned width;
        const char *text;
    } cases[] = {
        { FIT_NAME, 80, "NAME                   N  EXTRA\nabcdefghijklmnopqrst  12  x\n" },
        { FIT_NAME, 27, "NAME               N  EXTRA\nabcdefghijklmnopqrst\n                  12  x\n" },
        { FIT_CUT, 27, "NAME               N  EXTRA\nabcdefg...opqrst  12  x\n" },
        { FIT_CUT, 24, "NAME                   N\nabcdefghijklmnopqrst  12\n" },
    };

    ARRAY_FOREACH(c, cases) {
        const Column columns[] = { { "NAME", c->fit, false },
                                   { "N", FIT_KEEP, true },
                                   { "EXTRA", FIT_OPTIONAL, false } };
        _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
        _cleanup_free_ char *text = NULL;

        table_add(t, COLOR_NONE, "abcdefghijklmnopqrst");
        table_add(t, COLOR_RED, "%d", 12);
        table_add(t, COLOR_NONE, "x");
        text = CAPTURE(c->width, table_print(t, &out));
        assert_string_equal(text, c->text);
    }
}

static void test_help(_unused_ void **state) {
    _cleanup_free_ char *overview = CAPTURE(80, help_render(&out, NULL));

    (void) assert_fits(overview, 80);
    for (const Verb *const *verb = verbs; *verb; verb++) {
        _cleanup_free_ char *text = CAPTURE(80, help_render(&out, *verb));

        (void) assert_fits(text, 80);
        assert_contains(overview, (*verb)->summary);
        assert_contains(text, "Examples:\n  huddlectl ");
    }
}

static void test_status(_unused_ void **state) {
    _cleanup_json_ json_t *status = status_new();
    _cleanup_free_ char *empty = CAPTURE(80, status_render(&out, status)), *text = NULL;

    add_group(status, "app.slice", "{}");
    add_group(status, "db.service", "{'state': 'advised', 'cpus': '', 'remote_pki': 1.5, 'gain': null}");
    for (int i = 0; i < 2; i++)
        add_group(status, i == 0 ? "x" : "y",
                  "{'state': 'unknown', 'reason': 'No counters', 'cpus': '', 'domain': null, 'remote_pki': null,"
                  " 'sharing_pki': null, 'busy_cpus': null, 'gain': null}");
    text = CAPTURE(80, status_render(&out, status));

    assert_contains(empty, "huddlectl survey");
    assert_contains(text, "GROUP       STATE    CPUS   BUSY       REMOTE      SHARING   GAIN\n"
                          "app.slice   placed   0-1     1.5  0.00 < 0.25  2.20 > 0.05  ~+42%\n"
                          "db.service  advised  (0-1)   1.5  1.50 > 0.25  2.20 > 0.05      -\n"
                          "x           unknown  -         -            -            -      -\n");
    assert_contains(text, "x and 1 more: No counters");
    assert_contains(text, "1 placed, 1 advised, 2 unknown.");
}

static void test_many_groups_with_odd_names(_unused_ void **state) {
    static const char *const names[] = {
        "a\033[2J\nb",
        "%s%n",
        "caf\xc3\xa9 au lait",
        "docker-0123456789abcdef0123456789abcdef0123456789abcdef.scope",
    };
    _cleanup_(top_view_clear) TopView view = { .scroll = 5000 };
    _cleanup_json_ json_t *status = status_new();
    _cleanup_free_ char *table = NULL, *frame = NULL, *story = NULL;

    for (size_t i = 0; i < 1000; i++) {
        _cleanup_free_ char *name = xasprintf("%s-%zu", names[i % ELEMENTSOF(names)], i);

        add_group(
            status, name,
            "{'cpus': '0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30,32,34,36,38,40,42,44,46,48,50,52,54,56,58,60,62'}");
    }
    top_view_update(&view, status, NULL);
    table = CAPTURE(80, status_render(&out, status));
    story = CAPTURE(80, explain_render(&out, status));
    frame = CAPTURE(80, top_view_render(&view, &out, 24));

    assert_true(assert_fits(table, 80) > 1000);
    assert_contains(table, "docker-0123456789abcdef0123456789abcdef0123456789abcdef.scope-999\n");
    assert_contains(table, "a\\x1b[2J\\x0ab-0");
    assert_contains(table, " 0,2,...,62 ");
    (void) assert_fits(story, 100);
    assert_int_equal(assert_fits(frame, 80), 24);
    assert_contains(frame, "986-1000 of 1000");
}

static void test_explain(_unused_ void **state) {
    static const struct {
        const char *changes, *present, *absent;
    } cases[] = {
        { "{}",
          "app.slice: placed for 1min 30s\n  Huddle confines it to CPUs 0-1 (one socket), and its memory to nodes 0.",
          "nan" },
        { "{}", "Why (rule 'proven')\n  It gained.\n", "RFOs" },
        { "{}", "What would change this\n  Less sharing.\n", ".." },
        { "{}", "  Policy=auto  /etc/a.conf:2\n  By default: DwellSec=1min\n", "nan" },
        { "{}", "estimated gain was +42% (give or take 3.0%) in throughput, and the move was kept", "undone" },
        { "{'gain': {'value': -0.1, 'source': 'measured'}}", "measured gain was -10% in throughput", "kept" },
        { "{'cpus': '', 'remote_pki': 2, 'rfo_pki': 1.5}", "would choose CPUs 0-1", "confines" },
        { "{'remote_pki': 2, 'cycles_lost': 0.3}", "estimated 30% of its cycles", "expected while" },
        { "{'remote_pki': null, 'sharing_pki': null, 'gain': null}", "no reading", "ConsolidateAbove" },
        { "{'populated': false}", "holds no processes", "1,000" },
        { "{'progress_problem': 'it is empty'}", "ProgressFile= gives no reading: it is empty.", "counters" },
        { "{'state': 'rejected', 'rule': 'inconclusive'}", "app.slice: inconclusive for", "rejected" },
        { "{'gain': {'value': 0.2, 'pairs': 7, 'latency': {'value': 0.3, 'uncertainty': 0.1}}}",
          "latency changed by +30%", "nan" },
        { "{'reason': 'it is idle', 'next': 'db.service grows'}", "  It is idle.\n", "Db" },
        { "{'fits': false}", "more than MaxCPUFill= allows", "nan" },
        { "{'members': [{'cgroup': '/a'}, {'cgroup': '/b'}]}", "as one:\n    /a\n    /b\n", "Its cgroup" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_json_ json_t *status = status_new();
        _cleanup_free_ char *text = NULL;

        add_group(status, "app.slice", c->changes);
        text = CAPTURE(100, explain_render(&out, status));
        assert_contains(text, c->present);
        assert_null(strstr(text, c->absent));
    }
}

static void test_explain_strangers(_unused_ void **state) {
    static const char *const cases[][2] = {
        { "/app", "is not opted in" },
        { "", "no running processes" },
        { "/", "\n  app.slice (placed)\n" },
    };
    _cleanup_json_ json_t *status = status_new();

    add_group(status, "app.slice", "{}");
    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *text =
            CAPTURE(80, explain_render_ungrouped(&out, status, &(UngroupedUnit){ "x.slice", (*c)[0] }));

        assert_contains(text, (*c)[1]);
        assert_null(explain_find_outer(status, (*c)[0]));
    }
    assert_non_null(explain_find_outer(status, "/app.slice/web.service"));
    assert_null(explain_find_outer(status, "/app.slice2"));
}

static void test_top(_unused_ void **state) {
    static const char *const rounds[][2] = {
        { "{'remote_pki': 4}", NULL },
        { "{'remote_pki': null}", "cpu  9 9\ncpu0 10 0 0 10 0 0 0 0 5 0\ncpu1 10 0 0 10 0 0 0 0 0 0\nintr 1\n" },
        { "{'remote_pki': 0}", "cpu  9 9\ncpu0 110 0 0 10 0 0 0 0 99 0\ncpu1 35 0 25 35 25 0 0 0 0 0\ncpu2 1 1 1 1\n" },
    };
    _cleanup_(top_view_clear) TopView view = { 0 };
    _cleanup_free_ char *frame = NULL;

    ARRAY_FOREACH(round, rounds) {
        _cleanup_json_ json_t *status = status_new();

        add_group(status, "app.slice", (*round)[0]);
        top_view_update(&view, status, (*round)[1]);
    }
    frame = CAPTURE(80, top_view_render(&view, &out, 24));
    assert_contains(frame, "socket  0-1        2.0     1.5   1.5  75%  ###############.....\n"
                           "socket  2-3        2.0     0.0     -    -  ....................\n\n");
    assert_contains(frame, "  # _\n");

    for (unsigned size = 1; size < 12; size++)
        free(CAPTURE(size, top_view_render(&view, &out, size)));
}

static void test_topology(_unused_ void **state) {
    _cleanup_(topology_freep) Topology *t = NULL;
    _cleanup_json_ json_t *document = NULL;
    _cleanup_free_ char *error = NULL, *text = NULL;

    assert_int_equal(machine_load_input("pack:2 [numa] core:40 pu:2(indexes=2*80:1*2)", &t, &error), 0);
    document = topology_document(t);
    text = CAPTURE(80, topology_render(&out, document));
    (void) assert_fits(text, 80);
    assert_contains(text, "CPUS\nsocket     40     50.00  0      0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_figures),
        cmocka_unit_test(test_names),
        cmocka_unit_test(test_wrapping),
        cmocka_unit_test(test_table),
        cmocka_unit_test(test_help),
        cmocka_unit_test(test_status),
        cmocka_unit_test(test_many_groups_with_odd_names),
        cmocka_unit_test(test_explain),
        cmocka_unit_test(test_explain_strangers),
        cmocka_unit_test(test_top),
        cmocka_unit_test(test_topology),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
