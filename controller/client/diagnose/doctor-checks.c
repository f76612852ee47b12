#include <fcntl.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/log.h"
#include "client/diagnose/doctor-checks.h"
#include "host/cgroup/rivals.h"
#include "host/counters/counters.h"
#include "host/counters/cpu-id.h"

#define OLDEST_KERNEL "5.14"

typedef enum Grade {
    GRADE_OK,
    GRADE_WARNING, /* Huddle runs, but does less than it could */
    GRADE_FAILURE,
    N_GRADES,
} Grade;

static const char *const grade_names[N_GRADES] = { "ok", "warning", "failure" };

typedef struct Finding {
    Grade grade;
    char *detail;
    const char *remedy; /* NULL only with GRADE_OK */
} Finding;

#define fine(...) ((Finding){ GRADE_OK, xasprintf(__VA_ARGS__), NULL })
#define warning(remedy, ...) ((Finding){ GRADE_WARNING, xasprintf(__VA_ARGS__), remedy })
#define failure(remedy, ...) ((Finding){ GRADE_FAILURE, xasprintf(__VA_ARGS__), remedy })

/* A file's text, or NULL. */
static char *read_optional(const DoctorChecks *c, const char *path) {
    char *text = NULL;
    int r = read_attribute_at(c->root_fd, path, &text);

    if (r < 0)
        (void) log_debug_errno(r, "Cannot read /%s, ignoring: %m", path);
    return text;
}

static bool has_cgroup2(const DoctorChecks *c) {
    return faccessat(c->root_fd, CGROUP_MOUNT "/cgroup.controllers", F_OK, 0) == 0;
}

static Finding check_kernel(const DoctorChecks *c) {
    _cleanup_free_ char *release = read_optional(c, "proc/sys/kernel/osrelease");

    if (!release)
        return failure("Mount /proc.", "Cannot read the kernel's version.");
    if (strverscmp(release, OLDEST_KERNEL) < 0)
        return warning("Upgrade the kernel.",
                       "Linux %s is older than " OLDEST_KERNEL ", the first that Huddle supports.", release);
    return fine("Linux %s.", release);
}

static Finding check_cgroup(const DoctorChecks *c) {
    if (!has_cgroup2(c))
        return failure(
            "Boot with systemd.unified_cgroup_hierarchy=1, or, on a host without systemd, mount cgroup2 there.",
            "/" CGROUP_MOUNT " is not the cgroup v2 hierarchy.");
    return fine("cgroup v2 is at /" CGROUP_MOUNT ".");
}

static Finding check_cpuset(const DoctorChecks *c) {
    _cleanup_free_ char *controllers = read_optional(c, CGROUP_MOUNT "/cgroup.controllers");
    _cleanup_free_ char *words = xasprintf(" %s ", controllers ? controllers : "");

    if (!strstr(words, " cpuset "))
        return failure("Unmount any cgroup v1 hierarchy that holds cpuset, take cgroup_disable=cpuset off the kernel's "
                       "command line, or use a kernel with CONFIG_CPUSETS.",
                       "cgroup v2 has no cpuset controller.");
    return fine("The cpuset controller is available.");
}

static size_t count_domains(const Topology *t, DomainKind kind) {
    size_t n = 0;

    VECTOR_FOREACH(d, t->domains)
        n += d->kind == kind;
    return n;
}

static Finding check_topology(const DoctorChecks *c) {
    const Topology *t = c->topology;

    if (!t)
        return failure("Check that /sys is mounted, and what lstopo(1) shows.", "%s.", c->topology_error);
    if (!topology_has_choice(t))
        return failure("Use a host with several sockets, NUMA nodes or L3 caches. A virtual machine must be given its "
                       "host's topology, and have its CPUs pinned.",
                       "This machine is a single domain: all its CPUs share one socket, NUMA node and L3 cache, so "
                       "there is nothing to place.");
    return fine("Sockets: %zu. NUMA nodes: %zu. L3 caches: %zu.", count_domains(t, DOMAIN_SOCKET),
                count_domains(t, DOMAIN_NODE), count_domains(t, DOMAIN_L3));
}

static Finding check_permissions(const DoctorChecks *c) {
    if (!c->privileged)
        return failure("Run this as root.", "Counting and placing cgroups need root, which huddled has.");
    if (has_cgroup2(c) && faccessat(c->root_fd, CGROUP_MOUNT, W_OK, 0) < 0)
        return failure("Run Huddle on the host, not in a container.", "/" CGROUP_MOUNT " cannot be written.");
    return fine("Running as root.");
}

static const char *counters_remedy(const Pmu *pmu) {
    switch (-pmu->error) {
    case EACCES:
    case EPERM:
        return "Run as root with CAP_SYS_ADMIN, and let seccomp, SELinux or AppArmor allow perf_event_open().";
    case EBUSY:
        return "Stop other users of the counters, such as perf, and set kernel.nmi_watchdog=0. Haswell has room for "
               "the full set only with SMT off.";
    case ENXIO:
    case ENODATA:
        return "Use a bare-metal instance, or have the hypervisor pass all hardware counters (the PMU) through.";
    case ENOKEY:
        return "Reinstall the event table if it is damaged. For a new CPU, name its events in [Events] and check them "
               "with 'huddlectl calibrate'.";
    case EMEDIUMTYPE:
        return "Use a kernel that knows this CPU. A virtual machine also needs its host's whole PMU.";
    default:
        return pmu->overridden
                   ? "Correct or remove [Events] in the configuration."
                   : "In a virtual machine, turn on the virtual PMU or use a bare-metal instance. On hardware, "
                     "use a newer kernel, and see that the firmware does not reserve the counters.";
    }
}

static Finding check_counters(const DoctorChecks *c) {
    const Pmu *pmu = c->pmu;
    Finding f = streq(pmu->cpu, pmu->identity) ? fine("CPU: %s. %s", pmu->cpu, pmu->reason)
                                               : fine("CPU: %s (%s). %s", pmu->cpu, pmu->identity, pmu->reason);

    if (pmu->error != 0) {
        f.grade = pmu->rung == RUNG_NONE ? GRADE_FAILURE : GRADE_WARNING;
        f.remedy = counters_remedy(pmu);
    } else if (pmu->overridden || cpu_id_read(c->root_fd).hypervisor) {
        /* Here an event may open and yet never count. */
        string_replace(&f.detail,
                       xasprintf("%s %s", f.detail,
                                 "Run 'huddlectl calibrate' to check that the events count correctly on this host."));
    }
    return f;
}

static Finding check_cgroup_counters(const DoctorChecks *c) {
    _cleanup_close_ int fd = openat(c->root_fd, CGROUP_MOUNT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _cleanup_(counters_freep) Counters *counters = NULL;
    _cleanup_bitmap_ hwloc_bitmap_t cpu = bitmap_new();
    int r;

    hwloc_bitmap_only(cpu, c->topology ? (unsigned) MAX(hwloc_bitmap_first(c->topology->cpus), 0) : 0);
    r = fd < 0 ? -errno : counters_open(c->pmu, fd, cpu, &counters);
    if (r < 0)
        return failure(
            "Unmount any cgroup v1 hierarchy that holds perf_event, or use a kernel with CONFIG_CGROUP_PERF.",
            "Hardware events cannot be counted for a cgroup: %s.", strerror(-r));
    return fine("Hardware events can be counted for a cgroup.");
}

static Finding check_config(const DoctorChecks *c) {
    if (c->config_error)
        return failure("Correct the configuration, and check it with 'huddlectl config'.", "%s", c->config_error);
    return fine("The configuration is valid.");
}

static Finding check_rivals(const DoctorChecks *c) {
    _cleanup_free_ char *rival = rival_find_any(c->root_fd);

    if (rival)
        return warning("Let only one program place each service. Until then, Huddle skips the groups that the other "
                       "program places.",
                       "%s.", rival);
    return fine("No other program that is known to set CPUs is running.");
}

static Finding check_runtime(const DoctorChecks *c, Runtime runtime) {
    const RuntimeInfo *info = &runtimes[runtime];
    const char *problem = c->running.listings[runtime]->problem;
    size_t n = 0, n_named = 0;

    VECTOR_FOREACH(found, c->running.all) {
        n += found->runtime == runtime;
        n_named += found->runtime == runtime && found->instance;
    }

    if (problem)
        return warning("Mend the runtime. Until then, what is opted in by its cgroup or by PREFIX:* is placed as "
                       "usual, but rules by name or label may not apply.",
                       "%s has named %zu of %zu running %s, and given no labels: %s.", info->title, n_named, n,
                       info->nouns, problem);
    if (n_named < n)
        return warning("Run this again, since they may be starting or stopping. If another program made them, opt "
                       "them in by their cgroups.",
                       "%s knows only %zu of the %zu cgroups that look like its %s.", info->title, n_named, n,
                       info->nouns);
    return fine("%s has named all its running %s: %zu.", info->title, info->nouns, n);
}

static Finding check_numa_balancing(const DoctorChecks *c) {
    _cleanup_free_ char *mode = read_optional(c, "proc/sys/kernel/numa_balancing");

    /* Bit 0 balances between sockets; bit 1 only promotes pages from slower memory. */
    if (mode && (strtoul(mode, NULL, 10) & 1))
        return fine("On. The kernel moves threads and their pages closer together, within the CPUs and nodes that "
                    "Huddle allows a group.");
    return fine("Off. Only Huddle moves a placed group's pages, as MemoryPlacement= says.");
}

static Finding check_cache_scheduling(const DoctorChecks *c) {
    _cleanup_free_ char *enabled = read_optional(c, "sys/kernel/debug/sched/llc_balancing/enabled");
    _cleanup_free_ char *release = read_optional(c, "proc/sys/kernel/osrelease");

    if (enabled && (enabled[0] == '0' || enabled[0] == 'N'))
        return fine("Off.");
    if (enabled)
        return fine(
            "On. The kernel gathers the threads of one process on one L3 cache, which may leave Huddle less to gain.");
    if (release && strverscmp(release, "7.2") < 0)
        return fine("Not in this kernel; it came with Linux 7.2.");
    return fine("Not built into this kernel, or debugfs cannot be read.");
}

static bool can_count_cgroups(const DoctorChecks *c) {
    return has_cgroup2(c) && c->pmu->rung != RUNG_NONE;
}

static const struct {
    const char *name;
    Finding (*run)(const DoctorChecks *c);
    bool (*applies)(const DoctorChecks *c); /* a check that could only repeat another's failure is left out */
} checks[] = {
    { "kernel", check_kernel, NULL },
    { "cgroup", check_cgroup, NULL },
    { "cpuset", check_cpuset, has_cgroup2 },
    { "topology", check_topology, NULL },
    { "permissions", check_permissions, NULL },
    { "counters", check_counters, NULL },
    { "cgroup-counters", check_cgroup_counters, can_count_cgroups },
    { "config", check_config, NULL },
    { "rivals", check_rivals, NULL },
    { "numa-balancing", check_numa_balancing, NULL },
    { "cache-scheduling", check_cache_scheduling, NULL },
};

/* Takes the finding over. Returns whether it is no failure. */
static bool add_finding(json_t *findings, const char *name, Finding f) {
    (void) json_array_append_new(findings, json_pack("{ss ss so so}", "name", name, "result", grade_names[f.grade],
                                                     "detail", json_text(f.detail), "remedy", json_text(f.remedy)));
    free(f.detail);
    return f.grade != GRADE_FAILURE;
}

json_t *doctor_checks_run(const DoctorChecks *c) {
    json_t *findings = json_array();
    bool ok = true;

    ARRAY_FOREACH(check, checks)
        if (!check->applies || check->applies(c))
            ok &= add_finding(findings, check->name, check->run(c));

    for (Runtime runtime = 0; runtime < N_RUNTIMES; runtime++) {
        const char *prefix = runtimes[runtime].prefix;
        _cleanup_free_ char *name = xasprintf("%.*s-names", (int) strlen(prefix) - 1, prefix);

        if (c->running.listings[runtime])
            ok &= add_finding(findings, name, check_runtime(c, runtime));
    }
    return json_pack("{sb so so}", "ok", ok, "checks", findings, "counters", pmu_json(c->pmu));
}
