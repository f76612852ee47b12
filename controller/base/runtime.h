/* Runtimes, and the names and cgroups of their instances: the containers, guests or pods that they run. */
#pragma once

#include "base/macro.h"

typedef enum Runtime {
#define RUNTIME(id, ...) RUNTIME_##id,
#include "base/runtimes.def"
    N_RUNTIMES,
    NO_RUNTIME = N_RUNTIMES,
} Runtime;

typedef struct RuntimeInfo {
    const char *prefix; /* of its instances' names, with the colon */
    const char *title, *nouns;

    /* The paths that its instances have under the systemd and the cgroupfs driver. "*" is any text, and "%" the id. */
    const char *cgroups[6];
    const char *id_characters; /* NULL for any */
    size_t id_min;             /* the length of the shortest id */

    uint64_t refresh_usec; /* how often to look for renamed instances; 0 if a running one cannot be renamed */
    bool free_names;       /* a name may hold blanks and punctuation */
    bool has_pods;         /* a name is NAMESPACE/NAME, and each child of an instance's cgroup is a container */
} RuntimeInfo;

extern const RuntimeInfo runtimes[N_RUNTIMES];

/* The runtime whose prefix a name such as "docker:web" has, or NO_RUNTIME. */
Runtime runtime_of_name(const char *name);

/* The same for what a user has typed, whose prefix may be in any case. */
Runtime runtime_of_typed_name(const char *text);

/* The runtime that would make a cgroup of this path, or NO_RUNTIME. Gives the instance's id, which the caller frees. */
Runtime runtime_of_cgroup(const char *path, char **ret_id);

/* Whether `bare` is `name` without its prefix, or without its prefix and namespace. */
bool name_has_bare_form(const char *name, const char *bare);
