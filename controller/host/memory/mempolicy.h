/* Finds NUMA memory policies, such as those of numactl, NUMAPolicy= and mbind(). The kernel rewrites the nodes of a
 * policy when cpuset.mems changes, and Huddle could not restore them. So a cgroup that has a policy is left alone. */
#pragma once

#include "host/cgroup/cpuset.h"
#include "host/memory/numa-maps.h"

/* Each gives a clause with a remedy, which the caller frees; or NULL. */

/* Finds a policy among the mappings of a process. */
char *mempolicy_find_in(const Mappings *mappings, pid_t pid);

/* Finds the policy of a thread itself. This reads one line of numa_maps, and so walks the page tables of one mapping
 * only. */
char *mempolicy_find_of_task(int root_fd, pid_t tid);
