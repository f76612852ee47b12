#include "host/members.h"

#define SWAP(a, b)              \
    do {                        \
        typeof(a) first_ = (a); \
        (a) = (b);              \
        (b) = first_;           \
    } while (false)

static void shared_layer_unref(SharedLayer *s) {
    if (!s || --s->n_refs > 0)
        return;
    layer_clear(&s->layer);
    free(s);
}

static void member_free(Member *member) {
    LinuxMember *m = linux_member(member);

    sampler_free(m->sampler);
    for (size_t i = 0; i < member->leaves.n; i++)
        cpuset_watch_free(m->tracking[i].watch);
    free(m->tracking);
    shared_layer_unref(m->shared);
    found_clear(&(Found){ .member = m->member });
    free(m);
}

void members_clear(Host *host) {
    VECTOR_FOREACH(member, host->members)
        member_free(*member);
    free(TAKE_PTR(host->members.items));
    host->members.n = host->members.allocated = 0;
}

static bool settings_equal(const Settings *a, const Settings *b) {
    /* Comparing the bytes is quick, but padding may differ where the settings do not. */
    if (memcmp((const char *) a, (const char *) b, sizeof(*a)) == 0)
        return true;

    for (size_t i = 0; i < settings_table.n; i++) {
        const Option *o = &settings_table.options[i];

        if (memcmp((const char *) a + o->offset, (const char *) b + o->offset, o->size) != 0)
            return false;
    }
    return true;
}

static bool same_names(const MemberNames *a, const MemberNames *b) {
    return streq_ptr(a->lasting, b->lasting) && streq_ptr(a->cgroup, b->cgroup) && streq_ptr(a->joins, b->joins) &&
           streq_ptr(a->prefix, b->prefix);
}

static bool precedes(const Target *old, const Target *found) {
    int order = strcmp(old->cgroup, found->cgroup);

    return order < 0 || (order == 0 && old->id != found->id);
}

static bool same_leaves(const Member *a, const Member *b) {
    if (a->leaves.n != b->leaves.n)
        return false;

    for (size_t i = 0; i < a->leaves.n; i++) {
        const Target *x = &a->leaves.items[i].target, *y = &b->leaves.items[i].target;

        if (x->id != y->id || !streq(x->cgroup, y->cgroup))
            return false;
    }
    return true;
}

/* Swaps the member's leaves with those of `found`. A leaf that is in both keeps its state, revision and watch. */
static void swap_leaves(LinuxMember *m, Member *found) {
    _cleanup_free_ LeafTracking *old_tracking = m->tracking;
    typeof(found->leaves) old = m->member.leaves;
    size_t i = 0;

    m->member.leaves = found->leaves;
    found->leaves = old;
    m->tracking = xcalloc(MAX(m->member.leaves.n, 1), sizeof(*m->tracking));

    for (size_t j = 0; j < m->member.leaves.n; j++) {
        Leaf *leaf = &m->member.leaves.items[j];

        while (i < old.n && precedes(&old.items[i].target, &leaf->target))
            cpuset_watch_free(old_tracking[i++].watch);
        if (i == old.n || !streq(old.items[i].target.cgroup, leaf->target.cgroup))
            continue;

        leaf->state = old.items[i].state;
        leaf->revision = old.items[i].revision;
        m->tracking[j] = old_tracking[i++];
        if (m->tracking[j].watch)
            cpuset_watch_move(m->tracking[j].watch, leaf);
    }
    while (i < old.n)
        cpuset_watch_free(old_tracking[i++].watch);
}

static bool layers_equal(const Layer *a, const Layer *b) {
    for (Setting i = 0; i < N_SETTINGS; i++)
        if (!streq_ptr(a->origins[i], b->origins[i]) || a->confidential[i] != b->confidential[i])
            return false;
    return settings_equal(&a->settings, &b->settings);
}

/* Takes `layer` over, unless the member or its `neighbour`, which may be NULL, has an equal one. */
static void member_set_layer(LinuxMember *m, Layer *layer, SharedLayer *neighbour) {
    SharedLayer *old = m->shared;

    if (old && layers_equal(&old->layer, layer))
        return;

    if (neighbour && layers_equal(&neighbour->layer, layer))
        m->shared = neighbour;
    else {
        m->shared = xcalloc(1, sizeof(*m->shared));
        SWAP(m->shared->layer, *layer);
    }
    m->shared->n_refs++;
    shared_layer_unref(old);
}

/* Returns whether the engine would see a difference. */
static bool member_update(LinuxMember *m, Found *f, Sampling *sampling) {
    bool changed = !streq_ptr(m->member.name, f->member.name) || !streq_ptr(m->member.problem, f->member.problem) ||
                   !same_names(&m->member.names, &f->member.names) ||
                   !settings_equal(&m->member.settings, &f->member.settings);

    if (!same_leaves(&m->member, &f->member)) {
        swap_leaves(m, &f->member);
        changed = true;
    }

    /* Swapping hands the old values to the findings, which a worker frees. */
    SWAP(m->member.name, f->member.name);
    SWAP(m->member.names, f->member.names);
    SWAP(m->member.problem, f->member.problem);
    m->member.settings = f->member.settings;
    m->member.annotated = f->member.annotated;

    if (m->member.problem) {
        sampler_free(TAKE_PTR(m->sampler));
        m->confined = false;
    } else if (!m->sampler)
        m->sampler = sampler_new(sampling, &m->member.target);
    return changed;
}

/* Both lists are in the order of their paths. */
void members_update(Host *host, Findings *findings, Sampling *sampling) {
    _cleanup_free_ Member **old = TAKE_PTR(host->members.items);
    size_t n_old = host->members.n, i = 0;
    SharedLayer *neighbour = NULL;
    bool changed = n_old != findings->found.n;

    host->members.n = host->members.allocated = 0;
    VECTOR_FOREACH(f, findings->found) {
        LinuxMember *m;

        while (i < n_old && precedes(&old[i]->target, &f->member.target))
            member_free(old[i++]);

        if (i < n_old && streq(old[i]->target.cgroup, f->member.target.cgroup))
            m = linux_member(old[i++]);
        else {
            m = xcalloc(1, sizeof(*m));
            target_copy(&m->member.target, &f->member.target);
        }
        changed |= member_update(m, f, sampling);
        member_set_layer(m, &f->layer, neighbour);
        neighbour = m->shared;
        VECTOR_PUSH(host->members, &m->member);
    }

    while (i < n_old)
        member_free(old[i++]);
    host->members_revision += changed;
}

/* A unit can stop and start again between two steps of the engine, and keep its cgroup. Its leaf therefore becomes
 * active again only after a refresh has shown the interruption. */
static void leaf_set_phase(Leaf *leaf, LeafTracking *tracking, UnitPhase phase) {
    tracking->interrupted |= leaf->state == LEAF_ACTIVE && phase != UNIT_RUNNING;

    if (phase == UNIT_STOPPING || phase == UNIT_STOPPED)
        leaf->state = LEAF_STOPPING;
    else
        leaf->state = phase == UNIT_RUNNING && !tracking->interrupted ? LEAF_ACTIVE : LEAF_STARTING;
}

bool members_refresh_states(Host *host, const Units *units) {
    bool delayed = false;

    VECTOR_FOREACH(member, host->members)
        for (size_t i = 0; i < (*member)->leaves.n; i++) {
            LeafTracking *tracking = &linux_member(*member)->tracking[i];
            Leaf *leaf = &(*member)->leaves.items[i];

            if (!leaf->target.unit)
                leaf->state = LEAF_ACTIVE;
            else if (units && leaf->state != LEAF_ACTIVE)
                leaf_set_phase(leaf, tracking, units_phase(units, leaf->target.unit));
            delayed |= tracking->interrupted;
            tracking->interrupted = false;
        }
    return delayed;
}

bool members_set_phase(Host *host, const char *unit, UnitPhase phase) {
    bool stopping = phase == UNIT_STOPPING || phase == UNIT_STOPPED, urgent = false;

    VECTOR_FOREACH(member, host->members) {
        for (size_t i = 0; i < (*member)->leaves.n; i++) {
            Leaf *leaf = &(*member)->leaves.items[i];

            if (!streq_ptr(leaf->target.unit, unit))
                continue;
            urgent |= stopping || (leaf->state == LEAF_ACTIVE && phase != UNIT_RUNNING);
            leaf_set_phase(leaf, &linux_member(*member)->tracking[i], phase);
        }
    }
    return urgent;
}

void member_watch_cpusets(LinuxMember *m, CpusetWatches *watches, SampleRequest request) {
    if (!request.confined && !m->confined)
        return;

    m->confined = request.confined;
    for (size_t i = 0; i < m->member.leaves.n; i++) {
        CpusetWatch **watch = &m->tracking[i].watch;

        if (!request.confined) {
            cpuset_watch_free(TAKE_PTR(*watch));
            continue;
        }
        if (!*watch)
            *watch = cpuset_watch_new(watches, &m->member.leaves.items[i]);
        cpuset_watch_poll(*watch, request.close);
    }
}

json_t *member_describe(const Member *member, bool detailed) {
    const LinuxMember *m = (const LinuxMember *) member;
    _cleanup_free_ char *counters_problem = m->sampler ? sampler_counters_problem(m->sampler) : NULL;
    json_t *keys = allocated(json_object());

    (void) json_object_set_new(keys, "counters_problem", json_text(counters_problem));
    (void) json_object_set_new(keys, "progress_problem",
                               json_text(m->sampler ? sampler_progress_problem(m->sampler) : NULL));
    (void) json_object_set_new(keys, "latency_problem",
                               json_text(m->sampler ? sampler_latency_problem(m->sampler) : NULL));
    if (detailed)
        (void) json_object_set_new(keys, "settings", layer_to_json(&m->shared->layer));
    return keys;
}
