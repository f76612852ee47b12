/* Any file is either refused with its name, or gives a scenario that the model can run. */
#include <math.h>

#include "fuzz.h"
#include "sim/world.h"

#define TICKS 4

/* Topology= may name a file, and the fuzzer has no business reading this machine's. It may attach memory in brackets,
 * which hwloc leaks if it then finds an error. */
static bool has_forbidden_topology(const uint8_t *data, size_t size) {
    static const char sound[] = "Topology=pack:2 [numa] l3:2 core:2 pu:2\n";
    bool in_topology = false;

    for (size_t i = 0; i < size; i++) {
        if (size - i >= 8 && strncasecmp((const char *) data + i, "topology", 8) == 0)
            in_topology |= size - i < strlen(sound) || memcmp(data + i, sound, strlen(sound)) != 0;
        if (in_topology && (data[i] == '/' || data[i] == '['))
            return true;
        in_topology = in_topology && data[i] != '\n';
    }
    return false;
}

static void run_briefly(const Scenario *s) {
    _cleanup_(world_freep) World *w = world_new(s);

    while (w->now_usec < TICKS * TICK_USEC) {
        world_turn(w);
        world_run(w, w->now_usec + TICK_USEC);
    }
    for (size_t i = 0; i < s->workloads.n; i++) {
        const Usage *total = &w->processes[i].total;

        assert(isfinite(total->work) && total->work >= 0);
        assert(total->cpus >= 0 && total->pressure >= 0 && total->pressure <= TICKS);
        assert(isfinite(total->events[EVENT_INSTRUCTIONS]) && isfinite(total->events[EVENT_REMOTE_RFO]));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(scenario_freep) Scenario *s = NULL;
    _cleanup_free_ char *error = NULL;

    if (has_forbidden_topology(data, size))
        return 0;
    if (scenario_parse("fuzz.ini", (const char *) data, size, &s, &error) < 0)
        assert(error && strstr(error, "fuzz.ini:"));
    else
        run_briefly(s);
    return 0;
}
