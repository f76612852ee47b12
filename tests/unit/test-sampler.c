/* Sampling, ProgressFile= and the pinned load, on scratch trees. */
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "config/layer.h"
#include "host/load/idle.h"
#include "host/load/pinned-load.h"
#include "host/load/progress.h"
#include "host/load/run-queue.h"
#include "host/load/sampler.h"
#include "host/topology/machine.h"
#include "tests/unit/fixture-host.h"

#define SEC USEC_PER_SEC

typedef struct Rig {
    char *root;
    Pmu pmu;
    hwloc_bitmap_t cpus;
    Sampling all;
    Settings settings;
    Target targets[2];
    Sampler *samplers[2];
} Rig;

/* The kernel's side of the counters: on every CPU, a thousand instructions for each second of `fake_seconds`. */
static uint64_t fake_seconds, opened_seconds[64];
static int fake_error, n_events_open, n_events_ever;

static int fake_open(_unused_ const struct perf_event_attr *attr, _unused_ int pid, _unused_ int cpu,
                     _unused_ int group_fd, _unused_ unsigned long flags) {
    if (fake_error < 0)
        return fake_error;

    assert_true(n_events_ever < (int) ELEMENTSOF(opened_seconds));
    opened_seconds[n_events_ever] = fake_seconds;
    n_events_open++;
    return n_events_ever++;
}

static int fake_enable(_unused_ int fd, _unused_ bool enabled) {
    return 0;
}

static ssize_t fake_read(int fd, void *buffer, size_t size) {
    uint64_t seconds = fake_seconds - opened_seconds[fd];
    const uint64_t words[] = { 1, seconds * SEC * 1000, seconds * SEC * 1000, seconds * 1000 };

    assert_true(size >= sizeof(words));
    memcpy(buffer, words, sizeof(words));
    return sizeof(words);
}

static void fake_close(_unused_ int fd) {
    n_events_open--;
}

static int setup(void **state) {
    static const PerfCalls perf = { fake_open, fake_enable, fake_read, fake_close };
    Rig *r = *state = xcalloc(1, sizeof(*r));

    fake_error = n_events_ever = 0;
    fake_seconds = 0;
    r->root = fixture_machine();
    r->pmu = (Pmu){ .rung = RUNG_TRIALS, .signal.counted[EVENT_INSTRUCTIONS] = true, .perf = &perf };
    r->cpus = test_bitmap("0-3");
    r->settings = settings_default();
    r->all = (Sampling){ .interval_usec = SEC, .file_budget = 1000 };
    r->all.metering = (Metering){ .pmu = &r->pmu, .cpus = r->cpus, .interval_usec = SEC, .fd_budget = 1000 };
    r->all.root_fd = open(r->root, O_PATH | O_CLOEXEC);
    r->all.cgroup_fd = openat(r->all.root_fd, "sys/fs/cgroup", O_PATH | O_CLOEXEC);

    for (size_t i = 0; i < ELEMENTSOF(r->targets); i++) {
        struct stat st;

        r->targets[i].cgroup = xasprintf("/top/middle/%zu", i);
        fixture_cgroup(r->root, r->targets[i].cgroup, 0);
        assert_int_equal(fstatat(r->all.cgroup_fd, r->targets[i].cgroup + 1, &st, 0), 0);
        r->targets[i].id = st.st_ino;
        r->samplers[i] = sampler_new(&r->all, &r->targets[i]);
    }
    return 0;
}

static int teardown(void **state) {
    _cleanup_free_ Rig *r = *state;

    for (size_t i = 0; i < ELEMENTSOF(r->targets); i++) {
        sampler_free(r->samplers[i]);
        target_clear(&r->targets[i]);
    }
    assert_int_equal(r->all.metering.n_fds + r->all.n_files, 0);
    assert_int_equal(n_events_open, 0);
    metering_reset(&r->all.metering);
    closep(&r->all.root_fd);
    closep(&r->all.cgroup_fd);
    hwloc_bitmap_free(r->cpus);
    scratch_removep(&r->root);
    return 0;
}

static Sample sample_at(Rig *r, size_t i, uint64_t seconds) {
    fake_seconds = seconds;
    sampling_next_round(&r->all, seconds * SEC);
    return sampler_read(r->samplers[i], &r->settings, (SampleRequest){ .counted = true }, seconds * SEC);
}

static void assert_problem(const Sampler *s, const char *part) {
    _cleanup_free_ char *problem = sampler_counters_problem(s);

    assert_contains(problem, part);
}

static Sample busy_at(Rig *r, size_t i, uint64_t seconds) {
    fixture_cgroup(r->root, r->targets[i].cgroup, seconds * SEC);
    return sample_at(r, i, seconds);
}

static void put(const Rig *r, const char *file, const char *text) {
    fixture_cgroup_put(r->root, r->targets[0].cgroup, file, text);
}

static void test_figures(void **state) {
    Rig *r = *state;
    Sample s;

    put(r, "cpu.pressure", "some avg10=0.00 total=100\nfull avg10=0.00 total=7\n");
    s = sample_at(r, 0, 1);
    assert_true(s.span_usec == 0 && isnan(s.cpus) && isinf(s.cpu_limit) && s.populated && !s.frozen);

    put(r, "cpu.stat", "usage_usec 6000000\nnr_throttled 3\nthrottled_usec 200000\n");
    put(r, "cpu.pressure", "some avg10=0.00 total=500100\nfull avg10=0.00 total=9\n");
    put(r, "cgroup.events", "populated 1\nfrozen 1\n");
    put(r, "cpu.max", "800000 100000\n");
    fixture_cgroup_put(r->root, "/top/middle", "cpu.max", "max 100000\n");
    fixture_cgroup_put(r->root, "/top", "cpu.max", "175000 50000\n");
    s = sample_at(r, 0, 3);
    assert_int_equal(s.span_usec, 2 * SEC);
    assert_near(s.cpus, 3, 1e-9);
    assert_near(s.pressure, 0.25, 1e-9);
    assert_near(s.cpu_limit, 3.5, 1e-9);
    assert_near(s.events[EVENT_INSTRUCTIONS], 4000, 1e-6);
    assert_true(s.frozen && isnan(s.progress) && isnan(s.events[EVENT_CYCLES]));
    assert_null(sampler_counters_problem(r->samplers[0]));
}

static void test_without_psi(void **state) {
    (void) busy_at(*state, 0, 1);
    assert_true(isnan(busy_at(*state, 0, 2).pressure));
}

static void put_stat(const Rig *r, const char *cgroup, double usage_sec, double throttled_sec) {
    _cleanup_free_ char *text =
        xasprintf("usage_usec %.0f\nthrottled_usec %.0f\n", usage_sec * 1e6, throttled_sec * 1e6);

    fixture_cgroup_put(r->root, cgroup, "cpu.stat", text);
}

/* Four threads on four CPUs with a quota of 0.73, as Linux 6.12 reports them. */
static void assert_throttling_is_no_waiting(Rig *r, const char *holder) {
    Sample s = sample_unknown();

    fixture_cgroup_put(r->root, holder, "cpu.max", "73000 100000\n");
    for (uint64_t t = 1; t <= 3; t++) {
        _cleanup_free_ char *pressure = xasprintf("some avg10=0.00 total=%.0f\n", (double) t * 0.82e6);

        put_stat(r, r->targets[0].cgroup, (double) t * 0.73, 0);
        put_stat(r, holder, (double) t * 0.73, (double) t * 3.27);
        put(r, "cpu.pressure", pressure);
        s = sample_at(r, 0, t);
        assert_false(sample_waiting(&s) > 0.01);
    }
    assert_near(s.throttled, 0.8175, 1e-6);

    /* With more threads than CPUs, some task always waits. */
    put_stat(r, r->targets[0].cgroup, 4 * 0.73, 0);
    put_stat(r, holder, 4 * 0.73, 4 * 3.27);
    put(r, "cpu.pressure", "some avg10=0.00 total=3460000\n");
    s = sample_at(r, 0, 4);
    assert_near(sample_waiting(&s), 0.1825, 1e-6);
}

static void test_quota_on_the_unit(void **state) {
    assert_throttling_is_no_waiting(*state, "/top/middle/0");
}

static void test_quota_on_a_slice(void **state) {
    assert_throttling_is_no_waiting(*state, "/top");
}

static void test_quota_below_the_group(void **state) {
    assert_throttling_is_no_waiting(*state, "/top/middle/0/container");
}

static void put_schedstat(const Rig *r, unsigned tid, double running_sec, double waiting_sec) {
    _cleanup_free_ char *path = xasprintf("proc/%u/schedstat", tid);
    _cleanup_free_ char *text = xasprintf("%.0f %.0f 7\n", running_sec * 1e9, waiting_sec * 1e9);

    scratch_put(r->root, path, text);
}

/* Of many threads, only two old ones are awake, and each waits a third as long as it runs. */
static void test_threads_stand_in_for_psi(void **state) {
    _cleanup_free_ char *list = xstrdup("");
    Sample s = sample_unknown();
    Rig *r = *state;

    for (unsigned tid = 100; tid < 100 + 3 * RUN_QUEUE_THREADS; tid++) {
        string_replace(&list, xasprintf("%s%u\n", list, tid));
        put_schedstat(r, tid, 1, 50);
    }
    for (uint64_t t = 1; t <= 5; t++) {
        put_stat(r, r->targets[0].cgroup, 1.5 * (double) t, 0);
        put(r, "cgroup.threads", list);
        for (unsigned tid = 100; tid < 102; tid++)
            put_schedstat(r, tid, 0.75 * (double) t, 0.25 * (double) t);
        sampling_next_round(&r->all, t * SEC);
        s = sampler_read(r->samplers[0], &r->settings, (SampleRequest){ .waiting = true }, t * SEC);
        assert_true(t <= 3 ? isnan(sample_waiting(&s)) : fabs(sample_waiting(&s) - 0.25) < 1e-6);
    }
}

/* Pressure that is read only now and then is an average, and is read in every round once it is notable. */
static void test_calm_pressure(void **state) {
    unsigned carried = 0;
    Sample s = sample_unknown();
    Rig *r = *state;

    for (uint64_t t = 1; t <= 16; t++) {
        _cleanup_free_ char *text =
            xasprintf("some avg10=0.00 total=%" PRIu64 "\n", t * SEC / 100 + (t > 9 ? (t - 9) * SEC / 2 : 0));

        put_stat(r, r->targets[0].cgroup, (double) t, 0);
        put(r, "cpu.pressure", text);
        sampling_next_round(&r->all, t * SEC);
        s = sampler_read(r->samplers[0], &r->settings, (SampleRequest){ .confined = true }, t * SEC);
        if (t > 1 && t <= 9)
            assert_near(s.pressure, 0.01, 1e-9);
        carried += t > 9 && s.pressure < 0.02;
    }
    assert_in_range(carried, 1, 3);
    assert_near(s.pressure, 0.51, 1e-9);
}

static void test_brief_samples(void **state) {
    Rig *r = *state;
    Sample s;

    (void) busy_at(r, 0, 1);
    assert_true(isnan(sampler_read_briefly(r->samplers[0], 1, false, SEC).cpus));
    put_stat(r, r->targets[0].cgroup, 1.4, 0);
    s = sampler_read_briefly(r->samplers[0], 2, false, SEC + SEC / 10);
    assert_near(s.cpus, 4, 1e-9);
    assert_true(s.populated && isnan(s.pressure));

    /* An average over a look that was missed would hide a burst. */
    assert_true(isnan(sampler_read_briefly(r->samplers[0], 4, false, SEC + SEC / 2).cpus));
    assert_near(busy_at(r, 0, 2).cpus, 1, 1e-9);
}

static void test_idle_times(void **state) {
    _cleanup_(idle_times_clear) IdleTimes t = IDLE_TIMES_NEW;
    _cleanup_bitmap_ hwloc_bitmap_t both = test_bitmap("0,10"), offline = test_bitmap("0-1");
    const Rig *r = *state;
    double hz = (double) sysconf(_SC_CLK_TCK);
    _cleanup_free_ char *later = xasprintf("cpu  9 9 9 9 9\ncpu0 5 0 5 %.0f 3 0\ncpu10 1 2 3 40 %.0f 0\nintr %40000d\n",
                                           100 + hz, 5 + hz / 2, 1);

    idle_times_read(&t, r->all.root_fd, SEC);
    assert_true(isnan(idle_times_sum(&t, both)));
    scratch_put(r->root, "proc/stat", "cpu  1 1 1 1 1\ncpu0 1 0 1 100 3 0\ncpu1 0 0 0 0 0\ncpu10 1 2 3 40 5 0\ncpu2 1");
    idle_times_read(&t, r->all.root_fd, 2 * SEC);
    assert_true(isnan(idle_times_sum(&t, both)));

    scratch_put(r->root, "proc/stat", later);
    idle_times_read(&t, r->all.root_fd, 4 * SEC);
    assert_near(idle_times_sum(&t, both), 0.75, 1e-9);
    assert_true(isnan(idle_times_sum(&t, offline)));
}

static void test_gaps_are_unknown(void **state) {
    Rig *r = *state;
    Sample s;

    (void) busy_at(r, 0, 1);
    s = busy_at(r, 0, 40);
    assert_true(s.span_usec == 0 && isnan(s.cpus) && isnan(s.events[EVENT_INSTRUCTIONS]));
    assert_near(busy_at(r, 0, 41).events[EVENT_INSTRUCTIONS], 4000, 1e-6);

    r->all.n_suspends++;
    assert_true(isnan(busy_at(r, 0, 42).cpus));
    assert_near(busy_at(r, 0, 43).cpus, 1, 1e-9);
}

static void test_recreated_cgroup(void **state) {
    Rig *r = *state;

    (void) busy_at(r, 0, 1);
    put(r, "cpu.stat", ""); /* the kernel's open files fail to read from now on */
    fixture_cgroup_remove(r->root, r->targets[0].cgroup);
    for (uint64_t t = 2; t <= 4; t++) {
        assert_true(isnan(busy_at(r, 0, t).cpus));
        assert_int_equal(n_events_open, 0);
    }
}

static void test_counters_only_where_they_count(void **state) {
    Rig *r = *state;

    put(r, "cgroup.events", "populated 0\n");
    (void) sample_at(r, 0, 1);
    assert_int_equal(n_events_open, 0);

    (void) busy_at(r, 0, 2);
    for (uint64_t t = 3; t < 62; t++)
        (void) sample_at(r, 0, t);
    assert_int_equal(n_events_open, 4);
    (void) sample_at(r, 0, 62);
    assert_int_equal(n_events_open, 0);
    assert_problem(r->samplers[0], "idle");

    (void) snprintf(r->settings.together, sizeof(r->settings.together), "web");
    (void) sample_at(r, 0, 63);
    assert_int_equal(n_events_open, 4);
}

static void test_without_files_to_spare(void **state) {
    Rig *r = *state;

    r->all.file_budget = 0;
    (void) busy_at(r, 0, 1);
    assert_near(busy_at(r, 0, 2).cpus, 1, 1e-9);
    assert_int_equal(r->all.n_files, 0);
}

/* Returns how many intervals pass until a dormant cgroup is seen to have woken. */
static uint64_t intervals_to_notice(Rig *r, uint64_t *seconds, SampleRequest request) {
    uint64_t start;

    for (start = *seconds; *seconds < start + 100 || *seconds % 20 != 2;)
        (void) sample_at(r, 0, ++*seconds);

    for (start = *seconds;;) {
        fixture_cgroup(r->root, r->targets[0].cgroup, ++*seconds * SEC);
        sampling_next_round(&r->all, *seconds * SEC);
        if (sampler_read(r->samplers[0], &r->settings, request, *seconds * SEC).cpus > 0)
            return *seconds - start;
        assert_true(*seconds < start + 100);
    }
}

static void test_dormant_cgroups_take_turns(void **state) {
    Rig *r = *state;
    uint64_t seconds = 0;

    assert_int_equal(intervals_to_notice(r, &seconds, (SampleRequest){ 0 }), 1);

    r->all.n_samplers += 100000;
    assert_in_range(intervals_to_notice(r, &seconds, (SampleRequest){ 0 }), 2, 20);
    assert_int_equal(intervals_to_notice(r, &seconds, (SampleRequest){ .close = true }), 1);
    assert_int_equal(intervals_to_notice(r, &seconds, (SampleRequest){ .confined = true }), 1);
}

static void test_rounds_between_turns_need_no_call(void **state) {
    Rig *r = *state;
    uint64_t seconds = 0;
    Sample s;

    r->all.n_samplers += 100000;
    while (seconds < 100 || sampler_dormant_rounds(r->samplers[0]) > 0)
        (void) sample_at(r, 0, ++seconds);

    for (unsigned left = 19; left > 0; left--) {
        sampling_next_round(&r->all, ++seconds * SEC);
        assert_int_equal(sampler_dormant_rounds(r->samplers[0]), left);
    }
    fixture_cgroup(r->root, r->targets[0].cgroup, 40 * SEC);
    s = sample_at(r, 0, ++seconds);
    assert_int_equal(s.span_usec, SEC);
    assert_near(s.cpus, 2, 1e-9);
}

static void test_new_limit_is_noticed(void **state) {
    Rig *r = *state;
    Sample s;

    for (uint64_t t = 1; t <= 3; t++)
        assert_true(isinf(busy_at(r, 0, t).cpu_limit));
    put(r, "cpu.max", "200000 100000\n");
    for (uint64_t t = 4; t < 24; t++)
        s = busy_at(r, 0, t);
    assert_near(s.cpu_limit, 2, 1e-9);
}

static void test_refused_counters_are_tried_again(void **state) {
    Rig *r = *state;
    Sample s;

    fake_error = -EACCES;
    (void) busy_at(r, 0, 1);
    fake_error = 0;
    assert_near(busy_at(r, 0, 2).cpus, 1, 1e-9);
    assert_problem(r->samplers[0], strerror(EACCES));
    for (uint64_t t = 3; t <= 12; t++)
        s = busy_at(r, 0, t);
    assert_near(s.events[EVENT_INSTRUCTIONS], 4000, 1e-6);
}

static void test_progress_text(_unused_ void **state) {
    static const struct {
        const char *text;
        int result;
    } cases[] = {
        { "42", 0 },        { " 042\r\n", 0 },  { "\n", -ENODATA },  { "-42", -EINVAL },
        { "4.2", -EINVAL }, { "4 2", -EINVAL }, { "0x2a", -EINVAL }, { "18446744073709551616", -ERANGE },
    };
    uint64_t count = 0;

    ARRAY_FOREACH(c, cases) {
        assert_int_equal(progress_parse(c->text, strlen(c->text), &count), c->result);
        assert_int_equal(count, 42);
    }
    assert_int_equal(progress_parse("4\0002", 3, &count), -EINVAL);
}

static void test_progress_rate(void **state) {
    /* One row a second. Without text the file stays as it is. */
    static const struct {
        const char *text;
        long mtime_msec;
        double rate;
    } steps[] = {
        { "0", 0, NAN },      { NULL, 0, NAN },     { "125", 1250, 100 }, { NULL, 0, 100 },
        { "250", 2500, 100 }, { "", 3000, NAN },    { "550", 4000, 200 }, { "6", 5000, NAN },
        { "700", 6000, NAN }, { "800", 7000, 100 }, { NULL, 0, 100 },     { NULL, 0, 100 },
        { NULL, 0, 100 },     { NULL, 0, NAN },     { "900", 12000, 20 }, { "950", 12000, 50 },
    };
    const Rig *r = *state;
    uint64_t now_usec = 0;
    Progress p = { 0 };

    ARRAY_FOREACH(step, steps) {
        struct timespec t = { 1000 + step->mtime_msec / 1000, step->mtime_msec % 1000 * 1000000 };
        ProgressReading reading;
        double rate;

        if (step->text) {
            scratch_put(r->root, "run/app/count", step->text);
            assert_int_equal(utimensat(r->all.root_fd, "run/app/count", (struct timespec[]){ t, t }, 0), 0);
        }
        reading = progress_fetch(r->all.root_fd, "/run/app/count");
        reading.at_usec = now_usec += SEC;
        rate = progress_update(&p, &reading);
        if (isnan(step->rate))
            assert_true(isnan(rate) && p.problem);
        else
            assert_near(rate, step->rate, 1e-9);
    }
}

static void test_progress_file_is_not_trusted(void **state) {
    static const struct {
        const char *path, *problem;
    } cases[] = {
        { "/run/fifo", "not a regular file" }, { "/run", "not a regular file" },  { "/", "not a regular file" },
        { "/run/link", "symbolic link" },      { "/via/count", "symbolic link" }, { "/run/huge", "too large" },
        { "/run/words", "decimal number" },    { "/run/none", "does not exist" }, { "/run/count/x", "does not exist" },
    };
    const Rig *r = *state;
    int root_fd = r->all.root_fd;
    _cleanup_close_ int fd = -1;

    scratch_put(r->root, "run/count", "1\n");
    scratch_put(r->root, "run/words", "secret\n");
    assert_int_equal(mkfifoat(root_fd, "run/fifo", 0600), 0);
    assert_int_equal(symlinkat("count", root_fd, "run/link"), 0);
    assert_int_equal(symlinkat("run", root_fd, "via"), 0);
    fd = openat(root_fd, "run/huge", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(ftruncate(fd, (off_t) GIB), 0);

    ARRAY_FOREACH(c, cases) {
        ProgressReading reading = progress_fetch(root_fd, c->path);
        Progress p = { 0 };

        assert_true(isnan(progress_update(&p, &reading)));
        assert_contains(p.problem, c->problem);
    }
}

/* Samples with `path` as the ProgressFile=. The short interval makes the reader's thread read at once. */
static double progress_at(Rig *r, size_t i, const char *path, uint64_t *seconds) {
    r->all.interval_usec = 1;
    (void) snprintf(r->settings.progress_file, sizeof(r->settings.progress_file), "%s", path);
    return busy_at(r, i, ++*seconds).progress;
}

static void put_count(const Rig *r, const char *text, time_t mtime_sec) {
    const struct timespec t = { .tv_sec = mtime_sec };

    scratch_put(r->root, "run/new", text);
    assert_int_equal(utimensat(r->all.root_fd, "run/new", (struct timespec[]){ t, t }, 0), 0);
    assert_int_equal(renameat(r->all.root_fd, "run/new", r->all.root_fd, "run/count"), 0);
}

static sem_t hang_entered, hang_ended;
static atomic_int n_hanging;

static ProgressReading fetch_or_hang(int root_fd, const char *path) {
    if (streq(path, "/hung")) {
        n_hanging++;
        (void) sem_post(&hang_entered);
        (void) sem_wait(&hang_ended);
        (void) sem_post(&hang_ended);
    }
    return progress_fetch(root_fd, path);
}

/* Samples until the problem holds these words, or with NULL until there is a rate. */
static double await_progress(Rig *r, size_t i, const char *path, uint64_t *seconds, const char *words) {
    for (;;) {
        double rate = progress_at(r, i, path, seconds);
        const char *problem = sampler_progress_problem(r->samplers[i]);

        assert_int_equal(isnan(rate) != 0, problem != NULL);
        if (words ? problem && strstr(problem, words) : !problem)
            return rate;
        (void) usleep(USEC_PER_MSEC);
    }
}

/* A fault here shows as a wait without end, which the alarm turns into a failure. */
static void test_hung_progress_file(void **state) {
    Rig *r = *state;
    uint64_t seconds = 0;

    (void) alarm(300);
    assert_int_equal(sem_init(&hang_entered, 0, 0), 0);
    assert_int_equal(sem_init(&hang_ended, 0, 0), 0);
    r->pmu.rung = RUNG_NONE;
    r->all.fetch_progress = fetch_or_hang;

    assert_true(isnan(progress_at(r, 0, "/hung", &seconds)));
    assert_int_equal(sem_wait(&hang_entered), 0);

    /* Its service restarts again and again. */
    for (int i = 0; i < 10; i++) {
        sampler_free(r->samplers[0]);
        r->samplers[0] = sampler_new(&r->all, &r->targets[0]);
        (void) await_progress(r, 0, "/hung", &seconds, "has not finished");
    }

    put_count(r, "100", 1000);
    (void) await_progress(r, 1, "/run/count", &seconds, "not been updated");
    put_count(r, "500", 1002);
    assert_near(await_progress(r, 1, "/run/count", &seconds, NULL), 200, 1e-9);
    assert_int_equal(n_hanging, 1);

    assert_int_equal(sem_post(&hang_ended), 0);
    (void) await_progress(r, 0, "/hung", &seconds, "does not exist");
    (void) alarm(0);
}

static void put_own_task(const Rig *r, const char *file, const char *text) {
    _cleanup_free_ char *path = xasprintf("proc/%d/task/%d/%s", getpid(), getpid(), file);

    scratch_put(r->root, path, text);
}

static void test_thread_scan(void **state) {
    _cleanup_(thread_scan_clear) ThreadScan scan = { 0 };
    _cleanup_bitmap_ hwloc_bitmap_t cpus = test_bitmap("0-9000");
    uint64_t tick_usec = SEC / (uint64_t) sysconf(_SC_CLK_TCK);
    const Rig *r = *state;

    /* On a machine of that many CPUs, this thread is confined. */
    put_own_task(
        r, "stat",
        "7 (a) R 1 (b) S 1 2 3 4 5 6 7 8 9 10 30 12 0 0 20 0 1 0 500 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 17 3 0 0 0\n");
    put_own_task(r, "cgroup", "0::/app/worker\n");
    assert_int_equal(thread_scan(r->all.root_fd, cpus, SEC, &scan), 0);
    assert_int_equal(scan.threads.n, 1);
    assert_int_equal(scan.threads.items[0].cpu_usec, 42 * tick_usec);
    assert_int_equal(scan.threads.items[0].started_usec, 500 * tick_usec);

    thread_scan_exclude(&scan, "/ap");
    assert_false(scan.classes.items[0].excluded);
    thread_scan_exclude(&scan, "/app");
    assert_true(scan.classes.items[0].excluded);
    thread_scan_clear(&scan);

    /* On a machine of only the CPU that it runs on, it is free. */
    hwloc_bitmap_only(cpus, (unsigned) sched_getcpu());
    assert_int_equal(thread_scan(r->all.root_fd, cpus, SEC, &scan), 0);
    assert_int_equal(scan.threads.n, 0);
}

static void test_pinned_load(_unused_ void **state) {
    _cleanup_(thread_scan_clear) ThreadScan before = { .at_usec = 10 * SEC }, after = { .at_usec = 12 * SEC };
    _cleanup_(topology_freep) Topology *t = NULL;
    _cleanup_bitmap_ hwloc_bitmap_t first = test_bitmap("0-1");
    _cleanup_free_ double *load = NULL;
    char *error = NULL;

    assert_int_equal(machine_load_input("pack:2 [numa] core:2 pu:1", &t, &error), 0);
    VECTOR_PUSH(after.classes, (AffinityClass){ .affinity = test_bitmap("1") });
    VECTOR_PUSH(after.classes, (AffinityClass){ .affinity = test_bitmap("1-2") });
    VECTOR_PUSH(after.classes, (AffinityClass){ .affinity = test_bitmap("2-3") });
    VECTOR_PUSH(after.classes, (AffinityClass){ .affinity = test_bitmap("0"), .excluded = true });
    VECTOR_PUSH(before.threads, (PinnedThread){ 1, SEC, 5 * SEC, 0 });
    VECTOR_PUSH(before.threads, (PinnedThread){ 2, SEC, 0, 0 });
    VECTOR_PUSH(before.threads, (PinnedThread){ 3, SEC, 8 * SEC, 0 });
    VECTOR_PUSH(after.threads, (PinnedThread){ 1, SEC, 7 * SEC, 0 });
    VECTOR_PUSH(after.threads, (PinnedThread){ 2, SEC, 2 * SEC, 1 });  /* straddles the sockets */
    VECTOR_PUSH(after.threads, (PinnedThread){ 3, 11 * SEC, SEC, 2 }); /* a new thread with an old id */
    VECTOR_PUSH(after.threads, (PinnedThread){ 4, SEC, 9 * SEC, 2 });  /* confined only just now */
    VECTOR_PUSH(after.threads, (PinnedThread){ 5, 11 * SEC, SEC, 3 });

    load = thread_scan_load(&before, &after, t);
    assert_true(t->domains.n >= 2);
    for (size_t d = 0; d < t->domains.n; d++)
        assert_near(load[d], bitmap_equal(t->domains.items[d].cpus, first) ? 1 : 0.5, 1e-9);
}

#define RIGGED(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pinned_load),
        cmocka_unit_test(test_progress_text),
        RIGGED(test_figures),
        RIGGED(test_without_psi),
        RIGGED(test_quota_on_the_unit),
        RIGGED(test_quota_on_a_slice),
        RIGGED(test_quota_below_the_group),
        RIGGED(test_threads_stand_in_for_psi),
        RIGGED(test_calm_pressure),
        RIGGED(test_brief_samples),
        RIGGED(test_idle_times),
        RIGGED(test_gaps_are_unknown),
        RIGGED(test_recreated_cgroup),
        RIGGED(test_counters_only_where_they_count),
        RIGGED(test_without_files_to_spare),
        RIGGED(test_dormant_cgroups_take_turns),
        RIGGED(test_rounds_between_turns_need_no_call),
        RIGGED(test_new_limit_is_noticed),
        RIGGED(test_refused_counters_are_tried_again),
        RIGGED(test_progress_rate),
        RIGGED(test_progress_file_is_not_trusted),
        RIGGED(test_hung_progress_file),
        RIGGED(test_thread_scan),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
