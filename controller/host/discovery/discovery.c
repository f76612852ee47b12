#include <fcntl.h>
#include <sys/stat.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/unit-name.h"
#include "config/resolve.h"
#include "host/cgroup/cgroup-name.h"
#include "host/discovery/discovery.h"
#include "host/discovery/naming.h"

typedef struct Walk {
    const Discovery *d;
    uid_t owner;      /* of the top of the tree, which is root except in tests */
    size_t n_cgroups; /* visited so far */
    Findings findings;
} Walk;

/* The cgroup of a container, guest or pod. Whatever lies below it belongs to it, however that is called. */
typedef struct InstanceNode {
    Runtime runtime;
    char *id;
    uint64_t cgroup_id;
    unsigned depth;
    bool looked_up;
    const Instance *instance; /* once looked up; NULL while the runtime has yet to answer */
} InstanceNode;

typedef struct CgroupNode {
    const char *path;
    const char *unit; /* NULL unless it is a system unit's own cgroup */
    struct stat st;
    unsigned depth; /* 0 for the root */
    UnitPhase phase;
    bool known;           /* the annotations of this cgroup and of its ancestors have been fetched */
    bool delegated;       /* systemd leaves the tree alone from here down */
    bool in_unit;         /* it lies below a service or scope */
    InstanceNode *within; /* the instance that it is or lies in, or NULL */
    Instance instance;    /* borrowed from within->instance; below that, without the names */
    Resolution resolution;
    uint32_t annotated; /* as in Member */
    size_t slice_group; /* 1 + the index in Findings.found of the slice or pod that it is in; or 0 */
} CgroupNode;

void found_clear(Found *f) {
    target_clear(&f->member.target);
    VECTOR_FOREACH(leaf, f->member.leaves)
        target_clear(&leaf->target);
    free(f->member.leaves.items);
    free(f->member.name);
    member_names_clear(&f->member.names);
    free(f->member.problem);
    layer_clear(&f->layer);
    *f = (Found){ 0 };
}

void findings_clear(Findings *f) {
    VECTOR_FOREACH(found, f->found)
        found_clear(found);
    free(f->found.items);
    free(f->problem);
    *f = (Findings){ 0 };
}

static bool is_slice(const CgroupNode *n) {
    return n->unit && unit_is_slice(n->unit);
}

static bool is_instance(const CgroupNode *n) {
    return n->within && n->depth == n->within->depth;
}

static bool is_pod(const CgroupNode *n) {
    return is_instance(n) && runtimes[n->within->runtime].has_pods;
}

/* Whether only root can create cgroups in this one. */
static bool is_trusted(const Walk *w, const CgroupNode *n) {
    return n->st.st_uid == w->owner && !(n->st.st_mode & (S_IWGRP | S_IWOTH));
}

static bool holds_only_us(const Walk *w, const CgroupNode *n) {
    _cleanup_free_ char *file = NULL, *pids = NULL, *us = NULL;

    if (streq_ptr(n->unit, "huddled.service"))
        return true;
    if (!streq_ptr(n->path, w->d->tree.own_cgroup) || n->st.st_nlink > 2)
        return false;

    file = xasprintf("%s/cgroup.procs", cgroup_relative(n->path));
    us = xasprintf("%ld", (long) getpid());
    return read_attribute_at(w->d->tree.cgroup_fd, file, &pids) >= 0 && streq(pids, us);
}

/* Why a cgroup cannot be managed although it is opted in, or NULL. */
static const char *refusal(const Walk *w, const CgroupNode *n) {
    if (n->resolution.role == ROLE_REFUSED)
        return n->resolution.problem;
    if (n->resolution.role == ROLE_PARENT)
        return "It has GroupBy=children, but its children belong to a user other than root. Use GroupBy=self.";
    if (streq(n->path, "/init.scope"))
        return "It holds the service manager, which Huddle never moves. Opt in services or slices instead.";
    if (holds_only_us(w, n))
        return "It holds only Huddle itself, which is never moved. Opt in another cgroup.";
    if (!n->unit && !n->delegated && !n->within)
        return "It is not the cgroup of a unit, but systemd owns it and would undo any change. Opt in the unit above "
               "it, or "
               "give that unit Delegate=yes.";
    return NULL;
}

static void note_limit(Walk *w, unsigned limit, const char *what) {
    if (!w->findings.problem)
        w->findings.problem = xasprintf(
            "Huddle reads no more than %u %s, so some groups may be missing; narrow Match= or GroupBy=", limit, what);
}

static Target node_target(const CgroupNode *n) {
    return (Target){ .cgroup = xstrdup(n->path), .unit = xstrdup(n->unit), .id = n->st.st_ino };
}

static bool is_leaf_of_slice(const Walk *w, const CgroupNode *n, const CgroupNode *parent) {
    /* Under the cgroupfs driver, a pod is no slice and its containers are no units. */
    if (n->slice_group > 0 && parent && is_pod(parent) && !parent->unit)
        return true;
    return n->slice_group > 0 && n->unit && unit_is_service_or_scope(n->unit) && n->phase != UNIT_STOPPED &&
           !streq(n->unit, "init.scope") && !holds_only_us(w, n);
}

static void add_leaf(Walk *w, const CgroupNode *n) {
    Found *found = w->findings.found.items;

    assert(found && n->slice_group <= w->findings.found.n);
    VECTOR_PUSH(found[n->slice_group - 1].member.leaves, (Leaf){ .target = node_target(n) });
}

static void add_found(Walk *w, CgroupNode *n) {
    Found f = { .layer.settings = n->resolution.layer.settings };

    if (w->findings.found.n == DISCOVERY_MEMBERS_LIMIT) {
        note_limit(w, DISCOVERY_MEMBERS_LIMIT, "groups");
        return;
    }

    layer_apply(&f.layer, &n->resolution.layer);
    f.member = (Member){
        .target = node_target(n),
        .name = n->unit ? unit_stable_name(n->unit) : xstrdup(n->path),
        .settings = f.layer.settings,
        .annotated = n->annotated,
        .problem = xstrdup(refusal(w, n)),
    };
    if (n->within)
        member_name_after(&f.member, &n->instance, n->within->instance);
    if (!f.member.problem && (is_slice(n) || is_pod(n)))
        n->slice_group = w->findings.found.n + 1;
    else if (!f.member.problem)
        VECTOR_PUSH(f.member.leaves, (Leaf){ .target = node_target(n) });
    VECTOR_PUSH(w->findings.found, f);
}

/* Which settings come from an annotation. An origin names a file and a line, so equal origins mean the same
 * assignment. */
static uint32_t find_annotated(const CgroupNode *n, const Annotation *annotation, const CgroupNode *parent) {
    uint32_t bits = 0;

    for (Setting s = 0; s < N_SETTINGS; s++) {
        const char *origin = n->resolution.layer.origins[s];
        bool own = annotation && streq_ptr(origin, annotation->layer.origins[s]);
        bool inherited =
            parent && (parent->annotated & 1U << s) && streq_ptr(origin, parent->resolution.layer.origins[s]);

        if (origin && (own || inherited))
            bits |= 1U << s;
    }
    return bits;
}

/* A recording has only the path and the group's name. A replay must therefore keep any setting that came otherwise. */
static uint32_t find_unrecorded(const Walk *w, const CgroupNode *n, const Annotation *annotation,
                                const Resolution *above) {
    const Settings *settings = &n->resolution.layer.settings;
    bool alone = settings->together[0] == '\0' && !instance_joins(&n->instance, settings->group_by);
    const Instance recorded = { n->instance.runtime, .name = alone ? n->instance.name : NULL, .labels_known = true };
    _cleanup_(resolution_clear) Resolution replayed =
        resolve_instance(w->d->config, n->path, &recorded, annotation, above);
    uint32_t bits = 0;

    for (Setting s = 0; s < N_SETTINGS; s++)
        if (!streq_ptr(replayed.layer.origins[s], n->resolution.layer.origins[s]))
            bits |= 1U << s;
    return bits;
}

static bool lacks_something(const Walk *w, const CgroupNode *n) {
    const Instance *i = n->within->instance;
    GroupBy group_by = n->resolution.layer.settings.group_by;

    /* A pod's labels tell which workload it belongs to. */
    return !i->name || (!i->labels_known && (w->d->config->matches_labels || runtimes[i->runtime].has_pods ||
                                             group_by == GROUP_BY_POD || group_by == GROUP_BY_COMPOSE));
}

/* Resolves the cgroup again with what its runtime has said, unless that cannot matter. */
static void resolve_within(Walk *w, CgroupNode *n, const Annotation *annotation, const Resolution *above) {
    const Config *config = w->d->config;
    InstanceNode *within = n->within;

    if (n->resolution.role == ROLE_NONE && !config->matches_names[within->runtime] && !config->matches_labels)
        return;

    if (!within->looked_up)
        within->instance = instance_snapshot_get(w->d->instances, within->runtime, within->id, within->cgroup_id);
    within->looked_up = true;
    resolution_clear(&n->resolution);
    if (!within->instance) {
        n->known = false;
        w->findings.waiting = true;
        return;
    }

    n->instance = *within->instance;
    if (!is_instance(n)) {
        n->instance.name = n->instance.workload = NULL;
        n->instance.unreachable = false;
    }
    n->resolution = resolve_instance(config, n->path, &n->instance, annotation, above);
    if (n->resolution.role != ROLE_NONE)
        n->annotated = find_unrecorded(w, n, annotation, above);
    if (lacks_something(w, n))
        instance_snapshot_lacks(w->d->instances, within->runtime);
}

static void resolve(Walk *w, CgroupNode *n, const CgroupNode *parent) {
    const Discovery *d = w->d;
    const Annotation *annotation = NULL;
    const UnitInfo *info = NULL;

    n->known = !parent || parent->known;
    n->delegated = parent ? parent->delegated : !d->tree.systemd;

    if (n->unit && d->units) {
        info = unit_snapshot_get(d->units, n->unit, n->st.st_ino);
        n->known &= info != NULL;
    }
    if (info) {
        annotation = info->annotation;
        n->phase = info->phase;
        n->delegated = info->delegated;
    }

    if (!n->known) {
        w->findings.waiting = true;
        return;
    }

    n->resolution = resolve_cgroup(d->config, n->path, annotation, parent ? &parent->resolution : NULL);
    if (n->within)
        resolve_within(w, n, annotation, parent ? &parent->resolution : NULL);
    n->annotated |= find_annotated(n, annotation, parent);
}

static int visit(Walk *w, CgroupNode *n, const CgroupNode *parent);

static int visit_children(Walk *w, const CgroupNode *n) {
    _cleanup_free_ char *watched = xasprintf("%s/" CGROUP_MOUNT "%s", w->d->tree.root, n->path);
    _cleanup_(closedirp) DIR *dir = NULL;

    watches_add(w->d->watches, watched);
    dir = opendir_at(w->d->tree.cgroup_fd, cgroup_relative(n->path));
    if (!dir)
        return errno == ENOENT || errno == ENODEV || errno == EACCES || errno == ENAMETOOLONG ? 0 : -errno;

    for (const struct dirent *entry; (entry = readdir(dir));) {
        _cleanup_free_ char *path = NULL;
        CgroupNode child = { .depth = n->depth + 1,
                             .slice_group = n->slice_group,
                             .within = n->within,
                             .in_unit = n->in_unit || (n->unit && !is_slice(n)) };
        int r;

        if ((entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN) || streq(entry->d_name, ".") ||
            streq(entry->d_name, ".."))
            continue;
        if (*w->d->canceled)
            return -ECANCELED;
        if (child.depth > DISCOVERY_DEPTH_LIMIT) {
            note_limit(w, DISCOVERY_DEPTH_LIMIT, "levels of cgroups");
            break;
        }
        if (++w->n_cgroups > DISCOVERY_CGROUPS_LIMIT) {
            note_limit(w, DISCOVERY_CGROUPS_LIMIT, "cgroups");
            break;
        }
        if (fstatat(dirfd(dir), entry->d_name, &child.st, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(child.st.st_mode))
            continue;

        path = xasprintf("%s/%s", n->depth > 0 ? n->path : "", entry->d_name);
        child.path = path;
        child.unit = is_slice(n) ? slice_child_unit(entry->d_name) : NULL;
        if (child.unit && unit_is_anchor(child.unit))
            continue;

        r = visit(w, &child, n);
        if (r < 0)
            return r;
    }
    return 0;
}

/* An instance lies in a slice, in a runtime's own tree, or directly in a service that has Delegate=. */
static bool may_hold_named_instance(const Walk *w, const CgroupNode *n) {
    if (n->within || n->in_unit || (n->unit && !is_slice(n) && !n->delegated))
        return false;

    ARRAY_FOREACH(matches, w->d->config->matches_names)
        if (*matches)
            return true;
    return false;
}

static bool looks_below(const Walk *w, const CgroupNode *n) {
    /* Any unit in a slice may have an annotation, or be a leaf. */
    if ((is_slice(n) && w->d->units) || ((is_slice(n) || is_pod(n)) && n->slice_group > 0))
        return true;
    return n->known && (resolve_looks_below(w->d->config, n->path, &n->resolution) || may_hold_named_instance(w, n));
}

static int visit(Walk *w, CgroupNode *n, const CgroupNode *parent) {
    _cleanup_free_ char *id = NULL;
    InstanceNode own = { n->within ? NO_RUNTIME : runtime_of_cgroup(n->path, &id), .cgroup_id = n->st.st_ino,
                         .depth = n->depth };
    Role role;
    int r = 0;

    own.id = id;
    if (own.runtime != NO_RUNTIME)
        n->within = &own;

    resolve(w, n, parent);
    role = n->known ? n->resolution.role : ROLE_NONE;

    /* A stopped unit's cgroup lingers while stray processes do. */
    if (n->phase != UNIT_STOPPED &&
        (role == ROLE_GROUP || role == ROLE_REFUSED || (role == ROLE_PARENT && !is_trusted(w, n))))
        add_found(w, n);
    if (is_leaf_of_slice(w, n, parent))
        add_leaf(w, n);

    if (is_trusted(w, n) && looks_below(w, n))
        r = visit_children(w, n);

    resolution_clear(&n->resolution);
    n->within = NULL;
    return r;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const Found *) a)->member.target.cgroup, ((const Found *) b)->member.target.cgroup);
}

static int compare_leaves(const void *a, const void *b) {
    return strcmp(((const Leaf *) a)->target.cgroup, ((const Leaf *) b)->target.cgroup);
}

int discovery_walk(const Discovery *d, Findings *ret) {
    CgroupNode top = { .path = "/", .unit = d->tree.systemd ? "-.slice" : NULL };
    Walk w = { .d = d };
    int r;

    if (fstat(d->tree.cgroup_fd, &top.st) < 0)
        return -errno;
    w.owner = top.st.st_uid;

    watches_begin(d->watches);
    r = visit(&w, &top, NULL);
    watches_end(d->watches);
    if (r < 0) {
        findings_clear(&w.findings);
        return r;
    }

    if (d->units)
        unit_snapshot_finish(d->units);
    findings_make_names_unique(&w.findings);
    VECTOR_SORT(w.findings.found, compare_paths);
    VECTOR_FOREACH(found, w.findings.found)
        VECTOR_SORT(found->member.leaves, compare_leaves);
    *ret = w.findings;
    return 0;
}
