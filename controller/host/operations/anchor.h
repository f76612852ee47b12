/* systemd switches the cpuset controller off in every slice in which no unit asks for it, and so takes away whatever
 * was written there. An anchor is an empty transient slice that asks for it, so that no unit of the user's has to.
 *
 * Each slice above a placed unit has one, not only the nearest. Otherwise a slice that stopped would have systemd
 * switch the controller off further up, at a moment when nobody has noted the affinities that older kernels then lose.
 */
#pragma once

#include "host/operations/perform.h"

/* Starts those that are missing above a unit's cgroup, and returns once the cgroup has the controller. */
int anchors_start(const Lane *lane, const char *cgroup, char **ret_error);

/* Stops all that are not above one of the cgroups `in_use`. Leaves an anchor running if its end would have systemd
 * reset a limit that was written by hand. Does not use the bus if there is none to stop. */
int anchors_stop(const Lane *lane, const Strings *in_use, char **ret_error);
