/* How closely a group needs watching. Counting costs every switch between cgroups a little, and most groups do the
 * same for hours. */
#pragma once

#include "policies/context.h"

/* A settled group is counted in one interval of this many. */
#define SETTLED_INTERVALS 10U

/* Whether its events have told the same story for so long that they need counting only now and then. */
bool may_skip_counting(const Settings *settings, const History *h);

/* Whether a change in its CPU use must be seen in the next interval, however many groups there are. */
bool must_sample_promptly(const History *h);
