#include "client/connection.h"
#include "client/verb.h"
#include "client/view/status-text.h"

static int run(const Invocation *call) {
    _cleanup_bus_ sd_bus *bus = NULL;
    _cleanup_json_ json_t *status = NULL;
    int r;

    r = connection_open(&bus);
    if (r < 0)
        return r;
    r = connection_get_status(bus, &status);
    if (r < 0)
        return r;

    invocation_print(call, status, status_render);
    return 0;
}

const Verb verb_status = {
    .name = "status",
    .summary = "Show every group's state (the default)",
    .description = "Show each group that is opted in: its state, the CPUs that it is confined to (in brackets if only "
                   "advised), how many CPUs it keeps busy, its rates and what its last trial gained.\n\n"
                   "REMOTE counts cache lines fetched from another domain (a socket, NUMA node or L3 cache), and is compared with ConsolidateAbove=. SHARING counts those fetched from any other core, and is compared with ReleaseBelow=. Both are per 1,000 "
                   "instructions.",
    .examples = {
        { "status", "Show the table" },
        { "status --json | jq -r '.groups[] | select(.cpus != \"\").name'", "List the groups that are confined" },
    },
    .run = run,
};
