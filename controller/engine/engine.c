#include "base/log.h"
#include "engine/document.h"
#include "engine/group-task.h"
#include "engine/state.h"
#include "policies/sampling.h"

/* How often freeing a cgroup may fail before a stopping engine leaves it to the next. */
#define STOP_ATTEMPTS 3

Engine *engine_new(Host *host, const Limits *limits, ChangeHandler on_change, void *userdata) {
    Engine *e = xcalloc(1, sizeof(*e));

    *e = (Engine){
        .host = host,
        .limits = *limits,
        .on_change = on_change,
        .userdata = userdata,
        .epoch_usec = host->epoch_usec,
        .now_usec = host->epoch_usec,
        .snapshot.memory = &e->memory,
        .holds = allocated(json_object()),
    };
    return e;
}

void engine_free(Engine *e) {
    if (!e)
        return;

    VECTOR_FOREACH(c, e->placements)
        placement_free(*c);
    VECTOR_FOREACH(g, e->groups)
        group_free(*g);
    VECTOR_FOREACH(r, e->writers)
        recording_writer_clear(r);
    free(e->placements.items);
    free(e->groups.items);
    free(e->present.items);
    free(e->writers.items);
    free(e->snapshot.groups.items);
    free(e->histories.items);
    workspace_clear(&e->workspace);
    free(e->memory.items);
    free(e->guarded.items);
    json_decref(e->holds);
    free(e);
}

void engine_set_limits(Engine *e, const Limits *limits) {
    e->limits = *limits;
}

static int adopt_record(Engine *e, const char *name) {
    _cleanup_(undo_record_clear) UndoRecord record = { 0 };
    _cleanup_free_ char *proper = NULL;
    int r;

    r = document_load(e->host, STORE_RUNTIME, name, UNDO_VERSION, undo_record_decode, &record);
    e->suspect |= r == -EBADMSG;
    if (r < 0)
        return r == -EBADMSG || r == -ENOENT ? 0 : r;

    /* A copy, such as an editor's backup, would be undone at every start. */
    proper = undo_record_name(&record.target);
    if (!streq(name, proper))
        return 0;

    log_notice("%s: undoing what an earlier run left.", target_key(&record.target));
    group_table_add_placement(e, placement_from_record(&record));
    return 0;
}

int engine_take_charge(Engine *e) {
    _cleanup_(strings_clear) Strings names = { 0 };
    int r;

    r = e->host->calls->list(e->host, STORE_RUNTIME, &names);
    if (r < 0)
        return log_error_errno(r, "Cannot list the undo records: %m");

    VECTOR_FOREACH(name, names) {
        /* Whoever set it aside may have had no members to look at, as `huddlectl restore` has none. */
        e->suspect |= startswith(*name, "damaged-" UNDO_PREFIX) != NULL;
        r = startswith(*name, UNDO_PREFIX) ? adopt_record(e, *name) : 0;
        if (r < 0)
            return r;
    }

    e->in_charge = true;
    holds_load(e);
    return 0;
}

void engine_apply(Engine *e) {
    VECTOR_FOREACH(g, e->present)
        group_direct(*g, e->now_usec);
    VECTOR_FOREACH(c, e->placements)
        placement_advance(*c, e->host, e->now_usec);
    VECTOR_FOREACH(g, e->groups)
        group_task_advance(*g, e->host, e->now_usec);
}

static void take_snapshot(Engine *e) {
    Host *host = e->host;
    Snapshot *s = &e->snapshot;
    /* Settled groups are counted at the same time, so that shared counters can pause in between. */
    bool beat = ++e->steps % SETTLED_INTERVALS == 0;

    s->now_usec = e->now_usec;
    s->limits = e->limits;
    s->limits.mode = e->in_charge ? e->limits.mode : MODE_ADVISE;
    s->signal = host->signal;
    s->pinned_load = host->pinned_load;
    s->groups.n = e->histories.n = 0;

    VECTOR_FOREACH(p, e->present) {
        Group *g = *p;

        group_observe(g, host, holds_cover(e, g), beat, e->now_usec - e->epoch_usec, e->now_usec);
        g->seen_usec = e->now_usec;
        g->previous = g->history.decision;
        VECTOR_PUSH(s->groups, g->seen);
        VECTOR_PUSH(e->histories, &g->history);
    }

    /* Only the memory of placed groups depends on the nodes, and on an idle host they need not be read. */
    if (!host->pinned_load_wanted || host->calls->read_memory(host, &e->memory) < 0)
        e->memory.n = 0;
}

static void follow_decision(Engine *e, Group *g) {
    const Decision *d = &g->history.decision;
    bool same = decision_same_effect(&g->previous, d);
    _cleanup_bitmap_ hwloc_bitmap_t cpus = same ? NULL : TAKE_PTR(g->cpus), mems = same ? NULL : TAKE_PTR(g->mems);

    if (!same)
        group_aim(g, e->host->topology);
    announce_decision(e, g, &g->previous, same ? g->cpus : cpus, same ? g->mems : mems);

    g->inspection_asked = d->inspect && !g->blocked && g->task != TASK_INSPECT;
    e->host->pinned_load_wanted |=
        decision_has_domain(d) || g->history.recent.hot_usec > 0 || g->settings.policy == POLICY_ALWAYS;
}

void engine_step(Engine *e, uint64_t now_usec) {
    assert(!e->stopping);

    e->now_usec = e->epoch_usec + now_usec;
    e->host->calls->refresh(e->host, now_usec);
    group_table_update(e);

    if (e->host->topology) {
        take_snapshot(e);
        recordings_begin_frame(e);
        policies_decide(&e->snapshot, e->histories.items, &e->workspace);
        recordings_end_frame(e);

        e->host->pinned_load_wanted = false;
        VECTOR_FOREACH(g, e->present) {
            follow_decision(e, *g);
            (*g)->was_in_force = group_in_force(*g, RESOURCE_CPUS);
        }
    }

    engine_apply(e);
    group_table_prune(e);
    verdicts_save(e);
}

void engine_react(Engine *e, uint64_t now_usec) {
    e->now_usec = e->epoch_usec + now_usec;
    group_table_update(e);

    /* There may be nobody to call again later, so a stopping engine does not pause between attempts. */
    for (int attempt = 0; attempt < (e->stopping ? STOP_ATTEMPTS : 1); attempt++) {
        VECTOR_FOREACH(c, e->placements)
            if (e->stopping)
                (*c)->retry_usec = (*c)->failures < STOP_ATTEMPTS ? 0 : UINT64_MAX;
        engine_apply(e);
    }
}

void engine_stop(Engine *e, uint64_t now_usec) {
    e->now_usec = e->epoch_usec + now_usec;
    e->stopping = true;
    group_table_update(e);

    VECTOR_FOREACH(g, e->present) {
        announce_release(e, *g, STATE_WATCHING, "huddled is stopping");
        group_restart(*g);
    }
    VECTOR_FOREACH(c, e->placements)
        (*c)->failures = MIN((*c)->failures, 1);
    engine_react(e, now_usec);
}

int engine_stopped(const Engine *e) {
    int r = 1;

    VECTOR_FOREACH(c, e->placements) {
        if (placement_is_clean(*c))
            continue;
        if ((*c)->op || (*c)->unbind || (*c)->failures < STOP_ATTEMPTS)
            return 0;
        r = -EIO;
    }
    return r;
}

bool engine_releasing(const Engine *e) {
    VECTOR_FOREACH(c, e->placements)
        if (!(*c)->wanted[RESOURCE_CPUS] && !undo_record_is_empty(&(*c)->record))
            return true;
    return false;
}

bool engine_is_vacant(const Engine *e) {
    return e->placements.n == 0 && e->writers.n == 0;
}
