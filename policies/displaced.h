/* Protects the work that a placement displaces. A group that takes most of a socket pushes the unconfined work onto the
 * other sockets. The host as a whole may still gain, but a modest gain does not justify a large loss for one of them.
 */
#pragma once

#include "policies/room.h"

/* Amends the outcome of judge_trial() for a group on trial: a gain may become OUTCOME_NEIGHBOURS, or OUTCOME_NONE while
 * another pair is needed. */
Outcome displaced_judge(const Room *room, const GroupContext *g, Outcome outcome);

/* Whether a displaced neighbour seems to lose much by the CPUs alone. The pages then stay, as they cannot move back. */
bool displaced_may_lose(const Room *room, const GroupContext *g);
