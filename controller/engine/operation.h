/* One step on the host, which may fail or finish later. Their order, and undoing them, are the engine's business. */
#pragma once

#include <stdatomic.h>

#include "policies/snapshot.h"

typedef enum Resource {
    RESOURCE_CPUS,
    RESOURCE_MEMS,
    N_RESOURCES
} Resource;

extern const char *const resource_names[N_RESOURCES]; /* "cpus", "mems" */

typedef struct Target {
    char *cgroup; /* "/app.slice" */
    char *unit;   /* the system unit whose own cgroup this is; NULL if its files are ours to write */
    uint64_t id;  /* the kernel's id of the cgroup: one made again under an old name has a new id */
} Target;

/* Who says what about cpuset.cpus or cpuset.mems. No set is NULL. An empty set means "not restricted".
 *
 * A unit's "override" is the drop-in that setting a runtime property writes: 50-AllowedCPUs.conf or
 * 50-AllowedMemoryNodes.conf. The administrator's `set-property --runtime` writes the same file, so ours is stamped. */
typedef struct CpusetState {
    hwloc_bitmap_t live;      /* the unit's property, or without a unit the cgroup's file */
    hwloc_bitmap_t declared;  /* what the unit's files give, with Operation.saved in place of an override of ours */
    char *override;           /* its text; NULL if there is none */
    bool override_ours;       /* it is stamped */
    hwloc_bitmap_t file;      /* the cgroup's file; empty if the cgroup is gone or has no cpuset controller */
    hwloc_bitmap_t effective; /* what its tasks get */
    hwloc_bitmap_t inherited; /* what they would get if it were not restricted */
    hwloc_bitmap_t widest;    /* every possible id, online or not, less the CPUs of sibling partitions */
} CpusetState;

typedef enum OperationKind {
    /* Fills `controls` and `alive`. Succeeds for a unit or cgroup that is gone. An unstamped override that gives
     * exactly `pending` is a write of ours that was cut short: this stamps it first. Otherwise it changes nothing. */
    OPERATION_READ,
    /* Fills `footprint`, or `obstacle` if confining the group would do harm. Changes nothing. With `placed`, only
     * looks where the pages are. */
    OPERATION_INSPECT,
    /* Sets `resource` to `value` and fills `effective` by reading it back, empty if the cgroup is gone. For a unit
     * it sets the runtime property and stamps the override, whether or not the unit runs. Otherwise it writes the
     * file, if the cgroup still has the same id. A unit or cgroup that is gone is no error, and nor is the kernel's
     * refusal of an empty set. Threads that had an affinity of their own, bystanders too, keep it. */
    OPERATION_SET,
    /* Makes the override of `resource` hold `saved[resource]`, or with NULL removes it and its directory if empty. */
    OPERATION_PUT_OVERRIDE,
    /* Moves the group's pages to the nodes in `value`, paced, until done or `cancelled`. Leaves alone pages on nodes
     * without CPUs. */
    OPERATION_MOVE_PAGES,
    /* Writes `value`, a wider set, straight to cpuset.mems. An OOM kill will not wait for systemd. */
    OPERATION_UNBIND,
    N_OPERATION_KINDS,
} OperationKind;

typedef struct Operation {
    OperationKind kind;
    Target target;

    /* Arguments */
    Resource resource;
    hwloc_bitmap_t value;
    hwloc_bitmap_t pending[N_RESOURCES]; /* may be NULL */
    char *saved[N_RESOURCES];            /* the administrator's override from before ours, or NULL */
    bool placed;
    uint64_t max_bytes; /* OPERATION_MOVE_PAGES moves no more than this */
    atomic_bool cancelled;

    /* Results */
    bool done;
    int result;  /* 0 or a negative errno */
    char *error; /* with a failure: what went wrong, as a clause such as "systemd refused: ..." */
    bool alive;  /* the cgroup exists and has the target's id */
    CpusetState cpusets[N_RESOURCES];
    hwloc_bitmap_t effective;
    uint64_t moved_bytes; /* by OPERATION_MOVE_PAGES, also if it failed */
    Footprint footprint;
    char *obstacle; /* a clause such as "thread 812 is pinned to CPU 3" */
} Operation;

/* What our changes stick to: a unit's properties outlive its cgroup. */
static inline const char *target_key(const Target *t) {
    return t->unit ? t->unit : t->cgroup;
}

void target_copy(Target *to, const Target *from);
void target_clear(Target *t);
void cpuset_state_clear(CpusetState *c);

Operation *operation_new(OperationKind kind, const Target *target);
void operation_free(Operation *op);
DEFINE_CLEANUP(Operation *, operation_free)
