#include "policies/decision.h"

const char *const state_names[N_STATES] = {
    [STATE_IDLE] = "idle",         [STATE_WATCHING] = "watching", [STATE_UNKNOWN] = "unknown",
    [STATE_ADVISED] = "advised",   [STATE_TRIAL] = "trial",       [STATE_PLACED] = "placed",
    [STATE_REJECTED] = "rejected", [STATE_HELD] = "held",         [STATE_SKIPPED] = "skipped",
};

const char *const rule_names[N_RULES] = {
    [RULE_OBSTACLE] = "obstacle",
    [RULE_HELD] = "held",
    [RULE_STOPPING] = "stopping",
    [RULE_STARTING] = "starting",
    [RULE_EMPTY] = "empty",
    [RULE_IDLE] = "idle",
    [RULE_NO_READING] = "no-reading",
    [RULE_QUIET] = "quiet",
    [RULE_SUSTAINING] = "sustaining",
    [RULE_INSPECTING] = "inspecting",
    [RULE_NO_DOMAIN] = "no-domain",
    [RULE_NO_ROOM] = "no-room",
    [RULE_QUEUED] = "queued",
    [RULE_COOLING] = "cooling",
    [RULE_OUTSIDE_WINDOW] = "outside-window",
    [RULE_ADVISED] = "advised",
    [RULE_NO_GAIN] = "no-gain",
    [RULE_LOSS] = "loss",
    [RULE_PRESSURE] = "pressure",
    [RULE_INCONCLUSIVE] = "inconclusive",
    [RULE_NEIGHBOURS] = "neighbours",
    [RULE_LATENCY] = "latency",
    [RULE_SHARING_ENDED] = "sharing-ended",
    [RULE_OUTGROWN] = "outgrown",
    [RULE_STARVED] = "starved",
    [RULE_EVICTED] = "evicted",
    [RULE_WRONG_SIZE] = "wrong-size",
    [RULE_NOT_SPREAD] = "not-spread",
    [RULE_SETTINGS] = "settings",
    [RULE_TRIAL] = "trial",
    [RULE_TRIAL_FREE] = "trial-free",
    [RULE_RECHECK] = "recheck",
    [RULE_GROWN] = "grown",
    [RULE_SHRUNK] = "shrunk",
    [RULE_BALANCED] = "balanced",
    [RULE_PROVEN] = "proven",
    [RULE_PARTNER_OUTSIDE] = "partner-outside",
    [RULE_ALWAYS] = "always",
};

const char *const memory_step_names[N_MEMORY_STEPS] = {
    [MEMORY_STAY] = "stay",
    [MEMORY_MOVE] = "move",
    [MEMORY_MOVED] = "moved",
    [MEMORY_BOUND] = "bound",
};

bool decision_same_effect(const Decision *a, const Decision *b) {
    return a->confine == b->confine && (!a->confine || (a->domain == b->domain && a->memory == b->memory));
}
