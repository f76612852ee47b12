/* A machine as the policies see it: the domains that a group can be confined to. */
#pragma once

#include "base/bitmap.h"
#include "base/vector.h"
#include "policies/settings.h"

/* A second thread on a busy core adds about this much of a core. */
#define SMT_SIBLING_WORTH 0.25

typedef struct Domain {
    DomainKind kind;
    hwloc_bitmap_t cpus;
    hwloc_bitmap_t mems;      /* its local nodes that have both memory and CPUs; may be empty */
    hwloc_bitmap_t enclosing; /* indices of the domains that hold all its CPUs, itself among them */
    double capacity;          /* in cores */
    bool whole;               /* it has all CPUs, and so confines nothing */
} Domain;

typedef struct Topology {
    VECTOR(Domain) domains;       /* kinds may coincide, as socket and node usually do */
    VECTOR(hwloc_bitmap_t) cores; /* the CPUs of each core */
    hwloc_bitmap_t cpus;          /* online and not isolated */
    hwloc_bitmap_t mems;          /* every node with memory */
    hwloc_bitmap_t cpuless_mems;  /* CXL, GPU and the like */
} Topology;

/* To build one: set cpus, mems and cpuless_mems, add every core, then add the domains. */
Topology *topology_new(void);
void topology_free(Topology *t);
DEFINE_CLEANUP(Topology *, topology_free)

/* These copy their sets, cut down to t->cpus, and ignore what is then empty or, for a domain, already there. */
void topology_add_core(Topology *t, hwloc_const_bitmap_t cpus);
void topology_add_domain(Topology *t, DomainKind kind, hwloc_const_bitmap_t cpus, hwloc_const_bitmap_t mems);

/* Domains of one kind count as the same size even if some have CPUs offline. */
static inline bool domain_is_smaller(const Domain *a, const Domain *b) {
    return a->kind != b->kind && a->capacity < b->capacity;
}

/* What a set of CPUs is worth, in cores. */
double topology_capacity(const Topology *t, hwloc_const_bitmap_t cpus);

/* Whether any domain is smaller than the machine. Otherwise there is nothing to choose. */
bool topology_has_choice(const Topology *t);

/* Whether a domain lies inside a single one of the given kind. */
bool topology_within(const Topology *t, const Domain *d, DomainKind kind);

/* Changes whenever the domains do. */
uint64_t topology_fingerprint(const Topology *t);
