/* How much of a group's memory lies on each node. */
#pragma once

#include "host/cgroup/cpuset.h"

/* Fills op->footprint for a subtree, whose top comes first. Unless op->placed, a process with a memory policy is left
 * in op->obstacle instead: the same costly look finds both. */
int footprint_measure(int root_fd, const Strings *cgroups, Operation *op);
