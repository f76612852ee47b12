/* MetricsURL=: the selectors, the exposition, and the daemon's side of the helper's socket. */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/fileio.h"
#include "base/intern.h"
#include "config/layer.h"
#include "host/load/scraper.h"
#include "host/scrape/exposition.h"
#include "test.h"

static void test_settings(_unused_ void **state) {
    static const struct {
        const char *key, *value, *error;
    } cases[] = {
        { "MetricsURL", "https://[::1]:9187/metrics?collect[]=a@b", NULL },
        { "MetricsURL", "localhost:9187", "not a URL" },
        { "MetricsURL", "http:///metrics", "not a URL" },
        { "MetricsURL", "http://localhost/a b", "must spell" },
        { "MetricsURL", "http://me:secret@localhost/", "password" },
        { "MetricsURL", "me:secret@localhost", "password" },
        { "ProgressMetric", "a:b_total { x = \"}\", y!~'\\'', }", NULL },
        { "ProgressMetric", "rate(a[1m])", "no functions" },
        { "ProgressMetric", "a{x=1}", "need quotes" },
        { "LatencyMetric", "a{x=\"1\\", "not a metric" },
        { "LatencyMetric", "{x=\"1\"}", "not a metric" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *error = NULL;
        Settings settings = settings_default();

        assert_int_equal(option_assign(&settings_table, NULL, c->key, c->value, &settings, &error) < 0, !!c->error);
        if (c->error) {
            assert_contains(error, c->error);
            assert_null(strstr(error, "secret"));
        }
    }
}

static void test_counters(_unused_ void **state) {
    static const char text[] = "\xef\xbb\xbf"
                               "first 7\r\n"
                               "# HELP work_total work_total 1000\n"
                               "work_total{db=\"shop\",note=\"a \\\"}\\\" b\"} 1.5e3 1700000000000\n"
                               "  work_total{db=\"shop2\"} 20 # {trace_id=\"x\"} 1\n"
                               "\n"
                               "work_total 3\n"
                               "work_total_more 1e9\n"
                               "gauge NaN\n"
                               "broken{a=} 1\n"
                               "last 9";
    static const struct {
        const char *selector;
        double count;
        const char *problem;
    } cases[] = {
        { "first", 7, "" },
        { "last", 9, "" },
        { "work_total", 1523, "" },
        { "work_total{db=\"shop\"}", 1500, "" },
        { "work_total{db!='shop'}", 23, "" },
        { "work_total{db=\"\"}", 3, "" },
        { "work_total{db=~\"shop|x\"}", 1500, "" },
        { "work_total{db=~\"shop.*\",db!~\".*2\"}", 1500, "" },
        { "work_total{note='a \"}\" b'}", 1500, "" },
        { "work_total{db=\"none\"}", 0, "such labels" },
        { "work_total{db=~\"[\"}", 0, "regular expression" },
        { "work", 0, "no metric of that name" },
        { "gauge", 0, "not a count" },
        { "broken", 0, "malformed" },
    };

    ARRAY_FOREACH(c, cases) {
        ScrapedMetric m = exposition_counter(text, c->selector);

        assert_contains(m.problem, c->problem);
        assert_int_equal(m.problem[0] == '\0', c->problem[0] == '\0');
        assert_near(m.count, c->count, 0);
    }
}

/* Two series, each with these cumulative counts. */
static void read_histogram(unsigned fast, unsigned slow, unsigned all, Histogram *ret) {
    _cleanup_free_ char *text = xstrdup("t_count 1\n");

    for (unsigned i = 0; i < 2; i++)
        string_replace(&text, xasprintf("%st_bucket{le=\"+Inf\",n=\"%u\"} %u\nt_bucket{n=\"%u\",le=\"0.1\"} %u\n"
                                        "t_bucket{n=\"%u\",le=\"0.5\"} %u\n",
                                        text, i, all, i, fast, i, slow));
    assert_near(exposition_histogram(text, "t", ret).count, 2 * all, 0);
}

static void test_histograms(_unused_ void **state) {
    static const struct {
        unsigned fast, slow, all;
        double percentile;
    } cases[] = {
        { 110, 120, 130, 0.099 }, { 108, 120, 130, 0.3 }, { 100, 110, 130, 1 },
        { 10, 20, 30, NAN },      { 5, 120, 130, NAN },
    };
    _cleanup_free_ Histogram *before = xcalloc(1, sizeof(*before)), *after = xcalloc(1, sizeof(*after));

    read_histogram(10, 20, 30, before);
    ARRAY_FOREACH(c, cases) {
        read_histogram(c->fast, c->slow, c->all, after);
        if (isnan(c->percentile))
            assert_true(isnan(histogram_quantile(before, after, 0.99)));
        else
            assert_near(histogram_quantile(before, after, 0.99), c->percentile, 1e-9);
    }

    assert_contains(exposition_histogram("t{quantile=\"0.99\"} 1\n", "t", after).problem, "summary");
    assert_contains(exposition_histogram("t_bucket{le=\"1\"} 1\n", "t_bucket", after).problem, "+Inf");
    assert_contains(exposition_histogram("t_bucket{le=\"1\"} 2\nt_bucket{le=\"+Inf\"} 1\n", "t", after).problem,
                    "do not add up");
}

/* A scraper, with the test in the place of huddle-scrape. */
typedef struct Rig {
    char *root;
    int root_fd, listener, fd;
    Scraper *scraper;
    uint64_t now_usec;
} Rig;

static int set_up(void **state) {
    Settings settings = { .metrics_url = intern("http://example.invalid/"), .progress_metric = intern("work") };
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    Rig *r = *state = xcalloc(1, sizeof(*r));

    r->root = scratch_new();
    scratch_put(r->root, "run", NULL);
    r->root_fd = open(r->root, O_PATH | O_CLOEXEC);
    r->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    (void) snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SCRAPE_SOCKET, r->root_fd);
    assert_int_equal(bind(r->listener, (struct sockaddr *) &address, sizeof(address)), 0);
    assert_int_equal(listen(r->listener, 1), 0);

    r->scraper = scraper_new(r->root_fd, &settings);
    r->now_usec = USEC_PER_HOUR;
    scraper_read(r->scraper, true, r->now_usec, &(Sample){ 0 });
    r->fd = accept4(r->listener, NULL, NULL, SOCK_CLOEXEC);
    assert_true(r->fd >= 0);
    return 0;
}

static int tear_down(void **state) {
    _cleanup_free_ Rig *r = *state;

    scraper_free(r->scraper);
    closep(&r->fd);
    closep(&r->listener);
    closep(&r->root_fd);
    scratch_removep(&r->root);
    return 0;
}

static bool take_request(const Rig *r) {
    ScrapeRequest request;

    return recv(r->fd, &request, sizeof(request), MSG_DONTWAIT) == sizeof(request);
}

/* Sends the reply unless it is NULL, and gives the sample of a second later. */
static Sample step(Rig *r, const ScrapedMetric *progress, bool urgent) {
    Sample sample = sample_unknown();

    if (progress) {
        ScrapeReply reply = { .at_usec = r->now_usec, .progress = *progress };

        assert_true(take_request(r));
        assert_int_equal(send(r->fd, &reply, sizeof(reply), 0), sizeof(reply));
    }
    r->now_usec += USEC_PER_SEC;
    scraper_read(r->scraper, urgent, r->now_usec, &sample);
    return sample;
}

static void test_a_source_that_is_down_reset_or_stale_is_unknown(void **state) {
    static const struct {
        ScrapedMetric reply;
        double rate;
        const char *problem;
    } steps[] = {
        { { "", 100, 1 }, NAN, "not been updated" },
        { { "", 110.5, 1 }, 10.5, NULL },
        { { "down\033[2J", 0, 0 }, NAN, "down\\x1b[2J" },
        { { "", 500, 1 }, NAN, "not been updated" },
        { { "", 520, 1 }, 20, NULL },
        { { "", 5, 1 }, NAN, "gone down" },
        { { "", 10, 1 }, NAN, "not been updated" },
        { { "", 9000, 2 }, NAN, "not been updated" },
        { { "", 9010, 2 }, 10, NULL },
        { { "", 9010, 2 }, 10, NULL },
        { { "", 9010, 2 }, 10, NULL },
        { { "", 9010, 2 }, 10, NULL },
        { { "", 9010, 2 }, NAN, "overdue" },
        { { "", INFINITY, 2 }, NAN, "too large" },
    };
    Rig *r = *state;

    ARRAY_FOREACH(s, steps) {
        Sample sample = step(r, &s->reply, true);

        if (s->problem) {
            assert_true(isnan(sample.progress));
            assert_contains(scraper_progress_problem(r->scraper), s->problem);
        } else {
            assert_near(sample.progress, s->rate, 1e-6);
            assert_null(scraper_progress_problem(r->scraper));
        }
    }
}

static void test_only_the_endpoint_makes_a_source_slow(void **state) {
    Rig *r = *state;
    Sample sample;

    (void) step(r, &(ScrapedMetric){ "", 0, 1 }, false);
    for (unsigned i = 0; i < 9; i++) {
        assert_false(take_request(r));
        (void) step(r, NULL, false);
    }
    sample = step(r, &(ScrapedMetric){ "", 100, 1 }, true);
    assert_near(sample.progress, 10, 1e-6);
    assert_int_equal(sample.progress_period_usec, 0);
    assert_int_equal(sample.progress_lag_usec, 11 * USEC_PER_SEC);

    for (unsigned i = 0; i < 14; i++)
        (void) step(r, &(ScrapedMetric){ "", 100, 1 }, true);
    sample = step(r, &(ScrapedMetric){ "", 400, 1 }, true);
    assert_near(sample.progress, 20, 1e-6);
    assert_int_equal(sample.progress_period_usec, 15 * USEC_PER_SEC);
}

static void test_a_helper_that_hangs_or_dies_is_replaced(void **state) {
    Rig *r = *state;

    for (unsigned i = 0; i < 31; i++)
        (void) step(r, NULL, true);
    assert_contains(scraper_progress_problem(r->scraper), "not answered");

    closep(&r->fd);
    r->fd = accept4(r->listener, NULL, NULL, SOCK_CLOEXEC);
    assert_true(take_request(r));
    assert_int_equal(send(r->fd, "x", 1, 0), 1);
    (void) step(r, NULL, true);
    assert_contains(scraper_progress_problem(r->scraper), "has failed");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_settings),
        cmocka_unit_test(test_counters),
        cmocka_unit_test(test_histograms),
        cmocka_unit_test_setup_teardown(test_a_source_that_is_down_reset_or_stale_is_unknown, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_only_the_endpoint_makes_a_source_slow, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_helper_that_hangs_or_dies_is_replaced, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
