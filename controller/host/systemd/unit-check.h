/* What setting a unit's property would destroy.
 *
 * systemd does not apply one property alone. It writes all of the unit's settings to its cgroup again, and those of
 * each slice above that has to pass the cpuset controller on. Whatever was written there behind its back is lost. */
#pragma once

#include "host/perform.h"

/* Leaves a clause in *ret_obstacle if something would be lost, or if the property would have no effect. */
int unit_check(const Lane *lane, const Target *target, char **ret_obstacle, char **ret_error);
