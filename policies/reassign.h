/* Moves a group from its domain straight to another. A move to a domain of another size may start a trial. A
 * result says whether the group moved. */
#pragma once

#include "policies/room.h"

/* Moves a group that needs more CPUs to a larger domain, or frees the group if no larger domain has room. */
void reassign_larger(Room *room, GroupContext *g);

/* Moves a group to a smaller domain, if one holds its present demand. */
bool reassign_smaller(Room *room, GroupContext *g);

/* A group whose trial has just shown a gain spends less CPU time on transfers, and so may fit a smaller domain. Its
 * pages have not moved yet, so this is also the cheapest time to change sockets. */
void reassign_after_gain(Room *room, GroupContext *g);

/* Moves a placed group to another socket, if the host's spare capacity has become very uneven. */
void reassign_after_imbalance(Room *room, GroupContext *g);

/* Moves a placed group that can spill to a smaller domain, if its domain was chosen during a peak that has passed. */
bool reassign_after_peak(Room *room, GroupContext *g);
