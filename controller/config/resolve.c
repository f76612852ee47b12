#include "config/resolve.h"

static void drop_inherited(Resolution *r) {
    VECTOR_FOREACH(handed_down, r->inherited)
        layer_clear(&handed_down->layer);
    r->inherited.n = 0;
}

void resolution_clear(Resolution *resolution) {
    drop_inherited(resolution);
    free(resolution->inherited.items);
    layer_clear(&resolution->layer);
    free(resolution->problem);
    free(resolution->outer);
    *resolution = (Resolution){ 0 };
}

static void apply(Resolution *r, const Layer *layer, size_t group) {
    layer_apply(&r->layer, layer);
    layer_apply(&VECTOR_PUSH(r->inherited, (InheritedLayer){ .group = group })->layer, layer);
}

static void forget_group_by(Layer *layer) {
    layer->settings.group_by = GROUP_BY_SELF;
    string_replace(&layer->origins[SETTING_GROUP_BY], NULL);
}

/* A child starts from its parent's settings, except those of a [Group] that excludes the child. */
static void inherit(Resolution *r, const Config *config, const GlobOwners *excluding, const Resolution *parent) {
    VECTOR_FOREACH(handed_down, parent->inherited)
        if (!glob_owners_contain(excluding, handed_down->group))
            apply(r, &handed_down->layer, handed_down->group);

    /* The section that set GroupBy=children excludes this child, so the child inherits nothing. */
    if (r->layer.settings.group_by != GROUP_BY_CHILDREN) {
        drop_inherited(r);
        layer_clear(&r->layer);
        r->layer = config_base(config);
    }

    forget_group_by(&r->layer);
    VECTOR_FOREACH(handed_down, r->inherited)
        forget_group_by(&handed_down->layer);
}

static Role refuse(Resolution *r, char *problem) {
    r->problem = problem;
    return ROLE_REFUSED;
}

static Role decide(Resolution *r, const char *path, const Annotation *annotation) {
    const Settings *s = &r->layer.settings;
    const char *origin = r->layer.origins[SETTING_POLICY];

    if (annotation && annotation->error)
        return refuse(r, xasprintf("Its [X-Huddle] settings cannot be used: %s", annotation->error));

    /* This reports Policy=off too, since the cgroup will move with the outer group although it was opted out. */
    if (r->outer && origin)
        return refuse(r, xasprintf("It is part of the group %s, so its own Policy=%s (%s) has no effect. Set "
                                   "GroupBy=children on that group to treat its parts separately.",
                                   r->outer, policy_names[s->policy], origin));
    if (s->policy == POLICY_OFF)
        return ROLE_NONE;
    if (layer_check(&r->layer, &r->problem) < 0)
        return ROLE_REFUSED;
    if (s->group_by == GROUP_BY_CHILDREN)
        return ROLE_PARENT;
    if (streq(path, "/"))
        return refuse(r, xasprintf("The root cgroup cannot be confined, so Policy=%s (%s) needs GroupBy=children.",
                                   policy_names[s->policy], origin));

    r->outer = xstrdup(path);
    return ROLE_GROUP;
}

Resolution resolve_cgroup(const Config *config, const char *path, const Annotation *annotation,
                          const Resolution *parent) {
    _cleanup_(glob_owners_clear) GlobOwners matching = glob_index_match(&config->matches, path);
    _cleanup_(glob_owners_clear) GlobOwners excluding = glob_index_match(&config->excludes, path);
    Resolution r = { .layer = config_base(config), .outer = parent ? xstrdup(parent->outer) : NULL };

    if (config->ignore_annotations || config->is_fallback)
        annotation = NULL;

    if (parent && parent->role == ROLE_PARENT)
        inherit(&r, config, &excluding, parent);
    VECTOR_FOREACH(group, matching)
        if (!glob_owners_contain(&excluding, *group))
            apply(&r, &config->groups.items[*group].layer, *group);
    if (annotation && !annotation->error)
        apply(&r, &annotation->layer, SIZE_MAX);

    r.role = decide(&r, path, annotation);
    if (r.role != ROLE_PARENT)
        drop_inherited(&r);
    return r;
}

bool resolve_looks_below(const Config *config, const char *path, const Resolution *resolution) {
    return resolution->role == ROLE_PARENT || glob_index_reaches_below(&config->matches, path);
}
