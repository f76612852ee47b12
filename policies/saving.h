/* What a placement is worth in CPU time. */
#pragma once

#include "policies/decision.h"
#include "policies/verdict.h"

/* CPU seconds that the work done would have taken in addition, had it run free. */
typedef struct Saving {
    double cpu_sec;
    double uncertainty_sec; /* all intervals under one verdict share its error, so these add up as they are */
} Saving;

/* What was saved during a sample, under the decision and the verdict that were in force. Only a gain that a trial has
 * proven counts, and no time in which the group spilled. */
Saving saving_of_sample(const Observation *seen, const Decision *d, const Verdict *v, const Topology *t);

static inline void saving_add(Saving *total, Saving part) {
    total->cpu_sec += part.cpu_sec;
    total->uncertainty_sec += part.uncertainty_sec;
}

/* The speed-up to expect from a move, 0.25 for 25%, for a group that loses this share of its cycles. */
double saving_expected_gain(double cycles_lost);

/* Whether a remote rate calls for a trial: it is above ConsolidateAbove=, or the administrator has left that setting
 * alone and the move is expected to gain MinGain=. */
bool saving_calls_for_trial(const Settings *settings, double remote_pki, double cycles_lost);

/* How many of the `cpus` that a free group keeps busy such a gain would save. */
static inline double saving_expected_cpus(double cpus, double gain) {
    return cpus * gain / (1 + gain);
}
