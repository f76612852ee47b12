/* Finds the obstacles to placing a unit that have to do with systemd.
 *
 * When systemd switches the cpuset controller on or off in a slice, it writes all of that slice's settings to the
 * slice's cgroup again. Whatever was written there by hand is lost. The units in the slice are not affected. */
#pragma once

#include "host/operations/perform.h"

/* Leaves a clause in *ret_obstacle if another program has set the unit's cpuset, or if a slice above the unit cannot
 * pass the controller on or would lose a setting by doing so. */
int unit_check(const Lane *lane, const Target *target, char **ret_obstacle, char **ret_error);

/* The same for one slice, given by its cgroup, in which the controller is about to be switched. */
int unit_check_slice(const Lane *lane, const char *cgroup, char **ret_obstacle, char **ret_error);
