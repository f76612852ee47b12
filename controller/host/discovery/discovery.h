/* One walk of the cgroup tree, which finds the cgroups that are opted in. */
#pragma once

#include <stdatomic.h>

#include "config/config.h"
#include "engine/host.h"
#include "host/discovery/watches.h"
#include "host/runtimes/instance-cache.h"
#include "host/systemd/units.h"

/* A walk goes no further than this, and reports in Findings.problem when it had to stop. */
#define DISCOVERY_DEPTH_LIMIT 32U
#define DISCOVERY_MEMBERS_LIMIT 20000U
#define DISCOVERY_CGROUPS_LIMIT 200000U

/* One cgroup that is opted in. */
typedef struct Found {
    Member member; /* has a name that prints like no other; of its leaves only the targets are set */
    Layer layer;   /* its settings, and where each comes from */
} Found;

void found_clear(Found *f);

/* What stays the same from one walk to the next. */
typedef struct CgroupTree {
    const char *root;       /* the root directory, which is "/" except in tests */
    int cgroup_fd;          /* the cgroup mount */
    bool systemd;           /* systemd runs, and so owns the tree */
    const char *own_cgroup; /* the cgroup that huddled runs in, or NULL */
} CgroupTree;

typedef struct Discovery {
    CgroupTree tree;
    const Config *config;
    UnitSnapshot *units;         /* NULL to go by the configuration alone */
    InstanceSnapshot *instances; /* the names and labels that runtimes have given */
    Watches *watches;            /* gets a watch for each directory that is read */
    const atomic_bool *canceled; /* another thread sets it to end the walk with -ECANCELED */
} Discovery;

typedef struct Findings {
    VECTOR(Found) found; /* sorted by path */
    bool waiting;        /* systemd or a runtime has yet to be asked, so more groups may follow */
    char *problem;       /* a clause about a limit that was reached, or NULL */
} Findings;

void findings_clear(Findings *f);

/* Fails, rather than leave something out, if a directory that exists cannot be read. */
int discovery_walk(const Discovery *d, Findings *ret);
