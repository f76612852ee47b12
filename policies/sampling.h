/* How often a group must be measured. Running counters slow every context switch between cgroups a little, and most
 * groups behave the same for hours. */
#pragma once

#include "policies/context.h"

/* A group for which may_skip_counting() holds is "settled", and is counted in only one interval of this many. */
#define SETTLED_INTERVALS 20U

/* Whether the group is on trial, or may be as soon as it has been measured and checked. */
bool is_near_trial(const History *h);

/* Whether the group's rates and load have been steady for so long that its events need counting only now and then. */
bool may_skip_counting(const Settings *settings, const History *h);

/* Whether the group's CPU use must be read in every interval, however many groups there are. */
bool must_sample_promptly(const History *h);

/* Whether a trial is running or may be near, so that the time which the group waits for CPUs is worth measuring even
 * without PSI. */
bool must_know_waiting(const Settings *settings, const History *h);
