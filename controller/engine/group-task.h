/* The slow work on a group that needs no undo: inspecting it, and moving its pages. */
#pragma once

#include "engine/group.h"

/* Takes in an errand whose operations are all done, and starts the one that the latest decision asks for. */
void group_task_advance(Group *g, Host *host, uint64_t now_usec);
