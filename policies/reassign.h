/* Moves a group from its domain straight to another. A move to a domain of another size may start a trial. Each
 * function that can leave the group as it is returns whether the group moved. */
#pragma once

#include "policies/room.h"

/* Moves a group that needs more CPUs to a larger domain, or frees the group if no larger domain has room. */
void reassign_larger(Room *room, GroupContext *g);

/* Moves a group to a smaller domain, if one holds its present demand. */
bool reassign_smaller(Room *room, GroupContext *g);

/* The same for a placed group that can spill, if its domain was chosen during a peak that has passed. */
bool reassign_after_peak(Room *room, GroupContext *g);
