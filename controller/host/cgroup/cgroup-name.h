/* What the name of a cgroup says about it. */
#pragma once

#include "base/macro.h"

/* An anchor is an empty slice of Huddle's, which makes systemd keep the cpuset controller on in the slice above it. The
 * anchor in -.slice has this name, and the one in a-b.slice is a-b-ANCHOR_UNIT. */
#define ANCHOR_UNIT "huddled_cpuset.slice"

static inline bool unit_is_anchor(const char *unit) {
    return streq(unit, ANCHOR_UNIT) || endswith(unit, "-" ANCHOR_UNIT);
}

/* libvirt numbers a guest's scope anew at each start. Finds that number in a unit's name or a cgroup's path: returns
 * its length, or 0 if there is none, and gives its offset. */
size_t libvirt_guest_number(const char *text, size_t *ret_offset);

/* The unit's name, less the number that changes each time libvirt starts a guest. The caller frees it. */
char *unit_stable_name(const char *unit);

/* The cgroup of the process or thread with that directory in /proc, or NULL. The caller frees it. */
char *cgroup_of_task(int dir_fd, const char *task);
