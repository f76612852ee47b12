#include <math.h>

#include "config/resolve.h"
#include "policies/decide.h"
#include "policies/reason.h"
#include "recording/codec.h"
#include "recording/replay.h"

/* The totals of one series of decisions, recorded or replayed. */
typedef struct DecisionTotals {
    Decision decision;                     /* the latest */
    uint64_t trials, moves, confined_usec; /* since the start of the recording */
    uint64_t candidate_usec;               /* the time for which it was advised, on trial or placed */
} DecisionTotals;

typedef struct ReplayedGroup {
    char *name;
    Settings settings;  /* as recorded, or as replaced */
    History history;    /* the replay's own */
    Inspection assumed; /* replaces an inspection that the replay asks for and the recording lacks */
    DecisionTotals recorded, replayed;
    bool was_in_step, has_differed; /* is_in_step() in the previous frame; whether any decision has differed */
    uint64_t untold_usec;           /* the time for which is_in_step() was false */
    bool unchanged;                 /* its settings are the recorded ones */
    bool follows;                   /* in a coarse frame: it takes the recorded decisions */
} ReplayedGroup;

struct Replay {
    const Config *config;
    const Layer *forced;
    VECTOR(ReplayedGroup *) groups;
    json_t *index; /* from a name to its place in `groups` */

    Snapshot snapshot;
    VECTOR(ReplayedGroup *) present;
    VECTOR(History *) histories;
    uint64_t elapsed_usec, intervals, differences; /* differences counts the decisions that were not as recorded */
    json_t *timeline;
};

Replay *replay_new(const Config *config, const Layer *forced) {
    Replay *r = xcalloc(1, sizeof(*r));

    *r = (Replay){ config, forced, .index = allocated(json_object()), .timeline = allocated(json_array()) };
    return r;
}

void replay_free(Replay *r) {
    if (!r)
        return;

    VECTOR_FOREACH(t, r->groups) {
        inspection_clear(&(*t)->assumed);
        free((*t)->name);
        free(*t);
    }
    free(r->groups.items);
    free(r->present.items);
    free(r->histories.items);
    free(r->snapshot.groups.items);
    json_decref(r->index);
    json_decref(r->timeline);
    free(r);
}

static ReplayedGroup *find_group(Replay *r, const char *name) {
    _cleanup_json_ json_t *key = json_bytes(name);
    const json_t *place = json_object_get(r->index, json_string_value(key));
    ReplayedGroup *t;

    if (place)
        return r->groups.items[json_integer_value(place)];

    t = xcalloc(1, sizeof(*t));
    *t = (ReplayedGroup){ xstrdup(name), .history = HISTORY_NEW, .was_in_step = true,
                          .follows = !r->config && !r->forced };
    t->recorded.decision = t->replayed.decision = t->history.decision;
    json_object_set_new(r->index, json_string_value(key), json_integer((json_int_t) r->groups.n));
    return *VECTOR_PUSH(r->groups, t);
}

/* What the configuration alone gives a group by its path and its name. */
static Resolution resolve_group(const Config *config, const RecordedGroup *g) {
    const Instance instance = { runtime_of_name(g->name), .name = g->name, .labels_known = true };
    const char *path = g->cgroup;
    Resolution outcome = resolve_cgroup(config, "/", NULL, NULL);

    for (size_t n = 2; n <= strlen(path); n++)
        if (path[n] == '/' || path[n] == '\0') {
            _cleanup_free_ char *prefix = allocated(strndup(path, n));
            _cleanup_(resolution_clear) Resolution parent = outcome;

            outcome = resolve_instance(
                config, prefix, path[n] == '\0' && instance.runtime != NO_RUNTIME ? &instance : NULL, NULL, &parent);
        }
    return outcome;
}

static int update_settings(const Replay *r, ReplayedGroup *t, const RecordedGroup *g, char **ret_error) {
    t->settings = g->settings;

    if (r->config) {
        _cleanup_(resolution_clear) Resolution resolved = resolve_group(r->config, g);

        /* A file that holds only thresholds must not opt everything out. */
        for (Setting row = 0; row < N_SETTINGS; row++)
            if (!(g->annotated & (1U << row)) &&
                (resolved.layer.origins[row] || streq(settings_table.options[row].section, "Thresholds")))
                setting_copy(&t->settings, &resolved.layer.settings, row);
    }
    for (Setting row = 0; r->forced && row < N_SETTINGS; row++)
        if (r->forced->origins[row])
            setting_copy(&t->settings, &r->forced->settings, row);
    t->unchanged = !r->forced && codec_hash_settings(0, &t->settings) == codec_hash_settings(0, &g->settings);

    if (t->settings.release_below >= t->settings.consolidate_above && (r->config || r->forced) && !g->obstacle)
        return error_set(
            ret_error, -EINVAL,
            "for %s, ReleaseBelow=%g would not be below ConsolidateAbove=%g; lower the first or raise the second",
            g->name, t->settings.release_below, t->settings.consolidate_above);
    return 0;
}

/* Whether the group was really confined as the replay has it, so that the recorded samples apply. Domains of the same
 * size count as equal. */
static bool is_in_step(const ReplayedGroup *t, const Topology *topology) {
    const Decision *ours = &t->replayed.decision, *theirs = &t->recorded.decision;

    return ours->confine == theirs->confine && (!ours->confine || topology->domains.items[ours->domain].capacity ==
                                                                      topology->domains.items[theirs->domain].capacity);
}

static const Inspection *inspection_for(ReplayedGroup *t, const RecordedGroup *g, const Snapshot *s) {
    if (t->has_differed && t->replayed.decision.inspect &&
        g->inspection.at_usec + s->limits.interval_usec < s->now_usec) {
        inspection_clear(&t->assumed);
        t->assumed.at_usec = t->assumed.located_usec = s->now_usec;
        t->assumed.allowed_cpus =
            bitmap_dup(g->inspection.at_usec > 0 ? g->inspection.allowed_cpus : s->topology->cpus);
        t->assumed.allowed_mems =
            bitmap_dup(g->inspection.at_usec > 0 ? g->inspection.allowed_mems : s->topology->mems);
    }
    return t->assumed.at_usec > g->inspection.at_usec ? &t->assumed : &g->inspection;
}

static Observation observe(Replay *r, ReplayedGroup *t, const RecordedGroup *g, Observation seen) {
    bool in_step = is_in_step(t, r->snapshot.topology);

    seen.settings = &t->settings;
    seen.inspection = inspection_for(t, g, &r->snapshot);
    seen.cpus_applied &= in_step && t->was_in_step;
    seen.pages_moved |= t->replayed.decision.memory != t->recorded.decision.memory;
    if (t->settings.policy == POLICY_OFF && !seen.obstacle)
        seen.obstacle = "Policy=off";
    t->was_in_step = in_step;
    if (in_step)
        return seen;

    t->untold_usec += seen.sample.span_usec;
    seen.spilled = 0;
    seen.spill_cpus = 0;
    /* A group's total sharing hardly depends on where it runs, but the remote part does, so that part is unknown. */
    if (!t->replayed.decision.confine)
        seen.sample.events[EVENT_REMOTE_RFO] = seen.sample.events[EVENT_REMOTE_READ] = NAN;
    /* A trial that the recording cannot finish must not keep others waiting. */
    r->snapshot.limits.max_trials += t->replayed.decision.state == STATE_TRIAL;
    return seen;
}

static void restart(ReplayedGroup *t, const RecordedGroup *g, bool lapsed) {
    if (!t->has_differed || lapsed)
        t->history = g->history;
    else
        history_restart(&t->history);
    inspection_clear(&t->assumed);
    t->recorded.decision = g->history.decision;
    t->replayed.decision = t->history.decision;
}

static void follow(DecisionTotals *c, const Decision *now, uint64_t span_usec) {
    const Decision *before = &c->decision;

    c->confined_usec += before->confine ? span_usec : 0;
    c->candidate_usec += decision_has_domain(before) || before->state == STATE_ADVISED ? span_usec : 0;
    c->trials += now->state == STATE_TRIAL && before->state != STATE_TRIAL;
    c->moves += now->confine != before->confine || (now->confine && now->domain != before->domain);
    c->decision = *now;
}

static bool is_notable(const Decision *before, const Decision *now) {
    return now->confine != before->confine ||
           (now->state != before->state &&
            (decision_has_domain(now) || decision_has_domain(before) || now->state == STATE_ADVISED));
}

static void add_event(Replay *r, const ReplayedGroup *t, uint64_t at_usec, State state, const char *cpus,
                      const char *why, bool same) {
    json_array_append_new(r->timeline, json_pack("{sf so ss so so sb}", "at_sec", usec_to_sec(at_usec), "name",
                                                 json_text(t->name), "state", state_names[state], "cpus",
                                                 json_text(cpus), "reason", json_text(why), "as_recorded", same));
}

/* Whether a group that was really tried would have been under the replay's settings. A mean that includes confined time
 * understates the remote rate, so the rate that the trial found counts too. */
static bool would_try(const ReplayedGroup *t, const RecordedGroup *g) {
    if (t->settings.policy != POLICY_AUTO)
        return t->settings.policy == POLICY_ALWAYS;
    return t->history.recent.hot_usec > 0 || g->verdict.remote_pki > t->settings.consolidate_above;
}

/* Coarse samples can show when a group would be tried or freed, but cannot decide a trial. So a group whose settings
 * are unchanged takes the recorded decisions, and any other does so for as long as it agrees that there should be a
 * trial. */
static bool should_follow(const ReplayedGroup *t, const RecordedGroup *g) {
    const Decision *ours = &t->history.decision, *theirs = &g->decision;
    bool tried = decision_has_domain(theirs) || theirs->state == STATE_REJECTED;

    if (t->unchanged)
        return true;
    if (decision_has_domain(ours) || ours->state == STATE_REJECTED)
        return tried || decision_has_domain(&t->recorded.decision);
    if (t->follows && t->recorded.decision.state == STATE_TRIAL)
        return ours->rule != RULE_SETTINGS;
    return tried && !decision_has_domain(&t->recorded.decision) && would_try(t, g);
}

static void adopt(const Replay *r, ReplayedGroup *t, const RecordedGroup *g) {
    History *h = &t->history;

    /* How long the group waited while it was free is unknown, so it never counts as starved. */
    if (decision_has_domain(&g->decision) &&
        (h->assignment.since_usec == 0 || g->decision.domain != h->decision.domain))
        h->assignment = (Assignment){ .since_usec = r->snapshot.now_usec,
                                      .capacity = r->snapshot.topology->domains.items[g->decision.domain].capacity };
    h->assignment.free_waiting = 1;
    h->decision = g->decision;
    h->verdict = g->verdict;
}

/* A group keeps the decision that it had when the period began, unless its trial would never have started. Any other
 * starts free. */
static void resume(const Replay *r, ReplayedGroup *t, const Frame *frame, const RecordedGroup *g) {
    history_restart(&t->history);
    t->history.assignment = (Assignment){ 0 };
    if (!would_try(t, g))
        return;

    VECTOR_FOREACH(change, frame->changes)
        if (change->group == g && change->elapsed_usec == 0 &&
            (decision_has_domain(&change->decision) || change->decision.state == STATE_REJECTED)) {
            adopt(r, t, g);
            t->recorded.decision = change->decision;
        }
}

static void take_change(Replay *r, const RecordedChange *change) {
    ReplayedGroup *t = find_group(r, change->group->name);

    if (t->follows && is_notable(&t->replayed.decision, &change->decision)) {
        _cleanup_free_ char *why = recorded_change_reason(change);

        add_event(r, t, change->elapsed_usec, change->decision.state, change->cpus, why, true);
    }
    /* The first changes only give the state in which the period begins. */
    if (change->elapsed_usec == 0)
        t->recorded.decision = change->decision;
    if (change->elapsed_usec == 0 && t->follows)
        t->replayed.decision = change->decision;

    follow(&t->recorded, &change->decision, 0);
    if (t->follows)
        follow(&t->replayed, &change->decision, 0);
}

static void follow_coarse_frame(Replay *r, const Frame *frame) {
    for (size_t i = 0; i < frame->groups.n; i++) {
        ReplayedGroup *t = r->present.items[i];

        t->follows = should_follow(t, frame->groups.items[i]);
        if (t->follows)
            adopt(r, t, frame->groups.items[i]);
    }
    VECTOR_FOREACH(change, frame->changes)
        take_change(r, change);
}

static void compare(Replay *r, ReplayedGroup *t, const RecordedGroup *g, const Observation *seen) {
    const Decision *ours = &t->history.decision, *theirs = &g->decision;
    bool same = decision_same_effect(ours, theirs) && ours->state == theirs->state && ours->rule == theirs->rule &&
                ours->domain == theirs->domain;

    if (is_notable(&t->replayed.decision, ours)) {
        GroupContext context = context_of(&r->snapshot, seen, &t->history);
        _cleanup_free_ char *why = reason_why(&context);
        _cleanup_bitmap_ hwloc_bitmap_t cpus = ours->confine ? context_cpus(&context) : bitmap_new();
        _cleanup_free_ char *list = bitmap_format(cpus);

        add_event(r, t, r->elapsed_usec, ours->state, list, why, same);
    }

    r->differences += !same;
    t->has_differed |= !same;
    follow(&t->recorded, theirs, seen->sample.span_usec);
    follow(&t->replayed, ours, seen->sample.span_usec);
}

static void take_host(Replay *r, const Frame *frame) {
    typeof(r->snapshot.groups) groups = r->snapshot.groups;

    r->snapshot = frame->snapshot;
    r->snapshot.groups = groups;
    r->snapshot.groups.n = r->present.n = r->histories.n = 0;
    if (r->config)
        r->snapshot.limits.max_trials = r->config->limits.max_trials;
    r->intervals++;
    r->elapsed_usec = frame->elapsed_usec;

    VECTOR_FOREACH(t, r->groups)
        if (frame->new_topology)
            restart(*t, &(RecordedGroup){ .history = HISTORY_NEW }, true);
}

int replay_step(Replay *r, const Frame *frame, char **ret_error) {
    _cleanup_(workspace_clear) Workspace workspace = { 0 };
    take_host(r, frame);

    for (size_t i = 0; i < frame->groups.n; i++) {
        const RecordedGroup *g = frame->groups.items[i];
        ReplayedGroup *t = find_group(r, g->name);

        if (g->restarted && !frame->coarse)
            restart(t, g, frame->new_topology);
        if (g->restarted || g->new_settings) {
            int error = update_settings(r, t, g, ret_error);

            if (error < 0)
                return error;
        }
        if (g->restarted && frame->coarse)
            resume(r, t, frame, g);
        VECTOR_PUSH(r->snapshot.groups, observe(r, t, g, frame->snapshot.groups.items[i]));
        VECTOR_PUSH(r->histories, &t->history);
        VECTOR_PUSH(r->present, t);
    }

    if (!frame->coarse || r->config || r->forced)
        policies_decide(&r->snapshot, r->histories.items, &workspace);
    if (frame->coarse)
        follow_coarse_frame(r, frame);

    for (size_t i = 0; i < frame->groups.n; i++)
        compare(r, r->present.items[i], frame->groups.items[i], &r->snapshot.groups.items[i]);
    return 0;
}

History *replay_history(const Replay *r, size_t index) {
    return r->histories.items[index];
}

static json_t *totals_to_json(const DecisionTotals *c) {
    return json_pack("{ss sI sI sf}", "state", state_names[c->decision.state], "trials", (json_int_t) c->trials,
                     "moves", (json_int_t) c->moves, "placed_sec", usec_to_sec(c->confined_usec));
}

json_t *replay_result(const Replay *r) {
    json_t *groups = json_array();

    VECTOR_FOREACH(t, r->groups)
        json_array_append_new(groups,
                              json_pack("{so so so sf s{sf sf}}", "name", json_text((*t)->name), "recorded",
                                        totals_to_json(&(*t)->recorded), "replayed", totals_to_json(&(*t)->replayed),
                                        "untold_sec", usec_to_sec((*t)->untold_usec), "candidate_sec", "recorded",
                                        usec_to_sec((*t)->recorded.candidate_usec), "replayed",
                                        usec_to_sec((*t)->replayed.candidate_usec)));

    return json_pack("{sI sf sI sb so sO}", "intervals", (json_int_t) r->intervals, "duration_sec",
                     usec_to_sec(r->elapsed_usec), "differences", (json_int_t) r->differences, "identical",
                     r->differences == 0, "groups", groups, "timeline", r->timeline);
}
