/* The life of a group that has a domain: its trial, its verdict, and what ends its stay. */
#pragma once

#include "policies/room.h"

/* Gives a group that is not booked anywhere a domain: on trial, unless it is proven there or Policy=always. */
void assignment_begin(Room *room, GroupContext *g, int domain);

/* Frees a group and gives its room back. */
void assignment_end(Room *room, GroupContext *g, State state, Rule rule);

/* Likewise for lack of CPUs, and keeps it from coming straight back. */
void assignment_end_crowded(Room *room, GroupContext *g, Rule rule);

/* Keeps a group from being moved again for a time, which doubles while its stays are cut short. */
void assignment_cool_down(History *h, uint64_t now_usec);

/* Decides about a group that has a stay. */
void assignment_review(Room *room, GroupContext *g);

/* Starts to check a kept placement again, if that is due. Returns whether it did. */
bool assignment_recheck(GroupContext *g);

/* Whether placing the group there, or in any domain at all, would need a trial. */
bool assignment_needs_trial(const GroupContext *g, int domain);
bool assignment_needs_trial_anywhere(const GroupContext *g);
