/* Cgroups that do not belong to a unit. Huddle may write them on a host without systemd, below a delegated unit, or in
 * a tree beside systemd's that has the cpuset controller already. */
#pragma once

#include "host/operations/perform.h"

/* Leaves a clause in *ret_obstacle if Huddle may not write the cgroup, or cannot give it the cpuset controller. */
int delegation_check(const Lane *lane, const char *cgroup, char **ret_obstacle, char **ret_error);

/* Enables the controller in each ancestor that lacks it, from the top down. -EPERM if delegation_check() objects. */
int delegation_enable_cpuset(const Lane *lane, const char *cgroup, char **ret_error);
