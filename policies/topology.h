/* A machine as the policies see it: the domains that a group can be confined to. */
#pragma once

#include "base/bitmap.h"
#include "base/vector.h"
#include "policies/settings.h"

/* The capacity that each further SMT thread adds to a core, whose first thread counts as 1. */
#define SMT_SIBLING_WORTH 0.25

/* A set of CPUs within which cache line transfers are cheap: a socket, a NUMA node, an L3 cache or a pair of
 * sockets. */
typedef struct Domain {
    DomainKind kind;
    hwloc_bitmap_t cpus;
    hwloc_bitmap_t mems;      /* the local nodes that have both memory and CPUs; may be empty */
    hwloc_bitmap_t enclosing; /* indices of the domains that contain these CPUs, including this one */
    double capacity;          /* topology_capacity() of `cpus` */
    bool whole;               /* the domain has all CPUs, and so confines nothing */
} Domain;

typedef struct Topology {
    VECTOR(Domain) domains;       /* kinds may coincide, as socket and node usually do */
    VECTOR(hwloc_bitmap_t) cores; /* the CPUs of each core */
    hwloc_bitmap_t cpus;          /* online and not isolated */
    hwloc_bitmap_t mems;          /* every node with memory */
    hwloc_bitmap_t cpuless_mems;  /* nodes without CPUs, such as CXL or GPU memory */
} Topology;

/* To build one: set cpus, mems and cpuless_mems, add every core, then add the domains. */
Topology *topology_new(void);
void topology_free(Topology *t);
DEFINE_CLEANUP(Topology *, topology_free)

/* Both functions copy their sets, and keep only the CPUs in t->cpus. A core or domain without any is ignored, and so is
 * a repeated domain. */
void topology_add_core(Topology *t, hwloc_const_bitmap_t cpus);
void topology_add_domain(Topology *t, DomainKind kind, hwloc_const_bitmap_t cpus, hwloc_const_bitmap_t mems);

/* Domains of one kind count as the same size even if some have CPUs offline. */
static inline bool domain_is_smaller(const Domain *a, const Domain *b) {
    return a->kind != b->kind && a->capacity < b->capacity;
}

/* The load that a set of CPUs can carry, in CPUs: 1 for each core, and SMT_SIBLING_WORTH for each further thread. */
double topology_capacity(const Topology *t, hwloc_const_bitmap_t cpus);

/* Whether any domain is smaller than the machine. Otherwise there is nothing to choose. */
bool topology_has_choice(const Topology *t);

/* The domain of the given kind that contains `d`, which may be `d` itself; NULL if no single one does. */
const Domain *topology_enclosing(const Topology *t, const Domain *d, DomainKind kind);

static inline bool topology_within(const Topology *t, const Domain *d, DomainKind kind) {
    return topology_enclosing(t, d, kind) != NULL;
}

/* A hash of the kinds, CPUs and nodes of all domains. */
uint64_t topology_fingerprint(const Topology *t);
