#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "host/cgroup/affinity.h"
#include "rig.h"
#include "test.h"

#define WEB "/app.slice/web.service"
#define CONTROL "run/systemd/system.control/web.service.d/"
#define OVERRIDE CONTROL "50-AllowedCPUs.conf"
#define ETC "etc/systemd/system/web.service"
#define STAMP "# Written by huddled, which will remove it again.\n"
#define OURS STAMP "[Service]\nAllowedCPUs=\nAllowedCPUs=0-3\n"
#define CPUS(list) "[Service]\nAllowedCPUs=" list "\n"
#define RESET(list) "[Service]\nAllowedCPUs=\nAllowedCPUs=" list "\n"

#define _cleanup_operation_ _cleanup_(operation_freep)

static Operation *set_operation(const Rig *rig, const char *cgroup, const char *list) {
    Operation *op = rig_operation(rig, OPERATION_SET, cgroup);

    op->value = test_bitmap(list);
    return op;
}

static void realise(const char *root, _unused_ const char *unit, _unused_ const char *property, const char *list) {
    scratch_put(root, RIG_SERVICE "cpuset.cpus.effective", list);
}

static void test_declared(_unused_ void **state) {
    static const struct {
        const char *files, *drop_ins, *saved, *declared;
    } cases[] = {
        { ETC "=[Service]\nExecStart=x", "", NULL, "" },
        { ETC "=" CPUS("0 2,4-5"), "", NULL, "0,2,4-5" },
        { ETC "=" CPUS("\"1-2\"") "AllowedCPUs=nonsense\n[X-Other]\nAllowedCPUs=7", "", NULL, "1-2" },
        { ETC "=" CPUS("1") "|" ETC ".d/a.conf=" CPUS("2"), "/" ETC ".d/a.conf", NULL, "1-2" },
        { ETC "=" CPUS("1") "|" ETC ".d/a.conf=" RESET("2"), "/" ETC ".d/a.conf /" ETC ".d/deleted.conf", NULL, "2" },
        /* The administrator's own override counts, in the order of names and not of DropInPaths. */
        { OVERRIDE "=" RESET("5") "|" ETC ".d/z.conf=" CPUS("6"), "/" ETC ".d/z.conf /" OVERRIDE, NULL, "5-6" },
        /* Ours hides nothing and adds nothing. */
        { ETC "=" CPUS("2-7") "|" OVERRIDE "=" OURS, "/" OVERRIDE, NULL, "2-7" },
        { ETC "=" CPUS("2-7") "|" OVERRIDE "=" OURS, "/" OVERRIDE, RESET("0-5"), "0-5" },
        { ETC ".d/50-AllowedCPUs.conf=" CPUS("6") "|" OVERRIDE "=" OURS, "/" OVERRIDE, NULL, "6" },
        /* A persistent set-property masks a runtime one. */
        { "etc/systemd/system.control/web.service.d/50-AllowedCPUs.conf=" CPUS("7") "|" OVERRIDE "=" OURS, "/" OVERRIDE,
          CPUS("1"), "7" },
        { "etc/systemd/system/service.d/a.conf=" CPUS("1") "|run/systemd/system/web.service.d/a.conf=" CPUS("2"),
          "/etc/systemd/system/service.d/a.conf /run/systemd/system/web.service.d/a.conf", NULL, "2" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_freep) Rig *rig = rig_new();
        _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_READ, WEB);
        _cleanup_free_ char *drop_ins = xasprintf("web.service DropInPaths as %s", c->drop_ins);

        rig_put(rig, c->files);
        mock_systemd_add(rig->systemd, "web.service FragmentPath s /" ETC);
        mock_systemd_add(rig->systemd, drop_ins);
        op->saved[RESOURCE_CPUS] = xstrdup(c->saved);

        assert_int_equal(rig_run(rig, op), 0);
        assert_bitmap(op->cpusets[RESOURCE_CPUS].declared, c->declared);
        assert_bitmap(op->cpusets[RESOURCE_MEMS].declared, "");
    }
}

static void test_read_sets(_unused_ void **state) {
    _cleanup_(rig_freep) Rig *rig = rig_new();
    _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_READ, WEB);
    _cleanup_operation_ Operation *gone = rig_operation(rig, OPERATION_READ, "/app.slice/gone.slice/job");
    const CpusetState *cpus = &op->cpusets[RESOURCE_CPUS], *mems = &op->cpusets[RESOURCE_MEMS];

    rig_put(rig,
            RIG_SLICE "cpuset.cpus.effective=0-5|" RIG_SERVICE "cpuset.cpus=1-2,7|" RIG_SERVICE
                      "cpuset.cpus.effective=1-2|" RIG_SLICE "rt/cpuset.cpus.partition=isolated|" RIG_SLICE
                      "rt/cpuset.cpus=6-7|" RIG_SLICE "db/cpuset.cpus.partition=member|" RIG_SLICE "db/cpuset.cpus=3");
    rig_put(rig, RIG_SLICE "cpuset.cpus.partition=root");
    mock_systemd_add(rig->systemd, "web.service AllowedCPUs ay 1-2,7,1919");

    assert_int_equal(rig_run(rig, op), 0);
    assert_true(op->alive);
    assert_bitmap(cpus->live, "1-2,7,1919");
    assert_bitmap(cpus->file, "1-2,7");
    assert_bitmap(cpus->effective, "1-2");
    assert_bitmap(cpus->inherited, "0-5");
    assert_bitmap(cpus->widest, "0-5,8-15");
    assert_bitmap(mems->effective, "0-1");
    assert_bitmap(mems->widest, "0-3");
    assert_null(cpus->override);

    assert_int_equal(rig_run(rig, gone), 0);
    assert_false(gone->alive);
    assert_bitmap(gone->cpusets[RESOURCE_CPUS].effective, "");
    assert_bitmap(gone->cpusets[RESOURCE_CPUS].inherited, "0-5");
}

static void test_read_placements_only_the_pending_value(_unused_ void **state) {
    static const struct {
        const char *pending, *before, *after;
    } cases[] = {
        { "0-3", CPUS("0 1 2 3"), OURS },
        { "0-3", CPUS("0-2"), CPUS("0-2") },
        { NULL, CPUS("0-3"), CPUS("0-3") },
        { "", CPUS(""), STAMP RESET("") },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_freep) Rig *rig = rig_new();
        _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_READ, WEB);
        _cleanup_free_ char *path = xasprintf("%s/" OVERRIDE, rig->root);
        struct stat st;

        scratch_put(rig->root, OVERRIDE, c->before);
        assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){ { 7, 0 }, { 7, 0 } }, 0), 0);
        op->pending[RESOURCE_CPUS] = c->pending ? test_bitmap(c->pending) : NULL;

        assert_int_equal(rig_run(rig, op), 0);
        assert_string_equal(op->cpusets[RESOURCE_CPUS].override, c->after);
        assert_int_equal(op->cpusets[RESOURCE_CPUS].override_ours, !streq(c->before, c->after));
        assert_true(stat(path, &st) == 0 && st.st_mtime == 7);
    }
}

static void test_set_unit(_unused_ void **state) {
    static const struct {
        const char *property, *file, *path, *text, *effective;
        int hang_ups, result;
    } cases[] = {
        { "", "x=", OVERRIDE, OURS, "0-3", 0, 0 },
        { "", "x=", OVERRIDE, OURS, "0-3", 3, 0 },
        { "web.service Transient b yes", "run/systemd/transient/web.service=",
          "run/systemd/transient/web.service.d/50-AllowedCPUs.conf", OURS, "0-3", 0, 0 },
        { "web.service Gone b yes", RIG_SERVICE "cpuset.cpus=4", RIG_SERVICE "cpuset.cpus", "0-3\n", "0-7", 0, 0 },
        { "web.service Denied b yes", RIG_SERVICE "cpuset.cpus=4", RIG_SERVICE "cpuset.cpus", "4", "0-7", 0, -EACCES },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_freep) Rig *rig = rig_new();
        _cleanup_operation_ Operation *op = set_operation(rig, WEB, "0-3");

        rig_put(rig, c->file);
        mock_systemd_add(rig->systemd, c->property);
        rig->systemd->realise = realise;
        rig->systemd->hang_ups = c->hang_ups;

        assert_int_equal(rig_run(rig, op), c->result);
        assert_bitmap(op->effective, c->effective);
        rig_assert_file(rig, c->path, c->text);
        if (c->result < 0)
            assert_string_equal(op->error, "systemd refused: Access denied");
    }
}

static void test_stopped_unit_is_not_loaded_to_be_set(_unused_ void **state) {
    for (int loaded = 0; loaded <= 1; loaded++) {
        _cleanup_(rig_freep) Rig *rig = rig_new();
        _cleanup_operation_ Operation *op = set_operation(rig, "/system.slice/web.service", "0-15");

        rig_put(rig, OVERRIDE "=" OURS);
        mock_systemd_add(rig->systemd, loaded ? "" : "web.service Unloaded b yes");

        assert_int_equal(rig_run(rig, op), 0);
        rig_assert_file(rig, OVERRIDE, STAMP RESET("0-15"));
        assert_int_equal(rig->systemd->calls > 1, loaded);
    }
}

static void test_long_lists_stay_exact(_unused_ void **state) {
    _cleanup_(rig_freep) Rig *rig = rig_new();
    _cleanup_operation_ Operation *op = set_operation(rig, WEB, "");

    for (unsigned cpu = 1; cpu < 1920; cpu += 2)
        hwloc_bitmap_set(op->value, cpu);
    rig->systemd->realise = realise;

    assert_int_equal(rig_run(rig, op), 0);
    assert_true(bitmap_equal(op->effective, op->value));
}

static void test_put_override(_unused_ void **state) {
    static const struct {
        const char *files, *saved, *after;
        bool directory;
    } cases[] = {
        { OVERRIDE "=" OURS, NULL, NULL, false },
        { OVERRIDE "=" OURS "|" CONTROL ".50-AllowedCPUs.conf.new=# Writ", NULL, NULL, false },
        { OVERRIDE "=" OURS "|" CONTROL "50-CPUWeight.conf=", NULL, NULL, true },
        { OVERRIDE "=" OURS, CPUS("1"), CPUS("1"), true },
        { OVERRIDE "=" CPUS("2"), NULL, CPUS("2"), true },
        { OVERRIDE "=" CPUS("2"), CPUS("1"), CPUS("2"), true },
        { "x=", CPUS("1"), NULL, false },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_freep) Rig *rig = rig_new();
        _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_PUT_OVERRIDE, WEB);
        _cleanup_free_ char *directory = xasprintf("%s/" CONTROL, rig->root);

        rig_put(rig, c->files);
        op->saved[RESOURCE_CPUS] = xstrdup(c->saved);

        assert_int_equal(rig_run(rig, op), 0);
        rig_assert_file(rig, OVERRIDE, c->after);
        assert_int_equal(access(directory, F_OK) == 0, c->directory);
        assert_int_equal(rig->systemd->calls, 0);
    }
}

static void test_set_without_systemd(_unused_ void **state) {
    _cleanup_(rig_freep) Rig *rig = rig_new();
    _cleanup_free_ char *marker = xasprintf("%s/run/systemd/system", rig->root);
    _cleanup_operation_ Operation *refused = NULL, *stale = NULL, *op = NULL;

    rig_put(rig, "sys/fs/cgroup/a/cgroup.subtree_control=|sys/fs/cgroup/a/b/cgroup.subtree_control=|"
                 "sys/fs/cgroup/a/b/c/cpuset.cpus=");
    refused = set_operation(rig, "/a/b/c", "0-3");
    assert_int_equal(rig_run(rig, refused), -EPERM);
    assert_contains(refused->error, "neither a unit nor below a delegated one");

    assert_int_equal(rmdir(marker), 0);
    stale = set_operation(rig, "/a/b/c", "0-3");
    stale->target.id++;
    assert_int_equal(rig_run(rig, stale), 0);
    assert_bitmap(stale->effective, "");
    rig_assert_file(rig, "sys/fs/cgroup/a/b/c/cpuset.cpus", "");
    rig_assert_file(rig, "sys/fs/cgroup/a/cgroup.subtree_control", "");

    op = set_operation(rig, "/a/b/c", "0-3");
    assert_int_equal(rig_run(rig, op), 0);
    rig_assert_file(rig, "sys/fs/cgroup/cgroup.subtree_control", "+cpuset\n");
    rig_assert_file(rig, "sys/fs/cgroup/a/cgroup.subtree_control", "+cpuset\n");
    rig_assert_file(rig, "sys/fs/cgroup/a/b/cgroup.subtree_control", "+cpuset\n");
    rig_assert_file(rig, "sys/fs/cgroup/a/b/c/cpuset.cpus", "0-3\n");
}

static void test_bad_targets(_unused_ void **state) {
    static const char *const cases[][2] = {
        { "/../../../etc", NULL },
        { "app.slice", NULL },
        { WEB, "../web.service" },
        { WEB, "web.timer" },
    };
    _cleanup_(rig_freep) Rig *rig = rig_new();

    ARRAY_FOREACH(c, cases) {
        _cleanup_operation_ Operation *op = rig_operation(rig, OPERATION_READ, (*c)[0]);

        string_replace(&op->target.unit, xstrdup((*c)[1]));
        assert_int_equal(rig_run(rig, op), -EINVAL);
    }
}

static void test_unbind_does_not_wait_for_systemd(_unused_ void **state) {
    _cleanup_(rig_freep) Rig *rig = rig_new();
    _cleanup_operation_ Operation *stuck = set_operation(rig, WEB, "0-3"), *queued = set_operation(rig, WEB, "0-3");
    _cleanup_operation_ Operation *unbind = rig_operation(rig, OPERATION_UNBIND, WEB);

    rig_put(rig, RIG_SERVICE "cpuset.mems=0");
    rig->systemd->silent = true;
    executor_submit(rig->executor, stuck);
    executor_submit(rig->executor, queued);

    unbind->value = test_bitmap("0-3");
    assert_int_equal(rig_run(rig, unbind), 0);
    rig_assert_file(rig, RIG_SERVICE "cpuset.mems", "0-3\n");
    assert_false(stuck->done);

    executor_free(TAKE_PTR(rig->executor));
    assert_true(stuck->done && queued->done);
    assert_int_equal(stuck->result, -ECANCELED);
    assert_int_equal(queued->result, -ECANCELED);
    assert_int_equal(rig->n_done, 1);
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_declared),
        cmocka_unit_test(test_read_sets),
        cmocka_unit_test(test_read_placements_only_the_pending_value),
        cmocka_unit_test(test_set_unit),
        cmocka_unit_test(test_stopped_unit_is_not_loaded_to_be_set),
        cmocka_unit_test(test_long_lists_stay_exact),
        cmocka_unit_test(test_put_override),
        cmocka_unit_test(test_set_without_systemd),
        cmocka_unit_test(test_bad_targets),
        cmocka_unit_test(test_unbind_does_not_wait_for_systemd),
        cmocka_unit_test(test_affinities),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
