#include "engine/state.h"
#include "policies/reason.h"
#include "policies/room.h"
#include "policies/sampling.h"
#include "recording/codec.h"

static json_t *domain_to_json(const Domain *d) {
    return json_pack("{ss so so}", "kind", domain_kind_names[d->kind], "cpus", json_bitmap(d->cpus), "mems",
                     json_bitmap(d->mems));
}

static json_t *domains_to_json(const Engine *e) {
    const Topology *t = e->host->topology;
    json_t *list = json_array();

    for (unsigned i = 0; t && i < t->domains.n; i++) {
        json_t *item = domain_to_json(&t->domains.items[i]);
        double placed = 0;

        VECTOR_FOREACH(g, e->present)
            if ((*g)->cpus && hwloc_bitmap_isset(t->domains.items[(*g)->history.decision.domain].enclosing, i))
                placed += (*g)->history.watch.load;
        json_object_update_new(
            item, json_pack("{sf so so}", "capacity", t->domains.items[i].capacity, "placed_load", json_figure(placed),
                            "bound_load", e->host->bound_load ? json_figure(e->host->bound_load[i]) : json_null()));
        json_array_append_new(list, item);
    }
    return list;
}

static json_t *member_to_json(const char *name, const Target *t) {
    return json_pack("{so so so}", "name", json_text(name), "cgroup", json_text(t->cgroup), "unit", json_text(t->unit));
}

/* Takes over `text`. */
static void put_text(json_t *object, const char *key, char *text) {
    json_object_set_new(object, key, json_text(text));
    free(text);
}

static void put_figure(json_t *object, const char *key, double value) {
    json_object_set_new(object, key, json_figure(value));
}

static void add_decision(json_t *json, const Engine *e, const Group *g, const Subject *subject) {
    const Decision *d = &g->history.decision;
    const Claim *first = g->claims.items[0];

    json_object_set_new(json, "policy", json_string(policy_names[g->settings.policy]));
    json_object_set_new(json, "state", json_string(state_names[d->state]));
    put_figure(json, "state_sec", usec_to_sec(e->now_usec - g->state_usec));
    json_object_set_new(json, "rule", json_string(rule_names[d->rule]));
    put_text(json, "reason", reason_why(subject));
    put_text(json, "next", reason_next(subject));
    put_text(json, "cpus", bitmap_format(claim_confinement(first, RESOURCE_CPUS)));
    put_text(json, "mems", bitmap_format(claim_confinement(first, RESOURCE_MEMS)));
    json_object_set_new(json, "domain", d->domain == NO_DOMAIN ? json_null() : domain_to_json(subject_domain(subject)));
    json_object_set_new(json, "gain", codec_encode_gain(&g->history.verdict));
    json_object_set_new(json, "moves", json_integer((json_int_t) g->moves));
}

static void add_figures(json_t *json, const Group *g, const Subject *subject) {
    const Sample *s = &g->seen.sample;
    double demand = watch_demand(&g->history.watch);

    put_figure(json, "remote_pki", subject->rates.remote_pki);
    put_figure(json, "sharing_pki", subject->rates.sharing_pki);
    put_figure(json, "rfo_pki", subject->rates.rfo_pki);
    put_figure(json, "consolidate_above", g->settings.consolidate_above);
    put_figure(json, "release_below", g->settings.release_below);
    put_figure(json, "cycles_lost", sample_cycles_lost(s, &subject->host->signal, g->settings.count_reads));
    put_figure(json, "busy_cpus", s->cpus);
    put_figure(json, "demand_cpus", demand);
    put_figure(json, "pressure", s->pressure);
    json_object_set_new(json, "fits", json_boolean(subject->host->topology && room_largest(subject) > demand));
    json_object_set_new(json, "settled", json_boolean(settle_allows(&g->settings, &g->history)));
    json_object_set_new(json, "populated", json_boolean(s->populated));
}

static void add_description(json_t *json, Host *host, const Member *member, bool detailed) {
    if (host->calls->describe)
        json_object_update_new(json, host->calls->describe(host, member, detailed));
}

static json_t *group_to_json(const Engine *e, Group *g, bool detailed) {
    json_t *json = member_to_json(g->name, &g->claims.items[0]->target), *members = json_array();
    Subject subject = engine_subject(e, g);

    add_decision(json, e, g, &subject);
    add_figures(json, g, &subject);
    VECTOR_FOREACH(c, g->claims)
        json_array_append_new(members, member_to_json((*c)->member->name, &(*c)->target));
    json_object_set_new(json, "members", members);
    add_description(json, e->host, g->claims.items[0]->member, detailed);
    return json;
}

json_t *engine_status(const Engine *engine, const char *name) {
    /* The host may have changed since the last step. Catching up with it alters no decision. */
    Engine *e = (Engine *) engine;
    json_t *groups = json_array(), *json;
    const Group *named;

    roster_update(e);
    named = name ? roster_find(e, name) : NULL;
    VECTOR_FOREACH(g, e->present)
        if (!name || *g == named)
            json_array_append_new(groups, group_to_json(e, *g, name));

    json = json_pack("{ss ss sf so sb}", "version", PACKAGE_VERSION, "mode",
                     mode_names[e->in_charge ? e->limits.mode : MODE_ADVISE], "interval_sec",
                     usec_to_sec(e->limits.interval_usec), "problem", json_text(e->host->problem), "held",
                     holds_cover(e, NULL));
    add_description(json, e->host, NULL, name);
    json_object_set_new(json, "domains", domains_to_json(e));
    json_object_set_new(json, "groups", groups);
    return json;
}

Census engine_census(Engine *e) {
    Census census = {
        .problem = e->host->problem,
        .advising = !e->in_charge || e->limits.mode == MODE_ADVISE,
        .held = holds_cover(e, NULL),
    };

    roster_update(e);
    VECTOR_FOREACH(g, e->present)
        census.groups[(*g)->history.decision.state]++;
    return census;
}
