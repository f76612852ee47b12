/* The engine's whole view of a machine, real or modelled. Every call is made from one thread and returns promptly. */
#pragma once

#include "base/json.h"
#include "engine/operation.h"

typedef enum LeafState {
    LEAF_STARTING, /* its unit is not active yet, or systemd has yet to say */
    LEAF_ACTIVE,   /* also while the unit reloads; a cgroup that is no unit's is always active */
    LEAF_STOPPING, /* its unit is on the way down, or about to restart */
} LeafState;

/* A cgroup whose cpuset Huddle writes. A slice has one for each service and scope below it, and is none itself, because
 * a slice's cpuset would outlive the processes that it was meant for. Any other member is its own single leaf. */
typedef struct Leaf {
    Target target;
    LeafState state;
    uint64_t revision; /* while its member is confined: grows when its cpuset, or that of a parent, may have changed */
} Leaf;

/* The further names of a member that a runtime made. Each may be NULL. */
typedef struct MemberNames {
    char *lasting; /* what its replicas and successors are called too; its hold and verdict are kept under this */
    char *cgroup;  /* the name that it has while its runtime gives it none */
    char *joins;   /* the group that GroupBy= puts it in */
    char *prefix;  /* only if the runtime could not be asked: how its real name begins */
} MemberNames;

/* One opted-in cgroup. The host owns it, and may free it only together with a rise of `members_revision`. */
typedef struct Member {
    Target target;
    char *name; /* stays the same across restarts: what its runtime calls it, a unit's name, or else the path */
    MemberNames names;
    Settings settings;  /* never Policy=off, unless `problem` is set */
    uint32_t annotated; /* bit i: an annotation or a label decided row i of settings_table; a replay keeps those */
    char *problem;      /* why it cannot be managed at all, such as a bad annotation or an outer group; or NULL */

    /* Ordered by path. The host may add, remove or move them only together with a rise of `members_revision`. A member
     * with a problem has none. */
    VECTOR(Leaf) leaves;
} Member;

/* The name of the group that it shares with others, or NULL if it is a group by itself. */
static inline const char *member_joins(const Member *m) {
    if (m->problem)
        return NULL;
    return m->settings.together[0] != '\0' ? m->settings.together : m->names.joins;
}

/* How closely the engine wants a member watched. */
typedef struct SampleRequest {
    bool confined; /* Huddle has changed its cpuset: keep Leaf.revision current, and count no pinned load for it */
    bool counted;  /* its events are wanted for the coming interval */
    bool judged;   /* a trial is running or near, so its MetricsURL= is wanted in every interval */
    bool close;    /* it must be read in this very interval, even if other members have to take turns */
    bool waiting;  /* its `pressure` is wanted even where that is costly to find, as without PSI */
} SampleRequest;

/* The engine keeps two kinds of files. */
typedef enum Store {
    STORE_RUNTIME,    /* undo records; a reboot clears them, together with what they would undo */
    STORE_PERSISTENT, /* verdicts and holds */
    N_STORES,
} Store;

typedef struct Host Host;

typedef struct HostCalls {
    /* Brings the fields of Host up to date. Called once an interval, before sample(). */
    void (*refresh)(Host *host, uint64_t now_usec);

    /* What a member did since the last call for it. Called once an interval for each that has no problem. */
    Sample (*sample)(Host *host, Member *member, SampleRequest request, uint64_t now_usec);

    /* Optional: for how many intervals, starting with this one, sample() would only repeat itself unless it is asked
     * for more than `counted`. The engine may leave those calls out. */
    unsigned (*dormant_intervals)(Host *host, Member *member);

    /* Between steps, while a group is confined. read_idle() ends a span and starts the next. idle_cpus() says how many
     * of some CPUs were idle in that span, or NaN. */
    void (*read_idle)(Host *host, uint64_t now_usec);
    double (*idle_cpus)(Host *host, hwloc_const_bitmap_t cpus);

    /* What a member did in that span, without events or progress, and with `pressure` only if `waiting` is set. The
     * figures may be unknown unless the same call was made after the read_idle() before. Leaves sample() unaffected. */
    Sample (*sample_briefly)(Host *host, Member *member, bool waiting, uint64_t now_usec);

    /* Refills `memory`. Called up to ten times a second while a group's memory is bound. */
    int (*read_memory)(Host *host, HostMemory *memory);

    /* Starts an operation. It belongs to the host until the host sets `done`, now or later; if later, it then calls
     * `wake`. OPERATION_ENABLE and OPERATION_PRUNE run in the order of submission. OPERATION_UNBIND waits for no other
     * operation, and nothing slow, such as systemd or a disk, delays reading and writing cpusets. */
    void (*submit)(Host *host, Operation *op);

    /* Small named texts. save() is atomic, and for the persistent store waits for the disk; with NULL it removes, and a
     * missing file is no error. load() fails with -ENOENT for one. */
    int (*save)(Host *host, Store store, const char *name, const char *text);
    int (*load)(Host *host, Store store, const char *name, char **ret);
    int (*list)(Host *host, Store store, Strings *ret);

    /* Optional: an object of further keys for a member's status, or with NULL for the host's. */
    json_t *(*describe)(Host *host, const Member *member, bool detailed);
} HostCalls;

struct Host {
    const HostCalls *calls;

    const char *problem; /* why nothing can be placed here, such as the lack of cgroup v2; or NULL */
    const char *kernel;  /* its release; verdicts lapse with it */
    bool simulated;
    uint64_t epoch_usec;        /* wall-clock time at now_usec == 0 */
    const Topology *topology;   /* NULL only with a problem */
    uint64_t topology_revision; /* grows when `topology` is replaced */
    Signal signal;
    VECTOR(Member *) members;
    uint64_t members_revision; /* grows when one comes or goes, or its name, settings or problem change */

    /* Busy CPUs' worth of threads that are confined, by affinity or cpuset, to each domain of the topology, leaving
     * out those that Huddle has confined. May be some seconds old, and NULL if unknown. Finding it is costly, so the
     * host need do so only while the engine sets `pinned_load_wanted`. */
    const double *pinned_load;
    bool pinned_load_wanted;

    /* What ran outside the members in the last interval. The host need measure it only while the engine sets
     * `rest_wanted`, and leaves it zero if it cannot. */
    OtherWork rest;
    bool rest_wanted;

    /* Set by whoever drives the engine, to call engine_react() soon: an operation is done, or a leaf has changed. */
    void (*wake)(void *userdata);
    void *userdata;
};
