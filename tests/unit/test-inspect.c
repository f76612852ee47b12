#include <fcntl.h>
#include <sched.h>

#include "base/fileio.h"
#include "rig.h"
#include "test.h"

#define WEB "/app.slice/web.service"
#define S RIG_SERVICE
#define PROCESS S "cgroup.procs=40\n|" S "cgroup.threads=40\n41\n|"
#define THREAD(tid, cpus) "proc/" #tid "/comm=web\n|affinity/" #tid "=" cpus
#define KERNEL(release) "proc/sys/kernel/osrelease=" release "\n|"
#define L RIG_SLICE
#define PARTITION L "cpuset.cpus.partition=root|" L "rt/cpuset.cpus.partition=root|" L "rt/cpuset.cpus=6-7"
#define NO_LIMIT "18446744073709551615"
#define DELEGATED "web.service Delegate b yes\n"
#define DOCKER "sys/fs/cgroup/docker/"
#define SCOPE "/machine.slice/machine-qemu\\x2d1\\x2da.scope"
#define GUEST(state, pid)                                                                                \
    "sys/fs/cgroup" SCOPE "/cgroup.threads=40|run/libvirt/qemu/a.xml=<!-- -->\n<domstatus state='" state \
    "' pid='" #pid "'>"

static const ExecutorRig *current_rig;

/* Stands in for the C library's, and answers from the files that THREAD() makes. */
int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset) {
    _cleanup_free_ char *path = current_rig ? xasprintf("%s/affinity/%d", current_rig->root, pid) : NULL;
    _cleanup_bitmap_ hwloc_bitmap_t cpus = NULL;

    if (!path || read_bitmap_at(AT_FDCWD, path, &cpus) < 0) {
        errno = ESRCH;
        return -1;
    }
    hwloc_bitmap_to_ulongs(cpus, (unsigned) (cpusetsize / sizeof(unsigned long)), (unsigned long *) cpuset);
    return 0;
}

static void assert_obstacle(ExecutorRig *rig, Operation *op, const char *files, const char *obstacle) {
    current_rig = rig;
    assert_int_equal(rig_run(rig, op), 0);
    current_rig = NULL;

    assert_true(op->alive);
    if (!obstacle != !op->obstacle)
        fail_msg("%s: %s", files, op->obstacle ? op->obstacle : "no obstacle");
    if (obstacle)
        assert_contains(op->obstacle, obstacle);
}

static void test_obstacles(_unused_ void **state) {
    static const struct {
        const char *cgroup, *files, *properties, *obstacle;
    } cases[] = {
        { WEB, PROCESS THREAD(40, "0-15"), "", NULL },

        { WEB, S "cgroup.type=domain threaded|" S "vcpu0/cgroup.type=threaded", "", NULL },
        { WEB "/t", S "t/cgroup.type=threaded", "", "it is a threaded cgroup" },
        { WEB "/t", S "t/cgroup.type=domain invalid", "", "it is an invalid domain" },
        { WEB, S "a/b/cpuset.cpus.partition=root invalid (why)", "", WEB "/a/b is a cpuset partition" },

        { WEB, S "vcpu0/cpuset.cpus=3", "", WEB "/vcpu0 has a cpuset of its own (CPUs 3)" },
        { WEB, S "a/cpuset.mems=1", "", "(nodes 1)" },
        { WEB, S "a/cpuset.cpus=0-15|" S "a/cpuset.mems=", "", NULL },

        { WEB, PROCESS THREAD(41, "3"), "", "thread 41 (web) is pinned to CPU 3" },
        { WEB, PROCESS THREAD(41, "0-5") "|sys/devices/system/cpu/isolated=6-7", "", NULL },
        { WEB, PROCESS THREAD(41, "0-5") "|" RIG_SLICE "cpuset.cpus.effective=0-5", "", NULL },
        { WEB, PROCESS THREAD(41, "0-5") "|" THREAD(1, "0-5"), "", "pinned to CPUs 0-5, like PID 1" },

        { WEB, PROCESS "proc/40/numa_maps=1000 default\n2000 bind=static:1 anon=1 N1=1", "", "of its own (bind)" },
        { WEB, PROCESS "proc/40/numa_maps=1000 prefer (many):0-1", "", "of its own (prefer)" },
        { WEB, PROCESS "proc/40/numa_maps=1000 local file=/bind", "", NULL },

        { WEB, "run/numad.pid=77\n|proc/77/comm=numad\n", "", "numad is running" },
        { WEB, "run/numad.pid=77\n|proc/77/comm=bash\n", "", NULL },
        { "/kubepods.slice",
          "sys/fs/cgroup/kubepods.slice/x=|var/lib/kubelet/cpu_manager_state={\"policyName\":\"static\"}", "",
          "kubelet's static CPU policy" },
        { WEB, "var/lib/kubelet/cpu_manager_state={\"policyName\":\"static\"}", "", NULL },
        { WEB, S "cpuset.cpus=0-1", "web.service AllowedCPUs ay", "another program has set cpuset.cpus" },
        { WEB, S "cpuset.cpus=0-1", "web.service AllowedCPUs ay 0-1", NULL },
        { WEB, S "cpuset.mems=0-3", "web.service AllowedMemoryNodes ay", NULL },

        /* Switching the controller on has systemd write the limits of the slices again, but not those of the unit. */
        { WEB, S "pids.max=10", "web.service TasksMax t 4915", NULL },
        { WEB, L "cpu.max=50000 100000", "app.slice CPUQuotaPerSecUSec t " NO_LIMIT, "cpu.max of app.slice" },
        { WEB, L "cpu.max=50000 100000", "app.slice CPUQuotaPerSecUSec t 500000", NULL },
        { WEB, L "cpu.max=max 100000", "app.slice CPUQuotaPerSecUSec t " NO_LIMIT, NULL },
        { WEB, L "cpu.weight=100", "app.slice CPUWeight t " NO_LIMIT, NULL },
        { WEB, L "cpu.weight=50", "app.slice CPUWeight t " NO_LIMIT, "cpu.weight of" },
        { WEB, L "cpu.weight=50", "app.slice CPUWeight t " NO_LIMIT "\napp.slice CPUShares t 512", NULL },
        { WEB, L "io.weight=default 100\n8:0 7", "app.slice IOWeight t " NO_LIMIT, NULL },
        { WEB, L "memory.max=1048576", "app.slice MemoryMax t 1048577", NULL },
        { WEB, L "memory.max=max", "app.slice MemoryMax t 1048576", "memory.max of" },
        { WEB, L "memory.low=1048576", "app.slice MemoryLow t 0", "memory.low of" },
        { WEB, L "memory.low=1048576", "app.slice MemoryLow t 0\n-.slice DefaultMemoryLow t 1048576", NULL },
        { WEB, L "memory.zswap.max=0", "", NULL },
        { WEB, L "memory.oom.group=1", "app.slice OOMPolicy s stop", "memory.oom.group of" },
        { WEB, L "memory.oom.group=1", "app.slice OOMPolicy s kill", NULL },
        { WEB, L "pids.max=10", "app.slice TasksMax t 4915", "pids.max of" },
        { WEB, L "io.max=8:0 rbps=5 wbps=max", "app.slice IOReadBandwidthMax a(st)", NULL },
        { WEB, L "io.max=8:0 rbps=5 wbps=max", "app.slice IOReadBandwidthMax a(st) 5", NULL },
        { WEB, L "io.max=8:0 rbps=5 wbps=9", "app.slice IOReadBandwidthMax a(st) 5", "io.max of" },
        /* A slice is written again only if it has yet to pass the controller on. */
        { WEB, RIG_SLICE "pids.max=10", "app.slice TasksMax t " NO_LIMIT, "pids.max of app.slice" },
        { WEB, RIG_SLICE "pids.max=10|" RIG_SLICE "cgroup.subtree_control=cpuset", "app.slice TasksMax t 1", NULL },
        { "/app.slice", S "pids.max=10", "web.service TasksMax t 4915", NULL },

        { WEB, KERNEL("6.1.0-13") THREAD(1, "0-5"), "", "keeps PID 1 off CPUs 6-7" },
        { WEB, KERNEL("6.1.0-13") THREAD(1, "0-7"), "", NULL },
        { WEB, KERNEL("6.1.0-13") THREAD(1, "0-5") "|" S "cgroup.controllers=cpuset", "", NULL },
        { WEB, KERNEL("6.2.0") THREAD(1, "0-5"), "", NULL },
        { WEB, KERNEL("6.12.0") PARTITION, "", "its sibling is a cpuset partition" },
        { WEB, KERNEL("7.0.0") PARTITION, "", NULL },

        { WEB, "x=", DELEGATED "web.service DevicePolicy s strict", NULL },
        { WEB, "x=", "-.slice DisableControllers as io cpuset", "-.slice has DisableControllers=cpuset" },

        { WEB "/a/b", S "a/b/x=|" S "cgroup.controllers=cpuset", DELEGATED, NULL },
        { WEB "/a/b", S "a/b/x=|" S "cgroup.controllers=cpuset", "", "web.service does not delegate" },
        { WEB "/a/b", S "a/b/x=|" S "cgroup.controllers=cpu", DELEGATED, "web.service does not delegate" },
        { WEB "/a", PROCESS S "a/x=|" S "cgroup.controllers=cpuset", DELEGATED, "has processes of its own" },
        { "/app.slice/a", RIG_SLICE "a/x=", "", "neither a unit nor below a delegated one" },
        { "/docker/a", DOCKER "a/x=|" DOCKER "cgroup.subtree_control=cpuset cpu", "", NULL },
        { "/docker/a", DOCKER "a/x=|" DOCKER "cgroup.subtree_control=cpu", "", "neither a unit nor below" },

        { SCOPE, GUEST("paused' reason='starting up", 40), "", "libvirt is still starting it" },
        { SCOPE, GUEST("paused' reason='starting up", 4), "", NULL },
        { SCOPE, GUEST("paused' reason='user", 40), "", NULL },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
        _cleanup_(operation_freep) Operation *op = NULL;

        rig_put(rig, c->files);
        mock_systemd_add(rig->systemd, c->properties);
        op = rig_operation(rig, OPERATION_INSPECT, c->cgroup);

        assert_obstacle(rig, op, c->files, c->obstacle);
    }
}

#define PLACED PROCESS S "cpuset.cpus=0-3|" S "cpuset.cpus.effective=0-3|"
#define LATE_POLICY "proc/40/numa_maps=1000 default anon=1 N0=1 kernelpagesize_kB=4\n2000 interleave:0-1"

static void test_checks_while_placed(_unused_ void **state) {
    static const struct {
        const char *files;
        bool thorough;
        const char *obstacle;
    } cases[] = {
        { PLACED THREAD(41, "0-3"), true, NULL },
        { PLACED THREAD(41, "2"), false, "thread 41 (web) is pinned to CPU 2" },
        { PLACED "proc/40/numa_maps=1000 bind:0", false, "process 40 has a memory policy of its own (bind)" },
        { PLACED "proc/41/numa_maps=1000 bind:0", true, "41 has a memory policy" },
        { PLACED LATE_POLICY, false, NULL },
        { PLACED LATE_POLICY, true, "(interleave)" },
        { PLACED S "a/cpuset.cpus=0-3", false, WEB "/a has a cpuset of its own (CPUs 0-3)" },
        { PLACED S "a/cpuset.cpus=0-7", false, NULL },
        { PLACED "run/numad.pid=77\n|proc/77/comm=numad\n", false, "numad is running" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
        _cleanup_(operation_freep) Operation *op = rig_operation(rig, OPERATION_CHECK, WEB);

        rig_put(rig, c->files);
        op->value = test_bitmap("0-3");
        op->required[RESOURCE_CPUS] = test_bitmap("0-7");
        op->required[RESOURCE_MEMS] = test_bitmap("0-1");
        op->thorough = c->thorough;
        assert_obstacle(rig, op, c->files, c->obstacle);
        assert_int_equal(rig->systemd->calls, 0);
    }
}

static void test_last_of_many_threads_is_checked(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
    _cleanup_(operation_freep) Operation *op = rig_operation(rig, OPERATION_INSPECT, WEB);
    _cleanup_free_ char *threads = xstrdup("");

    for (int tid = 10000; tid < 11000; tid++)
        string_replace(&threads, xasprintf("%s%d\n", threads, tid));
    scratch_put(rig->root, S "cgroup.threads", threads);
    rig_put(rig, THREAD(10999, "3"));
    assert_obstacle(rig, op, "1,000 threads", "thread 10999 (web) is pinned");
}

#define NUMA_STAT S "memory.numa_stat=anon N0=8192 N252=4096\nfile N0=99999\nfile_mapped N0=4096 N252=0\nanon_thp N0=7"
#define MAPS "proc/40/numa_maps=1000 default file=/N0\\0759 mapmax=2 N0=2 N252=4 kernelpagesize_kB=4\n"

static void test_footprint(_unused_ void **state) {
    static const struct {
        const char *files;
        uint64_t mapped_kib[2], fixed_kib[2]; /* on nodes 0 and 252 */
        bool huge;
    } cases[] = {
        { PROCESS MAPS, { 4, 8 }, { 0, 0 }, false },
        { PROCESS MAPS "|" NUMA_STAT, { 12, 4 }, { 0, 0 }, false },
        { PROCESS MAPS "2000 default file=/h huge\n", { 4, 8 }, { 0, 0 }, true },
        { PROCESS MAPS "2000 default huge N252=3 kernelpagesize_kB=2048|proc/40/status=HugetlbPages: 6144|" NUMA_STAT,
          { 12, 4 },
          { 0, 6144 },
          true },
        { PROCESS MAPS "|proc/40/status=VmPin:\t 3 kB|" NUMA_STAT, { 12, 4 }, { 1, 2 }, false },
        /* Memory that is merely locked can move. */
        { PROCESS MAPS "|proc/40/status=VmLck:\t 3 kB|" NUMA_STAT, { 12, 4 }, { 0, 0 }, false },
    };

    for (int placed = 0; placed <= 1; placed++)
        ARRAY_FOREACH(c, cases) {
            _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
            _cleanup_(operation_freep) Operation *op =
                rig_operation(rig, placed ? OPERATION_LOCATE_PAGES : OPERATION_INSPECT, WEB);

            rig_put(rig, c->files);

            assert_int_equal(rig_run(rig, op), 0);
            assert_int_equal(op->footprint.nodes.n, 2);
            assert_int_equal(op->footprint.huge_pages, c->huge);
            VECTOR_FOREACH(share, op->footprint.nodes) {
                assert_true(share->node == 0 || share->node == 252);
                assert_int_equal(share->mapped_bytes, c->mapped_kib[share->node > 0] * KIB);
                assert_int_equal(share->fixed_bytes, c->fixed_kib[share->node > 0] * KIB);
            }
        }
}

static void test_vfio_pins_what_it_locks(_unused_ void **state) {
    _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
    _cleanup_(operation_freep) Operation *op = rig_operation(rig, OPERATION_LOCATE_PAGES, WEB);
    _cleanup_free_ char *descriptor = xasprintf("%s/proc/40/fd/9", rig->root);
    uint64_t fixed_bytes = 0;

    rig_put(rig, PROCESS MAPS "|proc/40/status=VmLck:\t 3 kB|proc/40/fd/0=|" NUMA_STAT);
    assert_int_equal(symlink("/dev/vfio/12", descriptor), 0);

    assert_int_equal(rig_run(rig, op), 0);
    VECTOR_FOREACH(share, op->footprint.nodes)
        fixed_bytes += share->fixed_bytes;
    assert_int_equal(fixed_bytes, 3 * KIB);
}

/* The process id is above the kernel's limit, so no real one is touched. */
static void test_move_pages_stops_when_told(_unused_ void **state) {
    for (int cancelled = 0; cancelled <= 1; cancelled++) {
        _cleanup_(rig_freep) ExecutorRig *rig = rig_new();
        _cleanup_(operation_freep) Operation *op = rig_operation(rig, OPERATION_MOVE_PAGES, WEB);

        rig_put(rig, S "cgroup.procs=99999999|sys/devices/system/node/has_cpu=0-1");
        op->value = test_bitmap("0");
        op->cancelled = cancelled;
        assert_int_equal(rig_run(rig, op), cancelled ? -ECANCELED : 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_obstacles),
        cmocka_unit_test(test_checks_while_placed),
        cmocka_unit_test(test_last_of_many_threads_is_checked),
        cmocka_unit_test(test_footprint),
        cmocka_unit_test(test_vfio_pins_what_it_locks),
        cmocka_unit_test(test_move_pages_stops_when_told),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
