/* Cgroups that are no unit's own. Their files are ours to write where there is no systemd, or below a delegated unit.
 */
#pragma once

#include "host/operations/perform.h"

/* Leaves a clause in *ret_obstacle if the cgroup is not ours to write, or cannot be given the cpuset controller. */
int delegation_check(const Lane *lane, const char *cgroup, char **ret_obstacle, char **ret_error);

/* Gives it the controller, from the top down. -EPERM where delegation_check() objects. */
int delegation_enable_cpuset(const Lane *lane, const char *cgroup, char **ret_error);
