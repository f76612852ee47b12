/* The history of simulated hosts, written to a real directory and read back. */
#include <fcntl.h>
#include <time.h>

#include "client/report/report-input.h"
#include "history/directory.h"
#include "history/queue.h"
#include "sim/simulation.h"
#include "test.h"

#define HOST "[Host]\nTopology=pack:2 [numa] l3:1 core:16 pu:1\n"
#define SHARER "[Workload db.service]\nThreads=8\nSharing=3\n"
#define EVER ((Period){ 0, UINT64_MAX })

static struct {
    char *path;
    HistoryDirectory *directory;
    uint64_t full_from_usec, full_until_usec; /* in this time of the simulation, nothing can be written */
    Scenario *scenario;
    Simulation *sim;
    ReportSource source;
    Timeline timeline;
} f;

static int set_up(_unused_ void **state) {
    memset(&f, 0, sizeof(f));
    f.path = scratch_new();
    f.directory = history_directory_new(f.path);
    return 0;
}

static int tear_down(_unused_ void **state) {
    simulation_free(f.sim);
    scenario_free(f.scenario);
    history_directory_free(f.directory);
    report_source_clear(&f.source);
    timeline_clear(&f.timeline);
    scratch_removep(&f.path);
    return 0;
}

static int append(_unused_ void *userdata, const Chunk *chunk) {
    if (f.sim->now_usec >= f.full_from_usec && f.sim->now_usec < f.full_until_usec)
        return -ENOSPC;
    return history_directory_append(f.directory, chunk);
}

static void simulate(const char *text) {
    _cleanup_free_ char *error = NULL;

    if (scenario_parse("test", text, strlen(text), &f.scenario, &error) < 0)
        fail_msg("%s", error);
    f.sim = simulation_new(f.scenario);
    f.sim->on_history = append;
    simulation_run(f.sim, f.scenario->duration_usec);
}

static void stop(void) {
    engine_stop(f.sim->engine, SIM_BOOT_USEC + f.sim->now_usec);
}

/* Returns the first group's trace, or NULL. */
static const Trace *read_back(Period period) {
    _cleanup_(source_clear) Source input = { 0 };
    _cleanup_free_ char *error = NULL;

    report_source_clear(&f.source);
    f.source = (ReportSource){ 0 };
    timeline_clear(&f.timeline);
    if (history_reader_open(f.path, period, &input.history, &error) < 0 ||
        report_read(&input, NULL, &f.source, &f.timeline, &error) < 0)
        fail_msg("%s", error);
    return f.timeline.traces.n > 0 ? f.timeline.traces.items[0] : NULL;
}

static uint64_t disk_use(Tier tier, size_t *ret_n_files) {
    Segments all = { 0 };
    uint64_t bytes = 0;

    assert_int_equal(history_list(f.path, &all), 0);
    *ret_n_files = 0;
    VECTOR_FOREACH(s, all) {
        bytes += s->bytes[tier];
        *ret_n_files += s->bytes[tier] > 0;
    }
    free(all.items);
    return bytes;
}

static char *first_file(Tier tier) {
    Segments all = { 0 };
    char *path;

    assert_int_equal(history_list(f.path, &all), 0);
    path = history_file_path(f.path, all.items[0].start_usec, tier);
    free(all.items);
    return path;
}

static bool is_placement(const Note *note) {
    return note->state == STATE_TRIAL || note->state == STATE_PLACED;
}

static void assert_same_placements(const Trace *a, const Trace *b) {
    size_t i = 0;

    assert_true(a->moves >= 3);
    assert_int_equal(a->moves, b->moves);
    assert_true(json_equal(a->gain, b->gain));
    VECTOR_FOREACH(note, a->notes) {
        if (!is_placement(note))
            continue;
        while (i < b->notes.n && !is_placement(&b->notes.items[i]))
            i++;
        assert_true(i < b->notes.n);
        assert_int_equal(note->at_usec, b->notes.items[i].at_usec);
        assert_string_equal(note->cpus, b->notes.items[i].cpus);
        if (!note->within_trial)
            assert_string_equal(note->reason, b->notes.items[i].reason);
        i++;
    }
}

/* Over the end of a segment, and in either tier. */
static void test_it_tells_what_a_recording_does(_unused_ void **state) {
    _cleanup_(report_source_clear) ReportSource source = { 0 };
    _cleanup_(timeline_clear) Timeline exact = { 0 };
    _cleanup_free_ char *error = NULL, *fine = NULL;

    simulate(HOST "DurationSec=70min\n" SHARER "[Workload asleep.service]\nKind=fixed-rate\nLoad=0.001\n");
    assert_int_equal(report_run_scenario(f.scenario, &source, &exact, &error), 0);
    fine = first_file(TIER_FINE);

    for (Tier tier = 0; tier < N_TIERS; tier++) {
        const Trace *expected = exact.traces.items[1],
                    *found = read_back((Period){ 0, f.sim->host->host.epoch_usec + SIM_BOOT_USEC + f.sim->now_usec });

        assert_int_equal(f.timeline.traces.n, 1);
        assert_int_equal(f.source.cuts.n, 0);
        assert_same_placements(expected, found);
        assert_near(found->saved.cpu_sec, expected->saved.cpu_sec, expected->saved.cpu_sec / 200);
        assert_near(trace_peak(found, CURVE_BUSY_CPUS), 8, 0.01);
        (void) unlink(fine);
    }
}

static void test_each_group_keeps_its_settings(_unused_ void **state) {
    _cleanup_(history_reader_freep) HistoryReader *reader = NULL;
    _cleanup_free_ char *error = NULL;
    const Frame *frame;

    simulate(
        HOST
        "DurationSec=15\n[Workload /a]\nPolicy=advise\n[Workload /b]\n[Workload /c]\nPolicy=always\n[Workload /d]\n");
    assert_int_equal(history_reader_open(f.path, EVER, &reader, &error), 0);
    assert_int_equal(history_reader_next(reader, &frame, &error), 1);
    assert_int_equal(frame->groups.n, 4);
    for (size_t i = 0; i < frame->groups.n; i++)
        assert_int_equal(frame->groups.items[i]->settings.policy, f.scenario->workloads.items[i].settings.policy);
}

static void test_a_period_begins_with_the_state_then(_unused_ void **state) {
    const Trace *trace;
    uint64_t start_usec;

    simulate(HOST "DurationSec=20min\n" SHARER);
    (void) read_back(EVER);
    start_usec = f.timeline.start_usec;

    trace = read_back((Period){ start_usec + 10 * USEC_PER_MINUTE, start_usec + 15 * USEC_PER_MINUTE });
    assert_int_equal(f.timeline.start_usec, start_usec + 10 * USEC_PER_MINUTE);
    assert_int_equal(f.timeline.now_usec, 5 * USEC_PER_MINUTE);
    assert_int_equal(trace->notes.items[0].state, STATE_PLACED);
    assert_contains(trace->notes.items[0].reason, "a trial showed");
    assert_null(read_back((Period){ start_usec + USEC_PER_DAY, UINT64_MAX }));
}

static void test_a_crash_is_a_cut_and_a_stop_is_not(_unused_ void **state) {
    const Trace *trace;

    simulate(HOST "DurationSec=20min\n" SHARER "[Event]\nAtSec=5min\nDo=restart-huddled\nForSec=1min\n"
                  "[Event]\nAtSec=605\nDo=kill-huddled\nForSec=1min\n");
    stop();
    trace = read_back(EVER);
    assert_int_equal(f.source.cuts.n, 1);
    assert_near((double) (f.source.cuts.items[0] - f.timeline.start_usec), 600e6, 5e6);
    assert_string_equal(trace->notes.items[trace->notes.n - 1].reason, "huddled has stopped");
    assert_int_equal(f.timeline.now_usec, 20 * USEC_PER_MINUTE);
}

static void test_it_resumes_after_a_full_disk(_unused_ void **state) {
    f.full_from_usec = 5 * USEC_PER_MINUTE;
    f.full_until_usec = 10 * USEC_PER_MINUTE;
    simulate(HOST "DurationSec=20min\n" SHARER);
    stop();
    assert_non_null(read_back(EVER)->gain);
    assert_int_equal(f.source.cuts.n, 1);
    assert_int_equal(f.timeline.now_usec, 20 * USEC_PER_MINUTE);
}

static void test_damage_is_a_cut(_unused_ void **state) {
    _cleanup_free_ char *file = NULL;
    _cleanup_close_ int fd = -1;
    uint64_t seed = 1;
    off_t size;

    simulate(HOST "DurationSec=3min\n" SHARER);
    stop();
    file = first_file(TIER_FINE);
    fd = open(file, O_RDWR | O_CLOEXEC);
    size = lseek(fd, 0, SEEK_END);

    for (unsigned round = 0; round < 100; round++) {
        off_t at = (off_t) (sizeof(HISTORY_MAGIC) + test_random(&seed, (uint64_t) size - sizeof(HISTORY_MAGIC)));
        uint8_t byte = 0;

        assert_int_equal(pread(fd, &byte, 1, at), 1);
        assert_int_equal(pwrite(fd, &(uint8_t){ byte ^ (uint8_t) (1 + test_random(&seed, 255)) }, 1, at), 1);
        (void) read_back(EVER);
        assert_int_equal(f.source.cuts.n, 1);
        assert_int_equal(pwrite(fd, &byte, 1, at), 1);
    }
    while ((size -= 1 + (off_t) test_random(&seed, 60)) >= 0) {
        assert_int_equal(ftruncate(fd, size), 0);
        (void) read_back(EVER);
        assert_int_equal(f.source.cuts.n, 1);
    }
}

/* This group hovers around its threshold, and so changes its state all the time. */
static void test_size_of_a_restless_group(_unused_ void **state) {
    size_t n;

    simulate(HOST "DurationSec=6h\nNoise=30%\n" SHARER "Policy=advise\nSustainSec=0\nConsolidateAbove=1.5\n");
    assert_true(read_back(EVER)->notes.n > 500);
    assert_true(4 * (disk_use(TIER_FINE, &n) + disk_use(TIER_COARSE, &n)) < 1000000);
}

static void add_segment(uint64_t hour) {
    for (Tier t = 0; t < N_TIERS; t++)
        assert_int_equal(
            history_directory_append(f.directory, &(Chunk){ hour * USEC_PER_HOUR, t, (const uint8_t *) HISTORY_MAGIC,
                                                            strlen(HISTORY_MAGIC) }),
            0);
}

static void test_age_and_size_are_limited(_unused_ void **state) {
    static const uint8_t large[MIB];
    size_t n;

    for (uint64_t hour = 1; hour <= 180; hour++)
        add_segment(hour);
    /* A clock that is a year ahead ages nothing by more than an hour. */
    add_segment(9000);
    assert_true(disk_use(TIER_FINE, &n) > 0 && n == 50);
    assert_true(disk_use(TIER_COARSE, &n) > 0 && n == 170);

    history_directory_set_limit(f.directory, 400 * KIB);
    assert_int_equal(disk_use(TIER_FINE, &n), 4 * KIB);
    assert_int_equal(disk_use(TIER_COARSE, &n), 396 * KIB);
    assert_int_equal(history_directory_append(f.directory, &(Chunk){ 9000 * USEC_PER_HOUR, TIER_FINE, large, MIB }),
                     -EFBIG);

    history_directory_set_limit(f.directory, 0);
    assert_int_equal(disk_use(TIER_FINE, &n) + disk_use(TIER_COARSE, &n), 0);
}

static void test_the_queue_reports_a_lost_chunk(_unused_ void **state) {
    _cleanup_free_ char *path = xasprintf("%s/file/history", f.path);
    Chunk chunk = { 1, TIER_FINE, (const uint8_t *) HISTORY_MAGIC, strlen(HISTORY_MAGIC) };
    HistoryQueue *queue;
    int r;

    scratch_put(f.path, "file", "");
    assert_int_equal(history_queue_new(path, MIB, &queue), 0);
    while ((r = history_queue_put(queue, &chunk)) == 0)
        (void) usleep(1000);
    assert_int_equal(r, -EIO);
    history_queue_free(queue);
}

static void test_times(_unused_ void **state) {
    /* 2026-03-01 12:00:00 UTC, in a zone that is an hour ahead, and two in summer. */
    const int64_t now = 1772366400, hour = 3600, invalid = -now - 1;
    const struct {
        const char *text;
        int64_t offset;
    } cases[] = {
        { "now", 0 },
        { "-12h", -12 * hour },
        { "1h 30min ago", -5400 },
        { "@1772366401", 1 },
        { "-100000d", -now },
        { "today", -13 * hour },
        { "Yesterday", -37 * hour },
        { "yesterday 22:00", -15 * hour },
        { "12:00:30", 30 - hour },
        { "2026-03-01", -13 * hour },
        { "2026-03-01 12:00 UTC", 0 },
        { "2026-03-01T12:00:00Z", 0 },
        { "2026-03-01T14:00+02:00", 0 },
        { "2026-04-01 14:00", hour * 24 * 31 },
        { "", invalid },
        { "12h", invalid },
        { "-soon", invalid },
        { "2026-02-30", invalid },
        { "25:00", invalid },
        { "today at noon", invalid },
    };

    assert_int_equal(setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true), 0);
    tzset();
    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *error = NULL;
        uint64_t usec = 0;
        int r = period_parse_time(c->text, (uint64_t) now * USEC_PER_SEC, &usec, &error);

        if ((r < 0 ? invalid : (int64_t) (usec / USEC_PER_SEC) - now) != c->offset)
            fail_msg("\"%s\" gives %s", c->text, error ?: format_clock(usec, "%F %T").text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_it_tells_what_a_recording_does, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_each_group_keeps_its_settings, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_period_begins_with_the_state_then, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_crash_is_a_cut_and_a_stop_is_not, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_it_resumes_after_a_full_disk, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_damage_is_a_cut, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_size_of_a_restless_group, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_age_and_size_are_limited, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_the_queue_reports_a_lost_chunk, set_up, tear_down),
        cmocka_unit_test(test_times),
    };

    log_set_level(LOG_ERR);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
