/* The entry point of the policies. They are pure: the same snapshot and histories always give the same decisions. */
#pragma once

#include "policies/context.h"

/* Buffers that are reused from pass to pass, to avoid allocations. They carry no state. Initialise the struct to
 * zero. */
typedef struct Workspace {
    VECTOR(GroupContext) groups;
    VECTOR(GroupContext *) candidates;
    VECTOR(double) loads;
} Workspace;

void workspace_clear(Workspace *w);

/* Runs one pass. histories[i] belongs to snapshot->groups.items[i]. Each history is advanced by one interval, and then
 * holds the group's new decision. */
void policies_decide(const Snapshot *snapshot, History *const *histories, Workspace *workspace);

/* The factor by which being at home divides a group's CPU use, as far as that is known or hoped. */
double history_saving(const History *h);

/* Forgets the decision and the streaks, as when a cgroup of the group has been replaced, has joined or has left. The
 * verdicts and the completed pairs of a trial are kept. */
void history_restart(History *h);
