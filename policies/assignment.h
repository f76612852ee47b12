/* An assignment lasts from when a group gets a domain until the group is freed. This module begins and ends
 * assignments. */
#pragma once

#include "policies/room.h"

/* Gives a domain to a group that has no room booked, and books its demand there. Starts a trial, unless a gain is
 * already proven for such a domain or the group has Policy=always. */
void assignment_begin(Room *room, GroupContext *g, int domain);

/* Frees a group, gives its booked room back, and suspends its trial if there is one. */
void assignment_end(Room *room, GroupContext *g, State state, Rule rule);

/* Starts a cool-down, during which a group gets no domain, and changes the one it has only for a larger one. The length
 * doubles with each assignment in a row that ends early. */
void assignment_cool_down(GroupContext *g);

/* Frees a group that has run short of CPUs, and starts a cool-down so that the group is not placed again at once. */
void assignment_end_crowded(Room *room, GroupContext *g, Rule rule);

/* Whether the group would need a trial in this domain, and whether it would need one in every domain. */
bool assignment_needs_trial(const GroupContext *g, int domain);
bool assignment_needs_trial_anywhere(const GroupContext *g);

/* Whether the domain would need a trial, which TrialWindow= does not allow now. */
static inline bool assignment_awaits_window(const GroupContext *g, int domain) {
    return g->seen->outside_window && assignment_needs_trial(g, domain);
}
