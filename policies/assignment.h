/* The life of a group that has a domain: its trial, its verdict, and what ends its stay. */
#pragma once

#include "policies/room.h"

/* Gives a group that is not booked anywhere a domain: on trial, unless it is proven there or Policy=always. */
void stay_begin(Room *room, Subject *g, int domain);

/* Frees a group and gives its room back. */
void stay_end(Room *room, Subject *g, State state, Rule rule);

/* Likewise for lack of CPUs, and keeps it from coming straight back. */
void stay_end_crowded(Room *room, Subject *g, Rule rule);

/* Keeps a group from being moved again for a time, which doubles while its stays are cut short. */
void stay_cool_down(History *h, uint64_t now_usec);

/* Decides about a group that has a stay. */
void stay_review(Room *room, Subject *g);

/* Starts to check a kept placement again, if that is due. Returns whether it did. */
bool stay_recheck(Subject *g);

/* Whether placing the group there, or in any domain at all, would need a trial. */
bool stay_needs_trial(const Subject *g, int domain);
bool stay_needs_trial_anywhere(const Subject *g);
