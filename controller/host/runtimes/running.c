#include <fcntl.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/text.h"
#include "base/unit-name.h"
#include "host/runtimes/ask.h"
#include "host/runtimes/running.h"

#define DEPTH_LIMIT 16U

/* Looks where discovery does: anywhere outside services and scopes, and one level into those. */
static void scan(Running *r, const char *root, const char *path, unsigned levels, Runtime only) {
    _cleanup_free_ char *directory = xasprintf("%s/" CGROUP_MOUNT "%s", root, path);
    _cleanup_(closedirp) DIR *dir = levels > 0 ? opendir_at(AT_FDCWD, directory) : NULL;

    for (const struct dirent *d; dir && (d = readdir(dir));) {
        _cleanup_free_ char *child = NULL, *id = NULL;
        Runtime runtime;

        if (d->d_type != DT_DIR || d->d_name[0] == '.')
            continue;

        child = xasprintf("%s/%s", path, d->d_name);
        runtime = runtime_of_cgroup(child, &id);
        if (runtime == NO_RUNTIME)
            scan(r, root, child, unit_is_service_or_scope(d->d_name) ? MIN(levels - 1, 1) : levels - 1, only);
        else if (only == NO_RUNTIME || only == runtime)
            VECTOR_PUSH(r->all, (RunningInstance){ TAKE_PTR(child), TAKE_PTR(id), .runtime = runtime });
    }
}

Running running_find(const char *root, Runtime only) {
    Running r = { 0 };

    scan(&r, root, "", DEPTH_LIMIT, only);
    VECTOR_FOREACH(found, r.all) {
        if (!r.listings[found->runtime])
            r.listings[found->runtime] = runtime_ask(*root ? root : "/", found->runtime, -1);
        found->instance = listing_find(r.listings[found->runtime], found->id);
    }
    return r;
}

void running_clear(Running *r) {
    VECTOR_FOREACH(found, r->all) {
        free(found->cgroup);
        free(found->id);
    }
    free(r->all.items);
    ARRAY_FOREACH(listing, r->listings)
        listing_free(*listing);
    *r = (Running){ 0 };
}

static bool is_called(const char *own, const char *name) {
    _cleanup_free_ char *printed = own ? text_escape(own) : NULL, *typed = text_escape(name);

    return printed &&
           (runtime_of_name(name) == NO_RUNTIME ? name_has_bare_form(printed, typed) : streq(printed, typed));
}

int running_lookup(const Running *r, const char *name, const RunningInstance **ret, char **ret_error) {
    const RunningInstance *first = NULL;

    VECTOR_FOREACH(found, r->all) {
        const Instance *i = found->instance;

        if (!i || !(is_called(i->name, name) || is_called(i->workload, name)))
            continue;
        if (!first)
            first = found;
        else if (!streq(i->workload ?: i->name, first->instance->workload ?: first->instance->name))
            return error_set(ret_error, -ENOTUNIQ, "%s could be %s or %s. Give the whole name.", name,
                             first->instance->name, i->name);
    }

    *ret = first;
    return 0;
}
