#include <systemd/sd-bus.h>

#include "base/log.h"
#include "host/systemd/unit-signals.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"

struct UnitSignals {
    sd_event *event;
    const UnitSignalHandlers *handlers;
    void *userdata;
    sd_bus *bus;
    sd_bus_slot *subscribing; /* the call of Subscribe() that is under way, or NULL */
    bool subscribed;
    int error; /* why the last attempt failed, as a negative errno; or 0 */
};

UnitPhase unit_phase(const char *active_state, const char *sub_state) {
    if (streq(active_state, "inactive") || streq(active_state, "failed") || streq(active_state, "maintenance"))
        return UNIT_STOPPED;
    if (streq(active_state, "deactivating") || startswith(sub_state, "auto-restart"))
        return UNIT_STOPPING;
    if (streq(active_state, "active") || streq(active_state, "reloading") || streq(active_state, "refreshing"))
        return UNIT_RUNNING;
    return UNIT_STARTING;
}

/* The bus checks the sender of a broadcast against our match rules. But anyone may address a signal to us directly, and
 * sd-bus cannot tell whether systemd sent that. */
static bool is_broadcast(sd_bus_message *m) {
    return !sd_bus_message_get_destination(m);
}

static int on_subscribed(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *error) {
    UnitSignals *s = userdata;

    s->subscribing = sd_bus_slot_unref(s->subscribing);
    if (sd_bus_message_is_method_error(reply, NULL) &&
        !sd_bus_message_is_method_error(reply, SYSTEMD ".AlreadySubscribed")) {
        s->error = -sd_bus_message_get_errno(reply);
        return 0;
    }

    s->subscribed = true;
    s->error = 0;
    s->handlers->reloaded(s->userdata);
    return 0;
}

static int subscribe(UnitSignals *s) {
    s->subscribed = false;
    s->subscribing = sd_bus_slot_unref(s->subscribing);
    return sd_bus_call_method_async(s->bus, &s->subscribing, SYSTEMD, SYSTEMD_PATH, SYSTEMD ".Manager", "Subscribe",
                                    on_subscribed, s, NULL);
}

/* systemd has re-executed, or has come back to a restarted bus. */
static int on_owner_changed(sd_bus_message *m, void *userdata, _unused_ sd_bus_error *error) {
    const char *owner = NULL;

    if (is_broadcast(m) && sd_bus_message_read(m, "sss", NULL, NULL, &owner) >= 0 && owner[0] != '\0' &&
        subscribe(userdata) < 0)
        log_debug("Cannot subscribe to systemd's signals, and will try again.");
    return 0;
}

static int on_reloading(sd_bus_message *m, void *userdata, _unused_ sd_bus_error *error) {
    const UnitSignals *s = userdata;
    int active = 0;

    if (is_broadcast(m) && sd_bus_message_read(m, "b", &active) >= 0 && !active)
        s->handlers->reloaded(s->userdata);
    return 0;
}

static int read_states(sd_bus_message *m, const char **ret_active, const char **ret_sub) {
    int r;

    r = sd_bus_message_skip(m, "s");
    if (r >= 0)
        r = sd_bus_message_enter_container(m, 'a', "{sv}");

    while (r >= 0 && (r = sd_bus_message_enter_container(m, 'e', "sv")) > 0) {
        const char *name = NULL;

        r = sd_bus_message_read(m, "s", &name);
        if (r < 0)
            return r;

        if (streq(name, "ActiveState"))
            r = sd_bus_message_read(m, "v", "s", ret_active);
        else if (streq(name, "SubState"))
            r = sd_bus_message_read(m, "v", "s", ret_sub);
        else
            r = sd_bus_message_skip(m, "v");
        if (r >= 0)
            r = sd_bus_message_exit_container(m);
    }
    return r;
}

static int on_unit_changed(sd_bus_message *m, void *userdata, _unused_ sd_bus_error *error) {
    const UnitSignals *s = userdata;
    const char *active = NULL, *sub = "";
    _cleanup_free_ char *unit = NULL;

    if (is_broadcast(m) && sd_bus_path_decode(sd_bus_message_get_path(m), SYSTEMD_PATH "/unit", &unit) > 0 &&
        read_states(m, &active, &sub) >= 0 && active)
        s->handlers->phase(s->userdata, unit, unit_phase(active, sub));
    return 0;
}

static const struct {
    const char *rule;
    sd_bus_message_handler_t handler;
} matches[] = {
    { "type='signal',sender='org.freedesktop.DBus',interface='org.freedesktop.DBus',member='NameOwnerChanged',"
      "arg0='" SYSTEMD "'",
      on_owner_changed },
    { "type='signal',sender='" SYSTEMD "',interface='" SYSTEMD ".Manager',member='Reloading'", on_reloading },
    { "type='signal',sender='" SYSTEMD "',interface='org.freedesktop.DBus.Properties',member='PropertiesChanged',"
      "arg0='" SYSTEMD ".Unit'",
      on_unit_changed },
};

static void disconnect(UnitSignals *s) {
    s->subscribed = false;
    s->subscribing = sd_bus_slot_unref(s->subscribing);
    s->bus = sd_bus_close_unref(s->bus);
}

static int connect_bus(UnitSignals *s) {
    int r;

    r = sd_bus_open_system(&s->bus);
    if (r < 0)
        return r;

    ARRAY_FOREACH(match, matches) {
        r = sd_bus_add_match_async(s->bus, NULL, match->rule, match->handler, NULL, s);
        if (r < 0)
            return r;
    }
    return sd_bus_attach_event(s->bus, s->event, SD_EVENT_PRIORITY_NORMAL);
}

void unit_signals_connect(UnitSignals *s) {
    int r = 0;

    if (s->bus && sd_bus_is_open(s->bus) <= 0) {
        s->error = -ECONNRESET;
        disconnect(s);
    }

    if (!s->bus)
        r = connect_bus(s);
    if (r >= 0 && !s->subscribed && !s->subscribing)
        r = subscribe(s);
    if (r < 0) {
        s->error = r;
        disconnect(s);
    }
}

bool unit_signals_live(const UnitSignals *s, int *ret_error) {
    *ret_error = s->error;
    return s->subscribed;
}

UnitSignals *unit_signals_new(sd_event *event, const UnitSignalHandlers *handlers, void *userdata) {
    UnitSignals *s = xcalloc(1, sizeof(*s));

    *s = (UnitSignals){ .event = event, .handlers = handlers, .userdata = userdata };
    return s;
}

void unit_signals_free(UnitSignals *s) {
    if (!s)
        return;

    disconnect(s);
    free(s);
}
