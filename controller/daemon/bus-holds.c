/* The methods Release() and Resume() of org.huddle.Huddle1. */

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/bus-api.h"
#include "daemon/bus.h"

#define RELEASE_TIMEOUT_USEC (60 * USEC_PER_SEC)

/* If the groups are free, the caller waits no longer than this from the call for systemd and for the disk. */
#define TIDY_TIMEOUT_USEC (20 * USEC_PER_SEC)

int bus_method_release(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    uint64_t now_usec = clock_usec(CLOCK_MONOTONIC), for_usec;
    Bus *bus = userdata;
    const char *name;
    int r;

    if (bus->manager->stopping)
        return bus_refuse_while_stopping(error);

    r = bus_read_name(bus, call, &name, error);
    if (r >= 0)
        r = sd_bus_message_read(call, "t", &for_usec);
    if (r < 0)
        return r;
    if (for_usec == 0)
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS, "A hold must last longer than 0.");

    r = engine_hold(bus->manager->engine, *name ? name : NULL, for_usec, now_usec);
    manager_wake(bus->manager);
    if (r == -ENOENT)
        return sd_bus_error_setf(error, HUDDLE_ERROR_NO_SUCH_GROUP, "Huddle manages no group named %s.", name);

    log_info("Holding %s free %s%s.", *name ? name : "all groups", for_usec == UINT64_MAX ? "until resumed" : "for ",
             for_usec == UINT64_MAX ? "" : format_duration(for_usec).text);
    VECTOR_PUSH(bus->hold_calls, (PendingHoldCall){ sd_bus_message_ref(call), now_usec });
    return 1;
}

/* Replies if the call has taken effect or has waited too long, and returns whether it did. `stored` is the result of
 * engine_holds_stored(). */
static bool answer(const PendingHoldCall *pending, ReleaseProgress progress, int stored) {
    uint64_t waited_usec = clock_usec(CLOCK_MONOTONIC) - pending->since_usec;
    bool release = sd_bus_message_is_method_call(pending->call, NULL, HUDDLE_METHOD_RELEASE) > 0;
    const char *consequence = release ? "The hold is in force, but will end with the daemon"
                                      : "The hold has ended, but will return at the next start";

    if (release && progress == RELEASE_CONFINED) {
        if (waited_usec < RELEASE_TIMEOUT_USEC)
            return false;
        (void) sd_bus_reply_method_errorf(pending->call, HUDDLE_ERROR_STILL_PLACED,
                                          "The hold is in force, but some group is not free after %s. "
                                          "Huddle keeps trying; 'journalctl -u huddled' says why.",
                                          format_duration(RELEASE_TIMEOUT_USEC).text);
    } else if (waited_usec < TIDY_TIMEOUT_USEC && (stored == 0 || (release && progress != RELEASE_DONE)))
        return false;
    else if (stored == 0)
        (void) sd_bus_reply_method_errnof(pending->call, ETIMEDOUT,
                                          "%s unless the disk under /var/lib/huddle answers before then.", consequence);
    else if (stored < 0)
        (void) sd_bus_reply_method_errnof(pending->call, -stored, "%s, since /var/lib/huddle cannot be written: %s",
                                          consequence, strerror(-stored));
    else
        (void) sd_bus_reply_method_return(pending->call, NULL);
    return true;
}

void bus_answer_holds(Bus *bus) {
    const Engine *engine = bus->manager->engine;

    for (size_t i = bus->hold_calls.n; i-- > 0;)
        if (answer(&bus->hold_calls.items[i], engine_release_progress(engine), engine_holds_stored(engine))) {
            sd_bus_message_unref(bus->hold_calls.items[i].call);
            VECTOR_REMOVE(bus->hold_calls, i);
        }
}

int bus_method_resume(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    const char *name;
    int r;

    if (bus->manager->stopping)
        return bus_refuse_while_stopping(error);

    r = bus_read_name(bus, call, &name, error);
    if (r < 0)
        return r;

    r = engine_resume(bus->manager->engine, *name ? name : NULL);
    manager_wake(bus->manager);
    if (r == -ENOENT)
        return sd_bus_error_setf(error, HUDDLE_ERROR_NOT_HELD, "There is no hold on %s.", name);

    log_info("Ending the hold on %s.", *name ? name : "all groups");
    VECTOR_PUSH(bus->hold_calls, (PendingHoldCall){ sd_bus_message_ref(call), clock_usec(CLOCK_MONOTONIC) });
    return 1;
}
