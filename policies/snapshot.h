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
    bool huge_pages; /* it maps hugetlb memory, touched yet or not */
} Footprint;

/* The entry of a node, which is added if need be. */
static inline NodeShare *footprint_share(Footprint *f, unsigned node) {
    VECTOR_FOREACH(share, f->nodes)
        if (share->node == node)
            return share;
    return VECTOR_PUSH(f->nodes, (NodeShare){ .node = node });
}

/* One node of the host. */
typedef struct NodeMemory {
    unsigned node;
    uint64_t total_bytes;     /* less its huge page pool */
    uint64_t free_bytes;      /* in use for nothing, not even page cache; binding goes by this */
    uint64_t available_bytes; /* free, or page cache that is neither in use nor protected; page moves go by this */
    uint64_t huge_bytes;      /* its huge page pool */
    bool movable;             /* some or all of it is ZONE_MOVABLE, which cannot hold pipe buffers and the like */
} NodeMemory;

typedef VECTOR(NodeMemory) HostMemory;

/* What a close look at a group found. That is costly, so it is taken only when a decision asks for it. */
typedef struct Inspection {
    uint64_t at_usec;            /* 0 if there are none, and then the rest is empty */
    hwloc_bitmap_t allowed_cpus; /* what the administrator and the parents allow */
    hwloc_bitmap_t allowed_mems;
    Footprint footprint;
} Inspection;

typedef struct Observation {
    const char *name;
    const Settings *settings;
    const Inspection *inspection;
    Sample sample;
    const char *obstacle; /* why it must be left alone, or NULL */
    bool held;            /* released by hand */
    bool stopping;        /* a unit of its is on the way down */
    bool starting;        /* none of its units has been active and populated for SustainSec= */
    bool cpus_applied;    /* the last decision's CPUs, or its freedom, have been in force since the previous snapshot */
    bool unbound;         /* the guard has had to unbind it lately */
    bool pages_moved;     /* the page move that the last decision asked for is over, and the facts show its result */
    bool pages_strayed;   /* a look since then found many pages outside its domain */
} Observation;

typedef struct Snapshot {
    uint64_t now_usec;
    Limits limits;
    Signal signal;
    const Topology *topology;
    const HostMemory *memory;
    const double *pinned_load; /* for each domain: CPUs' worth of work that cannot leave it, not counting ours */
    VECTOR(Observation) groups;
} Snapshot;

/* The CPUs of a domain that a group is allowed; all of them if it has not been inspected. The caller frees them. */
static inline hwloc_bitmap_t inspection_allowed_part(const Inspection *inspection, const Domain *d) {
    return bitmap_intersection(d->cpus, inspection->allowed_cpus ? inspection->allowed_cpus : d->cpus);
}

static inline void inspection_clear(Inspection *inspection) {
    hwloc_bitmap_free(inspection->allowed_cpus);
    hwloc_bitmap_free(inspection->allowed_mems);
    free(inspection->footprint.nodes.items);
    *inspection = (Inspection){ 0 };
}
