/* What stands in the way of placing a unit on systemd's side.
 *
 * When systemd switches the cpuset controller on or off in a slice, it writes all of that slice's settings to its
 * cgroup again. Whatever was written there behind its back is lost. The units in the slice are not affected. */
#pragma once

#include "host/operations/perform.h"

/* Leaves a clause in *ret_obstacle if the unit's cpuset is another program's, or if a slice above it cannot pass the
 * controller on or would lose something by it. */
int unit_check(const Lane *lane, const Target *target, char **ret_obstacle, char **ret_error);

/* The same for one slice, given by its cgroup, in which the controller is about to be switched. */
int unit_check_slice(const Lane *lane, const char *cgroup, char **ret_obstacle, char **ret_error);
