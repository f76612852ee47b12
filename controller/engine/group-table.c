#include "base/text.h"
#include "engine/state.h"

/* A group that is away is remembered for its verdict: long enough for a weekly job, and only so many of them. */
#define AWAY_USEC (8 * USEC_PER_DAY)
#define MOST_AWAY 1024U

static int compare_claims(const void *a, const void *b) {
    return strcmp(target_key(&(*(Claim *const *) a)->target), target_key(&(*(Claim *const *) b)->target));
}

static int compare_members(const void *a, const void *b) {
    return strcmp((*(Claim *const *) a)->member->name, (*(Claim *const *) b)->member->name);
}

void roster_add_claim(Engine *e, Claim *c) {
    VECTOR_PUSH(e->claims, c);
    VECTOR_SORT(e->claims, compare_claims);
}

Group *roster_group(Engine *e, const char *name) {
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

Group *roster_find(const Engine *e, const char *name) {
    VECTOR_FOREACH(g, e->present) {
        if (is_called((*g)->name, name))
            return *g;
        VECTOR_FOREACH(c, (*g)->claims)
            if (is_called((*c)->member->name, name) || is_called((*c)->target.cgroup, name) ||
                is_called((*c)->target.unit, name))
                return *g;
    }
    return NULL;
}

/* Only the first `n_sorted` claims are searched. */
static Claim *claim_for(Engine *e, Member *m, size_t n_sorted) {
    const Claim *key = &(const Claim){ .target = m->target };
    Claim **found = n_sorted > 0 ? bsearch(&key, e->claims.items, n_sorted, sizeof(Claim *), compare_claims) : NULL;
    Claim *c = found ? *found : *VECTOR_PUSH(e->claims, claim_new(&m->target));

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
    g->settings = g->claims.items[0]->member->settings;
    VECTOR_FOREACH(c, g->claims) {
        const Settings *own = &(*c)->member->settings;

        if (own->policy == POLICY_ADVISE || g->settings.policy == POLICY_ALWAYS)
            g->settings.policy = own->policy;
        if (own->memory_placement == MEMORY_NONE || g->settings.memory_placement == MEMORY_AUTO)
            g->settings.memory_placement = own->memory_placement;
    }
}

static void settle_group(Engine *e, Group *g) {
    uint64_t roll = 0;

    VECTOR_SORT(g->claims, compare_members);
    VECTOR_FOREACH(c, g->claims)
        roll += hash_text((*c)->target.id, (*c)->target.cgroup);

    if (roll != g->roll) {
        announce_release(e, g, STATE_IDLE,
                         roll == 0 ? "it has stopped, or is no longer opted in" : "its cgroups have changed");
        group_restart(g);
        if (g->settings.together[0] != '\0')
            history_regroup(&g->history, e->now_usec);
        g->roll = roll;
        g->seen_usec = g->state_usec = e->now_usec;
    }
    if (g->claims.n > 0) {
        merge_settings(g);
        string_replace(&g->unit, xstrdup(g->claims.items[0]->target.unit));
        VECTOR_PUSH(e->present, g);
    }
}

static void update_members(Engine *e) {
    size_t n_sorted = e->claims.n;

    VECTOR_FOREACH(c, e->claims)
        (*c)->member = NULL;
    VECTOR_FOREACH(g, e->groups)
        (*g)->claims.n = 0;

    VECTOR_FOREACH(p, e->host->members) {
        Member *m = *p;
        Group *g = roster_group(e, m->settings.together[0] && !m->problem ? m->settings.together : m->name);

        VECTOR_PUSH(g->claims, claim_for(e, m, n_sorted));
    }
    VECTOR_SORT(e->claims, compare_claims);

    e->present.n = 0;
    VECTOR_FOREACH(g, e->groups)
        settle_group(e, *g);
    VECTOR_FOREACH(c, e->claims)
        for (Resource r = 0; r < N_RESOURCES && !(*c)->member; r++)
            claim_want(*c, r, NULL);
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

void roster_update(Engine *e) {
    const Host *host = e->host;

    /* Members first: the groups must not be looked at while they point at members that have gone. */
    if (!e->roster_known || host->members_revision != e->members_revision) {
        e->roster_known = true;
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

void roster_prune(Engine *e) {
    size_t kept = 0, oldest = SIZE_MAX;

    /* A claim in trouble stays as well, so that a restart does not end the pause. */
    VECTOR_FOREACH(c, e->claims)
        if ((*c)->member || !claim_is_clean(*c) || e->now_usec < (*c)->trouble_until_usec)
            e->claims.items[kept++] = *c;
        else
            claim_free(*c);
    e->claims.n = kept;

    kept = 0;
    VECTOR_FOREACH(p, e->groups) {
        Group *g = *p;
        bool in_use = g->claims.n > 0 || g->errand != ERRAND_NONE;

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
