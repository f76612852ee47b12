/* The instances that run now, for commands that ask the runtimes themselves. */
#pragma once

#include "host/runtimes/listing.h"

typedef struct RunningInstance {
    char *cgroup;
    char *id;
    Runtime runtime;
    const Instance *instance; /* NULL if the runtime has not named it */
} RunningInstance;

typedef struct Running {
    VECTOR(RunningInstance) all;
    Listing *listings[N_RUNTIMES]; /* NULL for a runtime that was not asked, since it has no cgroups */
} Running;

/* Blocks while it asks. `root` is the root directory. Looks at one runtime, or with NO_RUNTIME at all. */
Running running_find(const char *root, Runtime only);
void running_clear(Running *r);

/* Finds an instance by its name or its workload's, with or without the prefix, and as it is or as it is printed. Gives
 * NULL if there is none, and fails with -ENOTUNIQ if the name fits several that are not replicas. */
int running_lookup(const Running *r, const char *name, const RunningInstance **ret, char **ret_error);
