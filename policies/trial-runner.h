/* Runs a group's trial, and turns the result into a verdict. */
#pragma once

#include "policies/room.h"

/* Whether a trial would go by the work that the service reports. A slow source gives way to instructions. */
bool trial_runner_measures(const GroupContext *g);

/* Whether a candidate has been measured for long enough for its trial to begin. */
bool trial_runner_is_prepared(const GroupContext *g);

/* Whether a trial in this domain must wait for its turn, because one on the same CPUs could confound it. */
bool trial_runner_must_wait(const Room *room, const GroupContext *g, int domain);

/* Starts or resumes a trial in the domain that the group has. `free_pki` is the group's remote_pki while unconfined. */
void trial_runner_begin(GroupContext *g, Rule rule, double free_pki);

/* Advances the trial by one interval, and returns the group's decision. If that decision has no domain, the caller must
 * end the assignment. */
Decision trial_runner_continue(Room *room, GroupContext *g);

/* Call this when an assignment ends before its trial has reached a verdict. */
void trial_runner_suspend(GroupContext *g);

/* Whether the remote rate shows if the group's threads are spread beyond its domain. That needs a counter for remote
 * events, and a domain that lies within Signal.boundary. */
bool trial_runner_spread_shows(const GroupContext *g);

/* The rule that reports an outcome other than a gain. */
Rule trial_runner_rejection_rule(Outcome outcome);
