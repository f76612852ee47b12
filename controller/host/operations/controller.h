/* Whether a cgroup can be given the cpuset controller without harm to anybody. */
#pragma once

#include "host/operations/perform.h"

/* If switching the controller on would do harm, returns 0 with a clause and a remedy in *ret_obstacle. Fails only if
 * systemd cannot be asked. */
int controller_check(const Lane *lane, const Target *target, char **ret_obstacle, char **ret_error);
