/* Paths of cgroups, as /proc/PID/cgroup gives them: "/", "/system.slice/app.service". */
#pragma once

#include "base/macro.h"

/* Where cgroup v2 is mounted, relative to the root directory. */
#define CGROUP_MOUNT "sys/fs/cgroup"

/* Whether a path is absolute and has no "..", so that it cannot lead out of the mount. */
static inline bool cgroup_path_is_valid(const char *path) {
    return path[0] == '/' && !strstr(path, "/../") && !endswith(path, "/..");
}

/* The parent's path, which the caller frees. NULL for "/". */
static inline char *cgroup_parent(const char *path) {
    const char *slash = strrchr(path, '/');

    if (!slash || streq(path, "/"))
        return NULL;
    return allocated(strndup(path, MAX((size_t) (slash - path), 1)));
}

/* Whether `path` is `top`, or lies below it. */
static inline bool cgroup_is_below(const char *path, const char *top) {
    const char *rest = startswith(path, top);

    return rest && (*rest == '\0' || *rest == '/' || streq(top, "/"));
}

/* "/a/b" as "a/b" and "/" as ".", for use below a descriptor of the mount. */
static inline const char *cgroup_relative(const char *path) {
    return path[1] != '\0' ? path + 1 : ".";
}
