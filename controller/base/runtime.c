#include <fnmatch.h>

#include "base/runtime.h"

#define HEX_DIGITS "0123456789abcdef"

const RuntimeInfo runtimes[N_RUNTIMES] = {
#define RUNTIME(id, reader, ...) [RUNTIME_##id] = { __VA_ARGS__ },
#include "base/runtimes.def"
};

Runtime runtime_of_name(const char *name) {
    Runtime runtime = 0;

    while (runtime < N_RUNTIMES && !startswith(name, runtimes[runtime].prefix))
        runtime++;
    return runtime;
}

Runtime runtime_of_typed_name(const char *text) {
    Runtime runtime = 0;

    while (runtime < N_RUNTIMES && strncasecmp(text, runtimes[runtime].prefix, strlen(runtimes[runtime].prefix)) != 0)
        runtime++;
    return runtime;
}

/* What stands for the "%" of `pattern`, or NULL. It lies in the last component of the path. */
static char *extract_id(const char *pattern, const char *path) {
    const char *mark = strchr(pattern, '%'), *lead = strrchr(pattern, '*') + 1, *start = NULL;
    size_t lead_length = (size_t) (mark - lead);
    _cleanup_free_ char *whole = NULL;
    const char *end;

    if (!endswith(path, mark + 1))
        return NULL;

    end = path + strlen(path) - strlen(mark + 1);
    for (const char *p = strrchr(path, '/'); p && p + lead_length <= end; p++)
        if (strncmp(p, lead, lead_length) == 0)
            start = p + lead_length;
    if (!start)
        return NULL;

    whole = xasprintf("%.*s*", (int) (mark - pattern), pattern);
    return fnmatch(whole, path, FNM_NOESCAPE) == 0 ? allocated(strndup(start, (size_t) (end - start))) : NULL;
}

static Runtime match_runtime(Runtime runtime, const char *path, char **ret_id) {
    const RuntimeInfo *info = &runtimes[runtime];

    ARRAY_FOREACH(pattern, info->cgroups) {
        _cleanup_free_ char *id = *pattern ? extract_id(*pattern, path) : NULL;

        if (!id || strlen(id) < info->id_min)
            continue;

        /* A dash in a slice's name would start a child slice, so an id's dashes become underscores there. */
        for (char *p = id; endswith(*pattern, ".slice") && (p = strchr(p, '_'));)
            *p = '-';
        if (!info->id_characters || id[strspn(id, info->id_characters)] == '\0') {
            *ret_id = TAKE_PTR(id);
            return runtime;
        }
    }
    return NO_RUNTIME;
}

Runtime runtime_of_cgroup(const char *path, char **ret_id) {
    Runtime found = NO_RUNTIME;

    for (Runtime runtime = 0; runtime < N_RUNTIMES && found == NO_RUNTIME; runtime++)
        found = match_runtime(runtime, path, ret_id);
    return found;
}

bool name_has_bare_form(const char *name, const char *bare) {
    const char *colon = strchr(name, ':'), *slash = colon ? strchr(colon, '/') : NULL;

    return (colon && streq(colon + 1, bare)) || (slash && streq(slash + 1, bare));
}
