#include "base/log.h"
#include "base/text.h"
#include "engine/document.h"
#include "engine/state.h"
#include "recording/codec.h"

#define VERDICTS_VERSION 1

static uint64_t digest_of(const Group *g) {
    const History *h = &g->history;

    return history_has_verdict(h) ? hash_text(h->verdict.until_usec + 3 * h->other.until_usec, g->name) : 0;
}

static uint64_t digest(const Engine *e) {
    uint64_t sum = 0;

    VECTOR_FOREACH(g, e->awake)
        sum += digest_of(*g);
    VECTOR_FOREACH(g, e->away)
        sum += digest_of(*g);
    return sum;
}

static const char *kernel(const Engine *e) {
    return e->host->kernel ? e->host->kernel : "";
}

static bool read_verdict(const Engine *e, const json_t *json, Verdict *v) {
    if (json && codec_decode(verdict_fields, json, v) < 0)
        return false;

    /* The clock may have been set back since. */
    v->at_usec = MIN(v->at_usec, e->now_usec);
    v->until_usec = CLAMP(v->until_usec, v->at_usec, e->now_usec + VERDICT_LONGEST_USEC);
    return true;
}

static int read_verdicts(const json_t *document, void *userdata, char **ret_error) {
    Engine *e = userdata;
    _cleanup_json_ json_t *running = json_text(kernel(e));
    const json_t *item;
    size_t i;

    if (!json_equal(json_object_get(document, "kernel"), running) ||
        (uint64_t) json_integer_value(json_object_get(document, "topology")) != e->fingerprint) {
        log_info("The kernel or the topology has changed, so the results of earlier trials no longer count. Groups "
                 "will be tried again.");
        return 0;
    }

    json_array_foreach(json_object_get(document, "verdicts"), i, item) {
        _cleanup_free_ char *name = NULL;
        Verdict v = { 0 }, other = { 0 };
        Group *g;

        if (json_to_bytes(json_object_get(item, "name"), &name) < 0 || !name || !read_verdict(e, item, &v) ||
            !read_verdict(e, json_object_get(item, "other"), &other))
            return error_set(ret_error, -EBADMSG, "verdict %zu cannot be read", i + 1);

        g = group_table_ensure(e, name);
        g->history.verdict = v;
        g->history.other = other;
        g->seen_usec = MAX(g->seen_usec, MIN(MAX(v.until_usec, other.until_usec), e->now_usec));
    }
    return 0;
}

void verdicts_load(Engine *e) {
    (void) document_load(e->host, STORE_PERSISTENT, e->verdicts_file.name, VERDICTS_VERSION, read_verdicts, e);
    e->verdicts_digest = digest(e);
}

static void copy_verdicts(Group *to, const Group *from) {
    to->history.verdict = from->history.verdict;
    to->history.other = from->history.other;
    to->generation++;
}

static bool can_bequeath(const Group *g) {
    return g && g->members.n == 0 && history_has_verdict(&g->history);
}

static void inherit(Engine *e, Group *g) {
    const char *cgroup_name = g->members.items[0]->names.cgroup;
    Group *nameless = cgroup_name ? group_table_get(e, cgroup_name) : NULL;
    const Group *lasting = g->lasting ? group_table_get(e, g->lasting) : NULL;

    if (can_bequeath(nameless)) {
        copy_verdicts(g, nameless);
        nameless->history = HISTORY_NEW;
    } else if (can_bequeath(lasting))
        copy_verdicts(g, lasting);
}

void verdicts_inherit(Engine *e) {
    VECTOR_FOREACH(g, e->awake) {
        if ((*g)->may_inherit && !(*g)->joined && !history_has_verdict(&(*g)->history))
            inherit(e, *g);
        (*g)->may_inherit = false;
    }
}

/* The latest verdict among replicas is kept in a group without members, for the next of them. */
static void bequeath(Engine *e, const Group *g) {
    Group *lasting = group_table_ensure(e, g->lasting);

    if (lasting->members.n > 0)
        return;
    if (!history_has_verdict(&lasting->history) || g->history.verdict.at_usec > lasting->history.verdict.at_usec)
        copy_verdicts(lasting, g);
    lasting->seen_usec = e->now_usec;
}

void verdicts_save(Engine *e) {
    json_t *list;

    VECTOR_FOREACH(g, e->awake)
        if ((*g)->lasting && history_has_verdict(&(*g)->history))
            bequeath(e, *g);
    if (!e->in_charge || digest(e) == e->verdicts_digest)
        return;
    e->verdicts_digest = digest(e);

    list = json_array();
    VECTOR_FOREACH(g, e->groups)
        if (history_has_verdict(&(*g)->history)) {
            json_t *item = json_pack("{sO}", "name", (*g)->key);

            json_object_update_new(item, codec_encode(verdict_fields, &(*g)->history.verdict));
            if ((*g)->history.other.outcome != OUTCOME_NONE)
                json_object_set_new(item, "other", codec_encode(verdict_fields, &(*g)->history.other));
            json_array_append_new(list, item);
        }

    document_writer_put(&e->verdicts_file, e->host,
                        json_pack("{si so sI so}", "version", VERDICTS_VERSION, "kernel", json_text(kernel(e)),
                                  "topology", (json_int_t) e->fingerprint, "verdicts", list));
}

static void retry(Engine *e, Group *g) {
    History *h = &g->history;

    h->verdict.until_usec = MIN(h->verdict.until_usec, e->now_usec);
    h->other.until_usec = MIN(h->other.until_usec, e->now_usec);
    h->verdict.failures = h->other.failures = 0;
    g->generation++;
}

static void forget(Engine *e, Group *g) {
    announce_release(e, g, STATE_WATCHING, "'huddlectl forget' has dropped its verdict");
    g->history = HISTORY_NEW;
    group_restart(g);
    g->state_usec = e->now_usec;
}

int engine_revise(Engine *e, const char *name, Revision revision, uint64_t now_usec) {
    const Group *named;
    int n = 0;

    e->now_usec = e->epoch_usec + now_usec;
    engine_follow_host(e);
    named = name ? group_table_find(e, name) ?: group_table_get(e, name) : NULL;
    if (name && !named)
        return -ENOENT;

    VECTOR_FOREACH(g, e->groups)
        if ((!named || streq((*g)->lasting ?: (*g)->name, named->lasting ?: named->name)) &&
            history_has_verdict(&(*g)->history)) {
            (revision == REVISION_RETRY ? retry : forget)(e, *g);
            n++;
        }
    verdicts_save(e);
    return n;
}
