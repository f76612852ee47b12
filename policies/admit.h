/* Decides which unconfined groups get a domain, and which domain each gets. */
#pragma once

#include "policies/room.h"

/* Applies the rules that concern an unconfined group alone. Returns true if the group is a candidate for a domain, and
 * must be passed to admit_candidates(). Otherwise the group's decision has been set. */
bool admit_consider(GroupContext *g);

/* Sets the decision of each candidate, and gives domains first to those that gain most per CPU. `trials` is how many
 * more trials may start. Reorders the array. */
void admit_candidates(Room *room, GroupContext **candidates, size_t n, uint64_t trials);

/* Where the groups of a domain have together exceeded its capacity for some seconds, frees the one that gains least. */
void admit_relieve(Room *room);
