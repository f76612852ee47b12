/* On a large host most groups are dormant, and the host reads them only in turns. Merely looking at each of them would
 * cost more than all the work on the busy ones, so a step leaves them out between their turns. */
#include <limits.h>

#include "engine/state.h"

void dormancy_end(Engine *e) {
    e->awake.n = e->due_steps.n = 0;
    VECTOR_FOREACH(g, e->present) {
        VECTOR_PUSH(e->awake, *g);
        VECTOR_PUSH(e->due_steps, e->steps + 1);
    }
}

/* Whether another sample like its last would change nothing about the group. */
static bool is_at_rest(const Group *g) {
    const Decision *d = &g->history.decision;

    return d->state == STATE_IDLE && (d->rule == RULE_IDLE || d->rule == RULE_EMPTY) && !g->directing &&
           g->task.kind == TASK_NONE && !history_has_verdict(&g->history);
}

static unsigned steps_to_skip(const Engine *e, const Group *g) {
    unsigned n = e->host->calls->dormant_intervals && is_at_rest(g) ? UINT_MAX : 0;

    for (size_t i = 0; n > 0 && i < g->members.n; i++)
        n = MIN(n, e->host->calls->dormant_intervals(e->host, g->members.items[i]));
    return n;
}

void dormancy_choose_awake(Engine *e) {
    /* A recording has every group in every frame. */
    bool all = e->writers.n > 0;

    e->awake.n = 0;
    for (size_t i = 0; i < e->present.n; i++) {
        uint64_t *due = &e->due_steps.items[i];

        if (all)
            *due = e->steps;
        else if (*due < e->steps)
            *due = e->steps + steps_to_skip(e, e->present.items[i]);
        if (*due == e->steps)
            VECTOR_PUSH(e->awake, e->present.items[i]);
    }
}
