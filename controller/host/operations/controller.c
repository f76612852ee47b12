/* Switches the cpuset controller on for a cgroup, and off again. */
#include "host/operations/controller.h"
#include "base/fileio.h"
#include "host/operations/anchor.h"
#include "host/operations/delegation.h"
#include "host/operations/unit-check.h"
#include "host/systemd/upgrade.h"

static bool kernel_is_before(int root_fd, unsigned long major, unsigned long minor) {
    _cleanup_free_ char *release = NULL;
    unsigned long found;
    char *end;

    if (read_attribute_at(root_fd, "proc/sys/kernel/osrelease", &release) < 0)
        return false;
    found = strtoul(release, &end, 10);
    return found < major || (found == major && *end == '.' && strtoul(end + 1, NULL, 10) < minor);
}

/* Before Linux 6.2, a process loses its inherited affinity when it enters a cgroup that has the controller. Every
 * service that started while the controller was on would get the CPUs that PID 1 is kept off, and would keep them. */
static char *find_reserved_cpus(int root_fd, const char *cgroup) {
    _cleanup_bitmap_ hwloc_bitmap_t reserved = NULL, of_init = NULL;
    _cleanup_free_ char *list = NULL;

    if (cpuset_listed(root_fd, cgroup, "cgroup.controllers") || !kernel_is_before(root_fd, 6, 2))
        return NULL;

    reserved = cpuset_effective(root_fd, "/init.scope", RESOURCE_CPUS);
    of_init = affinity_get(1);
    if (!of_init || hwloc_bitmap_isincluded(reserved, of_init))
        return NULL;

    hwloc_bitmap_andnot(reserved, reserved, of_init);
    list = bitmap_format(reserved);
    return xasprintf(
        "CPUAffinity= or isolcpus= keeps PID 1 off CPUs %s, and on this kernel the cpuset controller would "
        "give those CPUs to every service that starts; use Linux 6.2 or later, or reserve them with "
        "AllowedCPUs= on the slices",
        list);
}

/* Before Linux 7.0, a cpuset that has tasks cannot be emptied again. A sibling partition keeps the controller on, so
 * the wide set of a release would remain in the file. That set would make the partition invalid as soon as the
 * partition grew. */
static char *find_sibling_partition(int root_fd, const char *cgroup) {
    _cleanup_bitmap_ hwloc_bitmap_t file = cpuset_file(root_fd, cgroup, RESOURCE_CPUS), widest = NULL, possible = NULL;

    if (!hwloc_bitmap_iszero(file) || !kernel_is_before(root_fd, 7, 0))
        return NULL;

    widest = cpuset_widest(root_fd, cgroup, RESOURCE_CPUS);
    possible = cpuset_system_list(root_fd, "cpu/possible");
    return bitmap_equal(widest, possible)
               ? NULL
               : xstrdup("its sibling is a cpuset partition, and this kernel would not let Huddle remove a cpuset "
                         "beside a partition again; move the cgroup into a slice or cgroup of its own");
}

int controller_check(const Lane *lane, const Target *target, char **ret_obstacle, char **ret_error) {
    *ret_obstacle = find_reserved_cpus(lane->root_fd, target->cgroup);
    if (!*ret_obstacle)
        *ret_obstacle = find_sibling_partition(lane->root_fd, target->cgroup);
    if (*ret_obstacle)
        return 0;

    return target->unit ? unit_check(lane, target, ret_obstacle, ret_error)
                        : delegation_check(lane, target->cgroup, ret_obstacle, ret_error);
}

int perform_enable(const Lane *lane, Operation *op) {
    const Target *t = &op->target;
    bool switching = !cpuset_listed(lane->root_fd, t->cgroup, "cgroup.controllers");
    int r;

    if (!cpuset_is_alive(lane->root_fd, t))
        return 0;

    r = controller_check(lane, t, &op->obstacle, &op->error);
    if (r < 0 || op->obstacle)
        return r;

    if (switching)
        affinities_save_host(lane->bystanders, lane->root_fd);
    r = t->unit ? anchors_start(lane, t->cgroup, &op->error) : delegation_enable_cpuset(lane, t->cgroup, &op->error);
    if (switching)
        affinities_restore(lane->bystanders, lane->root_fd);
    if (r >= 0 && t->unit)
        r = perform_read_unit(lane, op);

    /* The unit has stopped meanwhile, and its slice may have gone too. That is no failure. */
    if (r < 0 && !cpuset_is_alive(lane->root_fd, t)) {
        string_replace(&op->error, NULL);
        return 0;
    }
    return r;
}

int perform_prune(const Lane *lane, Operation *op) {
    int r;

    if (!systemd_is_running(lane->root_fd))
        return 0;

    r = op->upgrade ? upgrade_undo_properties(lane->root_fd, lane->systemd, &op->error) : 0;
    return r < 0 ? r : anchors_stop(lane, &op->in_use, &op->error);
}
