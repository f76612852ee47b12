/* The names of systemd's units, and of their cgroups. */
#pragma once

#include "base/macro.h"

static inline bool unit_is_slice(const char *unit) {
    return endswith(unit, ".slice");
}

static inline bool unit_is_service_or_scope(const char *unit) {
    return endswith(unit, ".service") || endswith(unit, ".scope");
}

/* The section of a unit file that holds the unit's cgroup settings: "Service" for app.service. NULL for a type of unit
 * that has no cgroup, and for what is no unit's name. */
const char *unit_section(const char *unit);

/* "app.service" for "app", as with systemctl. A name that has a unit's suffix stays, and so do a cgroup's path
 * and a name such as "docker:web". The caller frees it. */
char *unit_name_complete(const char *name);

/* The unit that a directory directly in a slice stands for, as a pointer into `directory`; or NULL. */
const char *slice_child_unit(const char *directory);

/* The name of the unit that a cgroup would belong to, pointing into its path. */
const char *cgroup_unit_name(const char *cgroup);
