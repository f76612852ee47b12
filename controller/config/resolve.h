/* Which cgroups are groups, and with what settings. No I/O: the caller walks the tree from the top. */
#pragma once

#include "config/annotation.h"
#include "config/config.h"

typedef enum Role {
    ROLE_NONE,    /* not opted in, or merely part of an outer group */
    ROLE_GROUP,   /* measure and place it */
    ROLE_PARENT,  /* GroupBy=children: no group itself, but its children are unless they say otherwise */
    ROLE_REFUSED, /* it is listed with its `problem`, but never moved */
} Role;

/* What a ROLE_PARENT hands down: one [Group] or annotation. */
typedef struct InheritedLayer {
    Layer layer;
    size_t group; /* its index in Config.groups; SIZE_MAX for an annotation */
} InheritedLayer;

typedef struct Resolution {
    Role role;
    Layer layer;                      /* complete; layer.settings is the outcome, and layer_to_json() explains it */
    char *problem;                    /* a sentence, with ROLE_REFUSED only */
    char *outer;                      /* the path of the group that this cgroup is, or is part of; or NULL */
    VECTOR(InheritedLayer) inherited; /* with ROLE_PARENT: what its children start from, in the order applied */
} Resolution;

/* `path` is as in /proc/PID/cgroup: "/", "/system.slice". `annotation` is NULL if it has none. `parent` is the outcome
 * for the directory above under the same configuration, or NULL at the top. The result owns all its strings, so it may
 * outlive all the arguments. The caller clears it. */
Resolution resolve_cgroup(const Config *config, const char *path, const Annotation *annotation,
                          const Resolution *parent);

/* The same for a cgroup that a runtime made. For one inside an instance, give the instance without its names. */
Resolution resolve_instance(const Config *config, const char *path, const Instance *instance,
                            const Annotation *annotation, const Resolution *parent);

void resolution_clear(Resolution *resolution);

/* False if only an annotation could make anything below `path` other than ROLE_NONE. */
bool resolve_looks_below(const Config *config, const char *path, const Resolution *resolution);
