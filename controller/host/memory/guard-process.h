/* A second process, huddle-guard, that watches the nodes of bound cgroups by the engine's rule, so that either it or
 * huddled alone is enough to prevent an OOM kill. It unbinds a cgroup by writing the wide set to cpuset.mems, and only
 * if the file still holds the bound set. It unbinds all of them when huddled ends.
 *
 * A thread of ours replaces the process when it ends or does not answer, and unbinds all cgroups if that fails. */
#pragma once

#include "engine/operation.h"

typedef struct GuardProcess GuardProcess;

/* Starts nothing yet. `root` is the directory that holds sys/ and proc/; NULL or "" is "/". */
GuardProcess *guard_process_new(const char *root);

/* Unbinds the cgroups that were not removed. Never waits for long, even if the process is stopped. No other call may
 * be under way. */
void guard_process_free(GuardProcess *g);
DEFINE_CLEANUP(GuardProcess *, guard_process_free)

/* From any thread but the loop's, BEFORE `bound` is written to the cgroup's cpuset.mems. Starts the process if need be,
 * and returns once it has confirmed that it guards the cgroup, after five seconds at most. Adding again replaces the
 * entry. An empty `wide` stands for all possible nodes.
 *
 * -ENOMEM if the nodes are already short of memory, or if the cgroup has had to be unbound since it was last removed;
 * -ENOENT if the cgroup has gone; any other error if there is no working guard. After a failure *ret_error holds a
 * clause, and the caller does not bind. An earlier binding of the cgroup stays guarded. */
int guard_process_add(GuardProcess *g, const Target *target, hwloc_const_bitmap_t bound, hwloc_const_bitmap_t wide,
                      char **ret_error);

/* From any thread but the loop's, after the cgroup was unbound or has gone. Never blocks; an unknown id is ignored. */
void guard_process_remove(GuardProcess *g, uint64_t cgroup_id);
