/* The verbs retry and forget, which act on verdicts. */

#include <inttypes.h>

#include "client/connection.h"
#include "client/verb.h"

typedef struct Request {
    const char *method;
    uint32_t n_changed; /* groups, as the daemon answers */
} Request;

/* `name` is "" for all groups. */
static int call_once(sd_bus *bus, const char *name, void *userdata, sd_bus_error *error) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    Request *q = userdata;
    int r;

    r = sd_bus_call_method(bus, HUDDLE_BUS_NAME, HUDDLE_BUS_PATH, HUDDLE_BUS_INTERFACE, q->method, error, &reply, "s",
                           name);
    return r < 0 ? r : sd_bus_message_read(reply, "u", &q->n_changed);
}

static void print_outcome(const Invocation *call, const char *name, uint32_t n) {
    const char *outcome = call->verb == &verb_retry ? "due for a new trial" : "without a verdict now";

    if (*name == '\0')
        printf("%" PRIu32 " group%s %s.\n", n, n == 1 ? " is" : "s are", outcome);
    else if (n == 0)
        printf("%s has no verdict. Nothing has changed.\n", name);
    else
        printf("%s is %s.\n", name, outcome);
}

/* Returns whether anything has changed. */
static int request(const Invocation *call, sd_bus *bus, const char *argument) {
    Request q = { .method = call->verb == &verb_retry ? HUDDLE_METHOD_RETRY : HUDDLE_METHOD_FORGET };
    _cleanup_free_ char *name = NULL;
    int r;

    r = connection_call_for_group(bus, argument, call_once, &q, &name);
    if (r < 0)
        return r;

    if (!call->json)
        print_outcome(call, name, q.n_changed);
    return q.n_changed > 0;
}

static int run(const Invocation *call) {
    bool all = invocation_option(call, "all"), changed = false;
    _cleanup_json_ json_t *document = NULL;
    _cleanup_bus_ sd_bus *bus = NULL;
    int r, result = 0;

    if (all == (call->args.n > 0))
        return usage_error(call, "Either name the groups, or give --all.");

    r = connection_open(&bus);
    if (r < 0)
        return r;

    for (size_t i = 0; i < MAX(call->args.n, 1); i++) {
        r = request(call, bus, all ? "" : call->args.items[i]);
        if (r == ERROR_NO_DAEMON || r == -EACCES)
            return r;
        changed |= r > 0;
        result = MIN(result, r);
    }

    document = json_pack("{sb}", "changed", changed);
    if (call->json)
        output_json(stdout, document);
    return result;
}

const Verb verb_retry = {
    .name = "retry",
    .arguments = "[GROUP...]",
    .max_args = SIZE_MAX,
    .summary = "Bring a group's next trial forward",
    .description = "End the wait after a trial that showed no gain, or have a placed group's gain checked again. The "
                   "trial starts once the group is busy enough, and TrialWindow= allows.",
    .options = { { "all", NULL, "Retry every group that has a verdict" } },
    .examples = {
        { "retry app", "Try app.service again, now that its load is the usual one" },
    },
    .run = run,
};

const Verb verb_forget = {
    .name = "forget",
    .arguments = "[GROUP...]",
    .max_args = SIZE_MAX,
    .summary = "Drop what trials have shown about a group",
    .description = "Drop the verdicts of groups, which need not be running. A placed group is freed, and must prove "
                   "its gain from the start.",
    .options = { { "all", NULL, "Drop every verdict" } },
    .examples = {
        { "forget app", "Judge app.service afresh after a new release" },
    },
    .run = run,
};
