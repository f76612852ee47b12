/* Whether confining a group would do harm. Each find_*() gives a clause, which the caller frees, or NULL. */
#include "base/fileio.h"
#include "host/cgroup/delegation.h"
#include "host/memory/footprint.h"
#include "host/perform.h"
#include "host/systemd/unit-check.h"

static char *find_odd_type(int root_fd, const Strings *cgroups) {
    _cleanup_free_ char *type = cpuset_attribute(root_fd, cgroups->items[0], "cgroup.type");

    if (streq_ptr(type, "threaded"))
        return xstrdup("it is a threaded cgroup, whose threads share their memory with others; opt in its domain");
    if (streq_ptr(type, "domain invalid"))
        return xstrdup("it is an invalid domain inside a threaded subtree");
    return NULL;
}

static char *find_partition(int root_fd, const Strings *cgroups) {
    VECTOR_FOREACH(cgroup, *cgroups)
        if (cpuset_is_partition(root_fd, *cgroup))
            return xasprintf("%s is a cpuset partition", *cgroup);
    return NULL;
}

/* A child whose set misses its parent's gets the parent's instead, silently. One that overlaps loses the rest. */
static char *find_narrow_child(int root_fd, const Strings *cgroups) {
    for (Resource resource = 0; resource < N_RESOURCES; resource++) {
        _cleanup_bitmap_ hwloc_bitmap_t whole = cpuset_effective(root_fd, cgroups->items[0], resource);

        for (size_t i = 1; i < cgroups->n; i++) {
            _cleanup_bitmap_ hwloc_bitmap_t own = cpuset_file(root_fd, cgroups->items[i], resource);
            _cleanup_free_ char *list = bitmap_format(own);

            if (!hwloc_bitmap_iszero(own) && !hwloc_bitmap_isincluded(whole, own))
                return xasprintf("%s has a cpuset of its own (%s %s), which a move would override", cgroups->items[i],
                                 resource == RESOURCE_CPUS ? "CPUs" : "nodes", list);
        }
    }
    return NULL;
}

static bool numad_runs(int root_fd) {
    _cleanup_free_ char *pid = NULL, *path = NULL, *name = NULL;

    if (read_file_at(root_fd, "run/numad.pid", KIB, &pid, NULL) < 0)
        return false;

    path = xasprintf("proc/%lu/comm", strtoul(pid, NULL, 10));
    return read_attribute_at(root_fd, path, &name) >= 0 && streq(name, "numad");
}

static char *find_rival(int root_fd, const Strings *cgroups) {
    _cleanup_free_ char *state = NULL;

    if (numad_runs(root_fd))
        return xstrdup("numad is running, and places processes too");

    if (strstr(cgroups->items[0], "/kubepods") &&
        read_attribute_at(root_fd, "var/lib/kubelet/cpu_manager_state", &state) >= 0 &&
        strstr(state, "\"policyName\":\"static\""))
        return xstrdup("kubelet's static CPU policy writes the cpusets of pods");
    return NULL;
}

/* NULL for a thread that has ended. */
static hwloc_bitmap_t thread_cpus(int root_fd, pid_t tid) {
    static const char key[] = "\nCpus_allowed_list:\t";
    _cleanup_free_ char *path = xasprintf("proc/%d/status", tid), *status = NULL;
    hwloc_bitmap_t cpus;
    char *list;

    if (read_attribute_at(root_fd, path, &status) < 0 || !(list = strstr(status, key)))
        return NULL;

    list += strlen(key);
    return bitmap_parse(strsep(&list, "\n"), &cpus) < 0 ? NULL : cpus;
}

static char *describe_pin(int root_fd, pid_t tid, hwloc_const_bitmap_t cpus) {
    _cleanup_bitmap_ hwloc_bitmap_t of_init = thread_cpus(root_fd, 1);
    _cleanup_free_ char *list = bitmap_format(cpus);

    return xasprintf("thread %d is pinned to CPU%s %s%s", tid, hwloc_bitmap_weight(cpus) == 1 ? "" : "s", list,
                     bitmap_equal(cpus, of_init) ? ", like PID 1" : "");
}

static char *find_pinned_thread(int root_fd, const Strings *cgroups) {
    _cleanup_bitmap_ hwloc_bitmap_t isolated = cpuset_system_list(root_fd, "cpu/isolated");
    _cleanup_bitmap_ hwloc_bitmap_t usable = cpuset_effective(root_fd, cgroups->items[0], RESOURCE_CPUS);
    _cleanup_(tasks_clear) Tasks threads = { 0 };

    hwloc_bitmap_andnot(usable, usable, isolated);
    VECTOR_FOREACH(cgroup, *cgroups)
        cpuset_tasks(root_fd, *cgroup, "cgroup.threads", &threads);

    VECTOR_FOREACH(tid, threads) {
        _cleanup_bitmap_ hwloc_bitmap_t cpus = thread_cpus(root_fd, *tid);

        if (cpus && !hwloc_bitmap_isincluded(usable, cpus))
            return describe_pin(root_fd, *tid, cpus);
    }
    return NULL;
}

static int find_obstacle(const Lane *lane, const Strings *cgroups, Operation *op) {
    static char *(*const finders[])(int root_fd, const Strings *cgroups) = {
        find_odd_type, find_partition, find_rival, find_narrow_child, find_pinned_thread,
    };

    ARRAY_FOREACH(find, finders) {
        op->obstacle = (*find)(lane->root_fd, cgroups);
        if (op->obstacle)
            return 0;
    }

    if (op->target.unit)
        return unit_check(lane, &op->target, &op->obstacle, &op->error);
    return delegation_check(lane, op->target.cgroup, &op->obstacle, &op->error);
}

int perform_inspect(const Lane *lane, Operation *op) {
    _cleanup_(strings_clear) Strings cgroups = { 0 };
    int r;

    op->alive = cpuset_cgroup_id(lane->root_fd, op->target.cgroup) == op->target.id;
    if (!op->alive)
        return 0;

    if (cpuset_subtree(lane->root_fd, op->target.cgroup, &cgroups) < 0 && !op->placed) {
        op->obstacle = xstrdup("it holds too many cgroups, or too deep a tree of them, to check");
        return 0;
    }

    r = op->placed ? 0 : find_obstacle(lane, &cgroups, op);
    if (r < 0 || op->obstacle)
        return r;

    return footprint_measure(lane->root_fd, &cgroups, op);
}
