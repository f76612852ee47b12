#include <fcntl.h>

#include "base/fileio.h"
#include "client/diagnose/doctor-checks.h"
#include "client/doctor.h"
#include "host/topology/machine.h"
#include "tests/unit/fake-perf.h"
#include "tests/unit/test.h"

#define CONTROLLERS "sys/fs/cgroup/cgroup.controllers"
#define LLC_SWITCH "sys/kernel/debug/sched/llc_balancing/enabled"
#define KUBELET_STATE "var/lib/kubelet/cpu_manager_state"

/* What one check must say, on a healthy host with these changes. All other checks must pass. */
typedef struct Case {
    const char *check, *result, *words;
    const char *path, *text; /* without text, the file is removed */
    const char *machine, *cpuinfo, *config_error, *override;
    FakeLimits limits;
    bool generic_driver, unprivileged;
} Case;

static const Case cases[] = {
    { "kernel", "ok", "Linux 5.14.0-427", .path = "proc/sys/kernel/osrelease", .text = "5.14.0-427.el9\n" },
    { "kernel", "warning", "older than 5.14", .path = "proc/sys/kernel/osrelease", .text = "5.4.0\n" },
    { "cgroup", "failure", "systemd.unified_cgroup_hierarchy=1", .path = CONTROLLERS },
    { "cpuset", "ok", "available", .path = CONTROLLERS, .text = "cpuset\n" },
    { "cpuset", "failure", "cgroup_disable=cpuset", .path = CONTROLLERS, .text = "cpu io memory\n" },
    { "topology", "ok", "L3 caches: 4", .machine = "pack:1 [numa] l3:4 core:2 pu:1" },
    { "topology", "failure", "single domain", .machine = "pack:1 [numa] l3:1 core:8 pu:2" },
    { "topology", "failure", "lstopo", .machine = "nonsense" },
    { "permissions", "failure", "Run this as root", .unprivileged = true },
    { "counters", "ok", "Skylake-SP (GenuineIntel-6-55-4). Counting RFOs", .cpuinfo = CPUINFO_SKYLAKE },
    { "counters", "ok", "another CCX", .cpuinfo = CPUINFO_ZEN3 },
    { "counters", "ok", "huddlectl calibrate", .path = "proc/cpuinfo", .text = "flags\t: fpu hypervisor\n" },
    { "counters", "ok", "huddlectl calibrate", .override = "0x1b7:0x1" },
    { "counters", "warning", "Correct or remove [Events]", .override = "NO_SUCH" },
    { "counters", "warning", "a kernel that knows this CPU", .generic_driver = true },
    { "counters", "warning", "metal instance", .limits = { .offcore_error = -ENXIO } },
    { "counters", "warning", "kernel.nmi_watchdog=0", .limits = { .nmi_watchdog = true, .max_running = 3 } },
    { "counters", "warning", "For a new CPU", .cpuinfo = "\n" },
    { "counters", "failure", "virtual PMU", .limits = { .error = -ENOENT } },
    { "counters", "failure", "CAP_SYS_ADMIN", .limits = { .error = -EACCES } },
    { "cgroup-counters", "failure", "CONFIG_CGROUP_PERF", .limits = { .cgroup_error = -ENOENT } },
    { "config", "failure", "huddle.conf:3: bad", .config_error = "huddle.conf:3: bad" },
    { "rivals", "warning", "numad is running", .path = "proc/812/comm", .text = "numad\n" },
    { "rivals", "ok", "No other", .path = "proc/812/comm", .text = "numademo\n" },
    { "rivals", "warning", "kubelet", .path = KUBELET_STATE, .text = "{\"policyName\":\"static\"}" },
    { "rivals", "ok", "No other", .path = KUBELET_STATE, .text = "{\"policyName\":\"none\"}" },
    { "numa-balancing", "ok", "On. The kernel moves", .path = "proc/sys/kernel/numa_balancing", .text = "3\n" },
    { "numa-balancing", "ok", "Off. Only Huddle moves", .path = "proc/sys/kernel/numa_balancing", .text = "2\n" },
    { "cache-scheduling", "ok", "On. The kernel", .path = LLC_SWITCH, .text = "1\n" },
    { "cache-scheduling", "ok", "Off.\n\n", .path = LLC_SWITCH, .text = "0\n" },
    { "cache-scheduling", "ok", "came with Linux 7.2", .path = "proc/sys/kernel/osrelease", .text = "6.12.9\n" },
    { "cache-scheduling", "ok", "debugfs", .path = "proc/sys/kernel/osrelease", .text = "7.10.1\n" },
};

static json_t *examine(const Case *c) {
    _cleanup_(scratch_removep) char *root = scratch_new();
    _cleanup_close_ int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    _cleanup_(pmu_freep) Pmu *pmu =
        fake_pmu_open(c->cpuinfo ? c->cpuinfo : CPUINFO_SKYLAKE, c->generic_driver, c->limits,
                      (PmuOptions){ .overrides[EVENT_REMOTE_RFO] = c->override });
    _cleanup_(topology_freep) Topology *topology = NULL;
    _cleanup_free_ char *error = NULL;

    scratch_put(root, CONTROLLERS, "cpuset cpu io memory\n");
    scratch_put(root, "proc/sys/kernel/osrelease", "6.1.0\n");
    scratch_put(root, "proc/1/comm", "systemd\n");
    scratch_put(root, "proc/99/comm", "kubelet\n");
    if (c->text)
        scratch_put(root, c->path, c->text);
    else if (c->path)
        assert_int_equal(unlinkat(root_fd, c->path, 0), 0);
    (void) machine_load_input(c->machine ? c->machine : "pack:2 [numa] l3:1 core:4 pu:1", &topology, &error);

    return doctor_checks_run(
        &(DoctorChecks){ root_fd, !c->unprivileged, pmu, topology, error, .config_error = c->config_error });
}

static char *render(const json_t *document) {
    char *text = NULL;
    size_t size = 0;
    Output out = { .file = allocated(open_memstream(&text, &size)), .columns = 1000 };

    doctor_render(&out, document);
    assert_int_equal(fclose(out.file), 0);
    return text;
}

static void test_checks(_unused_ void **state) {
    ARRAY_FOREACH(c, cases) {
        _cleanup_json_ json_t *document = examine(c);
        _cleanup_free_ char *text = render(document);
        const json_t *check;
        size_t i, found = 0;

        assert_contains(text, c->words);
        json_array_foreach(json_object_get(document, "checks"), i, check) {
            bool ours = streq(field_text(check, "name"), c->check);

            assert_string_equal(field_text(check, "result"), ours ? c->result : "ok");
            assert_int_equal(json_is_string(json_object_get(check, "remedy")), ours && !streq(c->result, "ok"));
            found += ours;
        }
        assert_int_equal(found, 1);
        assert_int_equal(json_is_true(json_object_get(document, "ok")), !streq(c->result, "failure"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = { cmocka_unit_test(test_checks) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
