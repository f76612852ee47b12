/* What the policies want for one group, and why. */
#pragma once

#include "policies/snapshot.h"

typedef enum State {
    STATE_IDLE,
    STATE_WATCHING,
    STATE_UNKNOWN,
    STATE_ADVISED,
    STATE_TRIAL,
    STATE_PLACED,
    STATE_REJECTED,
    STATE_HELD,
    STATE_SKIPPED,
    N_STATES,
} State;

extern const char *const state_names[N_STATES];
