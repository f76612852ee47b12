/* An assignment lasts from when a group gets a domain until the group is freed. This module begins, reviews and ends
 * assignments. */
#pragma once

#include "policies/room.h"

/* Gives a domain to a group that has no room booked, and books its demand there. Starts a trial, unless a gain is
 * already proven for such a domain or the group has Policy=always. */
void assignment_begin(Room *room, GroupContext *g, int domain);

/* Frees a group, gives its booked room back, and suspends its trial if there is one. */
void assignment_end(Room *room, GroupContext *g, State state, Rule rule);

/* Frees a group that has run short of CPUs, and starts a cool-down so that the group is not placed again at once. */
void assignment_end_crowded(Room *room, GroupContext *g, Rule rule);

/* Sets the decision of a group that has a domain. */
void assignment_review(Room *room, GroupContext *g);

/* Starts a new trial of a placed group whose verdict is due to be checked. Returns whether a trial started. */
bool assignment_recheck(const Room *room, GroupContext *g);

/* Moves a placed group that can spill to a smaller domain, if its own was chosen during a peak that has passed. Returns
 * whether the group moved, which may have started a trial. */
bool assignment_shrink(Room *room, GroupContext *g);

/* Whether the group would need a trial in this domain, and whether it would need one in every domain. */
bool assignment_needs_trial(const GroupContext *g, int domain);
bool assignment_needs_trial_anywhere(const GroupContext *g);

/* Whether the domain would need a trial, which TrialWindow= does not allow now. */
static inline bool assignment_awaits_window(const GroupContext *g, int domain) {
    return g->seen->outside_window && assignment_needs_trial(g, domain);
}
