/* Runs a group's trial and turns it into a verdict. */
#pragma once

#include "policies/room.h"

/* Puts a group that has just been given a domain, or has long had one, on trial there. */
void trial_runner_begin(GroupContext *g, Rule rule, double free_pki);

/* One interval of the trial. Returns the group's decision; if that frees it, the caller ends the stay. */
Decision trial_runner_continue(Room *room, GroupContext *g);

/* The stay is ending before a verdict. */
void trial_runner_suspend(GroupContext *g);

/* Whether the remote rate falls to nothing when the group is confined to its domain. */
bool trial_runner_spread_shows(const GroupContext *g);

/* The rule that stands for a verdict against placing. */
Rule trial_runner_rejection_rule(Outcome outcome);
