#include "base/text.h"
#include "engine/state.h"

/* A group without members is kept for its verdict, long enough for a weekly job to come back. Their number is limited.
 */
#define AWAY_USEC (8 * USEC_PER_DAY)
#define MOST_AWAY 1024U

static int compare_placements(const void *a, const void *b) {
    return strcmp((*(Placement *const *) a)->target.cgroup, (*(Placement *const *) b)->target.cgroup);
}

static int compare_members(const void *a, const void *b) {
    return strcmp((*(Member *const *) a)->name, (*(Member *const *) b)->name);
}

void group_table_activate(Engine *e, Placement *p) {
    if (!p->active)
        VECTOR_PUSH(e->active, p);
    p->active = true;
}

void group_table_add_placement(Engine *e, Placement *p) {
    group_table_activate(e, p);
    VECTOR_PUSH(e->placements, p);
    VECTOR_SORT(e->placements, compare_placements);
}

/* Where the group of that name is in e->groups, or belongs. */
static size_t position_of(const Engine *e, const char *name) {
    size_t low = 0, high = e->groups.n;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (strcmp(name, e->groups.items[middle]->name) <= 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

Group *group_table_get(const Engine *e, const char *name) {
    size_t i = position_of(e, name);

    return i < e->groups.n && streq(e->groups.items[i]->name, name) ? e->groups.items[i] : NULL;
}

Group *group_table_ensure(Engine *e, const char *name) {
    Group *known = group_table_get(e, name);
    size_t i;

    if (known)
        return known;

    i = position_of(e, name);
    VECTOR_PUSH(e->groups, NULL);
    memmove(e->groups.items + i + 1, e->groups.items + i, (e->groups.n - 1 - i) * sizeof(Group *));
    e->groups.items[i] = group_new(name);
    return *VECTOR_PUSH(e->away, e->groups.items[i]);
}

/* Only the first `n_sorted` placements are searched. */
static Placement *placement_for(Engine *e, Leaf *leaf, size_t n_sorted) {
    const Placement *key = &(const Placement){ .target = leaf->target };
    Placement **found =
        n_sorted > 0 ? bsearch(&key, e->placements.items, n_sorted, sizeof(Placement *), compare_placements) : NULL;
    Placement *p = found ? *found : *VECTOR_PUSH(e->placements, placement_new(&leaf->target));

    if (p->target.id != leaf->target.id)
        placement_retarget(p, &leaf->target);
    p->leaf = leaf;
    return p;
}

/* The group takes its first member's settings. For the policy, memory and spilling, the most cautious member decides.
 */
static void merge_settings(Group *g) {
    g->settings = g->members.items[0]->settings;
    VECTOR_FOREACH(m, g->members) {
        const Settings *own = &(*m)->settings;

        if (own->policy == POLICY_ADVISE || g->settings.policy == POLICY_ALWAYS)
            g->settings.policy = own->policy;
        if (own->memory_placement == MEMORY_NONE || g->settings.memory_placement == MEMORY_AUTO)
            g->settings.memory_placement = own->memory_placement;
        g->settings.spill &= own->spill;
        g->settings.memory_move_max_bytes = MIN(g->settings.memory_move_max_bytes, own->memory_move_max_bytes);
        if (!settings_count_work(&g->settings))
            g->settings.progress_metric = own->progress_metric;
        if (!g->settings.latency_metric && own->latency_metric) {
            g->settings.latency_metric = own->latency_metric;
            g->settings.max_latency_loss = own->max_latency_loss;
        }
    }
}

static void refresh_group(Engine *e, Group *g, size_t n_sorted) {
    uint64_t members_hash = 0;

    VECTOR_SORT(g->members, compare_members);
    VECTOR_FOREACH(m, g->members) {
        members_hash += hash_text((*m)->target.id, (*m)->target.cgroup);
        VECTOR_FOREACH(leaf, (*m)->leaves) {
            Placement *p = *VECTOR_PUSH(g->placements, placement_for(e, leaf, n_sorted));

            p->member = *m;
            g->directing |= p->active;
            g->ever_directed |= p->active || p->backoff.reason;
        }
    }

    if (members_hash != g->members_hash) {
        announce_release(e, g, STATE_IDLE,
                         members_hash == 0
                             ? "Huddle no longer manages it, because its cgroup has gone or its Policy= is now off"
                             : "it has restarted, or a member has joined or left");
        group_restart(g);
        /* A pod never comes back under its own name, and its successors have the verdict. */
        if (g->lasting && g->members.n == 0)
            g->history = HISTORY_NEW;
        g->members_hash = members_hash;
        g->seen_usec = g->state_usec = e->now_usec;
        g->may_inherit = true;
    }
    if (g->members.n > 0) {
        const Member *first = g->members.items[0];
        const char *lasting = member_joins(first) ? NULL : first->names.lasting;

        g->joined = member_joins(first);
        if (!streq_ptr(g->lasting, lasting)) {
            string_replace(&g->lasting, xstrdup(lasting));
            g->may_inherit = true;
        }
        merge_settings(g);
        if (!streq_ptr(g->unit, first->target.unit))
            string_replace(&g->unit, xstrdup(first->target.unit));
        VECTOR_PUSH(e->present, g);
    } else
        VECTOR_PUSH(e->away, g);
}

static void update_members(Engine *e) {
    size_t n_sorted = e->placements.n;

    VECTOR_FOREACH(p, e->placements) {
        (*p)->leaf = NULL;
        (*p)->member = NULL;
    }
    VECTOR_FOREACH(g, e->groups)
        (*g)->members.n = (*g)->placements.n = 0;

    VECTOR_FOREACH(item, e->host->members) {
        Member *m = *item;
        Group *g = group_table_ensure(e, member_joins(m) ?: m->name);

        VECTOR_PUSH(g->members, m);
    }

    e->present.n = e->away.n = 0;
    VECTOR_FOREACH(g, e->groups)
        refresh_group(e, *g, n_sorted);
    if (e->placements.n > n_sorted)
        VECTOR_SORT(e->placements, compare_placements);

    /* Only active placements are ever pruned, so one whose leaf has gone becomes active. */
    VECTOR_FOREACH(p, e->placements)
        if (!(*p)->leaf) {
            placement_abandon(*p);
            group_table_activate(e, *p);
        }
    holds_follow_members(e);
    dormancy_end(e);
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
}

void group_table_update(Engine *e) {
    const Host *host = e->host;

    /* The members come first, because the groups may point at members that the host has freed. */
    if (!e->table_known || host->members_revision != e->members_revision) {
        e->table_known = true;
        e->members_revision = host->members_revision;
        update_members(e);
    }
    if (e->topology_known ? host->topology_revision != e->topology_revision : host->topology != NULL) {
        e->topology_revision = host->topology_revision;
        update_topology(e);
        dormancy_end(e);
    }
}

static bool is_worth_keeping(const Engine *e, const Group *g) {
    const History *h = &g->history;

    if (g->lasting)
        return g->unstored.cpu_sec > 0;
    return (history_has_verdict(h) || trial_has_pairs(&h->trial) || h->trial.interrupted ||
            g->saved.cpu_sec + g->unstored.cpu_sec > 0) &&
           e->now_usec < g->seen_usec + AWAY_USEC;
}

static void prune_placements(Engine *e) {
    size_t kept = 0;
    bool any_gone = false;

    /* A placement in back-off is kept, so that a restart of its unit does not end the pause. */
    VECTOR_FOREACH(item, e->active) {
        Placement *p = *item;

        p->active = !placement_is_idle(p) || (!p->leaf && e->now_usec < p->backoff.until_usec);
        any_gone |= !p->active && !p->leaf;
        if (p->active)
            e->active.items[kept++] = p;
    }
    e->active.n = kept;
    if (!any_gone)
        return;

    kept = 0;
    VECTOR_FOREACH(p, e->placements)
        if ((*p)->leaf || (*p)->active)
            e->placements.items[kept++] = *p;
        else
            placement_free(*p);
    e->placements.n = kept;
}

static void drop_group(Engine *e, size_t away_index) {
    Group *g = e->away.items[away_index];
    size_t i = position_of(e, g->name);

    VECTOR_REMOVE(e->groups, i);
    VECTOR_REMOVE(e->away, away_index);
    group_free(g);
}

void group_table_prune(Engine *e) {
    size_t oldest = SIZE_MAX;

    prune_placements(e);
    for (size_t i = e->away.n; i-- > 0;)
        if (e->away.items[i]->task.kind == TASK_NONE && !is_worth_keeping(e, e->away.items[i]))
            drop_group(e, i);

    for (size_t i = 0; e->away.n > MOST_AWAY && i < e->away.n; i++)
        if (e->away.items[i]->task.kind == TASK_NONE &&
            (oldest == SIZE_MAX || e->away.items[i]->seen_usec < e->away.items[oldest]->seen_usec))
            oldest = i;
    if (oldest != SIZE_MAX)
        drop_group(e, oldest);
}
