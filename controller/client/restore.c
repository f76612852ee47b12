#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "client/verb.h"
#include "daemon/announce.h"
#include "host/linux.h"

/* Below systemd's default TimeoutStopSec=, which applies to ExecStopPost= too. */
#define TIMEOUT_USEC (60 * USEC_PER_SEC)

/* The configuration may be what killed the daemon, so it is not read. Undoing needs no setting. */
static const Limits limits = { .mode = MODE_ADVISE, .interval_usec = USEC_PER_SEC, .max_trials = 1 };

static void on_change(_unused_ void *userdata, const Change *change) {
    announce_change(change);
}

/* The loop below reacts after every event anyway. */
static void on_wake(_unused_ void *userdata) {
}

static int undo_all(sd_event *event, Engine *engine) {
    uint64_t start_usec = clock_usec(CLOCK_MONOTONIC), now_usec = start_usec;
    int r;

    r = engine_take_charge(engine);
    if (r < 0)
        return log_error_errno(r, "Cannot read huddled's undo records in /run/huddle: %m");

    engine_stop(engine, now_usec);
    while ((r = engine_stopped(engine)) == 0) {
        if (now_usec - start_usec >= TIMEOUT_USEC)
            return log_error_errno(-ETIMEDOUT,
                                   "Some groups are still confined after %s. Their undo records are kept, so run "
                                   "'huddlectl restore' again.",
                                   format_duration(TIMEOUT_USEC).text);

        r = sd_event_run(event, USEC_PER_SEC);
        if (r < 0)
            return log_error_errno(r, "The event loop failed: %m");

        now_usec = clock_usec(CLOCK_MONOTONIC);
        engine_react(engine, now_usec);
    }
    if (r < 0)
        return log_error_errno(r, "Some groups could not be freed. Their undo records are kept, so correct the errors "
                                  "above and run 'huddlectl restore' again.");
    return 0;
}

static int run(_unused_ const Invocation *call) {
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;
    _cleanup_(engine_freep) Engine *engine = NULL; /* outlives the host, which may still hold its operations */
    _cleanup_(linux_host_freep) Host *host = NULL;
    _cleanup_free_ char *error = NULL;
    int r;

    /* When this runs as ExecStopPost=, logging to the journal lets `journalctl -u` show each line for its group. */
    log_open();

    r = sd_event_new(&event);
    if (r < 0)
        return log_error_errno(r, "Cannot set up the event loop: %m");

    r = linux_host_new_light(event, getenv("HUDDLE_ROOT") ?: "/", &host, &error);
    if (r >= 0)
        r = linux_host_lock(host, &error);
    if (r == -EBUSY)
        return log_error_errno(r, "Not restoring: %s. To free a daemon's groups, use 'huddlectl release --all'.",
                               error);
    if ((r == -EACCES || r == -EPERM) && geteuid() != 0)
        return log_error_errno(r, "Only root can restore groups. Run this command as root.");
    if (r < 0)
        return log_error_errno(r, "Cannot restore: %s.", error);

    host->wake = on_wake;
    engine = engine_new(host, &limits, on_change, NULL);
    return undo_all(event, engine);
}

const Verb verb_restore = {
    .name = "restore",
    .summary = "Undo what a crashed daemon left confined",
    .description =
        "If huddled crashed or was killed, give each group that it left confined the CPUs and memory nodes that the "
        "group had before. Prints nothing if there is no such group. Refuses while a daemon runs, and does not "
        "read the configuration.\n\n"
        "huddled.service runs this each time it stops, so it is needed by hand only without systemd.",
    .examples = { { "restore", "Clean up after kill -9" } },
    .run = run,
};
