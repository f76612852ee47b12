/* Finds the group that a user means by a name. */
#include "base/runtime.h"
#include "base/text.h"
#include "engine/state.h"

/* The ways in which a name can fit. The first that fits any group decides. */
typedef enum Fit {
    FIT_EXACT, /* comes first, since one cgroup's real name can be how another's is printed */
    FIT_PRINTED,
    FIT_LASTING, /* the name of a Deployment, say */
    FIT_BARE,    /* "web" for "docker:web" */
    N_FITS,
} Fit;

static bool is_called(const char *raw, const char *name, Fit fit) {
    _cleanup_free_ char *printed = raw && fit != FIT_EXACT ? text_escape(raw) : NULL;

    if (fit == FIT_BARE)
        return printed && name_has_bare_form(printed, name);
    return streq_ptr(fit == FIT_EXACT ? raw : printed, name);
}

static bool has_encoded_path(const Member *m, const char *name) {
    _cleanup_free_ char *encoded = startswith(name, "//") ? text_encode_path(m->target.cgroup) : NULL;

    return streq_ptr(encoded, name);
}

static bool member_answers_to(const Member *m, const char *name, Fit fit) {
    if (fit == FIT_LASTING)
        return is_called(m->names.lasting, name, fit);
    if (fit == FIT_BARE)
        return (m->names.cgroup && is_called(m->name, name, fit)) || is_called(m->names.lasting, name, fit) ||
               is_called(m->names.joins, name, fit);
    return has_encoded_path(m, name) || is_called(m->name, name, fit) || is_called(m->names.cgroup, name, fit) ||
           is_called(m->target.cgroup, name, fit) || is_called(m->target.unit, name, fit);
}

static bool answers_to(const Group *g, const char *name, Fit fit) {
    VECTOR_FOREACH(m, g->members)
        if (member_answers_to(*m, name, fit))
            return true;
    return fit < FIT_LASTING && is_called(g->name, name, fit);
}

static bool are_replicas(const Group *a, const Group *b) {
    return a->lasting && streq_ptr(a->lasting, b->lasting);
}

/* As with systemctl, "web" is web.service if there is one. The caller asks for that next. */
static bool means_service(const Engine *e, const char *name) {
    _cleanup_free_ char *unit = xasprintf("%s.service", name);

    VECTOR_FOREACH(g, e->present)
        if (answers_to(*g, unit, FIT_EXACT))
            return true;
    return false;
}

/* Gives the first group that fits, and in *ret_other another that fits as well and is no replica of it. */
static Group *find(const Engine *e, const char *name, Group **ret_other) {
    Group *first = NULL;

    *ret_other = NULL;
    for (Fit fit = 0; fit < N_FITS && !first && !(fit == FIT_BARE && means_service(e, name)); fit++)
        VECTOR_FOREACH(g, e->present) {
            if (!answers_to(*g, name, fit))
                continue;
            if (!first)
                first = *g;
            else if (fit == FIT_BARE && !are_replicas(first, *g))
                *ret_other = *g;
        }
    return first;
}

Group *group_table_find(const Engine *e, const char *name) {
    Group *other, *g = find(e, name, &other);

    return other ? NULL : g;
}

char *engine_ambiguity(Engine *e, const char *name) {
    _cleanup_free_ char *sentence = NULL;
    const Group *g;
    Group *other;

    engine_follow_host(e);
    g = find(e, name, &other);
    if (!other)
        return NULL;

    sentence = xasprintf("%s could be %s or %s. Give the whole name.", name, g->name, other->name);
    return text_escape(sentence);
}
