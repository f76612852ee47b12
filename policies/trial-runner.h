/* Runs a group's trial and turns it into a verdict. */
#pragma once

#include "policies/room.h"

/* Puts a group that has just been given a domain, or has long had one, on trial there. */
void proof_begin(Subject *g, Rule rule, double free_pki);

/* One interval of the trial. Returns the group's decision; if that frees it, the caller ends the stay. */
Decision proof_continue(Room *room, Subject *g);

/* The stay is ending before a verdict. */
void proof_suspend(Subject *g);

/* Whether the remote rate falls to nothing when the group is confined to its domain. */
bool proof_spread_shows(const Subject *g);

/* The rule that stands for a verdict against placing. */
Rule proof_rejection_rule(Outcome outcome);
