/* The daemon's presence on the system bus. It is optional: without a bus we keep trying, and placing goes on. */
#pragma once

#include <systemd/sd-bus.h>

#include "daemon/manager.h"

/* A call of Release() or Resume() that waits for its groups to be free, and for the holds to be stored. */
typedef struct PendingHoldCall {
    sd_bus_message *call;
    uint64_t since_usec;
} PendingHoldCall;

/* A call of Reload() that waits for the files to be read, and then for the groups to be found. */
typedef struct PendingReload {
    sd_bus_message *call;
    uint64_t serial; /* as given by reloader_request() */
    bool loaded;     /* the new configuration is in force */
} PendingReload;

struct Bus {
    Manager *manager;
    sd_bus *connection; /* NULL between attempts */
    sd_event_source *retry_timer;
    uint64_t retry_usec; /* 0 unless the last attempt failed */
    bool tried;          /* the first attempt has got us our name, or has failed */
    VECTOR(PendingHoldCall) hold_calls;
    VECTOR(PendingReload) reloads;
};

/* Connects from the event loop, and wakes the manager after the first attempt. */
int bus_new(Manager *manager, Bus **ret);
void bus_free(Bus *bus);
DEFINE_CLEANUP(Bus *, bus_free)

/* bus-object.c */

int bus_add_object(Bus *bus);
void bus_emit_change(Bus *bus, const Change *change);

/* Replies to the calls of Release() and Reload() that have taken effect by now, or have waited too long. */
void bus_answer_pending(Bus *bus);

/* Tells the calls that wait for that reload how it went. `error` is NULL if it succeeded. */
void bus_reload_ended(Bus *bus, uint64_t serial, const char *error);

int bus_refuse_while_stopping(sd_bus_error *error);

/* bus-holds.c */

int bus_method_release(sd_bus_message *call, void *userdata, sd_bus_error *error);
int bus_method_resume(sd_bus_message *call, void *userdata, sd_bus_error *error);
void bus_answer_holds(Bus *bus);
