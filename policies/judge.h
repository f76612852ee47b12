/* The sequential test: after each pair of a trial, whether the answer is clear, and what it is. */
#pragma once

#include "policies/trial.h"

/* The outcome that the pairs so far show, or OUTCOME_NONE if another pair is needed. Discards the trial's earlier
 * evidence if the new pairs contradict it. */
Outcome judge_trial(Trial *t, const Settings *settings);

/* The share of its CPU time that the group gains, including the members that count no work. */
Estimate judge_whole_gain(const Trial *t);

/* Whether confining the CPUs alone has shown no gain, and loses less than `most_loss` with a standard error to spare.
 * Moving the pages too is then worth a try. `outcome` is that of judge_trial(). */
bool judge_cpus_are_neutral(const Trial *t, Outcome outcome, double most_loss);

/* Whether a trial that shows no gain has too few pairs to tell if it shows a cost. */
bool judge_cpus_may_be_neutral(const Trial *t, Outcome outcome, double most_loss);

/* Whether an unclear trial is unlikely to show more than a gain that the group already has elsewhere. Its free periods
 * forgo that gain, so such a trial is not worth its full length. */
bool judge_cannot_beat(const Trial *t, double gain);
