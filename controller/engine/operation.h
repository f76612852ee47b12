/* One step on the host, which may fail or finish later. Each is as simple as a system call or a call to systemd. Their
 * order, and undoing them, are the engine's business, so the real and the simulated host share one protocol. */
#pragma once

#include <stdatomic.h>

#include "policies/snapshot.h"

typedef enum Resource {
    RESOURCE_CPUS,
    RESOURCE_MEMS,
    N_RESOURCES
} Resource;

extern const char *const resource_names[N_RESOURCES];      /* "cpus", "mems" */
extern const char *const resource_nouns[N_RESOURCES];      /* "CPUs", "nodes" */
extern const char *const resource_properties[N_RESOURCES]; /* "AllowedCPUs", "AllowedMemoryNodes" */

typedef struct Target {
    char *cgroup; /* "/app.slice/web.service" */
    char *unit;   /* the system unit whose own cgroup this is, or NULL */
    uint64_t id;  /* the kernel's id of the cgroup: one made again under an old name has a new id */
} Target;

/* What the kernel says about cpuset.cpus or cpuset.mems of one cgroup. No set is NULL. */
typedef struct CpusetState {
    hwloc_bitmap_t file;      /* empty if it is not restricted, is gone, or has no cpuset controller */
    hwloc_bitmap_t effective; /* what its tasks get; empty if it is gone */
    hwloc_bitmap_t inherited; /* what they would get if it were not restricted */
    hwloc_bitmap_t widest;    /* every possible id, online or not, less the CPUs of sibling partitions */
    bool rewritten;           /* somebody else has written the file since Huddle last did; never for a unit */
    bool by_threads;          /* all this describes the cgroups of a guest's threads, which stand in for its own */
} CpusetState;

typedef enum OperationKind {
    /* Fills `alive`, `has_controller` and `cpusets`. Succeeds for a cgroup that is gone. `value` and `expected`
     * are the CPUs that we may have written, now and before, or NULL. */
    OPERATION_READ,
    /* Writes `value` to the file of `resource`. -ESTALE if the file no longer holds `expected`, or is gone; -ENOSPC if
     * the kernel refuses an empty set. Pinned threads keep their affinity as far as the new set allows. With `wide`,
     * the write binds memory, and a guard that outlives the engine first agrees to write `wide` when memory runs
     * short. */
    OPERATION_WRITE,
    /* The same as an OPERATION_WRITE that widens cpuset.mems, but waits for no other operation. */
    OPERATION_UNBIND,
    /* Ends what remains of a confinement to `value` once the file no longer holds it. For CPUs, threads that copied
     * `value` into their own affinity get all CPUs, and helper threads their own affinity; for nodes, the guard lets
     * go. Safe to repeat. */
    OPERATION_CLEAN_UP,

    /* Gives the cgroup the cpuset controller, and has systemd keep that on until OPERATION_PRUNE. Fills `obstacle`
     * instead if that would do harm. For a unit, it also does an OPERATION_READ_UNIT. */
    OPERATION_ENABLE,
    /* Fills `properties` with the unit's AllowedCPUs= and AllowedMemoryNodes=. */
    OPERATION_READ_UNIT,
    /* Takes back OPERATION_ENABLE, also that of an earlier run, for all cgroups but those in `in_use`. Has no target.
     * With `upgrade`, it first undoes the unit properties that version 1 of the undo record describes. */
    OPERATION_PRUNE,

    /* Fills `cpusets`, and `obstacle` if confining the cgroup would do harm, or else `footprint`. Changes nothing. */
    OPERATION_INSPECT,
    /* Fills `obstacle` from the part of that which can change at any time: pins, memory policies, children that allow
     * less than `required`, and rivals. `value` is the CPUs that we have confined it to, or NULL. Only with `thorough`
     * does it walk page tables to find the policies of single mappings, and then it fills `cost_usec`. */
    OPERATION_CHECK,
    /* Fills `footprint`. */
    OPERATION_LOCATE_PAGES,
    /* Moves the cgroup's pages to the nodes in `value`, paced, until done or `cancelled`. Leaves alone pages on nodes
     * without CPUs. */
    OPERATION_MOVE_PAGES,

    /* Durably replaces the file `name` of the persistent store by `text`, or with NULL removes it. Has no target. */
    OPERATION_STORE,
    N_OPERATION_KINDS,
} OperationKind;

typedef struct Operation {
    OperationKind kind;
    Target target;

    /* Arguments, as the kinds above describe them. The operation owns what they point at. */
    Resource resource;
    hwloc_bitmap_t value, expected, wide;
    hwloc_bitmap_t required[N_RESOURCES];
    bool thorough, upgrade;
    bool resize;        /* the OPERATION_WRITE is for spilling, and so no move */
    uint64_t max_bytes; /* OPERATION_MOVE_PAGES moves no more than this */
    Strings in_use;     /* paths of cgroups */
    char *name, *text;
    bool by_threads; /* as in the undo record's entry for the CPUs */
    bool last;       /* no other OPERATION_CLEAN_UP follows in this confinement */
    atomic_bool cancelled;

    /* Results */
    bool done;
    int result;          /* 0 or a negative errno */
    char *error;         /* with a failure: what went wrong, as a clause such as "systemd refused: ..." */
    bool alive;          /* the cgroup exists and has the target's id */
    bool has_controller; /* it has the cpuset files */
    CpusetState cpusets[N_RESOURCES];
    hwloc_bitmap_t properties[N_RESOURCES];
    uint64_t moved_bytes; /* by OPERATION_MOVE_PAGES, also if it failed */
    uint64_t cost_usec;   /* CPU time */
    Footprint footprint;
    char *obstacle; /* a clause with a remedy, such as "thread 812 is pinned to CPU 3; ..." */
} Operation;

/* What messages call a target. */
static inline const char *target_name(const Target *t) {
    return t->unit ? t->unit : t->cgroup;
}

void target_copy(Target *to, const Target *from);
void target_clear(Target *t);

void cpuset_state_clear(CpusetState *c);

/* What the tasks would get if the file held `set`. The caller frees it. */
hwloc_bitmap_t cpuset_state_allowed(const CpusetState *c, hwloc_const_bitmap_t set);

/* `target` may be NULL. */
Operation *operation_new(OperationKind kind, const Target *target);
void operation_free(Operation *op);
DEFINE_CLEANUP(Operation *, operation_free)

/* Why it failed, as a clause. */
static inline const char *operation_error(const Operation *op) {
    return op->error ? op->error : strerror(-op->result);
}

/* Empties *slot and returns its operation if that is done; else NULL. The caller frees it. */
static inline Operation *operation_take_done(Operation **slot) {
    return *slot && (*slot)->done ? TAKE_PTR(*slot) : NULL;
}
