/* The daemon's connection to the system bus. The bus is optional: without one, the daemon keeps trying to connect and
 * goes on placing groups. */
#pragma once

#include <systemd/sd-bus.h>

#include "daemon/manager.h"

/* A call of Release() or Resume() that waits for its groups to be free, and for the holds to be stored. */
typedef struct PendingHoldCall {
    sd_bus_message *call;
    uint64_t since_usec; /* when the call came, on CLOCK_MONOTONIC */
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
    uint64_t retry_usec; /* the delay before the next attempt; 0 unless the last one failed */
    bool tried;          /* the first attempt has got us our name, or has failed */
    VECTOR(PendingHoldCall) hold_calls;
    VECTOR(PendingReload) reloads;
};

/* Connects from the event loop, and wakes the manager after the first attempt. */
int bus_new(Manager *manager, Bus **ret);
void bus_free(Bus *bus);
DEFINE_CLEANUP(Bus *, bus_free)

/* bus-object.c */

/* Exports org.huddle.Huddle1 on the present connection. */
int bus_add_object(Bus *bus);
/* Sends the signal GroupChanged, if there is a connection. */
void bus_emit_change(Bus *bus, const Change *change);

/* Replies to the calls of Release(), Resume() and Reload() that have taken effect by now, or have waited too long. */
void bus_answer_pending(Bus *bus);

/* Tells the calls that wait for that reload how it went. `error` is NULL if it succeeded. */
void bus_reload_ended(Bus *bus, uint64_t serial, const char *error);

/* Sets HUDDLE_ERROR_STOPPING, and returns what a method handler then has to. */
int bus_refuse_while_stopping(sd_bus_error *error);

/* Reads the name of a group from a call, and refuses one that is ambiguous. */
int bus_read_name(const Bus *bus, sd_bus_message *call, const char **ret, sd_bus_error *error);

/* bus-holds.c */

int bus_method_release(sd_bus_message *call, void *userdata, sd_bus_error *error);
int bus_method_resume(sd_bus_message *call, void *userdata, sd_bus_error *error);
void bus_answer_holds(Bus *bus);
