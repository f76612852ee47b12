/* Runs huddle-guard, a second process that watches the nodes of bound cgroups by the same rule as the engine. Either
 * process alone is then enough to prevent an OOM kill. The guard unbinds a cgroup by writing the wide set to
 * cpuset.mems, but only if the file still holds the bound set. When huddled ends, the guard unbinds all cgroups.
 *
 * A thread of huddled replaces a guard that ends or does not answer, and unbinds all cgroups if that fails. */
#pragma once

#include "engine/operation.h"

typedef struct GuardProcess GuardProcess;

/* Starts nothing yet. `root` is the directory that holds sys/ and proc/; NULL or "" is "/". */
GuardProcess *guard_process_new(const char *root);

/* Unbinds the cgroups that were not removed. Never waits for long, even if the process is stopped. No other call may
 * be under way. */
void guard_process_free(GuardProcess *g);
DEFINE_CLEANUP(GuardProcess *, guard_process_free)

/* Call this BEFORE writing `bound` to the cgroup's cpuset.mems, from any thread but the loop's. Starts the process if
 * need be, and waits up to five seconds until that confirms the cgroup. Adding a cgroup again replaces its entry. An
 * empty `wide` stands for all possible nodes.
 *
 * -ENOMEM if the nodes are already short of memory, or if the cgroup has had to be unbound since it was last removed;
 * -ENOENT if the cgroup has gone; any other error if there is no working guard. After a failure *ret_error holds a
 * clause, and the caller must not bind. An earlier binding of the cgroup remains guarded. */
int guard_process_add(GuardProcess *g, const Target *target, hwloc_const_bitmap_t bound, hwloc_const_bitmap_t wide,
                      char **ret_error);

/* From any thread but the loop's, after the cgroup was unbound or has gone. Never blocks; an unknown id is ignored. */
void guard_process_remove(GuardProcess *g, uint64_t cgroup_id);
