/* Whether confining a cgroup would do harm. Each find_*() gives a clause with a remedy, which the caller frees, or
 * NULL. `cgroups` is the subtree, with its top first. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "base/log.h"
#include "host/cgroup/libvirt-guest.h"
#include "host/cgroup/pins.h"
#include "host/cgroup/rivals.h"
#include "host/memory/footprint.h"
#include "host/memory/mempolicy.h"
#include "host/operations/controller.h"
#include "host/operations/perform.h"
#include "host/operations/thread-cgroups.h"

static char *find_odd_type(int root_fd, const char *cgroup) {
    _cleanup_free_ char *type = cpuset_attribute(root_fd, cgroup, "cgroup.type");

    if (streq_ptr(type, "threaded"))
        return xstrdup("it is a threaded cgroup, whose threads share their memory with threads outside it; opt in the "
                       "top of its threaded subtree");
    if (streq_ptr(type, "domain invalid"))
        return xstrdup("it is an invalid domain inside a threaded subtree; opt in the top of that subtree");
    return NULL;
}

static char *find_partition(int root_fd, const Strings *cgroups) {
    VECTOR_FOREACH(cgroup, *cgroups)
        if (cpuset_is_partition(root_fd, *cgroup))
            return xasprintf("%s is a cpuset partition, which a move would make invalid; opt in the cgroups below it",
                             *cgroup);
    return NULL;
}

/* If a child's set lies outside its parent's, the kernel silently gives the child the parent's set. If the two overlap,
 * the child loses the rest of its own. */
static char *find_narrow_child(int root_fd, const Strings *cgroups, Resource resource, hwloc_const_bitmap_t required) {
    for (size_t i = 1; i < cgroups->n; i++) {
        _cleanup_bitmap_ hwloc_bitmap_t own = cpuset_file(root_fd, cgroups->items[i], resource);
        _cleanup_free_ char *list = bitmap_format(own);

        if (!hwloc_bitmap_iszero(own) && !hwloc_bitmap_isincluded(required, own))
            return xasprintf("%s has a cpuset of its own (%s %s), which a move would override; widen its "
                             "cpuset.%s, or opt in the other cgroups beside it",
                             cgroups->items[i], resource_nouns[resource], list, resource_names[resource]);
    }
    return NULL;
}

static void list_tasks(int root_fd, const Strings *cgroups, const char *file, Tasks *tasks) {
    VECTOR_FOREACH(cgroup, *cgroups)
        cpuset_tasks(root_fd, *cgroup, file, tasks);
}

static char *find_task_policy(int root_fd, const Tasks *tasks) {
    char *found = NULL;

    for (size_t i = 0; !found && i < tasks->n; i++)
        found = mempolicy_find_of_task(root_fd, tasks->items[i]);
    return found;
}

static char *find_mapping_policy(int root_fd, const Tasks *processes) {
    char *found = NULL;

    for (size_t i = 0; !found && i < processes->n; i++) {
        _cleanup_(mappings_clear) Mappings mappings = { 0 };
        int r = numa_maps_read(root_fd, processes->items[i], &mappings);

        if (r < 0)
            (void) log_debug_errno(r, "Cannot check process %d for memory policies, skipping it: %m",
                                   processes->items[i]);
        else
            found = mempolicy_find_in(&mappings, processes->items[i]);
    }
    return found;
}

/* The obstacles that both an inspection and a check look for, except memory policies. Appends the subtree's threads to
 * `threads`. */
static char *find_conflict(const Lane *lane, const Operation *op, const Strings *cgroups,
                           hwloc_bitmap_t const required[static N_RESOURCES], Tasks *threads) {
    int root_fd = lane->root_fd;
    char *found = rival_find(root_fd, cgroups->items[0], lane->rivals);

    if (!found)
        found = op->by_threads ? thread_cgroups_find_change(lane, op)
                               : find_narrow_child(root_fd, cgroups, RESOURCE_CPUS, required[RESOURCE_CPUS]);
    if (!found)
        found = find_narrow_child(root_fd, cgroups, RESOURCE_MEMS, required[RESOURCE_MEMS]);
    if (found)
        return found;

    list_tasks(root_fd, cgroups, "cgroup.threads", threads);
    if (op->value)
        return pins_find(root_fd, &op->target, threads, op->value, true);

    found = libvirt_find_starting(root_fd, op->target.cgroup, threads);
    return found ? found : pins_find(root_fd, &op->target, threads, required[RESOURCE_CPUS], false);
}

/* Sets op->alive, and op->obstacle if the subtree is too large. Returns whether to go on. */
static bool list_subtree(int root_fd, Operation *op, Strings *cgroups) {
    _cleanup_free_ char *path = cpuset_path(op->target.cgroup, "");
    struct stat st;

    op->alive = fstatat(root_fd, path, &st, 0) == 0 && st.st_ino == op->target.id;
    /* Most cgroups have no children, and the link count shows that without reading the directory. */
    if (op->alive && st.st_nlink == 2)
        VECTOR_PUSH(*cgroups, xstrdup(op->target.cgroup));
    else if (op->alive && cpuset_subtree(root_fd, op->target.cgroup, cgroups) < 0)
        op->obstacle = xstrdup("it holds too many cgroups, or too deep a tree of them, to check; opt in parts of it");
    return op->alive && !op->obstacle;
}

int perform_inspect(const Lane *lane, Operation *op) {
    _cleanup_(strings_clear) Strings cgroups = { 0 };
    _cleanup_(tasks_clear) Tasks threads = { 0 };
    hwloc_bitmap_t effective[N_RESOURCES];
    int r;

    r = perform_read(lane, op);
    if (r < 0 || !op->alive || !list_subtree(lane->root_fd, op, &cgroups))
        return r;

    for (Resource resource = 0; resource < N_RESOURCES; resource++)
        effective[resource] = op->cpusets[resource].effective;
    op->obstacle = find_odd_type(lane->root_fd, op->target.cgroup);
    if (!op->obstacle)
        op->obstacle = find_partition(lane->root_fd, &cgroups);
    if (!op->obstacle)
        op->obstacle = find_conflict(lane, op, &cgroups, effective, &threads);
    if (!op->obstacle)
        op->obstacle = find_task_policy(lane->root_fd, &threads);
    if (op->obstacle)
        return 0;

    r = controller_check(lane, &op->target, &op->obstacle, &op->error);
    return r < 0 || op->obstacle ? r : footprint_measure(lane->root_fd, &cgroups, true, op);
}

int perform_check(const Lane *lane, Operation *op) {
    _cleanup_(tasks_clear) Tasks threads = { 0 }, processes = { 0 };
    _cleanup_(strings_clear) Strings cgroups = { 0 };
    uint64_t start_usec;

    if (!list_subtree(lane->root_fd, op, &cgroups))
        return 0;

    /* A unit that joins a placed slice has not been inspected, so its first check also looks for partitions. */
    op->obstacle = op->value ? NULL : find_partition(lane->root_fd, &cgroups);
    if (!op->obstacle)
        op->obstacle = find_conflict(lane, op, &cgroups, op->required, &threads);
    if (op->obstacle || threads.n == 0)
        return 0;

    list_tasks(lane->root_fd, &cgroups, "cgroup.procs", &processes);
    if (!op->thorough) {
        op->obstacle = find_task_policy(lane->root_fd, &processes);
        return 0;
    }

    start_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID);
    op->obstacle = find_mapping_policy(lane->root_fd, &processes);
    if (!op->obstacle && threads.n > processes.n)
        op->obstacle = find_task_policy(lane->root_fd, &threads);
    op->cost_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID) - start_usec;
    return 0;
}

int perform_locate_pages(const Lane *lane, Operation *op) {
    _cleanup_(strings_clear) Strings cgroups = { 0 };

    return list_subtree(lane->root_fd, op, &cgroups) ? footprint_measure(lane->root_fd, &cgroups, false, op) : 0;
}
