/* Lets go of the cpuset controller where no placement needs it any more. Anchors are known by their names, so they need
 * no undo record: the first pruning of a run finds those that an earlier run left. */
#include "base/log.h"
#include "engine/state.h"

#define RETRY_USEC (30 * USEC_PER_SEC)

static void finish(Engine *e, const Operation *op) {
    Pruning *pruning = &e->pruning;

    if (op->result >= 0) {
        pruning->failures = 0;
        pruning->upgraded = true;
        return;
    }

    if (pruning->failures++ == 0)
        log_warning("Cannot stop Huddle's anchor slices or remove its old drop-ins yet, and will keep trying: %s.",
                    operation_error(op));
    pruning->due = true;
    pruning->retry_usec = e->now_usec + RETRY_USEC;
}

static bool may_start(const Engine *e) {
    const Pruning *pruning = &e->pruning;

    if (!pruning->due || pruning->op)
        return false;
    return e->stopping ? pruning->failures < STOP_ATTEMPTS : e->now_usec >= pruning->retry_usec;
}

static void start(Engine *e) {
    Operation *op = e->pruning.op = operation_new(OPERATION_PRUNE, NULL);

    op->upgrade = !e->pruning.upgraded;
    VECTOR_FOREACH(p, e->active)
        if ((*p)->target.unit && ((*p)->enabling || !undo_record_is_empty(&(*p)->record)))
            VECTOR_PUSH(op->in_use, xstrdup((*p)->target.cgroup));
    e->pruning.due = false;
    e->host->calls->submit(e->host, op);
}

void anchors_advance(Engine *e) {
    /* The free periods of a trial keep the controller, since switching it disturbs every cgroup beside the group. */
    VECTOR_FOREACH(p, e->active)
        if ((*p)->enabling && !(*p)->assigned && placement_is_clean(*p)) {
            (*p)->enabling = (*p)->enabled = false;
            e->pruning.due |= (*p)->target.unit != NULL;
        }

    for (;;) {
        _cleanup_(operation_freep) Operation *op = operation_take_done(&e->pruning.op);

        if (op)
            finish(e, op);
        if (!may_start(e))
            return;
        start(e);
    }
}
