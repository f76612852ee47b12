#include "base/text.h"
#include "engine/state.h"

/* A group that is away is remembered for its verdict: long enough for a weekly job, and only so many of them. */
#define AWAY_USEC (8 * USEC_PER_DAY)
#define MOST_AWAY 1024U

static int compare_placements(const void *a, const void *b) {
    return strcmp(target_key(&(*(Placement *const *) a)->target), target_key(&(*(Placement *const *) b)->target));
}

static int compare_members(const void *a, const void *b) {
    return strcmp((*(Placement *const *) a)->member->name, (*(Placement *const *) b)->member->name);
}

void group_table_add_placement(Engine *e, Placement *c) {
    VECTOR_PUSH(e->placements, c);
    VECTOR_SORT(e->placements, compare_placements);
}

Group *group_table_ensure(Engine *e, const char *name) {
    size_t low = 0, high = e->groups.n;

    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = strcmp(name, e->groups.items[middle]->name);

        if (order == 0)
            return e->groups.items[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }

    VECTOR_PUSH(e->groups, NULL);
    memmove(e->groups.items + low + 1, e->groups.items + low, (e->groups.n - 1 - low) * sizeof(Group *));
    return e->groups.items[low] = group_new(name);
}

/* People know a name as it is printed. */
static bool is_called(const char *raw, const char *name) {
    _cleanup_free_ char *printed = raw ? text_escape(raw) : NULL;

    return streq_ptr(raw, name) || streq_ptr(printed, name);
}

Group *group_table_find(const Engine *e, const char *name) {
    VECTOR_FOREACH(g, e->present) {
        if (is_called((*g)->name, name))
            return *g;
        VECTOR_FOREACH(c, (*g)->placements)
            if (is_called((*c)->member->name, name) || is_called((*c)->target.cgroup, name) ||
                is_called((*c)->target.unit, name))
                return *g;
    }
    return NULL;
}

/* Only the first `n_sorted` claims are searched. */
static Placement *placement_for(Engine *e, Member *m, size_t n_sorted) {
    const Placement *key = &(const Placement){ .target = m->target };
    Placement **found =
        n_sorted > 0 ? bsearch(&key, e->placements.items, n_sorted, sizeof(Placement *), compare_placements) : NULL;
    Placement *c = found ? *found : *VECTOR_PUSH(e->placements, placement_new(&m->target));

    if (c->target.id != m->target.id) {
        target_copy(&c->target, &m->target);
        c->dead = false;
    }
    c->must_look |= e->suspect && !found;
    c->member = m;
    return c;
}

/* The first member's settings speak for the group, but nobody is moved further than its own allow. */
static void merge_settings(Group *g) {
    g->settings = g->placements.items[0]->member->settings;
    VECTOR_FOREACH(c, g->placements) {
        const Settings *own = &(*c)->member->settings;

        if (own->policy == POLICY_ADVISE || g->settings.policy == POLICY_ALWAYS)
            g->settings.policy = own->policy;
        if (own->memory_placement == MEMORY_NONE || g->settings.memory_placement == MEMORY_AUTO)
            g->settings.memory_placement = own->memory_placement;
    }
}

static void refresh_group(Engine *e, Group *g) {
    uint64_t members_hash = 0;

    VECTOR_SORT(g->placements, compare_members);
    VECTOR_FOREACH(c, g->placements)
        members_hash += hash_text((*c)->target.id, (*c)->target.cgroup);

    if (members_hash != g->members_hash) {
        announce_release(e, g, STATE_IDLE,
                         members_hash == 0 ? "it has stopped, or is no longer opted in" : "its cgroups have changed");
        group_restart(g);
        if (g->settings.together[0] != '\0')
            history_regroup(&g->history, e->now_usec);
        g->members_hash = members_hash;
        g->seen_usec = g->state_usec = e->now_usec;
    }
    if (g->placements.n > 0) {
        merge_settings(g);
        string_replace(&g->unit, xstrdup(g->placements.items[0]->target.unit));
        VECTOR_PUSH(e->present, g);
    }
}

static void update_members(Engine *e) {
    size_t n_sorted = e->placements.n;

    VECTOR_FOREACH(c, e->placements)
        (*c)->member = NULL;
    VECTOR_FOREACH(g, e->groups)
        (*g)->placements.n = 0;

    VECTOR_FOREACH(p, e->host->members) {
        Member *m = *p;
        Group *g = group_table_ensure(e, m->settings.together[0] && !m->problem ? m->settings.together : m->name);

        VECTOR_PUSH(g->placements, placement_for(e, m, n_sorted));
    }
    VECTOR_SORT(e->placements, compare_placements);

    e->present.n = 0;
    VECTOR_FOREACH(g, e->groups)
        refresh_group(e, *g);
    VECTOR_FOREACH(c, e->placements)
        for (Resource r = 0; r < N_RESOURCES && !(*c)->member; r++)
            placement_want(*c, r, NULL);
}

static void update_topology(Engine *e) {
    uint64_t fingerprint = e->host->topology ? topology_fingerprint(e->host->topology) : 0;
    bool first = !e->topology_known;

    e->topology_known = true;
    e->snapshot.topology = e->host->topology;
    if (!first && fingerprint == e->fingerprint)
        return;

    e->fingerprint = fingerprint;
    VECTOR_FOREACH(g, e->groups) {
        announce_release(e, *g, STATE_WATCHING, "the machine's topology has changed");
        (*g)->history = HISTORY_NEW;
        group_restart(*g);
    }
    if (first && e->in_charge)
        verdicts_load(e);
}

void group_table_update(Engine *e) {
    const Host *host = e->host;

    /* Members first: the groups must not be looked at while they point at members that have gone. */
    if (!e->table_known || host->members_revision != e->members_revision) {
        e->table_known = true;
        e->members_revision = host->members_revision;
        update_members(e);
    }
    if (e->topology_known ? host->topology_revision != e->topology_revision : host->topology != NULL) {
        e->topology_revision = host->topology_revision;
        update_topology(e);
    }
}

static bool is_worth_keeping(const Engine *e, const Group *g) {
    const History *h = &g->history;

    return (history_has_verdict(h) || h->trial.free_arm.periods > 0) && e->now_usec < g->seen_usec + AWAY_USEC;
}

void group_table_prune(Engine *e) {
    size_t kept = 0, oldest = SIZE_MAX;

    /* A claim in trouble stays as well, so that a restart does not end the pause. */
    VECTOR_FOREACH(c, e->placements)
        if ((*c)->member || !placement_is_clean(*c) || e->now_usec < (*c)->trouble_until_usec)
            e->placements.items[kept++] = *c;
        else
            placement_free(*c);
    e->placements.n = kept;

    kept = 0;
    VECTOR_FOREACH(p, e->groups) {
        Group *g = *p;
        bool in_use = g->placements.n > 0 || g->task != TASK_NONE;

        if (!in_use && !is_worth_keeping(e, g)) {
            group_free(g);
            continue;
        }
        if (!in_use && (oldest == SIZE_MAX || g->seen_usec < e->groups.items[oldest]->seen_usec))
            oldest = kept;
        e->groups.items[kept++] = g;
    }
    e->groups.n = kept;

    if (e->groups.n > e->present.n + MOST_AWAY && oldest != SIZE_MAX) {
        group_free(e->groups.items[oldest]);
        VECTOR_REMOVE(e->groups, oldest);
    }
}
