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

/* The sections that have a glob in `index` for the cgroup's path or for one of its names. */
static GlobOwners find_sections(const GlobIndex *index, const char *path, const Instance *instance) {
    const char *subjects[3] = { path };
    _cleanup_free_ char *blank = NULL;

    /* Only a glob for all instances of the runtime matches an empty name. */
    if (instance && instance->unreachable)
        blank = xasprintf("%s%s", runtimes[instance->runtime].prefix, runtimes[instance->runtime].has_pods ? "/" : "");
    if (instance) {
        subjects[1] = instance->name ?: blank;
        subjects[2] = instance->workload;
    }
    return glob_index_match_any(index, subjects, ELEMENTSOF(subjects));
}

static bool has_labels(const Config *config, size_t group, const Instance *instance) {
    return group == SIZE_MAX || labels_match(&config->groups.items[group].labels, instance);
}

/* A slice has no labels, so with GroupBy=children they narrow its children. */
static bool labels_allow(const Config *config, size_t group, const Instance *instance) {
    const Layer *layer = &config->groups.items[group].layer;

    return (!instance && layer->origins[SETTING_GROUP_BY] && layer->settings.group_by == GROUP_BY_CHILDREN) ||
           has_labels(config, group, instance);
}

static bool names_any(const Strings *globs, Runtime runtime) {
    VECTOR_FOREACH(glob, *globs)
        if (runtime_of_name(*glob) == runtime)
            return true;
    return false;
}

/* A section that might keep the instance from being moved, if only its name and labels were known; or NULL. */
static const GroupSection *find_possible_opt_out(const Config *config, const Instance *instance,
                                                 const GlobOwners *matching) {
    for (size_t i = 0; !instance->labels_known && i < config->groups.n; i++) {
        const GroupSection *group = &config->groups.items[i];
        Policy policy = group->layer.settings.policy;
        bool opts_out = group->layer.origins[SETTING_POLICY] && (policy == POLICY_OFF || policy == POLICY_ADVISE);
        bool matches = glob_owners_contain(matching, i);

        if (opts_out && matches && group->labels.n > 0)
            return group;
        if (instance->unreachable && (names_any(&group->exclude, instance->runtime) ||
                                      (opts_out && !matches && names_any(&group->match, instance->runtime))))
            return group;
    }
    return NULL;
}

/* A child starts from its parent's settings, except those of a [Group] that leaves the child out. */
static void inherit(Resolution *r, const Config *config, const GlobOwners *excluding, const Instance *instance,
                    const Resolution *parent) {
    VECTOR_FOREACH(handed_down, parent->inherited)
        if (!glob_owners_contain(excluding, handed_down->group) && has_labels(config, handed_down->group, instance))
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

static void refuse_if_in_doubt(Resolution *r, const Config *config, const Instance *instance,
                               const GlobOwners *matching) {
    const GroupSection *group = find_possible_opt_out(config, instance, matching);

    if (group)
        r->role = refuse(r, xasprintf("%s has not told its %s, so Huddle cannot know whether the [Group] at %s opts it "
                                      "out. 'huddlectl doctor' says why.",
                                      runtimes[instance->runtime].title, instance->unreachable ? "name" : "labels",
                                      group->origin));
}

Resolution resolve_instance(const Config *config, const char *path, const Instance *instance,
                            const Annotation *annotation, const Resolution *parent) {
    _cleanup_(glob_owners_clear) GlobOwners matching = find_sections(&config->matches, path, instance);
    _cleanup_(glob_owners_clear) GlobOwners excluding = find_sections(&config->excludes, path, instance);
    Resolution r = { .layer = config_base(config), .outer = parent ? xstrdup(parent->outer) : NULL };

    if (config->ignore_annotations || config->is_fallback)
        annotation = NULL;

    if (parent && parent->role == ROLE_PARENT)
        inherit(&r, config, &excluding, instance, parent);
    VECTOR_FOREACH(group, matching)
        if (!glob_owners_contain(&excluding, *group) && labels_allow(config, *group, instance))
            apply(&r, &config->groups.items[*group].layer, *group);
    if (annotation && !annotation->error)
        apply(&r, &annotation->layer, SIZE_MAX);

    r.role = decide(&r, path, annotation);
    if (instance && r.role == ROLE_GROUP && r.layer.settings.policy != POLICY_ADVISE)
        refuse_if_in_doubt(&r, config, instance, &matching);
    if (r.role != ROLE_PARENT)
        drop_inherited(&r);
    return r;
}

Resolution resolve_cgroup(const Config *config, const char *path, const Annotation *annotation,
                          const Resolution *parent) {
    return resolve_instance(config, path, NULL, annotation, parent);
}

bool resolve_looks_below(const Config *config, const char *path, const Resolution *resolution) {
    return resolution->role == ROLE_PARENT || glob_index_reaches_below(&config->matches, path);
}
