/* Listens to systemd's signals, and reconnects when the system bus or systemd restarts. */
#pragma once

#include <systemd/sd-event.h>

#include "base/macro.h"

typedef enum UnitPhase {
    UNIT_STARTING, /* or systemd has yet to say */
    UNIT_RUNNING,  /* also while it reloads */
    UNIT_STOPPING, /* or waiting to restart */
    UNIT_STOPPED,
} UnitPhase;

/* Takes the unit's ActiveState and SubState. */
UnitPhase unit_phase(const char *active_state, const char *sub_state);

typedef struct UnitSignalHandlers {
    void (*reloaded)(void *userdata); /* systemd has reloaded, or signals may have been missed; also at the start */
    void (*phase)(void *userdata, const char *unit, UnitPhase phase);
} UnitSignalHandlers;

typedef struct UnitSignals UnitSignals;

UnitSignals *unit_signals_new(sd_event *event, const UnitSignalHandlers *handlers, void *userdata);
void unit_signals_free(UnitSignals *s);

/* Starts to connect and subscribe, unless that is done or under way. Call it now and then. */
void unit_signals_connect(UnitSignals *s);

/* Whether signals are arriving. If not, *ret_error is the reason as a negative errno, or 0 during the first attempt. */
bool unit_signals_live(const UnitSignals *s, int *ret_error);
