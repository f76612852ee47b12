#include "host/operations/anchor.h"
#include "base/cgroup-path.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/unit-name.h"
#include "host/cgroup/cgroup-name.h"
#include "host/operations/delegation.h"
#include "host/operations/unit-check.h"

/* A slice's job takes no time, but may wait behind a daemon-reload. */
#define JOB_TIMEOUT_USEC (30 * USEC_PER_SEC)
#define JOB_POLL_USEC (5 * USEC_PER_MSEC)

/* The name of the anchor in the slice of that name. The caller frees it. */
static char *anchor_name(const char *slice) {
    if (streq(slice, "-.slice"))
        return xstrdup(ANCHOR_UNIT);
    return xasprintf("%.*s-" ANCHOR_UNIT, (int) (strlen(slice) - strlen(".slice")), slice);
}

/* Here and below, `slice` is the cgroup of the slice that holds the anchor, and not that of the anchor. */
static bool anchor_exists(int root_fd, const char *slice) {
    _cleanup_free_ char *name = anchor_name(cgroup_unit_name(slice));

    /* systemd puts an underscore before a name that could pass for a controller's file. */
    for (int escaped = 0; escaped <= 1; escaped++) {
        _cleanup_free_ char *path = xasprintf("%s/%s%s", slice, escaped ? "_" : "", name);

        if (cpuset_cgroup_id(root_fd, path) != 0)
            return true;
    }
    return false;
}

/* With `running`, waits until the anchor is in effect. Without, waits until systemd has unloaded the anchor. */
static int await(const Lane *lane, const char *slice, const char *name, bool running, char **ret_error) {
    uint64_t deadline_usec = clock_usec(CLOCK_MONOTONIC) + JOB_TIMEOUT_USEC;

    for (;;) {
        _cleanup_free_ char *error = NULL;
        int r = systemd_call(lane->systemd, "GetUnit", NULL, &error, "s", name);

        if (r == -ENOENT && !running)
            return systemd_flush(lane->systemd, ret_error);
        if (r < 0)
            return error_set(ret_error, r, "%s", error);
        if (running && anchor_exists(lane->root_fd, slice) &&
            cpuset_listed(lane->root_fd, slice, "cgroup.subtree_control"))
            return 0;
        if (clock_usec(CLOCK_MONOTONIC) >= deadline_usec)
            return error_set(ret_error, -ETIMEDOUT, "systemd has not %s %s in time; see 'systemctl list-jobs'",
                             running ? "started" : "removed", name);
        (void) usleep(JOB_POLL_USEC);
    }
}

static int start_one(const Lane *lane, const char *slice, char **ret_error) {
    _cleanup_bitmap_ hwloc_bitmap_t nodes = cpuset_system_list(lane->root_fd, "node/possible");
    _cleanup_free_ char *name = anchor_name(cgroup_unit_name(slice)), *child = NULL;
    int r;

    /* logind's drop-in gives every slice below user.slice StopWhenUnneeded=yes. An anchor there gets a child slice, so
     * that each of the two is needed by the other. */
    if (startswith(name, "user-"))
        child = anchor_name(name);
    /* A kernel without NUMA lists no nodes, and has node 0. */
    if (hwloc_bitmap_iszero(nodes))
        hwloc_bitmap_set(nodes, 0);

    r = systemd_start_slice(lane->systemd, name, "Keeps the cpuset controller on for Huddle", nodes, child, ret_error);
    if (r == -EEXIST) {
        string_replace(ret_error, NULL);
        r = systemd_call(lane->systemd, "StartUnit", NULL, ret_error, "ss", name, "fail");
    }
    return r < 0 ? r : await(lane, slice, name, true, ret_error);
}

int anchors_start(const Lane *lane, const char *cgroup, char **ret_error) {
    _cleanup_free_ char *slice = cgroup_parent(cgroup);
    int r;

    if (!slice)
        return 0;

    r = anchors_start(lane, slice, ret_error);
    if (r < 0 || (anchor_exists(lane->root_fd, slice) && cpuset_listed(lane->root_fd, slice, "cgroup.subtree_control")))
        return r;
    return start_one(lane, slice, ret_error);
}

static bool holds_any(const char *slice, const Strings *cgroups) {
    VECTOR_FOREACH(cgroup, *cgroups)
        if (cgroup_is_below(*cgroup, slice))
            return true;
    return false;
}

/* Appends the slices whose anchors are not needed, children before their parents. */
static void find_unneeded(int root_fd, const char *slice, const Strings *in_use, Strings *found) {
    _cleanup_(strings_clear) Strings children = { 0 };

    cpuset_children(root_fd, slice, &children);
    VECTOR_FOREACH(child, children)
        if (unit_is_slice(*child) && slice_child_unit(basename(*child)) && !unit_is_anchor(cgroup_unit_name(*child)))
            find_unneeded(root_fd, *child, in_use, found);

    if (!holds_any(slice, in_use) && anchor_exists(root_fd, slice))
        VECTOR_PUSH(*found, xstrdup(slice));
}

/* Returns 1 if the anchor was stopped, and 0 if it must keep running. */
static int stop_one(const Lane *lane, const char *slice, char **ret_error) {
    _cleanup_free_ char *name = anchor_name(cgroup_unit_name(slice)), *loss = NULL;
    int r;

    r = unit_check_slice(lane, slice, &loss, ret_error);
    if (r < 0)
        return r;
    if (loss) {
        log_debug("Leaving %s running: %s.", name, loss);
        return false;
    }

    r = systemd_call(lane->systemd, "StopUnit", NULL, ret_error, "ss", name, "replace");
    if (r == -ENOENT)
        string_replace(ret_error, NULL);
    else if (r < 0)
        return r;

    r = await(lane, slice, name, false, ret_error);
    return r < 0 ? r : true;
}

int anchors_stop(const Lane *lane, const Strings *in_use, char **ret_error) {
    _cleanup_(strings_clear) Strings slices = { 0 }, kept = { 0 };
    int r = 0;

    find_unneeded(lane->root_fd, "/", in_use, &slices);
    if (slices.n == 0)
        return 0;

    affinities_save_host(lane->bystanders, lane->root_fd);
    VECTOR_FOREACH(slice, slices) {
        _cleanup_free_ char *error = NULL;
        int stopped = holds_any(*slice, &kept) ? false : stop_one(lane, *slice, &error);

        if (stopped <= 0)
            VECTOR_PUSH(kept, xstrdup(*slice));
        if (stopped < 0 && r >= 0)
            r = error_set(ret_error, stopped, "%s", error);
        /* Each further call to a systemd that does not answer would take as long. */
        if (stopped == -ETIMEDOUT || stopped == -ECANCELED)
            break;
    }
    affinities_restore(lane->bystanders, lane->root_fd);
    return r;
}
