/* The policies' one entrance. Pure: the same snapshot and histories give the same decisions. */
#pragma once

#include "policies/context.h"

/* Memory that one pass leaves to the next, so that it need allocate none. It carries no state. Start it zeroed. */
typedef struct Workspace {
    VECTOR(GroupContext) groups;
    VECTOR(GroupContext *) candidates;
    VECTOR(double) loads;
} Workspace;

void workspace_clear(Workspace *w);

/* histories[i] belongs to host->groups.items[i]. Each comes back advanced by one interval, holding its decision. */
void policies_decide(const Snapshot *snapshot, History *const *histories, Workspace *workspace);

/* Forgets what held only for a group's last cgroup, or on the last topology. Its verdict and trial stay. */
void history_restart(History *h);

/* Then, for a Together= group whose members have changed: periods with and without one cannot be compared. */
void history_regroup(History *h, uint64_t now_usec);
