#include "base/log.h"
#include "engine/document.h"
#include "engine/state.h"

#define HOLDS_VERSION 1
#define ALL_GROUPS ""

/* The keys of e->holds are names as json_bytes() spells them; the values are times, or null for no end. A hold is
 * kept under the name of each member as well as the group's, so that it outlasts a change of Together=. */

static bool is_current(const Engine *e, const json_t *until) {
    return json_is_null(until) || (until && (uint64_t) json_integer_value(until) > e->now_usec);
}

static json_t *member_hold(const Engine *e, const Member *m) {
    _cleanup_json_ json_t *key = json_bytes(m->name);

    return json_object_get(e->holds, json_string_value(key));
}

bool holds_cover(const Engine *e, const Group *g) {
    if (json_object_size(e->holds) == 0)
        return false;
    if (is_current(e, json_object_get(e->holds, ALL_GROUPS)))
        return true;
    if (!g)
        return false;

    if (g->settings.together[0] != '\0')
        VECTOR_FOREACH(m, g->members)
            if (is_current(e, member_hold(e, *m)))
                return true;
    return is_current(e, json_object_get(e->holds, json_string_value(g->key)));
}

/* With NULL, ends the hold. Returns whether there was one. */
static bool set_hold(Engine *e, const char *name, json_t *until) {
    _cleanup_json_ json_t *key = json_bytes(name);
    bool was_held = json_object_del(e->holds, json_string_value(key)) == 0;

    if (until)
        json_object_set(e->holds, json_string_value(key), until);
    return was_held;
}

static bool set_group_hold(Engine *e, const Group *g, json_t *until) {
    bool was_held = set_hold(e, g->name, until);

    VECTOR_FOREACH(m, g->members)
        was_held |= set_hold(e, (*m)->name, until);
    return was_held;
}

void holds_save(Engine *e) {
    const char *name;
    json_t *until;
    void *next;

    json_object_foreach_safe(e->holds, next, name, until) {
        if (!is_current(e, until))
            json_object_del(e->holds, name);
    }

    if (e->in_charge)
        document_writer_put(
            &e->holds_file, e->host,
            json_object_size(e->holds) == 0 ? NULL : json_pack("{si sO}", "version", HOLDS_VERSION, "holds", e->holds));
}

void holds_follow_members(Engine *e) {
    bool changed = false;

    VECTOR_FOREACH(g, e->present) {
        json_t *until = json_object_get(e->holds, json_string_value((*g)->key));

        VECTOR_FOREACH(m, (*g)->members)
            if (is_current(e, until) && !is_current(e, member_hold(e, *m))) {
                (void) set_hold(e, (*m)->name, until);
                changed = true;
            }
    }
    if (changed)
        holds_save(e);
}

int engine_holds_stored(const Engine *e) {
    if (e->holds_file.op)
        return 0;
    return e->holds_file.result < 0 ? e->holds_file.result : 1;
}

static int read_holds(const json_t *document, void *userdata, char **ret_error) {
    Engine *e = userdata;

    if (json_object_update(e->holds, json_object_get(document, "holds")) < 0)
        return error_set(ret_error, -EBADMSG, "it lists no holds");
    return 0;
}

void holds_load(Engine *e) {
    int r = document_load(e->host, STORE_PERSISTENT, e->holds_file.name, HOLDS_VERSION, read_holds, e);

    if (r >= 0 || r == -ENOENT)
        return;

    /* The lost file may have held any group, and placing one against the operator's order is the greater harm. */
    log_warning("Holding every group free until 'huddlectl resume', since it is unknown which were held.");
    json_object_set_new(e->holds, ALL_GROUPS, json_null());
    if (r == -EBADMSG)
        holds_save(e);
}

void holds_start(Engine *e, const Group *g, uint64_t for_usec) {
    _cleanup_json_ json_t *until = for_usec > (uint64_t) INT64_MAX - e->now_usec
                                       ? json_null()
                                       : json_integer((json_int_t) e->now_usec + (json_int_t) for_usec);

    (void) (g ? set_group_hold(e, g, until) : set_hold(e, ALL_GROUPS, until));
}

bool holds_end(Engine *e, const Group *g, const char *name) {
    if (name)
        return g ? set_group_hold(e, g, NULL) : set_hold(e, name, NULL);

    json_object_clear(e->holds);
    return true;
}
