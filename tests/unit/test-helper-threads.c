/* Which pinned threads stop a placement, and what becomes of the others. The test plays Linux 6.1, which forgets an
 * affinity when the cpuset changes. */
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "rig.h"
#include "test.h"

#define WEB "/app.slice/web.service"
#define MAIN 40
#define HELPER 41
#define IO_WORKER 0x4050U

#define _cleanup_operation_ _cleanup_(operation_freep)

typedef struct Thread {
    const char *cpus, *name;
    unsigned flags, policy;
    uint64_t cpu_sec, age_sec;
} Thread;

/* The affinities of the threads MAIN and HELPER, and the CPUs of their cpuset. */
static hwloc_bitmap_t affinities[2], allowed;

/* Added to CLOCK_BOOTTIME. It only grows, so that no test sees what an earlier one left. */
static _Atomic uint64_t skipped_sec = 100000;

int __real_clock_gettime(clockid_t clock, struct timespec *ts); /* NOLINT(*-reserved-identifier,cert-*) */
int __wrap_clock_gettime(clockid_t clock, struct timespec *ts); /* NOLINT(*-reserved-identifier,cert-*) */

int __wrap_clock_gettime(clockid_t clock, struct timespec *ts) { /* NOLINT(*-reserved-identifier,cert-*) */
    int r = __real_clock_gettime(clock, ts);

    if (clock == CLOCK_BOOTTIME)
        ts->tv_sec += (time_t) skipped_sec;
    return r;
}

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset) {
    if (pid != MAIN && pid != HELPER) {
        errno = ESRCH;
        return -1;
    }
    hwloc_bitmap_to_ulongs(affinities[pid - MAIN], (unsigned) (cpusetsize / sizeof(long)), (unsigned long *) cpuset);
    return 0;
}

int sched_setaffinity(pid_t pid, size_t cpusetsize, const cpu_set_t *cpuset) {
    if (pid != MAIN && pid != HELPER) {
        errno = ESRCH;
        return -1;
    }
    hwloc_bitmap_from_ulongs(affinities[pid - MAIN], (unsigned) (cpusetsize / sizeof(long)),
                             (const unsigned long *) cpuset);
    hwloc_bitmap_and(affinities[pid - MAIN], affinities[pid - MAIN], allowed);
    return 0;
}

static void set_list(hwloc_bitmap_t *set, const char *list) {
    hwloc_bitmap_free(*set);
    *set = test_bitmap(list);
}

static void put_stat(const ExecutorRig *rig, pid_t tid, const Thread *t, uint64_t started_sec) {
    uint64_t hz = (uint64_t) sysconf(_SC_CLK_TCK);
    _cleanup_free_ char *path = xasprintf("proc/%d/task/%d/stat", tid, tid);
    _cleanup_free_ char *text = xasprintf("%d (%s) S 1 40 40 0 -1 %u 9 0 0 0 %" PRIu64 " 0 0 0 20 0 2 0 %" PRIu64
                                          " 8192 1 18446744073709551615 1 1 0 0 0 0 0 0 0 0 0 0 %d 3 0 %u 0 0 0\n",
                                          tid, t->name ? t->name : "a) b", t->flags, t->cpu_sec * hz, started_sec * hz,
                                          tid == MAIN ? 17 : -1, t->policy);

    scratch_put(rig->root, path, text);
}

/* Returns when the thread started. */
static uint64_t put_thread(const ExecutorRig *rig, pid_t tid, const Thread *t) {
    uint64_t started_sec = clock_usec(CLOCK_BOOTTIME) / USEC_PER_SEC - t->age_sec;

    put_stat(rig, tid, t, started_sec);
    set_list(&affinities[tid - MAIN], t->cpus);
    return started_sec;
}

static void put_usage(const ExecutorRig *rig, uint64_t sec) {
    _cleanup_free_ char *text = xasprintf("usage_usec %" PRIu64 "\n", sec * USEC_PER_SEC);

    scratch_put(rig->root, RIG_SERVICE "cpu.stat", text);
}

static void apply_cpuset(const ExecutorRig *rig, const char *list) {
    scratch_put(rig->root, RIG_SERVICE "cpuset.cpus.effective", list);
    set_list(&allowed, list);
    set_list(&affinities[0], list);
    set_list(&affinities[1], list);
}

static ExecutorRig *start(void) {
    ExecutorRig *rig = rig_new();

    skipped_sec += 3600;
    rig_put(rig, RIG_SERVICE "cgroup.threads=40\n41\n|" RIG_SERVICE "cpuset.cpus=|run/huddle/.lock=");
    apply_cpuset(rig, "0-7");
    (void) put_thread(rig, MAIN, &(Thread){ .cpus = "0-7" });
    return rig;
}

/* `confined` is NULL for a cgroup that is free. */
static void assert_check(const ExecutorRig *rig, const char *confined, const char *obstacle) {
    _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_CHECK, WEB);

    op->value = confined ? test_bitmap(confined) : NULL;
    op->required[RESOURCE_CPUS] = test_bitmap("0-7");
    op->required[RESOURCE_MEMS] = test_bitmap("0-1");
    assert_int_equal(rig_run(rig, op), 0);
    if (obstacle)
        assert_contains(op->obstacle, obstacle);
    else if (op->obstacle)
        fail_msg("%s", op->obstacle);
}

static int write_cpus(const ExecutorRig *rig, const char *list) {
    _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_WRITE, WEB);

    op->expected = test_bitmap("");
    op->value = test_bitmap(list);
    return rig_run(rig, op);
}

static void confine(const ExecutorRig *rig, const char *list) {
    assert_int_equal(write_cpus(rig, list), 0);
    apply_cpuset(rig, list);
}

static void clean_up(const ExecutorRig *rig, const char *confined) {
    _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_CLEAN_UP, WEB);
    _cleanup_free_ char *path = xasprintf("run/huddle/affinities-%" PRIu64 ".json", op->target.id);

    op->value = test_bitmap(confined);
    op->last = true;
    assert_int_equal(rig_run(rig, op), 0);
    rig_assert_file(rig, path, NULL);
}

static void test_what_counts_as_a_pin(_unused_ void **state) {
    static const struct {
        pid_t tid;
        Thread thread;
        uint64_t usage_sec;
        const char *obstacle;
    } cases[] = {
        { HELPER, { "3", .cpu_sec = 40, .age_sec = 500 }, 1000, NULL },
        { HELPER, { "3", .cpu_sec = 60, .age_sec = 500 }, 1000, "CPU 3, and pinned threads do more than 5%" },
        { HELPER, { "3", .cpu_sec = 4, .age_sec = 500 }, 4, NULL }, /* all of next to nothing */
        { HELPER, { "3", .cpu_sec = 6, .age_sec = 500 }, 6, "more than 5%" },
        { MAIN, { .cpus = "3" }, 1000, "thread 40 is pinned to CPU 3;" },
        { HELPER, { "3", .policy = SCHED_FIFO }, 1000, "thread 41 is pinned to CPU 3;" },
        { HELPER, { .cpus = "7" }, 1000, "thread 41 is pinned to CPU 7;" }, /* which is isolated */
        { HELPER, { "0-3", "iou-wrk-40", IO_WORKER, .cpu_sec = 400, .age_sec = 500 }, 1000, NULL },
        { HELPER, { "0-3", "iou-wrk-40", .cpu_sec = 400, .age_sec = 500 }, 1000, "more than 5%" },
        { HELPER, { "3", "iou-sqp-40", IO_WORKER, .cpu_sec = 400, .age_sec = 500 }, 1000, "more than 5%" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_freep) ExecutorRig *rig = start();

        rig_put(rig, "sys/devices/system/cpu/isolated=7");
        (void) put_thread(rig, c->tid, &c->thread);
        put_usage(rig, c->usage_sec);
        assert_check(rig, NULL, c->obstacle);
    }
}

/* Over its whole life the thread has done next to nothing, and the cpuset hides its affinity. */
static void test_displaced_thread_that_starts_to_work_is_a_pin(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = start();
    uint64_t started_sec = put_thread(rig, HELPER, &(Thread){ "6", .age_sec = 90000 });

    put_usage(rig, 90000);
    confine(rig, "0-3");
    assert_check(rig, "0-3", NULL);

    skipped_sec += 6;
    put_usage(rig, 90018);
    put_stat(rig, HELPER, &(Thread){ .cpu_sec = 6 }, started_sec);
    assert_check(rig, "0-3", "thread 41 is pinned to CPU 6, and");
    assert_check(rig, "0-3", "thread 41 is pinned to CPU 6, and");

    skipped_sec += 6;
    put_usage(rig, 90030);
    assert_check(rig, "0-3", NULL);
}

static void test_affinity_comes_back_in_another_process(_unused_ void **state) {
    static const struct {
        const char *own, *freed, *restored; /* before the move, once the cpuset is wide again, and in the end */
        bool replaced;                      /* by another thread with the same id */
    } cases[] = {
        { "6", "0-7", "6", false },     { "1,5", "1", "1,5", false }, { "0-3", "0-7", "0-3", false },
        { "0-3", "0-3", "0-3", false }, { "6", "2", "2", false }, /* it has chosen another CPU meanwhile */
        { "6", "0-7", "0-7", true },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_freep) ExecutorRig *rig = start();
        uint64_t started_sec = put_thread(rig, HELPER, &(Thread){ c->own, .age_sec = 9 });

        /* Nothing but the file passes from the write to the clean-up. */
        confine(rig, "0-3");
        apply_cpuset(rig, "0-7");
        set_list(&affinities[1], c->freed);
        put_stat(rig, HELPER, &(Thread){ 0 }, started_sec + c->replaced);
        clean_up(rig, "0-3");
        assert_bitmap(affinities[0], "0-7");
        assert_bitmap(affinities[1], c->restored);
    }
}

static void test_second_write_keeps_what_the_first_noted(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = start();

    (void) put_thread(rig, HELPER, &(Thread){ .cpus = "6" });
    confine(rig, "0-3");
    rig_put(rig, RIG_SERVICE "cpuset.cpus="); /* as at a daemon-reload */
    apply_cpuset(rig, "0-7");
    confine(rig, "0-3");

    apply_cpuset(rig, "0-7");
    clean_up(rig, "0-3");
    assert_bitmap(affinities[1], "6");
}

static void test_nothing_is_displaced_without_a_note(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = start();
    _cleanup_free_ char *from = xasprintf("%s/run/huddle", rig->root), *to = xasprintf("%s/run/gone", rig->root);

    (void) put_thread(rig, HELPER, &(Thread){ .cpus = "6" });
    assert_int_equal(rename(from, to), 0);
    assert_int_equal(write_cpus(rig, "0-3"), -ENOENT);
    rig_assert_file(rig, RIG_SERVICE "cpuset.cpus", "");
}

static void test_new_io_worker_is_brought_in(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = start();

    confine(rig, "0-3");
    (void) put_thread(rig, HELPER, &(Thread){ "0-7", "iou-wrk-40", .flags = IO_WORKER });
    assert_check(rig, "0-3", NULL);
    assert_bitmap(affinities[1], "0-3");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_counts_as_a_pin),
        cmocka_unit_test(test_displaced_thread_that_starts_to_work_is_a_pin),
        cmocka_unit_test(test_affinity_comes_back_in_another_process),
        cmocka_unit_test(test_second_write_keeps_what_the_first_noted),
        cmocka_unit_test(test_nothing_is_displaced_without_a_note),
        cmocka_unit_test(test_new_io_worker_is_brought_in),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
