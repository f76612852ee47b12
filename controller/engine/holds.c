#include "base/log.h"
#include "base/runtime.h"
#include "base/text.h"
#include "engine/document.h"
#include "engine/state.h"

#define HOLDS_VERSION 1
#define ALL_GROUPS ""

/* The keys of e->holds are names as json_bytes() spells them; the values are times, or null for no end. A hold is
 * kept under the name of each member as well as the group's, so that it outlasts a change of Together=. For a
 * pod that is its lasting name, so that it passes to the next pod. */

static bool is_current(const Engine *e, const json_t *until) {
    return json_is_null(until) || (until && (uint64_t) json_integer_value(until) > e->now_usec);
}

/* The end of the hold on `name`, or NULL if it has none now. `name` may be NULL. */
static json_t *current_hold(const Engine *e, const char *name) {
    _cleanup_json_ json_t *key = json_bytes(name);
    json_t *until = name ? json_object_get(e->holds, json_string_value(key)) : NULL;

    return is_current(e, until) ? until : NULL;
}

static const char *hold_name(const Member *m) {
    return m->names.lasting ?: m->name;
}

/* The hold that a member has under any of its names, or NULL. */
static json_t *member_hold(const Engine *e, const Member *m) {
    return current_hold(e, m->names.lasting) ?: current_hold(e, m->name) ?: current_hold(e, m->names.cgroup);
}

/* While a member's runtime cannot be asked, any hold on a name of that runtime may be meant for it. */
static bool may_be_held(const Engine *e, const Member *m) {
    const char *name;
    json_t *until;

    if (m->names.prefix)
        json_object_foreach(e->holds, name, until)
            if (startswith(name, m->names.prefix) && is_current(e, until))
                return true;
    return false;
}

bool holds_cover(const Engine *e, const Group *g) {
    if (json_object_size(e->holds) == 0)
        return false;
    if (is_current(e, json_object_get(e->holds, ALL_GROUPS)))
        return true;
    if (!g)
        return false;

    VECTOR_FOREACH(m, g->members)
        if (((g->joined || (*m)->names.cgroup) && member_hold(e, *m)) || may_be_held(e, *m))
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

static bool set_member_hold(Engine *e, const Member *m, json_t *until) {
    bool was_held = set_hold(e, m->name, NULL);

    was_held |= m->names.cgroup && set_hold(e, m->names.cgroup, NULL);
    was_held |= set_hold(e, hold_name(m), until);
    return was_held;
}

static bool set_group_hold(Engine *e, const Group *g, json_t *until) {
    bool was_held = g->joined && set_hold(e, g->name, until);

    VECTOR_FOREACH(m, g->members)
        was_held |= set_member_hold(e, *m, until);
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

    if (json_object_size(e->holds) == 0)
        return;

    VECTOR_FOREACH(g, e->present)
        VECTOR_FOREACH(m, (*g)->members) {
            _cleanup_json_ json_t *until = json_incref(member_hold(e, *m) ?: current_hold(e, (*g)->name));

            if (until && (!current_hold(e, hold_name(*m)) || current_hold(e, (*m)->names.cgroup))) {
                (void) set_member_hold(e, *m, until);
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

/* Ends the hold on a group that is away, whose name may be given as it is printed or, if only one fits, bare. */
static bool end_by_name(Engine *e, const char *name) {
    _cleanup_free_ char *meant = NULL, *unit = xasprintf("%s.service", name);
    size_t n_fitting = 0;
    const char *key;
    json_t *until;

    if (set_hold(e, name, NULL))
        return true;

    json_object_foreach(e->holds, key, until) {
        _cleanup_json_ json_t *spelled = json_string(key);
        _cleanup_free_ char *raw = NULL, *printed = json_to_bytes(spelled, &raw) < 0 ? NULL : text_escape(raw);

        if (printed && runtime_of_name(printed) != NO_RUNTIME &&
            (streq(printed, name) || name_has_bare_form(printed, name))) {
            string_replace(&meant, TAKE_PTR(raw));
            n_fitting++;
        }
    }
    return n_fitting == 1 && !current_hold(e, unit) && !group_table_find(e, unit) && set_hold(e, meant, NULL);
}

bool holds_end(Engine *e, const Group *g, const char *name) {
    if (name)
        return g ? set_group_hold(e, g, NULL) : end_by_name(e, name);

    json_object_clear(e->holds);
    return true;
}
