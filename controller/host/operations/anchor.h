/* systemd switches the cpuset controller off in every slice in which no unit asks for it, which removes the cpusets
 * that Huddle wrote. An anchor is an empty transient slice that asks for the controller, so that no unit of the user's
 * has to.
 *
 * Each slice above a placed unit has an anchor, not only the nearest. Otherwise the stop of a slice would make systemd
 * switch the controller off further up. Older kernels then reset threads' affinities, at a moment when Huddle has not
 * recorded them. */
#pragma once

#include "host/operations/perform.h"

/* Starts the anchors that are missing above a unit's cgroup, and returns once the cgroup has the controller. */
int anchors_start(const Lane *lane, const char *cgroup, char **ret_error);

/* Stops the anchors of all slices that hold none of the cgroups `in_use`. An anchor keeps running if stopping it would
 * make systemd reset a limit that was written by hand. Does not use the bus if there is nothing to stop. */
int anchors_stop(const Lane *lane, const Strings *in_use, char **ret_error);
