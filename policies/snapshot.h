/* Everything that the policies may know at one moment. A recording is a series of these. */
#pragma once

#include "policies/sample.h"
#include "policies/topology.h"

/* How much of a group's memory lies on one node. */
typedef struct NodeShare {
    unsigned node;
    uint64_t mapped_bytes; /* ordinary pages in its page tables, which can be moved */
    uint64_t fixed_bytes;  /* huge pages and pages pinned for a device, which cannot */
} NodeShare;

typedef struct Footprint {
    VECTOR(NodeShare) nodes;
    bool huge_pages; /* the group maps hugetlb memory, whether or not it has been touched */
} Footprint;

/* Returns the entry for a node, after adding an empty one if there was none. */
static inline NodeShare *footprint_share(Footprint *f, unsigned node) {
    VECTOR_FOREACH(share, f->nodes)
        if (share->node == node)
            return share;
    return VECTOR_PUSH(f->nodes, (NodeShare){ .node = node });
}

/* One node of the host. */
typedef struct NodeMemory {
    unsigned node;
    uint64_t total_bytes;     /* without the huge page pool */
    uint64_t free_bytes;      /* unused, even as page cache; decides about binding */
    uint64_t available_bytes; /* free, or page cache that is neither in use nor protected; decides about moves */
    uint64_t huge_bytes;      /* the size of the huge page pool */
    bool movable;             /* the node has ZONE_MOVABLE, which cannot hold pipe buffers and the like */
} NodeMemory;

typedef VECTOR(NodeMemory) HostMemory;

/* Where a group may run, and where its memory is. Finding that out is expensive, so the engine does so only when a
 * decision asks. */
typedef struct Inspection {
    uint64_t at_usec;            /* when the group was inspected; if 0, it never was and the rest is empty */
    hwloc_bitmap_t allowed_cpus; /* what the administrator and the parents allow */
    hwloc_bitmap_t allowed_mems;
    Footprint footprint;
    uint64_t located_usec; /* when that was taken, which is also done while the group is confined */
} Inspection;

/* Work that only the counters describe. Both figures are 0 while they are not measured. */
typedef struct OtherWork {
    double instructions; /* per second */
    double cpus;         /* CPU time over wall time */
} OtherWork;

/* One group at the time of a snapshot. The pointers are borrowed from the engine or the recording. */
typedef struct Observation {
    const char *name;
    const Settings *settings;
    const Inspection *inspection;
    Sample sample;
    unsigned members;     /* more than 1 only with Together=; 0 if unknown, as in the history */
    OtherWork unreported; /* of the Together= members other than the one that gives sample.progress */
    double spilled;       /* the share of the interval in which it had CPUs beyond its domain */
    unsigned spill_cpus;  /* the most that it had beyond its domain in that time */
    const char *obstacle; /* why the group must not be moved, as a clause; or NULL */
    bool held;            /* `huddlectl release` is in force */
    bool outside_window;  /* TrialWindow= allows no trial and no page move now */
    bool stopping;        /* one of the group's units is stopping */
    bool starting;        /* none of the group's units has been active and populated for SustainSec= */
    bool cpus_applied;    /* the CPUs have been as last decided ever since the previous snapshot */
    bool unbound;         /* the memory guard has recently had to widen cpuset.mems */
    bool pages_moved;     /* the requested page move is over, and `inspection` shows the result */
    bool pages_strayed;   /* a later inspection found many pages outside the domain */
} Observation;

typedef struct Snapshot {
    uint64_t now_usec; /* the engine's clock, on which all times in a History are based */
    Limits limits;
    Signal signal;
    const Topology *topology;
    const HostMemory *memory;
    /* For each domain: the CPUs used by tasks that cannot leave it, other than those that Huddle confines. NULL while
     * that is not measured. */
    const double *pinned_load;
    OtherWork rest; /* what belongs to no group; measured only during a trial */
    VECTOR(Observation) groups;
} Snapshot;

/* The CPUs of a domain that a group is allowed, or all of them before an inspection. The caller frees the set. */
static inline hwloc_bitmap_t inspection_allowed_part(const Inspection *inspection, const Domain *d) {
    return bitmap_intersection(d->cpus, inspection->allowed_cpus ? inspection->allowed_cpus : d->cpus);
}

static inline void inspection_clear(Inspection *inspection) {
    hwloc_bitmap_free(inspection->allowed_cpus);
    hwloc_bitmap_free(inspection->allowed_mems);
    free(inspection->footprint.nodes.items);
    *inspection = (Inspection){ 0 };
}
