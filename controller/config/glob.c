#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "base/cgroup-path.h"
#include "base/runtime.h"
#include "base/unit-name.h"
#include "config/blank.h"
#include "config/glob.h"

/* Both globs and paths are walked as pointers to the slash before a component, or to the end. */
static const char *next_component(const char *p) {
    return strchrnul(p + 1, '/');
}

static bool is_globstar(const char *glob) {
    return startswith(glob, "/**") && next_component(glob) == glob + 3;
}

static bool copy_component(const char *p, char buffer[static NAME_MAX + 1]) {
    size_t n = (size_t) (next_component(p) - p) - 1;

    if (n > NAME_MAX)
        return false;
    memcpy(buffer, p + 1, n);
    buffer[n] = '\0';
    return true;
}

static bool component_matches(const char *glob, const char *path) {
    char pattern[NAME_MAX + 1], name[NAME_MAX + 1];

    return copy_component(glob, pattern) && copy_component(path, name) && fnmatch(pattern, name, FNM_NOESCAPE) == 0;
}

/* The root has no components. */
static const char *components(const char *path) {
    return streq(path, "/") ? "" : path;
}

bool glob_matches(const char *glob, const char *path) {
    const char *retry_glob = NULL, *retry_path = NULL;

    if (*glob != '/' || *path != '/')
        return *glob != '/' && fnmatch(glob, path, FNM_NOESCAPE | FNM_PATHNAME) == 0;

    /* Only the last "**" is ever tried again, so many of them cost no more than one. */
    for (glob = components(glob), path = components(path); *path != '\0';)
        if (is_globstar(glob)) {
            retry_glob = glob = next_component(glob);
            retry_path = path;
        } else if (*glob != '\0' && component_matches(glob, path)) {
            glob = next_component(glob);
            path = next_component(path);
        } else if (retry_glob) {
            glob = retry_glob;
            path = retry_path = next_component(retry_path);
        } else
            return false;

    /* A last "**" means what is below, and not the directory itself. */
    return *glob == '\0';
}

bool glob_reaches_below(const char *glob, const char *path) {
    if (*glob != '/')
        return false;

    for (glob = components(glob), path = components(path); *glob != '\0';) {
        if (is_globstar(glob) || *path == '\0')
            return true;
        if (!component_matches(glob, path))
            return false;
        glob = next_component(glob);
        path = next_component(path);
    }
    return false;
}

/* Catches several globs on one line, such as "a.service, b.service". A cgroup that really has such a name can still be
 * matched, by putting the separator in brackets: "[,]". */
static bool looks_like_list(const char *name) {
    static const char *const suffixes[] = { ".service", ".slice", ".scope" };

    ARRAY_FOREACH(suffix, suffixes) {
        const char *found = strstr(name, *suffix);

        if (found && strspn(found + strlen(*suffix), " \t,;:|") > 0)
            return true;
    }
    return strchr(" \t,;", name[strlen(name) - 1]) || (strchr(name, '{') && strchr(name, ','));
}

static int check_component(const char *text, const char *p, char **ret_error) {
    char name[NAME_MAX + 1];

    if (!copy_component(p, name))
        return error_set(ret_error, -EINVAL, "\"%.64s...\" has a component longer than %d bytes.", text, NAME_MAX);
    if (streq(name, ".") || streq(name, ".."))
        return error_set(ret_error, -EINVAL, "\"%.64s\" has a \"%s\" in it. Write the plain path.", text, name);
    if (strchr(name, '#') && !strstr(name, "[#]"))
        return error_set(ret_error, -EINVAL,
                         "\"%.64s\" has a \"#\". A comment needs a blank before it, outside any quotes. To match the "
                         "character itself, write [#].",
                         text);
    if (looks_like_list(name))
        return error_set(ret_error, -EINVAL, "\"%.64s\" looks like a list. Repeat the key, with one glob on each line.",
                         text);
    if (strstr(name, "**") && !streq(name, "**"))
        return error_set(ret_error, -EINVAL, "In \"%.64s\", \"**\" must stand alone between slashes.", text);
    return 0;
}

static bool has_second_name(const char *pattern) {
    for (const char *p = pattern; (p = strpbrk(p, " \t,;|"));)
        if (runtime_of_name(++p) != NO_RUNTIME || *p == '/')
            return true;
    return false;
}

/* `pattern` is what follows the prefix. */
static int parse_name(const RuntimeInfo *info, const char *pattern, char **ret, char **ret_error) {
    _cleanup_free_ char *copy = xstrdup(pattern);
    const char *name = blank_trim(copy), *slash = strchr(name, '/');

    if (info->has_pods && streq(name, "*"))
        slash = (name = "*/*") + 1;

    if (info->free_names ? has_second_name(name) : strpbrk(name, " \t,;:|{#") != NULL)
        return error_set(ret_error, -EINVAL,
                         "\"%s%.64s\" is not one name. Repeat the key, with one name or glob on each line.",
                         info->prefix, name);
    if (info->has_pods && (!slash || slash == name || slash[1] == '\0' || slash != strrchr(name, '/')))
        return error_set(ret_error, -EINVAL, "\"%s%.64s\" is not %sNAMESPACE/NAME. Either part may be \"*\".",
                         info->prefix, name, info->prefix);
    if (!info->has_pods && (slash || *name == '\0'))
        return error_set(ret_error, -EINVAL, "\"%s%.64s\" is not %sNAME, which has no slash. For all %s, write %s*.",
                         info->prefix, name, info->prefix, info->nouns, info->prefix);

    *ret = xasprintf("%s%s", info->prefix, name);
    return 0;
}

static int refuse_relative(const char *text, char **ret_error) {
    _cleanup_free_ char *prefixes = xstrdup("");

    ARRAY_FOREACH(info, runtimes)
        string_replace(&prefixes, xasprintf("%s%s%s", prefixes, *prefixes ? ", " : "", info->prefix));
    if (strchr(text, ':') && !unit_section(text))
        return error_set(ret_error, -EINVAL, "\"%.64s\" is not a cgroup's path, and has none of the prefixes %s", text,
                         prefixes);
    return error_set(ret_error, -EINVAL,
                     "\"%.64s\" is not a cgroup's path, which starts with \"/\". Did you mean /%s%.64s?", text,
                     strchr(text, '/') || unit_is_slice(text) ? "" : "system.slice/", text);
}

char *glob_escape(const char *name) {
    char *glob = xcalloc(3 * strlen(name) + 1, 1), *end = glob;

    for (; *name; name++)
        end += sprintf(end, strchr("*?[", *name) ? "[%c]" : "%c", *name);
    return glob;
}

int glob_parse(const char *text, char **ret, char **ret_error) {
    Runtime runtime = runtime_of_typed_name(text);
    _cleanup_free_ char *glob = NULL;
    const char *rest;
    size_t n = 0;

    if (strlen(text) >= PATH_MAX)
        return error_set(ret_error, -EINVAL, "\"%.64s...\" is longer than %d bytes.", text, PATH_MAX - 1);
    if (runtime != NO_RUNTIME)
        return parse_name(&runtimes[runtime], text + strlen(runtimes[runtime].prefix), ret, ret_error);
    if (*text != '/')
        return refuse_relative(text, ret_error);

    glob = xcalloc(strlen(text) + 1, 1);
    for (const char *p = text; *p; p++)
        if (*p != '/' || (p[1] != '/' && p[1] != '\0'))
            glob[n++] = *p;

    rest = startswith(glob, "/" CGROUP_MOUNT);
    if (rest && (*rest == '/' || *rest == '\0'))
        return error_set(ret_error, -EINVAL,
                         "Paths start below /" CGROUP_MOUNT ", so leave that out. Did you mean %.64s?",
                         *rest != '\0' ? rest : "/");

    for (const char *p = glob; *p; p = next_component(p)) {
        int r = check_component(text, p, ret_error);

        if (r < 0)
            return r;
    }

    *ret = n > 0 ? TAKE_PTR(glob) : xstrdup("/");
    return 0;
}
