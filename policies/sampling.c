#include "policies/sampling.h"

/* On top of SustainSec=, so that every streak that a decision waits for has run its course. */
#define STEADY_USEC (20 * USEC_PER_SEC)

bool may_skip_counting(const Settings *settings, const History *h) {
    switch (h->decision.rule) {
    case RULE_NO_READING:
    case RULE_STARTING:
    case RULE_SUSTAINING:
    case RULE_INSPECTING:
    case RULE_QUEUED:
        return false;
    default:
        return h->decision.state != STATE_TRIAL && h->recent.steady_usec >= STEADY_USEC + settings->sustain_usec;
    }
}

bool must_sample_promptly(const History *h) {
    /* A job that is known to gain is placed as soon as it is busy. */
    return h->decision.state == STATE_TRIAL || (h->decision.rule == RULE_IDLE && h->verdict.outcome == OUTCOME_GAIN);
}
