/* The slow work on a group that needs no undo: inspecting it, and finding and moving its pages. */
#pragma once

#include "engine/group.h"

/* Takes in a task whose operations are all done, and starts the one that the latest decision calls for. */
void group_task_advance(Group *g, Host *host, const Snapshot *snapshot, uint64_t now_usec);
