#include "base/log.h"
#include "engine/document.h"
#include "engine/state.h"

#define HOLDS_FILE "holds.json"
#define HOLDS_VERSION 1
#define ALL_GROUPS ""

/* The keys of e->holds are names as json_bytes() spells them; the values are times, or null for no end. */

static bool stands(const Engine *e, const json_t *until) {
    return json_is_null(until) || (until && (uint64_t) json_integer_value(until) > e->now_usec);
}

bool holds_cover(const Engine *e, const Group *g) {
    return json_object_size(e->holds) > 0 && (stands(e, json_object_get(e->holds, ALL_GROUPS)) ||
                                              (g && stands(e, json_object_get(e->holds, json_string_value(g->key)))));
}

static int save(Engine *e) {
    const char *name;
    json_t *until;
    void *next;

    json_object_foreach_safe(e->holds, next, name, until) {
        if (!stands(e, until))
            json_object_del(e->holds, name);
    }

    if (!e->in_charge)
        return 0;
    if (json_object_size(e->holds) == 0)
        return e->host->calls->save(e->host, STORE_PERSISTENT, HOLDS_FILE, NULL);
    return document_save(e->host, STORE_PERSISTENT, HOLDS_FILE,
                         json_pack("{si sO}", "version", HOLDS_VERSION, "holds", e->holds));
}

static int read_holds(const json_t *document, void *userdata, char **ret_error) {
    Engine *e = userdata;

    if (json_object_update(e->holds, json_object_get(document, "holds")) < 0)
        return error_set(ret_error, -EBADMSG, "it lists no holds");
    return 0;
}

void holds_load(Engine *e) {
    int r = document_load(e->host, STORE_PERSISTENT, HOLDS_FILE, HOLDS_VERSION, read_holds, e);

    if (r >= 0 || r == -ENOENT)
        return;

    /* An off switch must not fail into "on". */
    log_warning("Holding every group free until 'huddlectl resume', since it is unknown which were held.");
    json_object_set_new(e->holds, ALL_GROUPS, json_null());
    if (r == -EBADMSG)
        (void) save(e);
}

int engine_hold(Engine *e, const char *name, uint64_t for_usec, uint64_t now_usec) {
    const Group *named;

    e->now_usec = e->epoch_usec + now_usec;
    group_table_update(e);
    named = name ? group_table_find(e, name) : NULL;
    if (name && !named)
        return -ENOENT;

    json_object_set_new(e->holds, named ? json_string_value(named->key) : ALL_GROUPS,
                        for_usec > (uint64_t) INT64_MAX - e->now_usec
                            ? json_null()
                            : json_integer((json_int_t) e->now_usec + (json_int_t) for_usec));

    VECTOR_FOREACH(g, e->present)
        if (holds_cover(e, *g)) {
            announce_release(e, *g, STATE_HELD, "released by hand");
            group_restart(*g);
            (*g)->history.decision = (Decision){ .state = STATE_HELD, .rule = RULE_HELD, .domain = NO_DOMAIN };
            (*g)->state_usec = e->now_usec;
        }
    engine_apply(e);
    return save(e);
}

int engine_resume(Engine *e, const char *name) {
    _cleanup_json_ json_t *key = NULL;
    const Group *named;

    if (!name) {
        json_object_clear(e->holds);
        return save(e);
    }

    group_table_update(e);
    named = group_table_find(e, name);
    key = json_bytes(named ? named->name : name);
    return json_object_del(e->holds, json_string_value(key)) < 0 ? -ENOENT : save(e);
}
