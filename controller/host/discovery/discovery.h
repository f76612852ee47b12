/* One walk of the cgroup tree, which finds the cgroups that are opted in. */
#pragma once

#include <stdatomic.h>

#include "config/config.h"
#include "engine/host.h"
#include "host/discovery/watches.h"
#include "host/systemd/units.h"

#define DISCOVERY_DEPTH_LIMIT 32U
#define DISCOVERY_MEMBERS_LIMIT 20000U
#define DISCOVERY_CGROUPS_LIMIT 200000U

typedef struct Found {
    Member member; /* its name, as printed, is no other's; its leaves have only their targets */
    Layer layer;
} Found;

void found_clear(Found *f);

/* What stays the same from one walk to the next. */
typedef struct CgroupTree {
    const char *root;
    int cgroup_fd;
    bool systemd;           /* it runs, so it owns the tree */
    const char *own_cgroup; /* or NULL */
} CgroupTree;

typedef struct Discovery {
    CgroupTree tree;
    const Config *config;
    UnitSnapshot *units; /* NULL to go by the configuration alone */
    Watches *watches;
    const atomic_bool *canceled; /* another thread sets it to end the walk with -ECANCELED */
} Discovery;

typedef struct Findings {
    VECTOR(Found) found; /* by path */
    bool waiting;        /* for a unit's facts, so more may follow */
    char *problem;       /* a clause about a limit that was reached, or NULL */
} Findings;

void findings_clear(Findings *f);

/* Fails, rather than leave something out, if a directory that exists cannot be read. */
int discovery_walk(const Discovery *d, Findings *ret);
