#include "base/log.h"
#include "engine/document.h"
#include "engine/group-task.h"
#include "engine/state.h"
#include "policies/sampling.h"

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
        .holds_file.name = "holds.json",
        .verdicts_file.name = "verdicts.json",
        .savings_file.name = "savings.json",
    };
    return e;
}

void engine_free(Engine *e) {
    if (!e)
        return;

    VECTOR_FOREACH(p, e->placements)
        placement_free(*p);
    VECTOR_FOREACH(g, e->groups)
        group_free(*g);
    VECTOR_FOREACH(r, e->writers)
        recording_writer_clear(r);
    free(e->placements.items);
    free(e->active.items);
    free(e->groups.items);
    free(e->present.items);
    free(e->away.items);
    free(e->awake.items);
    free(e->due_steps.items);
    free(e->writers.items);
    free(e->snapshot.groups.items);
    free(e->histories.items);
    workspace_clear(&e->workspace);
    free(e->memory.items);
    free(e->guarded.items);
    free(e->idle.items);
    json_decref(e->holds);
    operation_free(e->pruning.op);
    document_writer_clear(&e->holds_file);
    document_writer_clear(&e->verdicts_file);
    document_writer_clear(&e->savings_file);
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
    if (r < 0)
        return r == -EBADMSG || r == -ENOENT ? 0 : r;

    /* Only the file with the proper name is ever removed. A copy, such as an editor's backup, would be undone at every
     * start. */
    proper = undo_record_name(&record.target);
    if (!streq(name, proper) || undo_record_is_empty(&record))
        return 0;

    log_notice("%s: an earlier run of huddled left it confined. Freeing it.", target_name(&record.target));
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
        r = startswith(*name, UNDO_PREFIX) ? adopt_record(e, *name) : 0;
        if (r < 0)
            return r;
    }

    e->in_charge = e->pruning.due = true;
    holds_load(e);
    return 0;
}

void engine_follow_host(Engine *e) {
    bool topology_was_known = e->topology_known;

    group_table_update(e);
    /* Stored verdicts hold only for one topology, so they cannot be loaded before that is known. */
    if (e->topology_known && !topology_was_known && e->in_charge) {
        verdicts_load(e);
        savings_load(e);
    }
}

static void advance_placements(Engine *e) {
    size_t n_confined = 0;

    VECTOR_FOREACH(g, e->awake)
        if (group_direct(*g, e->now_usec))
            VECTOR_FOREACH(p, (*g)->placements)
                group_table_activate(e, *p);
    VECTOR_FOREACH(p, e->active)
        n_confined += (*p)->wanted[RESOURCE_CPUS] != NULL;
    VECTOR_FOREACH(p, e->active)
        placement_advance(*p, e->host, n_confined, e->now_usec);
}

static void engine_apply(Engine *e) {
    advance_placements(e);
    if (guard_take_reports(e))
        advance_placements(e);
    anchors_advance(e);
    VECTOR_FOREACH(g, e->awake)
        group_task_advance(*g, e->host, &e->snapshot, e->now_usec);
    VECTOR_FOREACH(g, e->away)
        group_task_advance(*g, e->host, &e->snapshot, e->now_usec);
    document_writer_advance(&e->holds_file, e->host);
    document_writer_advance(&e->verdicts_file, e->host);
    document_writer_advance(&e->savings_file, e->host);
}

static void take_snapshot(Engine *e) {
    Host *host = e->host;
    Snapshot *s = &e->snapshot;
    /* Settled groups are counted at the same time, so that shared counters can pause in between. A trial
     * needs them all, since it is judged by its neighbours too. */
    bool count_all = e->steps % SETTLED_INTERVALS == 0 || host->rest_wanted;

    s->now_usec = e->now_usec;
    s->limits = e->limits;
    s->limits.mode = e->in_charge ? e->limits.mode : MODE_ADVISE;
    s->signal = host->signal;
    s->pinned_load = host->pinned_load;
    s->rest = host->rest;
    s->groups.n = e->histories.n = 0;

    VECTOR_FOREACH(p, e->awake) {
        Group *g = *p;

        group_observe(g, host, holds_cover(e, g), count_all, e->now_usec - e->epoch_usec, e->now_usec);
        savings_count(e, g);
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
        group_aim(g, &e->snapshot);
    spilling_follow(e, g);
    announce_decision(e, g, &g->previous, same ? g->cpus : cpus, same ? g->mems : mems);

    g->inspection_asked = d->inspect && !g->blocked && g->task.kind != TASK_INSPECT;
    e->host->rest_wanted |= d->state == STATE_TRIAL;
    e->host->pinned_load_wanted |=
        decision_has_domain(d) || g->history.recent.hot_usec > 0 || g->settings.policy == POLICY_ALWAYS;
}

bool engine_refresh(Engine *e, uint64_t now_usec) {
    uint64_t members_revision = e->members_revision;

    e->now_usec = e->epoch_usec + now_usec;
    if (!e->refreshed)
        e->host->calls->refresh(e->host, now_usec);
    e->refreshed = true;
    engine_follow_host(e);
    return e->members_revision != members_revision;
}

void engine_step(Engine *e, uint64_t now_usec) {
    assert(!e->stopping);

    (void) engine_refresh(e, now_usec);
    e->refreshed = false;

    if (e->host->topology) {
        e->steps++;
        dormancy_choose_awake(e);
        verdicts_inherit(e);
        take_snapshot(e);
        recordings_begin_frame(e);
        policies_decide(&e->snapshot, e->histories.items, &e->workspace);
        recordings_end_frame(e);
        recordings_add_to_history(e);

        e->host->pinned_load_wanted = e->host->rest_wanted = false;
        VECTOR_FOREACH(g, e->awake) {
            follow_decision(e, *g);
            (*g)->was_in_force = group_in_force(*g);
        }
    }

    engine_apply(e);
    group_table_prune(e);
    verdicts_save(e);
    savings_save(e);
}

void engine_react(Engine *e, uint64_t now_usec) {
    e->now_usec = e->epoch_usec + now_usec;
    engine_follow_host(e);

    /* The driver's timers have ended, so a stopping engine makes all its attempts without a pause. */
    for (unsigned attempt = 0; attempt < (e->stopping ? STOP_ATTEMPTS : 1); attempt++) {
        VECTOR_FOREACH(p, e->active)
            if (e->stopping)
                (*p)->retry_usec = (*p)->failures < STOP_ATTEMPTS ? 0 : UINT64_MAX;
        engine_apply(e);
    }
}

void engine_guard(Engine *e, uint64_t now_usec) {
    e->now_usec = e->epoch_usec + now_usec;
    engine_follow_host(e);
    if (guard_check(e)) {
        (void) guard_take_reports(e);
        engine_apply(e);
    }
}

uint64_t engine_look_period_usec(const Engine *e) {
    return e->stopping ? 0 : e->look_period_usec;
}

bool engine_look(Engine *e, uint64_t now_usec) {
    e->now_usec = e->epoch_usec + now_usec;
    engine_follow_host(e);
    if (!spilling_look(e))
        return false;
    advance_placements(e);
    return true;
}

int engine_hold(Engine *e, const char *name, uint64_t for_usec, uint64_t now_usec) {
    const Group *named;

    e->now_usec = e->epoch_usec + now_usec;
    engine_follow_host(e);
    named = name ? group_table_find(e, name) : NULL;
    if (name && !named)
        return -ENOENT;

    holds_start(e, named, for_usec);
    dormancy_end(e);
    VECTOR_FOREACH(g, e->present)
        if (holds_cover(e, *g)) {
            announce_release(e, *g, STATE_HELD, "'huddlectl release' told Huddle to leave it unconfined");
            group_restart(*g);
            (*g)->history.decision = (Decision){ .state = STATE_HELD, .rule = RULE_HELD, .domain = NO_DOMAIN };
            (*g)->state_usec = e->now_usec;
        }
    engine_apply(e);
    holds_save(e);
    return 0;
}

int engine_resume(Engine *e, const char *name) {
    engine_follow_host(e);
    if (!holds_end(e, name ? group_table_find(e, name) : NULL, name))
        return -ENOENT;

    holds_save(e);
    return 0;
}

void engine_stop(Engine *e, uint64_t now_usec) {
    e->now_usec = e->epoch_usec + now_usec;
    e->stopping = true;
    engine_follow_host(e);

    VECTOR_FOREACH(g, e->present) {
        announce_release(e, *g, STATE_WATCHING, "huddled is stopping");
        group_restart(*g);
    }
    VECTOR_FOREACH(p, e->active)
        (*p)->failures = MIN((*p)->failures, 1);
    e->pruning.failures = MIN(e->pruning.failures, 1);
    savings_save(e);
    if (e->history)
        history_writer_stop(e->history, e->now_usec);
    engine_react(e, now_usec);
}

static bool is_storing(const Engine *e) {
    return e->holds_file.op || e->verdicts_file.op || e->savings_file.op;
}

int engine_stopped(const Engine *e) {
    int r = e->pruning.due ? -EIO : 1;

    if (e->pruning.op || is_storing(e))
        return 0;

    VECTOR_FOREACH(item, e->active) {
        const Placement *p = *item;

        if (placement_is_clean(p))
            continue;
        if (p->op || p->call || p->check || p->unbind || p->failures < STOP_ATTEMPTS)
            return 0;
        r = -EIO;
    }
    return r;
}

ReleaseProgress engine_release_progress(const Engine *e) {
    bool tidying = e->pruning.op;

    VECTOR_FOREACH(item, e->active) {
        const Placement *p = *item;

        if (p->wanted[RESOURCE_CPUS])
            continue;
        if (!placement_in_force(p, RESOURCE_CPUS) || !placement_in_force(p, RESOURCE_MEMS))
            return RELEASE_CONFINED;
        tidying |= !placement_is_clean(p);
    }
    return tidying ? RELEASE_TIDYING : RELEASE_DONE;
}

uint64_t engine_next_check_usec(const Engine *e) {
    uint64_t next_usec = UINT64_MAX;

    VECTOR_FOREACH(p, e->active)
        next_usec = MIN(next_usec, placement_next_check_usec(*p));
    return next_usec == UINT64_MAX ? UINT64_MAX : next_usec - MIN(e->epoch_usec, next_usec);
}

bool engine_is_vacant(const Engine *e) {
    return e->present.n == 0 && e->placements.n == 0 && e->writers.n == 0 && !e->pruning.due;
}
