/* How much of a group's memory lies on each node. */
#pragma once

#include "host/cgroup/cpuset.h"

/* Fills op->footprint for the subtree `cgroups`, whose top comes first. With `with_policies`, a mapping that has a
 * memory policy is reported in op->obstacle instead, since one walk of the page tables finds both. */
int footprint_measure(int root_fd, const Strings *cgroups, bool with_policies, Operation *op);
