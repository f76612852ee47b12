/* The methods Release() and Resume() of org.huddle.Huddle1. */

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/bus-api.h"
#include "daemon/bus.h"

#define RELEASE_TIMEOUT_USEC (60 * USEC_PER_SEC)

int bus_method_release(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    uint64_t now_usec = clock_usec(CLOCK_MONOTONIC), for_usec;
    Bus *bus = userdata;
    const char *name;
    int r;

    if (bus->manager->stopping)
        return bus_refuse_while_stopping(error);

    r = sd_bus_message_read(call, "st", &name, &for_usec);
    if (r < 0)
        return r;
    if (for_usec == 0)
        return sd_bus_error_set(error, SD_BUS_ERROR_INVALID_ARGS, "A hold must last longer than 0.");

    r = engine_hold(bus->manager->engine, *name ? name : NULL, for_usec, now_usec);
    manager_wake(bus->manager);
    if (r == -ENOENT)
        return sd_bus_error_setf(error, HUDDLE_ERROR_NO_SUCH_GROUP, "Huddle manages no group named %s.", name);
    if (r < 0)
        return sd_bus_error_set_errnof(error, r, "The hold will end with the daemon, since it cannot be stored: %m");

    log_info("Holding %s free %s%s.", *name ? name : "all groups", for_usec == UINT64_MAX ? "until resumed" : "for ",
             for_usec == UINT64_MAX ? "" : format_duration(for_usec).text);
    VECTOR_PUSH(bus->releases, (PendingRelease){ sd_bus_message_ref(call), now_usec });
    return 1;
}

void bus_answer_holds(Bus *bus) {
    while (bus->releases.n > 0) {
        PendingRelease *oldest = bus->releases.items;

        if (!engine_releasing(bus->manager->engine))
            (void) sd_bus_reply_method_return(oldest->call, NULL);
        else if (clock_usec(CLOCK_MONOTONIC) >= oldest->since_usec + RELEASE_TIMEOUT_USEC)
            (void) sd_bus_reply_method_errorf(oldest->call, HUDDLE_ERROR_STILL_PLACED,
                                              "The hold is in force, but some group is not free after %s. "
                                              "Huddle keeps trying; its journal says why.",
                                              format_duration(RELEASE_TIMEOUT_USEC).text);
        else
            return;

        sd_bus_message_unref(oldest->call);
        VECTOR_REMOVE(bus->releases, 0);
    }
}

int bus_method_resume(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    Bus *bus = userdata;
    const char *name;
    int r;

    if (bus->manager->stopping)
        return bus_refuse_while_stopping(error);

    r = sd_bus_message_read(call, "s", &name);
    if (r < 0)
        return r;

    r = engine_resume(bus->manager->engine, *name ? name : NULL);
    manager_wake(bus->manager);
    if (r == -ENOENT && *name)
        return sd_bus_error_setf(error, HUDDLE_ERROR_NOT_HELD, "There is no hold on %s.", name);
    if (r < 0 && r != -ENOENT)
        return sd_bus_error_set_errnof(error, r,
                                       "The hold will return at the next start, since its end cannot be stored: %m");

    if (r >= 0)
        log_info("Resuming %s.", *name ? name : "all groups");
    return sd_bus_reply_method_return(call, NULL);
}
