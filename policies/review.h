/* Decides whether a group keeps the domain that it has. */
#pragma once

#include "policies/room.h"

/* Sets the decision of a group that has a domain. */
void review_assignment(Room *room, GroupContext *g);

/* Starts a new trial of a placed group whose verdict is due to be checked. Returns whether a trial started. */
bool review_verdict(const Room *room, GroupContext *g);
