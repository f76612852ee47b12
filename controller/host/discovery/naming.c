#include "host/discovery/naming.h"
#include "base/text.h"

void member_names_clear(MemberNames *names) {
    free(names->lasting);
    free(names->cgroup);
    free(names->joins);
    free(names->prefix);
    *names = (MemberNames){ 0 };
}

const char *instance_joins(const Instance *instance, GroupBy group_by) {
    if (group_by == GROUP_BY_COMPOSE)
        return instance->project;
    /* A pod that is opted in whole is one group already. */
    return group_by == GROUP_BY_POD && !streq_ptr(instance->pod, instance->name) ? instance->pod : NULL;
}

void member_name_after(Member *m, const Instance *own, const Instance *whole) {
    m->names.joins = xstrdup(instance_joins(own, m->settings.group_by));
    if (own->name || streq_ptr(m->names.joins, whole->name))
        m->names.lasting = xstrdup(whole->workload);
    if (own->unreachable)
        m->names.prefix = xstrdup(runtimes[own->runtime].prefix);
    if (own->name) {
        m->names.cgroup = m->name;
        m->name = xstrdup(own->name);
    }
}

static int compare_names_then_age(const void *a, const void *b) {
    const Member *x = &((const Found *) a)->member, *y = &((const Found *) b)->member;
    int order = strcmp(x->name, y->name);

    return order != 0 ? order : (x->target.id > y->target.id) - (x->target.id < y->target.id);
}

static int compare_name_to_found(const void *name, const void *found) {
    return strcmp(name, ((const Found *) found)->member.name);
}

/* A member whose name has unprintable bytes. Only a path or a guest's name can have any. */
typedef struct EscapedName {
    char *printed;
    Member *member;
    bool collides;
} EscapedName;

static int compare_printed(const void *a, const void *b) {
    return strcmp(((const EscapedName *) a)->printed, ((const EscapedName *) b)->printed);
}

/* text_escape() prints a real ESC just as it prints the four characters "\x1b". Where names print alike, each name that
 * needs escaping is replaced by one that depends only on its own path. */
static void make_printed_names_unique(Findings *f) {
    VECTOR(EscapedName) names = { 0 };

    VECTOR_FOREACH(found, f->found) {
        _cleanup_free_ char *printed = text_escape(found->member.name);

        if (!streq(printed, found->member.name))
            VECTOR_PUSH(names, (EscapedName){ .printed = TAKE_PTR(printed), .member = &found->member });
    }

    VECTOR_SORT(names, compare_printed);
    for (size_t i = 0; i < names.n; i++) {
        EscapedName *name = &names.items[i];

        name->collides = bsearch(name->printed, f->found.items, f->found.n, sizeof(Found), compare_name_to_found) ||
                         (i > 0 && streq(name->printed, name[-1].printed)) ||
                         (i + 1 < names.n && streq(name->printed, name[1].printed));
    }

    VECTOR_FOREACH(name, names) {
        if (name->collides)
            string_replace(&name->member->name, text_encode_path(name->member->target.cgroup));
        free(name->printed);
    }
    free(names.items);
}

void findings_make_names_unique(Findings *f) {
    const char *taken = NULL;

    VECTOR_SORT(f->found, compare_names_then_age);
    VECTOR_FOREACH(found, f->found)
        if (streq_ptr(found->member.name, taken)) {
            if (found->member.names.cgroup && !found->member.names.lasting)
                found->member.names.lasting = TAKE_PTR(found->member.name);
            string_replace(&found->member.name, xstrdup(found->member.target.cgroup));
        } else
            taken = found->member.name;

    VECTOR_SORT(f->found, compare_names_then_age);
    make_printed_names_unique(f);
}
