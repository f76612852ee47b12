/* Counts the CPU time that placements save, across restarts. */
#include "engine/state.h"

#define SAVINGS_VERSION 1

/* The totals rise only when they are stored. A counter that fell back after a crash would look like a reset to
 * Prometheus, which would then count all of it again. */
#define STORE_USEC USEC_PER_MINUTE

json_t *saving_to_json(const Saving *s) {
    return json_pack("{so so}", "cpu_sec", json_figure(s->cpu_sec), "uncertainty_sec", json_figure(s->uncertainty_sec));
}

static bool read_saving(const json_t *json, Saving *ret) {
    *ret = (Saving){ json_to_figure(json_object_get(json, "cpu_sec")),
                     json_to_figure(json_object_get(json, "uncertainty_sec")) };
    return ret->cpu_sec >= 0 && ret->uncertainty_sec >= 0;
}

static int read_savings(const json_t *document, void *userdata, char **ret_error) {
    Engine *e = userdata;
    const json_t *item;
    Saving saving;
    size_t i;

    if (!read_saving(document, &saving))
        return error_set(ret_error, -EBADMSG, "it gives no total");
    e->saved = saving;

    json_array_foreach(json_object_get(document, "groups"), i, item) {
        uint64_t seen_usec = (uint64_t) json_integer_value(json_object_get(item, "seen_usec"));
        _cleanup_free_ char *name = NULL;
        Group *g;

        if (json_to_bytes(json_object_get(item, "name"), &name) < 0 || !name || !read_saving(item, &saving))
            return error_set(ret_error, -EBADMSG, "group %zu cannot be read", i + 1);

        g = group_table_ensure(e, name);
        g->saved = saving;
        g->seen_usec = MAX(g->seen_usec, MIN(seen_usec, e->now_usec));
    }
    return 0;
}

void savings_load(Engine *e) {
    (void) document_load(e->host, STORE_PERSISTENT, e->savings_file.name, SAVINGS_VERSION, read_savings, e);
}

void savings_count(Engine *e, Group *g) {
    const History *h = &g->history;

    g->saving =
        g->seen.cpus_applied ? saving_of_sample(&g->seen, &h->decision, &h->verdict, e->host->topology) : (Saving){ 0 };
    saving_add(&g->unstored, g->saving);
    e->savings_due |= g->saving.cpu_sec > 0;
}

void savings_save(Engine *e) {
    json_t *document, *groups;

    if (!e->savings_due || (!e->stopping && e->now_usec < e->savings_usec + STORE_USEC))
        return;
    e->savings_due = false;
    e->savings_usec = e->now_usec;

    groups = json_array();
    VECTOR_FOREACH(item, e->groups) {
        Group *g = *item;
        json_t *json;

        saving_add(&g->saved, g->unstored);
        saving_add(&e->saved, g->unstored);
        g->unstored = (Saving){ 0 };
        if (g->saved.cpu_sec == 0)
            continue;

        json = json_pack("{sO sI}", "name", g->key, "seen_usec", (json_int_t) g->seen_usec);
        json_object_update_new(json, saving_to_json(&g->saved));
        json_array_append_new(groups, json);
    }

    document = json_pack("{si}", "version", SAVINGS_VERSION);
    json_object_update_new(document, saving_to_json(&e->saved));
    json_object_set_new(document, "groups", groups);
    document_writer_put(&e->savings_file, e->host, document);
}
