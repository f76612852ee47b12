#include "host/operations/delegation.h"
#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/unit-name.h"
#include "host/cgroup/cpuset.h"

/* The cgroup of the service or scope that this one lies below, or NULL. */
static char *find_owner(const char *cgroup) {
    for (const char *slash = strchr(cgroup + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        _cleanup_free_ char *path = allocated(strndup(cgroup, (size_t) (slash - cgroup)));
        const char *section = unit_section(cgroup_unit_name(path));

        if (!streq_ptr(section, "Slice"))
            return section ? TAKE_PTR(path) : NULL;
    }
    return NULL;
}

/* A runtime with the cgroupfs driver keeps a tree such as /docker beside systemd's units. systemd writes nothing there,
 * and the kernel does not let it switch off a controller that the tree passes on. */
static bool is_kept_on_by_parent(int root_fd, const char *cgroup) {
    _cleanup_free_ char *parent = cgroup_parent(cgroup);

    return parent && !unit_is_slice(cgroup_unit_name(parent)) &&
           cpuset_listed(root_fd, parent, "cgroup.subtree_control");
}

static int check_owner(const Lane *lane, const char *cgroup, char **ret_obstacle, char **ret_error) {
    _cleanup_free_ char *owner = find_owner(cgroup);
    const char *unit = owner ? cgroup_unit_name(owner) : NULL;
    bool delegated = false;
    int r;

    if (!owner) {
        if (!is_kept_on_by_parent(lane->root_fd, cgroup))
            *ret_obstacle = xstrdup("it is neither a unit nor below a delegated one, so systemd would undo its cpuset; "
                                    "opt in a unit, or run it below one that has Delegate=cpuset");
        return 0;
    }

    r = systemd_get(lane->systemd, unit, &(Property){ "Delegate", PROPERTY_BOOL, &delegated, false }, 1, ret_error);
    if (r < 0)
        return r;

    if (!delegated || !cpuset_listed(lane->root_fd, owner, "cgroup.controllers"))
        *ret_obstacle = xasprintf("%s does not delegate the cpuset controller; give it Delegate=cpuset, or opt in the "
                                  "unit itself",
                                  unit);
    return 0;
}

/* Appends the ancestors that do not pass the controller on, from the top. */
static void find_gaps(int root_fd, const char *cgroup, Strings *gaps) {
    _cleanup_free_ char *parent = cgroup_parent(cgroup);

    if (!parent || cpuset_listed(root_fd, parent, "cgroup.subtree_control"))
        return;

    find_gaps(root_fd, parent, gaps);
    VECTOR_PUSH(*gaps, TAKE_PTR(parent));
}

int delegation_check(const Lane *lane, const char *cgroup, char **ret_obstacle, char **ret_error) {
    _cleanup_(strings_clear) Strings gaps = { 0 };

    if (systemd_is_running(lane->root_fd)) {
        int r = check_owner(lane, cgroup, ret_obstacle, ret_error);

        if (r < 0 || *ret_obstacle)
            return r;
    }

    find_gaps(lane->root_fd, cgroup, &gaps);
    VECTOR_FOREACH(gap, gaps) {
        _cleanup_free_ char *type = cpuset_attribute(lane->root_fd, *gap, "cgroup.type"); /* the root has none */
        _cleanup_free_ char *procs = cpuset_attribute(lane->root_fd, *gap, "cgroup.procs");

        /* The kernel would refuse the controller, or else make this cgroup the root of a threaded subtree. */
        if (type && procs && *procs) {
            *ret_obstacle = xasprintf("cpuset cannot be enabled below %s, which has processes of its own; move them "
                                      "into a child cgroup, or opt in that cgroup itself",
                                      *gap);
            break;
        }
    }
    return 0;
}

int delegation_enable_cpuset(const Lane *lane, const char *cgroup, char **ret_error) {
    _cleanup_(strings_clear) Strings gaps = { 0 };
    _cleanup_free_ char *obstacle = NULL;
    int r;

    find_gaps(lane->root_fd, cgroup, &gaps);
    if (gaps.n == 0)
        return 0;

    r = delegation_check(lane, cgroup, &obstacle, ret_error);
    if (r < 0)
        return r;
    if (obstacle)
        return error_set(ret_error, -EPERM, "%s", obstacle);

    VECTOR_FOREACH(gap, gaps) {
        _cleanup_free_ char *path = cpuset_path(*gap, "cgroup.subtree_control");

        r = write_attribute_at(lane->root_fd, path, "+cpuset");
        if (r < 0)
            return error_set(ret_error, r, "the kernel refused to enable cpuset below %s: %m", *gap);
    }
    return 0;
}
