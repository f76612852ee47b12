/* Decides when a placed group's gain is put to a new trial. */
#pragma once

#include "policies/room.h"

/* Call this when a trial has kept the group. Brings the next trial forward if nothing else would notice that the gain
 * has turned into a loss. */
void recheck_schedule(GroupContext *g);

/* Takes the sample of a placed group. */
void recheck_observe(GroupContext *g);

/* Starts a new trial of a placed group whose verdict is due to be checked. Returns whether a trial started. */
bool recheck_begin(const Room *room, GroupContext *g);
