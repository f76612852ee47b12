#include <fcntl.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/text.h"
#include "base/unit-name.h"
#include "client/opt-in/candidate.h"
#include "config/glob.h"
#include "config/value.h"
#include "host/runtimes/running.h"

#define SUGGESTIONS_MAX 3U

/* Units that only start the work, which then runs elsewhere. */
static const struct {
    const char *unit, *work, *arguments;
} launchers[] = {
    { "docker.service", "containers", "'docker:*'" },
    { "containerd.service", "containers", "'docker:*', or on Kubernetes 'pod:*'" },
    { "crio.service", "containers", "'pod:*'" },
    { "kubelet.service", "containers", "'pod:*'" },
    { "podman.service", "containers", "'podman:*'" },
    { "libvirtd.service", "guests", "'libvirt:*'" },
    { "virtchd.service", "guests", "'libvirt:*'" },
    { "virtlxcd.service", "guests", "'libvirt:*'" },
    { "virtqemud.service", "guests", "'libvirt:*'" },
};

void candidate_clear(Candidate *c) {
    free(c->name);
    free(c->cgroup);
    instance_clear(&c->instance);
    free(c->problem);
    free(c->namesake);
    *c = (Candidate){ 0 };
}

static bool has_cgroup(const char *unit) {
    return unit_is_service_or_scope(unit) || unit_is_slice(unit);
}

/* systemd puts a "_" before a name that could clash with one of the kernel's files. */
static const char *escape_prefix(const char *unit) {
    static const char *const controllers[] = { "cpu", "cpuacct", "cpuset", "io", "blkio", "memory", "devices", "pids" };
    _cleanup_free_ char *stem = allocated(strndup(unit, (size_t) (strrchr(unit, '.') - unit)));

    if (*unit == '_' || *unit == '.' || startswith(unit, "cgroup."))
        return "_";
    return name_lookup(controllers, ELEMENTSOF(controllers), stem) >= 0 ? "_" : "";
}

/* a-b.slice lies in a.slice. The root is "" here. */
static char *slice_path(const char *slice) {
    _cleanup_free_ char *parent = NULL, *above = NULL;
    const char *dash = strrchr(slice, '-');

    if (streq(slice, "-.slice"))
        return xstrdup("");
    parent = dash ? xasprintf("%.*s.slice", (int) (dash - slice), slice) : xstrdup("-.slice");
    above = slice_path(parent);
    return xasprintf("%s/%s%s", above, escape_prefix(slice), slice);
}

char *unit_cgroup_path(const char *unit, const char *slice) {
    _cleanup_free_ char *above = NULL;

    if (unit_is_slice(unit))
        return streq(unit, "-.slice") ? xstrdup("/") : slice_path(unit);
    above = slice_path(slice && *slice != '\0' ? slice : "system.slice");
    return xasprintf("%s/%s%s", above, escape_prefix(unit), unit);
}

const char *unit_of_cgroup_path(const char *path) {
    const char *name = path + 1;

    if (*name == '\0')
        return "-.slice";
    for (const char *slash; (slash = strchr(name, '/')); name = slash + 1)
        if (slash - name < 6 || !startswith(slash - 6, ".slice"))
            return NULL;
    return has_cgroup(name) && !strpbrk(path, "*?[") ? name + (*name == '_') : NULL;
}

static int find_unit(Systemd *systemd, Candidate *c, char **ret_error) {
    _cleanup_free_ char *id = NULL, *state = NULL, *slice = NULL, *cgroup = NULL;
    const Property properties[] = {
        { "Id", PROPERTY_STRING, &id, true },
        { "LoadState", PROPERTY_STRING, &state, true },
        { "Slice", PROPERTY_STRING, &slice, false },
        { "ControlGroup", PROPERTY_STRING, &cgroup, false },
    };
    int r;

    if (!has_cgroup(c->name))
        return error_set(ret_error, -EINVAL, "%s is not a service, scope or slice.", c->name);
    if (strpbrk(c->name, "*?[/"))
        return error_set(
            ret_error, -EINVAL,
            "%s is not a unit's name. Give a glob as a cgroup's path, as in '/system.slice/app-*.service'.", c->name);
    if (!systemd)
        return error_set(ret_error, -ENOENT, "This host has no systemd. Name a cgroup by its path, as in /batch/one.");
    if (strstr(c->name, "@."))
        return 0;

    r = systemd_get(systemd, c->name, properties, ELEMENTSOF(properties), ret_error);
    if (r < 0)
        return error_set(ret_error, r, "Cannot look up %s: %s.", c->name, *ret_error);

    if (id)
        string_replace(&c->name, TAKE_PTR(id));
    if (cgroup && *cgroup != '\0')
        c->cgroup = TAKE_PTR(cgroup);
    else if (!streq_ptr(state, "not-found"))
        c->cgroup = unit_cgroup_path(c->name, slice);
    return 0;
}

int candidate_find(Systemd *systemd, const char *argument, Candidate *ret, char **ret_error) {
    _cleanup_(candidate_clear) Candidate c = { 0 };
    int r;

    if (*argument == '/') {
        r = glob_parse(argument, &c.cgroup, ret_error);
        if (r < 0)
            return r;
        c.name = xstrdup(unit_of_cgroup_path(c.cgroup) ?: c.cgroup);
        c.is_glob = strpbrk(c.cgroup, "*?[") != NULL;
    } else {
        c.name = unit_name_complete(argument);
        r = find_unit(systemd, &c, ret_error);
        if (r < 0)
            return r;
    }

    *ret = (Candidate){ TAKE_PTR(c.name), TAKE_PTR(c.cgroup), .is_glob = c.is_glob };
    return 0;
}

/* A pod's own name would end with it, so the candidate is its workload. */
static Candidate running_candidate(const RunningInstance *found) {
    return (Candidate){
        .name = glob_escape(found->instance->workload ?: found->instance->name),
        .cgroup = xstrdup(found->cgroup),
        .is_instance = true,
        .instance = instance_copy(found->instance),
    };
}

static int find_prefixed(const char *root, const char *argument, Candidate *ret, char **ret_error) {
    _cleanup_(running_clear) Running running = { 0 };
    const RunningInstance *found = NULL;
    _cleanup_free_ char *glob = NULL;
    const Listing *listing;
    Runtime runtime;
    int r;

    r = glob_parse(argument, &glob, ret_error);
    if (r < 0)
        return r;

    runtime = runtime_of_name(glob);
    running = running_find(root, runtime);
    r = running_lookup(&running, glob, &found, ret_error);
    if (r < 0)
        return r;
    if (found) {
        *ret = running_candidate(found);
        return 0;
    }

    listing = running.listings[runtime];
    *ret = (Candidate){
        .name = xstrdup(glob),
        .is_glob = strpbrk(glob, "*?[") != NULL,
        .is_instance = true,
        .instance = { runtime, .name = xstrdup(glob), .labels_known = true },
        .problem = listing ? xstrdup(listing->problem) : NULL,
    };
    return 0;
}

static bool is_populated(const char *cgroup_root, const char *path) {
    _cleanup_free_ char *file = xasprintf("%s%s/cgroup.events", cgroup_root, path), *text = NULL;
    uint64_t populated = 0;

    return read_attribute_at(AT_FDCWD, file, &text) >= 0 && keyed_value(text, "populated", &populated) >= 0 &&
           populated > 0;
}

int candidate_find_any(const char *root, Systemd *systemd, const char *argument, Candidate *ret, char **ret_error) {
    _cleanup_free_ char *cgroup_root = xasprintf("%s/" CGROUP_MOUNT, root);
    _cleanup_(running_clear) Running running = { 0 };
    const RunningInstance *found = NULL;
    int as_unit, r;

    if (runtime_of_typed_name(argument) != NO_RUNTIME)
        return find_prefixed(root, argument, ret, ret_error);

    as_unit = candidate_find(systemd, argument, ret, ret_error);
    if (*argument == '/' || (ret->cgroup && is_populated(cgroup_root, ret->cgroup)))
        return as_unit;

    running = running_find(root, NO_RUNTIME);
    r = running_lookup(&running, argument, &found, ret_error);
    if (ret->cgroup) {
        ret->namesake = found ? xstrdup(found->instance->name) : NULL;
        return 0;
    }
    if (!found)
        return r < 0 ? r : as_unit;

    candidate_clear(ret);
    *ret = running_candidate(found);
    return 0;
}

/* `instance` is for the path itself, and may be NULL. */
static int resolve_path(const char *path, const Instance *instance, Systemd *systemd, const Config *config,
                        Resolution *ret, char **ret_error) {
    _cleanup_(resolution_clear) Resolution parent = { 0 };
    _cleanup_(annotation_freep) Annotation *annotation = NULL;
    _cleanup_(strings_clear) Strings files = { 0 };
    const char *unit = unit_of_cgroup_path(path);
    int r;

    if (!streq(path, "/")) {
        _cleanup_free_ char *above = cgroup_parent(path);

        r = resolve_path(above, NULL, systemd, config, &parent, ret_error);
        if (r < 0)
            return r;
    }

    if (systemd && unit) {
        r = systemd_unit_files(systemd, unit, &files, ret_error);
        if (r < 0)
            return error_set(ret_error, r, "Cannot list the files of %s: %s.", unit, *ret_error);
    }
    annotation = annotation_load(&files);
    *ret = resolve_instance(config, path, instance, annotation, &parent);
    return 0;
}

int candidate_resolve(const Candidate *c, Systemd *systemd, const Config *config, Resolution *ret, char **ret_error) {
    if (c->cgroup)
        return resolve_path(c->cgroup, c->is_instance ? &c->instance : NULL, systemd, config, ret, ret_error);

    /* Where an instance will run is unknown, so only sections that name it can be found. */
    *ret = resolve_instance(config, c->name, &c->instance, NULL, NULL);
    return 0;
}

/* postgresql@15-main.service resembles postgresql.service, and so does a misspelling. */
static bool resembles(const char *unit, const char *name) {
    _cleanup_free_ char *stem = allocated(strndup(name, strcspn(name, "@.")));

    if (unit_is_slice(unit) != unit_is_slice(name))
        return startswith(unit, stem) && streq(unit + strlen(stem), strrchr(unit, '.'));
    return (strlen(stem) >= 3 && strcasestr(unit, stem)) || spelling_distance(unit, name) <= MIN(2, strlen(stem) / 3);
}

static void find_lookalikes(const char *cgroup_root, const char *path, const char *name, Strings *found) {
    _cleanup_free_ char *directory = xasprintf("%s%s", cgroup_root, path);
    _cleanup_(closedirp) DIR *dir = opendir_at(AT_FDCWD, directory);

    for (struct dirent *d; dir && (d = readdir(dir));) {
        _cleanup_free_ char *child = xasprintf("%s/%s", path, d->d_name);
        const char *unit = unit_of_cgroup_path(child);

        if (!unit || !is_populated(cgroup_root, child))
            continue;
        if (resembles(unit, name))
            VECTOR_PUSH(*found, xstrdup(unit));
        if (unit_is_slice(unit))
            find_lookalikes(cgroup_root, child, name, found);
    }
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(char *const *) a, *(char *const *) b);
}

char *candidate_warning(const Candidate *c, const char *cgroup_root) {
    _cleanup_(strings_clear) Strings found = { 0 };
    char *text;

    if (c->is_instance && !c->cgroup && c->problem && !c->is_glob)
        return xasprintf("%s was not found, and its runtime could not be asked: %s.", c->name, c->problem);
    if (c->is_instance)
        return c->cgroup || c->is_glob ? NULL : xasprintf("%s is not running at present.", c->name);
    if (c->namesake)
        return xasprintf("%s holds no processes at present. Did you mean %s?", c->name, c->namesake);

    ARRAY_FOREACH(l, launchers)
        if (c->cgroup && streq(c->name, l->unit))
            return xasprintf(
                "%s holds no %s, since they run in cgroups of their own. For those, run: huddlectl manage %s", c->name,
                l->work, l->arguments);
    if (c->is_glob || (c->cgroup && (streq(c->cgroup, "/") || is_populated(cgroup_root, c->cgroup))))
        return NULL;

    text = xasprintf("%s %s.", c->name,
                     c->cgroup               ? "holds no processes at present"
                     : strstr(c->name, "@.") ? "is a template, not a unit"
                                             : "does not exist");
    if (*c->name != '/')
        find_lookalikes(cgroup_root, "", c->name, &found);
    VECTOR_SORT(found, compare_strings);
    for (size_t i = 0, n = MIN(found.n, SUGGESTIONS_MAX); i < n; i++)
        string_replace(&text, xasprintf("%s %s %s%s", text, i == 0 ? "Did you mean" : "or", found.items[i],
                                        i + 1 == n ? "?" : ""));
    return text;
}
