/* Which free groups get a domain, and which domain. */
#pragma once

#include "policies/room.h"

/* Decides about a free group as far as that can be done without looking at others. True if it is a candidate. */
bool admit_consider(GroupContext *g);

/* Hands out domains to the candidates, best first. `trials` is how many more may start. Reorders the array. */
void admit_candidates(Room *room, GroupContext **candidates, size_t n, uint64_t trials);

/* Frees the group that gains least from each domain whose groups have together outgrown it. */
void admit_relieve(Room *room);
