/* The daemon's presence on the system bus. It is optional: without a bus we keep trying, and placing goes on. */
#pragma once

#include <systemd/sd-bus.h>

#include "daemon/manager.h"

/* A call of Release() that waits for its groups to be free. */
typedef struct PendingRelease {
    sd_bus_message *call;
    uint64_t deadline_usec;
} PendingRelease;

struct Bus {
    Manager *manager;
    sd_bus *connection; /* NULL between attempts */
    sd_event_source *retry_timer;
    uint64_t retry_usec; /* 0 unless the last attempt failed */
    void (*on_settled)(void);
    VECTOR(PendingRelease) releases;
};

/* `on_settled` is called once, when the first attempt has got us our name or has failed. */
int bus_new(Manager *manager, void (*on_settled)(void), Bus **ret);
void bus_free(Bus *bus);
DEFINE_CLEANUP(Bus *, bus_free)

/* The rest is in bus-object.c. */

int bus_add_object(Bus *bus);
void bus_emit_change(Bus *bus, const Change *change);

/* Replies to the calls of Release() whose groups are free by now, or that have waited too long. */
void bus_answer_releases(Bus *bus);
