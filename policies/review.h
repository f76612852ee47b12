/* Decides whether a group keeps the domain that it has. */
#pragma once

#include "policies/room.h"

/* Sets the decision of a group that has a domain. */
void review_assignment(Room *room, GroupContext *g);
