/* Whether a cgroup can be given the cpuset controller without harm to anybody. */
#pragma once

#include "host/operations/perform.h"

/* Leaves a clause with a remedy in *ret_obstacle if it cannot. */
int controller_check(const Lane *lane, const Target *target, char **ret_obstacle, char **ret_error);
