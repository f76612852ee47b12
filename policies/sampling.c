#include "policies/sampling.h"

/* How long a group must be steady in addition to SustainSec=, so that no decision is still waiting for a streak. */
#define STEADY_USEC (20 * USEC_PER_SEC)

bool is_near_trial(const History *h) {
    switch (h->decision.rule) {
    case RULE_NO_READING:
    case RULE_STARTING:
    case RULE_SUSTAINING:
    case RULE_INSPECTING:
    case RULE_QUEUED:
        return true;
    default:
        return h->decision.state == STATE_TRIAL;
    }
}

bool may_skip_counting(const Settings *settings, const History *h) {
    return !is_near_trial(h) && h->recent.steady_usec >= STEADY_USEC + settings->sustain_usec;
}

bool must_know_waiting(const Settings *settings, const History *h) {
    if (decision_has_domain(&h->decision))
        return h->decision.state == STATE_TRIAL;
    return (h->recent.hot_usec > 0 || settings->policy == POLICY_ALWAYS) && !may_skip_counting(settings, h);
}

bool must_sample_promptly(const History *h) {
    /* An idle group with a proven gain is placed as soon as it is busy, so that moment must not be missed. */
    return h->decision.state == STATE_TRIAL || (h->decision.rule == RULE_IDLE && h->verdict.outcome == OUTCOME_GAIN);
}
