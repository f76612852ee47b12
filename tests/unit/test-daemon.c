#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "daemon/announce.h"
#include "daemon/metrics.h"
#include "daemon/pace.h"
#include "daemon/recording-pipe.h"
#include "tests/unit/test.h"

/* JSON with ' for ". */
static json_t *document(const char *text) {
    _cleanup_free_ char *copy = xstrdup(text);

    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    return allocated(json_loads(copy, 0, NULL));
}

static void test_summary(_unused_ void **state) {
    static const struct {
        StateCounts counts;
        const char *summary;
    } cases[] = {
        { { .held = false }, "No group is opted in." },
        { { .groups[STATE_TRIAL] = 1 }, "1 group: 1 trial." },
        { { .groups = { [STATE_PLACED] = 2, [STATE_IDLE] = 1 } }, "3 groups: 1 idle, 2 placed." },
        { { .advising = true, .groups[STATE_ADVISED] = 1 }, "1 group: 1 advised. Advising only." },
        { { .held = true, .groups[STATE_HELD] = 1 }, "1 group: 1 held. All are held free by hand." },
        { { .problem = "No cgroup v2.", .groups[STATE_SKIPPED] = 1 }, "No cgroup v2." },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *summary = announce_summary(&c->counts);

        assert_string_equal(summary, c->summary);
    }
}

/* Returns the share of a CPU that steps of this cost take in the second of two hours. */
static double paced_share(Pace *p, uint64_t *now_usec, uint64_t cost_usec) {
    uint64_t from_usec = *now_usec + USEC_PER_HOUR, spent_usec = 0;

    while (*now_usec < from_usec + USEC_PER_HOUR) {
        pace_spend(p, cost_usec);
        spent_usec += *now_usec >= from_usec ? cost_usec : 0;
        *now_usec += pace_interval(p, 0.01, USEC_PER_SEC, *now_usec);
    }
    return (double) spent_usec / (double) USEC_PER_HOUR;
}

static void test_pace(_unused_ void **state) {
    uint64_t now_usec = USEC_PER_SEC;
    Pace p = { 0 };

    pace_spend(&p, 500 * USEC_PER_MSEC);
    assert_int_equal(pace_interval(&p, 0.01, USEC_PER_SEC, now_usec), USEC_PER_SEC);

    assert_near(paced_share(&p, &now_usec, 50 * USEC_PER_MSEC), 0.01, 1e-4);
    assert_true(p.slowed);
    assert_near(paced_share(&p, &now_usec, 5 * USEC_PER_MSEC), 0.005, 1e-4);
    assert_false(p.slowed);

    pace_spend(&p, USEC_PER_HOUR);
    assert_in_range(pace_interval(&p, 0.01, USEC_PER_SEC, now_usec), 60 * USEC_PER_SEC, 61 * USEC_PER_SEC);
}

static void test_own_cpu_use(_unused_ void **state) {
    uint64_t cpu_usec = 5 * USEC_PER_SEC;
    double share = NAN;
    Pace p = { 0 };

    assert_true(isnan(pace_share(&p, cpu_usec, USEC_PER_SEC)));
    for (uint64_t t = 2; t <= 200; t++)
        share = pace_share(&p, cpu_usec += (t < 100 ? 500 : 20) * USEC_PER_MSEC, t * USEC_PER_SEC);
    assert_near(share, 0.02, 1e-9);
}

static void test_fields(_unused_ void **state) {
    static const char *const units[] = { "a.service", "b.service", NULL };
    static const char *const expected[] = {
        "HUDDLE_GROUP=web",
        "HUDDLE_STATE=trial",
        "HUDDLE_CPUS=0-3",
        "HUDDLE_MEMS=",
        "HUDDLE_REMOTE_PKI=1.5",
        "HUDDLE_SHARING_PKI=0",
        "OBJECT_SYSTEMD_UNIT=a.service",
        "OBJECT_SYSTEMD_UNIT=b.service",
    };
    const Change change = {
        .name = "web",
        .units = units,
        .state = STATE_TRIAL,
        .cpus = "0-3",
        .mems = "",
        .rates = { .rfo_pki = NAN, .remote_pki = 1.5, .sharing_pki = 0 },
    };
    _cleanup_(strings_clear) Strings fields = announce_fields(&change);

    assert_int_equal(fields.n, ELEMENTSOF(expected) + 2);
    assert_string_equal(fields.items[0], "MESSAGE_ID=" MESSAGE_ID_GROUP_CHANGED);
    for (size_t i = 0; i < ELEMENTSOF(expected); i++)
        assert_string_equal(fields.items[i + 1], expected[i]);
    assert_null(fields.items[fields.n - 1]);
}

static void test_metrics(_unused_ void **state) {
    static const char *const lines[] = {
        "\nhuddle_info{version=\"1\",mode=\"place\"} 1\n",
        "\nhuddle_held 0\n",
        "\nhuddle_problem 0\n",
        "\nhuddle_domain_capacity_cpus{kind=\"socket\",cpus=\"0-3,8\"} 4.5\n",
        "\nhuddle_group_state{name=\"db\",state=\"placed\"} 1\n",
        "\nhuddle_group_remote_pki{name=\"db\"} 0.25\n",
        "\nhuddle_group_fits{name=\"db\"} 1\n",
        "\n# TYPE huddle_group_moves_total counter\nhuddle_group_moves_total{name=\"db\"} 3\n",
        "\nhuddle_group_gain_ratio{name=\"db\",source=\"measured\",of=\"throughput\"} -0.5\n",
        "\nhuddle_group_state{name=\"/a\\\\x0a\\\"\",state=\"unknown\"} 1\n",
    };
    _cleanup_json_ json_t *status =
        document("{'version': '1', 'mode': 'place', 'held': false, 'problem': null,"
                 " 'domains': [{'kind': 'socket', 'cpus': '0-3,8', 'capacity': 4.5}],"
                 " 'groups': [{'name': 'db', 'state': 'placed', 'remote_pki': 0.25, 'fits': true, 'moves': 3,"
                 "             'gain': {'value': -0.5, 'source': 'measured', 'of': 'throughput'}},"
                 "            {'name': '/a\\\\x0a\\'', 'state': 'unknown', 'remote_pki': null, 'gain': null},"
                 "            {'name': 'db', 'state': 'idle'}]}");
    _cleanup_free_ char *text = metrics_format(status);

    ARRAY_FOREACH(line, lines)
        assert_contains(text, *line);
    assert_null(strstr(text, "huddle_group_remote_pki{name=\"/a"));
    assert_null(strstr(text, "huddle_group_gain_ratio{name=\"/a"));
    assert_null(strstr(text, "idle"));
}

typedef struct Recording {
    sd_event *event;
    RecordingPipe *pipe_end;
    int reader;
} Recording;

static void on_end(void *userdata, RecordingPipe *pipe_end) {
    Recording *recording = userdata;

    recording_pipe_free(pipe_end);
    recording->pipe_end = NULL;
}

static void recording_start(Recording *recording, size_t max_backlog) {
    int fds[2];

    assert_true(sd_event_new(&recording->event) >= 0);
    assert_int_equal(pipe2(fds, O_CLOEXEC), 0);
    assert_int_equal(fcntl(fds[0], F_SETFL, O_NONBLOCK), 0);
    assert_int_equal(recording_pipe_new(recording->event, fds[1], max_backlog, on_end, recording, &recording->pipe_end),
                     0);
    closep(&fds[1]);
    recording->reader = fds[0];
}

static void recording_clear(Recording *recording) {
    recording_pipe_free(recording->pipe_end);
    sd_event_unref(recording->event);
    closep(&recording->reader);
}

static void run_until_quiet(const Recording *recording) {
    while (sd_event_run(recording->event, 0) > 0)
        ;
}

static void test_slow_reader_gets_whole_lines(_unused_ void **state) {
    static const char line[] = "a line of a length that divides no pipe's size\n";
    _cleanup_(recording_clear) Recording recording = { 0 };
    size_t accepted = 0, received = 0;
    char buffer[4096];
    ssize_t n;

    recording_start(&recording, 10 * KIB);
    while (recording_pipe_add(recording.pipe_end, line) == 0) {
        accepted += strlen(line);
        assert_true(accepted < 16 * MIB);
        run_until_quiet(&recording);
    }
    assert_int_equal(recording_pipe_add(recording.pipe_end, "\n"), -ENOBUFS);

    while ((n = read(recording.reader, buffer, sizeof(buffer))) > 0) {
        for (ssize_t i = 0; i < n; i++)
            assert_int_equal(buffer[i], line[received++ % strlen(line)]);
        run_until_quiet(&recording);
    }
    assert_int_equal(n, 0);
    assert_int_equal(received, accepted);
    assert_null(recording.pipe_end);
}

static void test_reader_leaves(_unused_ void **state) {
    for (int with_backlog = 0; with_backlog <= 1; with_backlog++) {
        _cleanup_(recording_clear) Recording recording = { 0 };

        recording_start(&recording, KIB);
        run_until_quiet(&recording);
        assert_non_null(recording.pipe_end);

        closep(&recording.reader);
        if (with_backlog)
            assert_int_equal(recording_pipe_add(recording.pipe_end, "line\n"), 0);
        run_until_quiet(&recording);
        assert_null(recording.pipe_end);
    }
}

static void test_pipe_refuses_what_could_block(_unused_ void **state) {
    _cleanup_(recording_clear) Recording recording = { 0 };
    _cleanup_(fclosep) FILE *file = tmpfile();
    RecordingPipe *pipe_end = NULL;

    recording_start(&recording, KIB);
    assert_int_equal(recording_pipe_new(recording.event, fileno(file), KIB, on_end, NULL, &pipe_end), -EBADFD);
    assert_int_equal(recording_pipe_new(recording.event, recording.reader, KIB, on_end, NULL, &pipe_end), -EBADFD);
}

static void await_file(const char *path, bool exists) {
    while ((access(path, F_OK) == 0) != exists)
        (void) usleep(USEC_PER_MSEC);
}

/* The writer's temporary file is a FIFO with a full buffer, so its write hangs. The alarm ends a test that waits. */
static void test_hung_metrics_file(_unused_ void **state) {
    _cleanup_(scratch_removep) char *dir = scratch_new();
    _cleanup_free_ char *hung = xasprintf("%s/hung", dir), *fifo = xasprintf("%s/.hung.new", dir);
    _cleanup_free_ char *other = xasprintf("%s/other", dir);
    _cleanup_json_ json_t *status = document("{'version': '1', 'mode': 'place', 'groups': []}");
    _cleanup_close_ int reader = -1, filler = -1;
    MetricsFile file = { 0 };
    char byte = 0;

    (void) alarm(300);
    scratch_put(dir, "hung", "old figures");
    assert_int_equal(mkfifo(fifo, 0600), 0);
    filler = open(fifo, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    while (write(filler, &byte, 1) == 1)
        ;
    reader = open(fifo, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    closep(&filler);

    /* The FIFO reports a hang-up until the writer has opened it. */
    metrics_file_update(&file, hung, status);
    for (struct pollfd p = { .fd = reader }; poll(&p, 1, 0) != 0;)
        (void) usleep(USEC_PER_MSEC);

    metrics_file_update(&file, other, status);
    await_file(other, true);
    metrics_file_remove(&file);
    await_file(other, false);

    assert_int_equal(access(hung, F_OK), 0);
    closep(&reader);
    await_file(hung, false);
    (void) alarm(0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_summary),           cmocka_unit_test(test_pace),
        cmocka_unit_test(test_own_cpu_use),       cmocka_unit_test(test_fields),
        cmocka_unit_test(test_metrics),           cmocka_unit_test(test_slow_reader_gets_whole_lines),
        cmocka_unit_test(test_reader_leaves),     cmocka_unit_test(test_pipe_refuses_what_could_block),
        cmocka_unit_test(test_hung_metrics_file),
    };

    (void) signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
