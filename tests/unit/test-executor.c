#include <fcntl.h>
#include <sched.h>

#include "base/fileio.h"
#include "engine/undo.h"
#include "host/cgroup/affinity.h"
#include "rig.h"
#include "test.h"

#define WEB "/app.slice/web.service"
#define ANCHORS_STARTED "StartTransientUnit huddled_cpuset.slice|StartTransientUnit app-huddled_cpuset.slice|"
#define ANCHORS_STOPPED "StopUnit app-huddled_cpuset.slice|StopUnit huddled_cpuset.slice|"

#define _cleanup_operation_ _cleanup_(operation_freep)

static Operation *write_operation(const ExecutorRig *rig, const char *cgroup, const char *expected, const char *list) {
    Operation *op = rig_operation(rig, OPERATION_WRITE, cgroup);

    op->expected = test_bitmap(expected);
    op->value = test_bitmap(list);
    return op;
}

/* What systemd has been asked to change since the last call. */
static void assert_history(const ExecutorRig *rig, const char *expected) {
    _cleanup_free_ char *found = xstrdup("");

    VECTOR_FOREACH(call, rig->systemd->history)
        string_replace(&found, xasprintf("%s%s|", found, *call));
    strings_clear(&rig->systemd->history);
    assert_string_equal(found, expected);
}

static void enable(const ExecutorRig *rig, const char *cgroup) {
    _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_ENABLE, cgroup);

    assert_int_equal(rig_run(rig, op), 0);
    assert_null(op->obstacle);
}

static void prune(const ExecutorRig *rig, const char *in_use) {
    _cleanup_operation_ Operation *op = operation_new(OPERATION_PRUNE, NULL);

    if (in_use)
        VECTOR_PUSH(op->in_use, xstrdup(in_use));
    assert_int_equal(rig_run(rig, op), 0);
}

static void test_read_sets(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
    _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_READ, WEB);
    _cleanup_operation_ Operation *gone = rig_operation(rig, OPERATION_READ, "/app.slice/gone.slice/job");
    const CpusetState *cpus = &op->cpusets[RESOURCE_CPUS], *mems = &op->cpusets[RESOURCE_MEMS];

    rig_put(rig,
            RIG_SLICE "cpuset.cpus.effective=0-5|" RIG_SERVICE "cpuset.cpus=1-2,7|" RIG_SERVICE
                      "cpuset.cpus.effective=1-2|" RIG_SLICE "rt/cpuset.cpus.partition=isolated|" RIG_SLICE
                      "rt/cpuset.cpus=6-7|" RIG_SLICE "db/cpuset.cpus.partition=member|" RIG_SLICE "db/cpuset.cpus=3");
    rig_put(rig, RIG_SLICE "cpuset.cpus.partition=root");

    assert_int_equal(rig_run(rig, op), 0);
    assert_true(op->alive);
    assert_bitmap(cpus->file, "1-2,7");
    assert_bitmap(cpus->effective, "1-2");
    assert_bitmap(cpus->inherited, "0-5");
    assert_bitmap(cpus->widest, "0-5,8-15");
    assert_bitmap(mems->effective, "0-1");
    assert_bitmap(mems->widest, "0-3");
    assert_int_equal(rig->systemd->calls, 0);

    assert_int_equal(rig_run(rig, gone), 0);
    assert_false(gone->alive);
    assert_bitmap(gone->cpusets[RESOURCE_CPUS].effective, "");
    assert_bitmap(gone->cpusets[RESOURCE_CPUS].inherited, "0-5");
}

static void test_read_unit(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
    _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_READ_UNIT, WEB);

    mock_systemd_add(rig->systemd, "web.service AllowedCPUs ay 1-2,7,1919\nweb.service AllowedMemoryNodes ay");
    rig->systemd->hang_ups = 3;

    assert_int_equal(rig_run(rig, op), 0);
    assert_bitmap(op->properties[RESOURCE_CPUS], "1-2,7,1919");
    assert_bitmap(op->properties[RESOURCE_MEMS], "");
}

static void test_write(_unused_ void **state) {
    static const struct {
        const char *before, *expected, *after;
        bool restarted;
        int result;
    } cases[] = {
        { "", "", "0-3\n", false, 0 },      { "0-5", "0-5", "0-3\n", false, 0 },
        { "4", "", "4", false, -ESTALE },   /* somebody else was faster */
        { "", "", "", true, -ESTALE },      /* the cgroup of the unit's next run */
        { NULL, "", NULL, false, -ESTALE }, /* the controller has been switched off */
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
        _cleanup_operation_ Operation *op = write_operation(rig, WEB, c->expected, "0-3");

        if (c->before)
            scratch_put(rig->root, RIG_SERVICE "cpuset.cpus", c->before);
        op->target.id += c->restarted;

        assert_int_equal(rig_run(rig, op), c->result);
        rig_assert_file(rig, RIG_SERVICE "cpuset.cpus", c->after);
        assert_int_equal(rig->systemd->calls, 0);
    }
}

static void assert_rewritten(const ExecutorRig *rig, const char *cgroup, bool rewritten) {
    _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_READ, cgroup);
    _cleanup_bitmap_ hwloc_bitmap_t original = bitmap_new(), value = test_bitmap("0-3");

    assert_int_equal(rig_run(rig, op), 0);
    assert_ptr_equal(undo_entry_next(&(UndoEntry){ original, .value = value }, &op->cpusets[RESOURCE_CPUS], NULL),
                     rewritten ? NULL : original);
}

/* As with `docker update --cpuset-cpus` under the cgroupfs driver. */
static void test_same_value_from_another_writer_stays(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
    _cleanup_operation_ Operation *first = NULL, *second = NULL, *clean_up = NULL;

    rig_put(rig, "sys/fs/cgroup/docker/a/cpuset.cpus=");
    first = write_operation(rig, "/docker/a", "", "0-3");
    second = write_operation(rig, "/docker/a", "0-3", "0-3");
    clean_up = write_operation(rig, "/docker/a", "", "0-3");
    clean_up->kind = OPERATION_CLEAN_UP;
    clean_up->last = true;

    assert_int_equal(rig_run(rig, first), 0);
    assert_rewritten(rig, "/docker/a", false);
    rig_put(rig, "sys/fs/cgroup/docker/a/cpuset.cpus=0-3");
    assert_rewritten(rig, "/docker/a", true);
    assert_int_equal(rig_run(rig, clean_up), 0);
    assert_rewritten(rig, "/docker/a", true);
    assert_int_equal(rig_run(rig, second), 0);
    assert_rewritten(rig, "/docker/a", false);
}

#define GUEST "/machine.slice/machine-qemu\\x2d1\\x2da.scope"
#define SCOPE "sys/fs/cgroup" GUEST "/"
#define EMULATOR SCOPE "libvirt/emulator/cpuset.cpus"
#define VCPU SCOPE "libvirt/vcpu0/cpuset.cpus"

/* With NULL for `ours`, nothing has been written yet. */
static void assert_guest_reads(const ExecutorRig *rig, const char *ours, bool by_threads, const char *file) {
    _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_READ, GUEST);

    op->value = ours ? test_bitmap(ours) : NULL;
    op->by_threads = ours && by_threads;
    assert_int_equal(rig_run(rig, op), 0);
    assert_int_equal(op->cpusets[RESOURCE_CPUS].by_threads, by_threads);
    assert_bitmap(op->cpusets[RESOURCE_CPUS].file, file);
}

static void write_guest(const ExecutorRig *rig, const char *expected, const char *list) {
    _cleanup_operation_ Operation *op = write_operation(rig, GUEST, expected, list);

    op->by_threads = true;
    assert_int_equal(rig_run(rig, op), 0);
}

static void assert_guest_check(const ExecutorRig *rig, const char *obstacle) {
    _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_CHECK, GUEST);

    op->by_threads = true;
    op->value = test_bitmap("0-3");
    op->required[RESOURCE_CPUS] = test_bitmap("0-7");
    op->required[RESOURCE_MEMS] = test_bitmap("0-1");
    assert_int_equal(rig_run(rig, op), 0);
    assert_contains(op->obstacle ? op->obstacle : "none", obstacle);
}

static void test_guest_is_written_by_its_threads(_unused_ void **state) {
    static const char *const pins[][2] = { { "5", "pinned vcpu0 to CPUs 5" },
                                           { "0-3", "pinned vcpu0 to CPUs 0-3" },
                                           { "0-7", "added or reset vcpu0" } };

    ARRAY_FOREACH(pin, pins) {
        _cleanup_(rig_freep) ExecutorRig *rig = rig_new();

        rig_put(rig, SCOPE "cpuset.cpus=|" EMULATOR "=|" VCPU "=0-15");
        assert_guest_reads(rig, NULL, true, "");
        assert_guest_reads(rig, "0-3", false, ""); /* a placement that began before libvirt made these cgroups */
        write_guest(rig, "", "0-3");
        rig_assert_file(rig, SCOPE "cpuset.cpus", "");
        rig_assert_file(rig, VCPU, "0-3\n");
        assert_guest_check(rig, "none");

        scratch_put(rig->root, VCPU, (*pin)[0]);
        assert_guest_check(rig, (*pin)[1]);
        assert_guest_reads(rig, "0-3", true, "0-3");
        write_guest(rig, "0-3", "0-15");
        rig_assert_file(rig, EMULATOR, "0-15\n");
        rig_assert_file(rig, VCPU, (*pin)[0]);
    }
}

static void test_long_lists_stay_exact(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
    _cleanup_operation_ Operation *op = write_operation(rig, WEB, "", ""),
                                  *read = rig_operation(rig, OPERATION_READ, WEB);

    for (unsigned cpu = 1; cpu < 1920; cpu += 2)
        hwloc_bitmap_set(op->value, cpu);
    rig_put(rig, RIG_SERVICE "cpuset.cpus=");

    assert_int_equal(rig_run(rig, op), 0);
    assert_int_equal(rig_run(rig, read), 0);
    assert_true(bitmap_equal(read->cpusets[RESOURCE_CPUS].file, op->value));
}

static void test_anchors(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();

    rig_put(rig, RIG_SLICE "db.service/x=|sys/fs/cgroup/other.slice/job.scope/x=");
    enable(rig, WEB);
    assert_history(rig, ANCHORS_STARTED);
    enable(rig, "/app.slice/db.service");
    assert_history(rig, "");
    enable(rig, "/other.slice/job.scope");
    assert_history(rig, "StartTransientUnit other-huddled_cpuset.slice|");

    prune(rig, WEB);
    assert_history(rig, "StopUnit other-huddled_cpuset.slice|");
    prune(rig, NULL);
    assert_history(rig, ANCHORS_STOPPED);
    prune(rig, NULL);
    assert_history(rig, "");
}

static void test_anchor_refused(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
    _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_ENABLE, WEB);

    mock_systemd_add(rig->systemd, "huddled_cpuset.slice Denied b yes");
    assert_int_equal(rig_run(rig, op), -EACCES);
    assert_string_equal(op->error, "systemd refused: Access denied");
}

static void test_anchor_that_will_not_stop_holds_up_no_other(_unused_ void **state) {
    static const char *const denied[] = { "app-huddled_cpuset.slice Denied b yes",
                                          "other-huddled_cpuset.slice Denied b yes" };

    ARRAY_FOREACH(line, denied) {
        _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
        _cleanup_operation_ Operation *op = operation_new(OPERATION_PRUNE, NULL);

        rig_put(rig, "sys/fs/cgroup/other.slice/job.scope/x=");
        enable(rig, WEB);
        enable(rig, "/other.slice/job.scope");
        strings_clear(&rig->systemd->history);
        mock_systemd_add(rig->systemd, *line);

        assert_int_equal(rig_run(rig, op), -EACCES);
        assert_int_equal(rig->systemd->history.n, 2);
    }
}

/* Stopping an anchor would have systemd write the slice's limits again. */
static void test_anchor_spares_a_limit_written_by_hand(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();

    enable(rig, WEB);
    assert_history(rig, ANCHORS_STARTED);
    rig_put(rig, RIG_SLICE "pids.max=10");
    mock_systemd_add(rig->systemd, "app.slice TasksMax t 4915");
    prune(rig, NULL);
    assert_history(rig, "");

    mock_systemd_add(rig->systemd, "app.slice TasksMax t 10");
    prune(rig, NULL);
    assert_history(rig, ANCHORS_STOPPED);
}

static void test_enable_without_systemd(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
    _cleanup_free_ char *marker = xasprintf("%s/run/systemd/system", rig->root);
    _cleanup_operation_ Operation *refused = NULL, *stale = NULL;

    rig_put(rig, "sys/fs/cgroup/a/cgroup.subtree_control=|sys/fs/cgroup/a/b/cgroup.subtree_control=|"
                 "sys/fs/cgroup/a/b/c/cpuset.cpus=");
    refused = rig_operation(rig, OPERATION_ENABLE, "/a/b/c");
    assert_int_equal(rig_run(rig, refused), 0);
    assert_contains(refused->obstacle, "neither a unit nor below a delegated one");

    assert_int_equal(rmdir(marker), 0);
    stale = rig_operation(rig, OPERATION_ENABLE, "/a/b/c");
    stale->target.id++;
    assert_int_equal(rig_run(rig, stale), 0);
    rig_assert_file(rig, "sys/fs/cgroup/a/cgroup.subtree_control", "");

    enable(rig, "/a/b/c");
    rig_assert_file(rig, "sys/fs/cgroup/cgroup.subtree_control", "+cpuset\n");
    rig_assert_file(rig, "sys/fs/cgroup/a/cgroup.subtree_control", "+cpuset\n");
    rig_assert_file(rig, "sys/fs/cgroup/a/b/cgroup.subtree_control", "+cpuset\n");
}

static void test_bad_targets(_unused_ void **state) {
    static const char *const cases[][2] = {
        { "/../../../etc", NULL },
        { "app.slice", NULL },
        { WEB, "../web.service" },
        { WEB, "web.timer" },
    };
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();

    ARRAY_FOREACH(c, cases) {
        _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_READ, (*c)[0]);

        string_replace(&op->target.unit, xstrdup((*c)[1]));
        assert_int_equal(rig_run(rig, op), -EINVAL);
    }
}

static void test_freeing_does_not_wait_for_systemd(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
    _cleanup_operation_ Operation *stuck = rig_operation(rig, OPERATION_ENABLE, WEB),
                                  *queued = rig_operation(rig, OPERATION_ENABLE, WEB);
    _cleanup_operation_ Operation *unbind = write_operation(rig, WEB, "0", "0-3"),
                                  *widen = write_operation(rig, WEB, "0-3", "0-15");

    rig_put(rig, RIG_SERVICE "cpuset.mems=0|" RIG_SERVICE "cpuset.cpus=0-3");
    rig->systemd->silent = true;
    executor_submit(rig->executor, stuck);
    executor_submit(rig->executor, queued);

    unbind->kind = OPERATION_UNBIND;
    unbind->resource = RESOURCE_MEMS;
    assert_int_equal(rig_run(rig, unbind), 0);
    rig_assert_file(rig, RIG_SERVICE "cpuset.mems", "0-3\n");
    assert_int_equal(rig_run(rig, widen), 0);
    rig_assert_file(rig, RIG_SERVICE "cpuset.cpus", "0-15\n");
    assert_false(stuck->done);

    executor_free(TAKE_PTR(rig->executor));
    assert_true(stuck->done && queued->done);
    assert_int_equal(stuck->result, -ECANCELED);
    assert_int_equal(queued->result, -ECANCELED);
    assert_int_equal(rig->n_done, 2);
}

/* The thread is this one, and the test plays the kernel. */
static void test_affinities(_unused_ void **state) {
    static const struct {
        int before, allowed_before, isolated, after; /* bit 0 is one CPU and bit 1 another */
    } cases[] = {
        { 1, 3, 0, 1 }, /* a pin comes back */
        { 1, 1, 0, 3 }, /* a thread without one follows its cgroup */
        { 1, 1, 2, 1 }, /* but not to an isolated CPU */
    };
    char lists[4][32] = { "" };
    cpu_set_t original, sets[4] = { 0 }, now;
    size_t cpus[2], n = 0;

    assert_int_equal(sched_getaffinity(0, sizeof(original), &original), 0);
    for (size_t cpu = 0; cpu < CPU_SETSIZE && n < 2; cpu++)
        if (CPU_ISSET(cpu, &original))
            cpus[n++] = cpu;
    if (n < 2) {
        skip();
        return;
    }
    for (size_t i = 0; i < 2; i++) {
        CPU_SET(cpus[i], &sets[1 << i]);
        CPU_SET(cpus[i], &sets[3]);
        (void) snprintf(lists[1 << i], sizeof(lists[0]), "%zu", cpus[i]);
    }
    (void) snprintf(lists[3], sizeof(lists[0]), "%zu,%zu", cpus[0], cpus[1]);

    ARRAY_FOREACH(c, cases) {
        _cleanup_(scratch_removep) char *root = scratch_new();
        _cleanup_close_ int root_fd = open(root, O_PATH | O_CLOEXEC);
        _cleanup_free_ char *threads = xasprintf("0\n%d\n", getpid());
        _cleanup_(affinities_freep) Affinities *saved = affinities_new();

        scratch_put(root, "sys/devices/system/cpu/isolated", lists[c->isolated]);
        scratch_put(root, RIG_SERVICE "cgroup.threads", threads);
        scratch_put(root, RIG_SLICE "cpuset.cpus.effective", lists[c->allowed_before]);
        assert_int_equal(sched_setaffinity(0, sizeof(cpu_set_t), &sets[c->before]), 0);
        affinities_save_host(saved, root_fd);

        scratch_put(root, RIG_SLICE "cpuset.cpus.effective", lists[3]);
        assert_int_equal(sched_setaffinity(0, sizeof(cpu_set_t), &sets[3]), 0);
        affinities_restore(saved, root_fd);

        assert_int_equal(sched_getaffinity(0, sizeof(now), &now), 0);
        assert_true(CPU_EQUAL(&now, &sets[c->after]));
    }
    assert_int_equal(sched_setaffinity(0, sizeof(original), &original), 0);
}

/* One lane records the host's affinities to start an anchor, while another releases a unit whose thread has copied its
 * confinement. The copy looks like a pin, and must not come back. */
static void test_released_copy_is_not_restored(_unused_ void **state) {
    _cleanup_bitmap_ hwloc_bitmap_t all = affinity_get(0), one = bitmap_dup(all), now = NULL;
    _cleanup_free_ char *threads = xasprintf("%d\n", getpid()), *list = bitmap_format(all);
    _cleanup_(affinities_freep) Affinities *saved = affinities_new();
    _cleanup_(scratch_removep) char *root = scratch_new();
    _cleanup_close_ int root_fd = open(root, O_PATH | O_CLOEXEC);
    cpu_set_t copy = { 0 };

    if (hwloc_bitmap_weight(all) < 2) {
        skip();
        return;
    }
    hwloc_bitmap_singlify(one);
    CPU_SET((size_t) hwloc_bitmap_first(one), &copy);
    scratch_put(root, "sys/fs/cgroup/a/cgroup.threads", threads);
    scratch_put(root, "sys/fs/cgroup/a/cpuset.cpus.effective", list);
    assert_int_equal(sched_setaffinity(0, sizeof(copy), &copy), 0);

    affinities_save_host(saved, root_fd);
    affinities_widen_copies(root_fd, "/a", one);
    affinities_restore(saved, root_fd);

    now = affinity_get(0);
    assert_bitmap(now, list);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_read_sets),
        cmocka_unit_test(test_read_unit),
        cmocka_unit_test(test_write),
        cmocka_unit_test(test_same_value_from_another_writer_stays),
        cmocka_unit_test(test_guest_is_written_by_its_threads),
        cmocka_unit_test(test_long_lists_stay_exact),
        cmocka_unit_test(test_anchors),
        cmocka_unit_test(test_anchor_refused),
        cmocka_unit_test(test_anchor_that_will_not_stop_holds_up_no_other),
        cmocka_unit_test(test_anchor_spares_a_limit_written_by_hand),
        cmocka_unit_test(test_enable_without_systemd),
        cmocka_unit_test(test_bad_targets),
        cmocka_unit_test(test_freeing_does_not_wait_for_systemd),
        cmocka_unit_test(test_affinities),
        cmocka_unit_test(test_released_copy_is_not_restored),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
