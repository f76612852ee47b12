#include "engine/cause.h"
#include "engine/state.h"
#include "policies/reason.h"
#include "policies/room.h"
#include "policies/sampling.h"
#include "recording/codec.h"

static json_t *domain_to_json(const Domain *d) {
    return json_pack("{ss so so}", "kind", domain_kind_names[d->kind], "cpus", json_bitmap(d->cpus), "mems",
                     json_bitmap(d->mems));
}

/* Only the part of the domain that the group is allowed. */
static json_t *chosen_domain_to_json(const GroupContext *context) {
    _cleanup_bitmap_ hwloc_bitmap_t cpus = context_cpus(context);
    json_t *json = domain_to_json(context_domain(context));

    json_object_set_new(json, "cpus", json_bitmap(cpus));
    return json;
}

static json_t *domains_to_json(const Engine *e) {
    const Topology *t = e->host->topology;
    json_t *list = json_array();

    for (unsigned i = 0; t && i < t->domains.n; i++) {
        json_t *item = domain_to_json(&t->domains.items[i]);
        double placed = 0;

        VECTOR_FOREACH(g, e->present)
            if ((*g)->cpus && hwloc_bitmap_isset(t->domains.items[(*g)->history.decision.domain].enclosing, i))
                placed += (*g)->history.recent.load;
        json_object_update_new(
            item, json_pack("{sf so so}", "capacity", t->domains.items[i].capacity, "placed_load", json_figure(placed),
                            "bound_load", e->host->pinned_load ? json_figure(e->host->pinned_load[i]) : json_null()));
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

static void add_decision(json_t *json, const Engine *e, const Group *g, const GroupContext *context) {
    const Decision *d = &g->history.decision;
    hwloc_const_bitmap_t spill_cpus = group_spill_cpus(g);

    json_object_set_new(json, "policy", json_string(policy_names[g->settings.policy]));
    json_object_set_new(json, "state", json_string(state_names[d->state]));
    put_figure(json, "state_sec", usec_to_sec(e->now_usec - g->state_usec));
    json_object_set_new(json, "rule", json_string(rule_names[d->rule]));
    json_object_set_new(json, "cause", json_text(cause_of_skipping(g, e->host)));
    put_text(json, "reason", reason_why(context));
    put_text(json, "next", reason_next(context));
    put_text(json, "cpus", bitmap_format(spill_cpus ? spill_cpus : group_confinement(g, RESOURCE_CPUS)));
    put_text(json, "mems", bitmap_format(group_confinement(g, RESOURCE_MEMS)));
    json_object_set_new(json, "domain", d->domain == NO_DOMAIN ? json_null() : chosen_domain_to_json(context));
    json_object_set_new(json, "gain", codec_encode_gain(&g->history.verdict));
    json_object_set_new(json, "saved", saving_to_json(&g->saved));
    json_object_set_new(json, "moves", json_integer((json_int_t) g->moves));
    json_object_set_new(json, "spilling", json_boolean(spill_cpus));
    json_object_set_new(json, "spills", json_integer((json_int_t) g->spills));
    put_figure(json, "spilled_sec", usec_to_sec(g->spilled_usec));
}

/* The CPUs that a move would save for a group that Huddle wants to place, but may not or cannot. */
static double potential_cpus(const Group *g, bool fits) {
    const History *h = &g->history;

    if (decision_has_domain(&h->decision) || h->decision.state == STATE_REJECTED || h->recent.hot_usec == 0 || !fits)
        return 0;
    return saving_expected_cpus(g->seen.sample.cpus, h->verdict.outcome == OUTCOME_GAIN
                                                         ? h->verdict.gain
                                                         : saving_expected_gain(h->recent.cycles_lost));
}

static void add_figures(json_t *json, const Group *g, const GroupContext *context) {
    const Sample *s = &g->seen.sample;
    double demand = load_history_demand(&g->history.recent);

    put_figure(json, "remote_pki", context->rates.remote_pki);
    put_figure(json, "sharing_pki", context->rates.sharing_pki);
    put_figure(json, "rfo_pki", context->rates.rfo_pki);
    put_figure(json, "consolidate_above", g->settings.consolidate_above);
    put_figure(json, "release_below", g->settings.release_below);
    put_figure(json, "cycles_lost", sample_cycles_lost(s, &context->snapshot->signal, g->settings.count_reads));
    put_figure(json, "busy_cpus", s->cpus);
    put_figure(json, "demand_cpus", demand);
    put_figure(json, "peak_cpus", load_history_peak(&g->history.recent));
    put_figure(json, "pressure", s->pressure);
    json_object_set_new(json, "fits", json_boolean(context->snapshot->topology && room_largest(context) > demand));
    put_figure(json, "potential_cpus", potential_cpus(g, json_is_true(json_object_get(json, "fits"))));
    json_object_set_new(json, "settled", json_boolean(may_skip_counting(&g->settings, &g->history)));
    json_object_set_new(json, "populated", json_boolean(s->populated));
}

static void add_description(json_t *json, Host *host, const Member *member, bool detailed) {
    if (host->calls->describe)
        json_object_update_new(json, host->calls->describe(host, member, detailed));
}

static json_t *left_out_to_json(const Engine *e, const Group *g) {
    json_t *list = json_array();

    VECTOR_FOREACH(p, g->placements) {
        const char *reason = group_why_left_out(g, *p, e->now_usec);
        json_t *item = reason ? member_to_json(target_name(&(*p)->target), &(*p)->target) : NULL;

        if (item) {
            json_object_set_new(item, "reason", json_text(reason));
            json_array_append_new(list, item);
        }
    }
    return list;
}

static json_t *group_to_json(const Engine *e, Group *g, bool detailed) {
    json_t *json = member_to_json(g->name, &g->members.items[0]->target), *members = json_array();
    GroupContext context = engine_context(e, g);

    add_decision(json, e, g, &context);
    add_figures(json, g, &context);
    VECTOR_FOREACH(m, g->members)
        json_array_append_new(members, member_to_json((*m)->name, &(*m)->target));
    json_object_set_new(json, "members", members);
    json_object_set_new(json, "left_out", left_out_to_json(e, g));
    add_description(json, e->host, g->members.items[0], detailed);
    return json;
}

json_t *engine_status(const Engine *engine, const char *name) {
    /* The host may have changed since the last step. Catching up with it alters no decision. */
    Engine *e = (Engine *) engine;
    json_t *groups = json_array(), *json;
    const Group *named;

    engine_follow_host(e);
    named = name ? group_table_find(e, name) : NULL;
    VECTOR_FOREACH(g, e->present)
        if (!name || *g == named)
            json_array_append_new(groups, group_to_json(e, *g, name));

    json = json_pack("{ss ss sf so sb}", "version", PACKAGE_VERSION, "mode",
                     mode_names[e->in_charge ? e->limits.mode : MODE_ADVISE], "interval_sec",
                     usec_to_sec(e->limits.interval_usec), "problem", json_text(e->host->problem), "held",
                     holds_cover(e, NULL));
    add_description(json, e->host, NULL, name);
    json_object_set_new(json, "saved", saving_to_json(&e->saved));
    json_object_set_new(json, "domains", domains_to_json(e));
    json_object_set_new(json, "groups", groups);
    return json;
}

StateCounts engine_count_states(Engine *e) {
    StateCounts counts = {
        .problem = e->host->problem,
        .advising = !e->in_charge || e->limits.mode == MODE_ADVISE,
        .held = holds_cover(e, NULL),
    };

    engine_follow_host(e);
    VECTOR_FOREACH(g, e->present)
        counts.groups[(*g)->history.decision.state]++;
    return counts;
}
