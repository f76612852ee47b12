#include "rig.h"
#include "test.h"

#define WEB "/app.slice/web.service"
#define S RIG_SERVICE
#define PROCESS S "cgroup.procs=40\n|" S "cgroup.threads=40\n41\n|"
#define THREAD(tid, cpus) "proc/" #tid "/status=Name:\tweb\nCpus_allowed_list:\t" cpus "\nMems_allowed_list:\t0-1\n"
#define NO_LIMIT "18446744073709551615"
#define DELEGATED "web.service Delegate b yes\n"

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

        { WEB, PROCESS THREAD(41, "3"), "", "thread 41 is pinned to CPU 3" },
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

        { WEB, S "cpu.max=50000 100000", "web.service CPUQuotaPerSecUSec t " NO_LIMIT, "cpu.max of web.service" },
        { WEB, S "cpu.max=50000 100000", "web.service CPUQuotaPerSecUSec t 500000", NULL },
        { WEB, S "cpu.max=max 100000", "web.service CPUQuotaPerSecUSec t " NO_LIMIT, NULL },
        { WEB, S "cpu.weight=100", "web.service CPUWeight t " NO_LIMIT, NULL },
        { WEB, S "cpu.weight=50", "web.service CPUWeight t " NO_LIMIT, "cpu.weight of" },
        { WEB, S "cpu.weight=50", "web.service CPUWeight t " NO_LIMIT "\nweb.service CPUShares t 512", NULL },
        { WEB, S "io.weight=default 100\n8:0 7", "web.service IOWeight t " NO_LIMIT, NULL },
        { WEB, S "memory.max=1048576", "web.service MemoryMax t 1048577", NULL },
        { WEB, S "memory.max=max", "web.service MemoryMax t 1048576", "memory.max of" },
        { WEB, S "memory.low=1048576", "web.service MemoryLow t 0", "memory.low of" },
        { WEB, S "memory.low=1048576", "web.service MemoryLow t 0\napp.slice DefaultMemoryLow t 1048576", NULL },
        { WEB, S "memory.zswap.max=0", "", NULL },
        { WEB, S "memory.oom.group=1", "web.service OOMPolicy s stop", "memory.oom.group of" },
        { WEB, S "memory.oom.group=1", "web.service OOMPolicy s kill", NULL },
        { WEB, S "pids.max=10", "web.service TasksMax t 4915", "pids.max of" },
        { WEB, S "io.max=8:0 rbps=5 wbps=max", "web.service IOReadBandwidthMax a(st)", NULL },
        { WEB, S "io.max=8:0 rbps=5 wbps=max", "web.service IOReadBandwidthMax a(st) 5", NULL },
        { WEB, S "io.max=8:0 rbps=5 wbps=9", "web.service IOReadBandwidthMax a(st) 5", "io.max of" },
        /* A slice is written again only if it has yet to pass the controller on. */
        { WEB, RIG_SLICE "pids.max=10", "app.slice TasksMax t " NO_LIMIT, "pids.max of app.slice" },
        { WEB, RIG_SLICE "pids.max=10|" RIG_SLICE "cgroup.subtree_control=cpuset", "app.slice TasksMax t 1", NULL },
        { "/app.slice", S "pids.max=10", "web.service TasksMax t 4915", NULL },

        { WEB, "x=", DELEGATED "web.service DevicePolicy s strict", "put it in a slice and opt that in" },
        { WEB, "x=", DELEGATED "web.service DeviceAllow a(ss) /dev/null", "has a device policy" },
        { WEB, "x=", DELEGATED "web.service DevicePolicy s auto\nweb.service DeviceAllow a(ss)", NULL },
        { WEB, "x=", "web.service DevicePolicy s closed", NULL },
        { WEB, "x=", "-.slice DisableControllers as io cpuset", "-.slice has DisableControllers=cpuset" },

        { WEB "/a/b", S "a/b/x=|" S "cgroup.controllers=cpuset", DELEGATED, NULL },
        { WEB "/a/b", S "a/b/x=|" S "cgroup.controllers=cpuset", "", "web.service does not delegate" },
        { WEB "/a/b", S "a/b/x=|" S "cgroup.controllers=cpu", DELEGATED, "web.service does not delegate" },
        { WEB "/a", PROCESS S "a/x=|" S "cgroup.controllers=cpuset", DELEGATED, "has processes of its own" },
        { "/app.slice/a", RIG_SLICE "a/x=", "", "neither a unit nor below a delegated one" },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(rig_freep) Rig *rig = rig_new();
        _cleanup_(operation_freep) Operation *op = NULL, *placed = NULL;

        rig_put(rig, c->files);
        mock_systemd_add(rig->systemd, c->properties);
        op = rig_operation(rig, OPERATION_INSPECT, c->cgroup);

        assert_int_equal(rig_run(rig, op), 0);
        if (c->obstacle)
            assert_contains(op->obstacle, c->obstacle);
        else if (op->obstacle)
            fail_msg("%s: %s", c->files, op->obstacle);

        placed = rig_operation(rig, OPERATION_INSPECT, c->cgroup);
        placed->placed = true;
        assert_int_equal(rig_run(rig, placed), 0);
        assert_null(placed->obstacle);
    }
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
    };

    for (int placed = 0; placed <= 1; placed++)
        ARRAY_FOREACH(c, cases) {
            _cleanup_(rig_freep) Rig *rig = rig_new();
            _cleanup_(operation_freep) Operation *op = rig_operation(rig, OPERATION_INSPECT, WEB);

            rig_put(rig, c->files);
            op->placed = placed;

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

/* The process id is above the kernel's limit, so no real one is touched. */
static void test_move_pages_stops_when_told(_unused_ void **state) {
    for (int cancelled = 0; cancelled <= 1; cancelled++) {
        _cleanup_(rig_freep) Rig *rig = rig_new();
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
        cmocka_unit_test(test_footprint),
        cmocka_unit_test(test_move_pages_stops_when_told),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
