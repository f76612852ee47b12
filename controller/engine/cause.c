#include "engine/cause.h"

/* An obstacle is only a clause, in recordings too, so its kind is found by a phrase. The first match counts.
 * tests/system/test-rules.sh checks that each phrase is still in use. */
static const struct {
    const char *phrase, *cause;
} causes[] = {
    { " pinned to CPU", "pinned" },
    { "has a memory policy of its own", "memory-policy" },
    { "numad is running", "other-placer" },
    { "writes the cpusets of pods", "other-placer" },
    { "another program has set", "other-placer" },
    { "has a cpuset of its own", "cpuset" },
    { "or a cpuset of its own or of a parent", "cpuset" },
    { "cpuset partition", "cpuset" },
    { "does not delegate the cpuset controller", "controller" },
    { "neither a unit nor below a delegated one", "controller" },
    { "cpuset cannot be enabled below", "controller" },
    { "has DisableControllers=cpuset", "controller" },
    { "was written behind systemd's back", "controller" },
    { "keeps PID 1 off CPUs", "controller" },
    { "threaded subtree", "controller" },
    { "it is frozen", "frozen" },
};

const char *cause_of_obstacle(const char *obstacle) {
    ARRAY_FOREACH(c, causes)
        if (strstr(obstacle, c->phrase))
            return c->cause;
    return "other";
}

const char *cause_of_skipping(const Group *g, const Host *host) {
    if (g->history.decision.state != STATE_SKIPPED)
        return NULL;
    if (g->history.decision.rule == RULE_NO_DOMAIN)
        return "no-domain";

    VECTOR_FOREACH(m, g->members)
        if ((*m)->problem)
            return "settings";
    return host->problem ? "host" : cause_of_obstacle(g->seen.obstacle ?: "");
}
