/* From intervals to the page. */
#include <math.h>

#include "base/fileio.h"
#include "client/report/chart.h"
#include "client/report/report-input.h"
#include "test.h"

static Moment moment(const char *name, State state, const char *cpus, double remote_pki) {
    Moment m = { .name = name, .state = state, .cpus = cpus, .reason = name };

    for (Curve s = 0; s < N_CURVES; s++)
        m.figures[s] = NAN;
    m.figures[CURVE_REMOTE] = remote_pki;
    return m;
}

static void add_second(Timeline *t, uint64_t sec, Moment m) {
    timeline_step(t, sec * USEC_PER_SEC, USEC_PER_SEC);
    timeline_add(t, &m);
}

static char *page_of(const ReportSource *source, const Timeline *t) {
    char *page = NULL;
    size_t size;
    FILE *f = allocated(open_memstream(&page, &size));

    report_write_page(f, source, t);
    assert_int_equal(fclose(f), 0);
    return page;
}

static void test_thinning_keeps_peaks_and_trials(_unused_ void **state) {
    _cleanup_(timeline_clear) Timeline t = { 0 };
    _cleanup_free_ char *page = NULL;
    const Bucket *b;

    for (uint64_t sec = 0; sec < 100000; sec++)
        add_second(&t, sec,
                   sec == 77777 ? moment("a", STATE_TRIAL, "0-3", 100)
                                : moment("a", STATE_WATCHING, "", sec == 77779 ? 0 : 1));

    assert_int_equal(t.bucket_usec, 256 * USEC_PER_SEC);
    b = &t.traces.items[0]->buckets[77777 / 256];
    assert_int_equal(b->state, STATE_TRIAL);
    assert_true(b->ranges[CURVE_REMOTE].falling);

    /* The line goes to the very top and then to the very bottom. */
    page = page_of(&(ReportSource){ .name = "long" }, &t);
    assert_contains(page, "L606 0L607 300L608 ");
    assert_contains(page, "of every 4min 16s");
    assert_true(strlen(page) < 16 * KIB);
}

static void test_gaps(_unused_ void **state) {
    static const struct {
        uint64_t msec[4];
        const char *present;
    } cases[] = {
        { { 0, 990, 2010, 2990 }, "xxxx" },
        { { 0, 1000, 3000, 4000 }, "xxxxx" },
        { { 0, 1000, 7000, 8000 }, "xx     xx" },
        { { 0, 2000, 1000, 3000 }, "xxxx" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(timeline_clear) Timeline t = { 0 };
        Moment m = moment("a", STATE_IDLE, "", NAN);

        ARRAY_FOREACH(msec, c->msec) {
            timeline_step(&t, *msec * USEC_PER_MSEC, USEC_PER_SEC);
            timeline_add(&t, &m);
        }
        assert_int_equal(timeline_length(&t), strlen(c->present));
        for (size_t i = 0; c->present[i]; i++)
            assert_int_equal(t.traces.items[0]->buckets[i].present, c->present[i] == 'x');
        assert_true(isnan(trace_peak(t.traces.items[0], CURVE_REMOTE)));
    }
}

static void test_endless_changes(_unused_ void **state) {
    _cleanup_(timeline_clear) Timeline t = { 0 };
    _cleanup_free_ char *page = NULL;

    for (uint64_t sec = 0; sec < 1000; sec++)
        add_second(&t, sec, sec % 2 ? moment("a", STATE_PLACED, "0-3", 0) : moment("a", STATE_WATCHING, "", 1));
    page = page_of(&(ReportSource){ .name = "flapping" }, &t);

    assert_int_equal(t.traces.items[0]->moves, 999);
    assert_contains(page, ">0:01<");
    assert_contains(page, "All 999 changes");
    assert_contains(page, ">8:20<");
    assert_contains(page, ">16:39<");
}

static void test_names_are_escaped(_unused_ void **state) {
    static const char name[] = "<script>'\"&\xff";
    _cleanup_(timeline_clear) Timeline t = { 0 };
    _cleanup_json_ json_t *summary = NULL;
    _cleanup_free_ char *page = NULL;

    add_second(&t, 0, moment(name, STATE_SKIPPED, "", INFINITY));
    page = page_of(&(ReportSource){ .name = name }, &t);
    summary = report_summary(&(ReportSource){ .name = name }, &t);

    assert_contains(page, "&#60;script&#62;&#39;&#34;&#38;\\xff");
    assert_null(strstr(page, "<script"));
    assert_null(strstr(page, ">simulated<"));
    assert_string_equal(field_text(json_array_get(json_object_get(summary, "groups"), 0), "name"), "<script>'\"&\\xff");
}

static void test_scenario(_unused_ void **state) {
    static const char text[] = "[Host]\nTopology=pack:2 [numa] l3:1 core:16 pu:2\nDurationSec=5min\n"
                               "[Workload db.service]\nThreads=8\nSharing=3\n"
                               "[Event]\nAtSec=3min\nDo=kill-huddled\nForSec=1min\n";
    _cleanup_(scenario_freep) Scenario *scenario = NULL;
    _cleanup_(timeline_clear) Timeline t = { 0 };
    _cleanup_free_ char *error = NULL, *page = NULL;
    ReportSource source = { .name = "example" };

    assert_int_equal(scenario_parse("example", text, strlen(text), &scenario, &error), 0);
    assert_int_equal(report_run_scenario(scenario, &source, &t, &error), 0);

    /* The daemon's absence is a gap, not the end. */
    assert_false(t.traces.items[0]->buckets[210].present);
    assert_int_equal(t.traces.items[0]->buckets[299].state, STATE_PLACED);

    page = page_of(&source, &t);

    assert_contains(page, ">simulated<");
    assert_contains(page, "placed on ");
    assert_contains(page, "class=kept");
    assert_contains(page, "ConsolidateAbove=0.25");
    assert_null(strstr(page, "rule &#39;"));
    assert_null(strstr(page, "nan"));
    assert_null(strstr(page, "http:"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_thinning_keeps_peaks_and_trials),
        cmocka_unit_test(test_gaps),
        cmocka_unit_test(test_endless_changes),
        cmocka_unit_test(test_names_are_escaped),
        cmocka_unit_test(test_scenario),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
