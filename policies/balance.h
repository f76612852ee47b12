/* Keeps spare capacity on every socket. Placed groups that fill one socket push all the other work onto the rest, away
 * from its memory, and leave it the caches and the memory bandwidth of fewer sockets. */
#pragma once

#include "policies/room.h"

/* The domain of the same kind in which a placed group would spread the spare capacity most evenly, or NO_DOMAIN unless
 * that lowers its concentration by `margin`. The concentration is the Herfindahl index: with two sockets it is 0.5 if
 * both have as much to spare, 0.55 for a ratio of two to one, and 1 if one has it all. */
int balance_choose(Room *room, const GroupContext *g, double margin);
