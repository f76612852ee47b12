/* What the name of a cgroup says about it. */
#pragma once

#include "base/macro.h"

/* An anchor is an empty slice of Huddle's, which makes systemd keep the cpuset controller on in the slice above it. The
 * anchor in -.slice has this name, and the one in a-b.slice is a-b-ANCHOR_UNIT. */
#define ANCHOR_UNIT "huddled_cpuset.slice"

static inline bool unit_is_anchor(const char *unit) {
    return streq(unit, ANCHOR_UNIT) || endswith(unit, "-" ANCHOR_UNIT);
}

/* libvirt puts a new number in the name of a guest's scope at each start. Finds that number in a unit's name or a
 * cgroup's path, and returns its length and offset. Returns 0 if there is no such number. */
size_t libvirt_guest_number(const char *text, size_t *ret_offset);

/* The unit's name, less the number that changes each time libvirt starts a guest. The caller frees it. */
char *unit_stable_name(const char *unit);

/* The cgroup v2 path of a process or thread, or NULL if that cannot be read. `task` is its directory in /proc, relative
 * to `dir_fd`. The caller frees the result. */
char *cgroup_of_task(int dir_fd, const char *task);
