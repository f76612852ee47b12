/* The off switch: release, and resume, which ends it. */

#include "client/connection.h"
#include "client/term/output.h"
#include "client/verb.h"
#include "config/value.h"

/* Longer than the daemon waits for a group to come free, so that the user sees the daemon's reason rather than a
 * timeout. */
#define CALL_TIMEOUT_USEC (2 * USEC_PER_MINUTE)

/* As `for_usec`, this value selects Resume(), which takes no duration. */
#define RESUME 0

static int call_once(sd_bus *bus, const char *name, void *userdata, sd_bus_error *error) {
    uint64_t for_usec = *(const uint64_t *) userdata;

    return sd_bus_call_method(bus, HUDDLE_BUS_NAME, HUDDLE_BUS_PATH, HUDDLE_BUS_INTERFACE,
                              for_usec == RESUME ? HUDDLE_METHOD_RESUME : HUDDLE_METHOD_RELEASE, error, NULL,
                              for_usec == RESUME ? "s" : "st", name, for_usec);
}

static void print_outcome(const char *name, uint64_t for_usec) {
    const char *subject = *name ? name : "Every group";

    if (for_usec == RESUME)
        printf("%s may be placed again.\n", subject);
    else if (for_usec == UINT64_MAX)
        printf("%s is free until 'huddlectl resume'.\n", subject);
    else
        printf("%s is free for %s.\n", subject, format_duration(for_usec).text);
}

static int request(const Invocation *call, sd_bus *bus, const char *argument, uint64_t for_usec) {
    _cleanup_free_ char *name = NULL;
    int r;

    r = connection_call_for_group(bus, argument, call_once, &for_usec, &name);
    if (r < 0)
        return r;

    if (!call->json)
        print_outcome(name, for_usec);
    return 0;
}

static int check_nothing_holds_all(sd_bus *bus) {
    _cleanup_json_ json_t *status = NULL;
    int r;

    r = connection_get_status(bus, &status);
    if (r < 0)
        return r;
    if (json_is_true(json_object_get(status, "held")))
        return log_error_errno(-EBUSY, "Cannot resume single groups while 'release --all' is in force. Run 'huddlectl "
                                       "resume' without names to end it.");
    return 0;
}

static int request_all(const Invocation *call, uint64_t for_usec) {
    _cleanup_bus_ sd_bus *bus = NULL;
    int r, result = 0;

    if (invocation_option(call, "all") && call->args.n > 0)
        return usage_error(call, "Give either names or --all, not both.");

    r = connection_open(&bus);
    if (r < 0)
        return r;
    (void) sd_bus_set_method_call_timeout(bus, CALL_TIMEOUT_USEC);

    if (call->args.n == 0)
        return request(call, bus, "", for_usec);

    r = for_usec == RESUME ? check_nothing_holds_all(bus) : 0;
    if (r < 0)
        return r;

    /* One mistyped name must not keep the others confined. */
    VECTOR_FOREACH(argument, call->args) {
        r = request(call, bus, *argument, for_usec);
        if (r == ERROR_NO_DAEMON || r == -EACCES)
            return r;
        if (r < 0)
            result = r;
    }
    return result;
}

static int run_release(const Invocation *call) {
    const char *duration = invocation_option(call, "for");
    _cleanup_free_ char *error = NULL;
    uint64_t for_usec = UINT64_MAX;

    if (call->args.n == 0 && !invocation_option(call, "all"))
        return usage_error(call, "Name the groups to release, or give --all.");
    if (duration && value_parse_duration(duration, &for_usec, &error) < 0)
        return usage_error(call, "--for: %s", error);
    if (for_usec == 0)
        return usage_error(call, "--for must be more than 0. Leave it out to hold until 'huddlectl resume'.");

    return request_all(call, for_usec);
}

static int run_resume(const Invocation *call) {
    return request_all(call, RESUME);
}

const Verb verb_release = {
    .name = "release",
    .arguments = "[GROUP...]",
    .max_args = SIZE_MAX,
    .summary = "Give groups all their CPUs back until resumed",
    .description = "Give groups all their CPUs and memory nodes back, and return once they have them. They stay free, "
                   "across restarts and reboots, until 'huddlectl resume'.",
    .options = {
        { "all", NULL, "Release every group, including those that start later" },
        { "for", "TIME", "End the hold after TIME, such as 30min" },
    },
    .examples = {
        { "release --all", "Rule Huddle out as the cause of a problem" },
        { "release app.slice --for 2h", "Leave a slice alone during a batch run" },
    },
    .run = run_release,
};

const Verb verb_resume = {
    .name = "resume",
    .arguments = "[GROUP...]",
    .max_args = SIZE_MAX,
    .summary = "Let released groups be placed again",
    .description = "End the holds that 'huddlectl release' put on the named groups, or with no name every hold. "
                   "After 'release --all', groups cannot be resumed one by one.",
    .options = { { "all", NULL, "End every hold (the default)" } },
    .examples = {
        { "resume", "End every hold" },
        { "resume app.slice", "End the hold on app.slice" },
    },
    .run = run_resume,
};
