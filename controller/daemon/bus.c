#include "daemon/bus.h"
#include "base/log.h"
#include "daemon/bus-api.h"
#include "daemon/log-control.h"

#define RETRY_MIN_USEC (100 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (5 * USEC_PER_SEC)

static void bus_note_attempt(Bus *bus) {
    if (!bus->tried)
        manager_wake(bus->manager);
    bus->tried = true;
}

static void bus_disconnect(Bus *bus) {
    VECTOR_FOREACH(pending, bus->hold_calls)
        sd_bus_message_unref(pending->call);
    VECTOR_FOREACH(reload, bus->reloads)
        sd_bus_message_unref(reload->call);
    bus->hold_calls.n = bus->reloads.n = 0;

    /* The connection is not flushed, which could wait for ever. sd-bus has already written all that the socket would
     * take. */
    if (bus->connection)
        (void) sd_bus_detach_event(bus->connection);
    bus->connection = sd_bus_close_unref(bus->connection);
}

static int bus_retry_later(Bus *bus, const char *why) {
    if (bus->retry_usec == 0)
        log_warning("huddled is not on the system bus, so huddlectl cannot reach it: %s. Placing goes on, and huddled "
                    "keeps trying to connect.",
                    why);
    bus->retry_usec = CLAMP(2 * bus->retry_usec, RETRY_MIN_USEC, RETRY_MAX_USEC);

    (void) sd_event_source_set_time_relative(bus->retry_timer, bus->retry_usec);
    (void) sd_event_source_set_enabled(bus->retry_timer, SD_EVENT_ONESHOT);
    bus_note_attempt(bus);
    return 0;
}

static int on_disconnected(_unused_ sd_bus_message *message, void *userdata, _unused_ sd_bus_error *error) {
    return bus_retry_later(userdata, "the bus closed the connection");
}

static int on_name_reply(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error) {
    const uint32_t primary_owner = 1; /* from the D-Bus specification */
    const sd_bus_error *refusal = sd_bus_message_get_error(reply);
    Bus *bus = userdata;
    uint32_t outcome;

    if (refusal)
        return bus_retry_later(bus, refusal->message ?: refusal->name);
    if (sd_bus_message_read(reply, "u", &outcome) < 0 || outcome != primary_owner)
        return bus_retry_later(bus, "another process owns the name " HUDDLE_BUS_NAME);

    if (bus->retry_usec > 0)
        log_notice("Connected to the system bus.");
    bus->retry_usec = 0;
    bus_note_attempt(bus);
    return 0;
}

static int bus_connect(Bus *bus) {
    int r;

    r = sd_bus_open_system(&bus->connection);
    if (r < 0)
        return r;

    /* The bus has the lowest priority, since any user can keep it busy. */
    r = sd_bus_attach_event(bus->connection, bus->manager->event, SD_EVENT_PRIORITY_IDLE);
    if (r < 0)
        return r;

    r = bus_add_object(bus);
    if (r < 0)
        return r;

    r = log_control_add(bus->connection);
    if (r < 0)
        return r;

    r = sd_bus_match_signal_async(bus->connection, NULL, "org.freedesktop.DBus.Local", NULL,
                                  "org.freedesktop.DBus.Local", "Disconnected", on_disconnected, NULL, bus);
    if (r < 0)
        return r;

    return sd_bus_request_name_async(bus->connection, NULL, HUDDLE_BUS_NAME, 0, on_name_reply, bus);
}

static int on_retry(_unused_ sd_event_source *source, _unused_ uint64_t due_usec, void *userdata) {
    Bus *bus = userdata;
    int r;

    bus_disconnect(bus);
    r = bus_connect(bus);
    return r < 0 ? bus_retry_later(bus, strerror(-r)) : 0;
}

int bus_new(Manager *manager, Bus **ret) {
    _cleanup_(bus_freep) Bus *bus = xcalloc(1, sizeof(*bus));
    int r;

    *bus = (Bus){ .manager = manager };

    r = sd_event_add_time(manager->event, &bus->retry_timer, CLOCK_MONOTONIC, 0, USEC_PER_MSEC, on_retry, bus);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(bus);
    return 0;
}

void bus_free(Bus *bus) {
    if (!bus)
        return;

    bus_disconnect(bus);
    sd_event_source_unref(bus->retry_timer);
    free(bus->hold_calls.items);
    free(bus->reloads.items);
    free(bus);
}
