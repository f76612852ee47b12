/* The modelled memory: how many bytes of each workload lie on each node. A set of nodes is a bit for each index. */
#pragma once

#include "sim/layout.h"

typedef struct Pages {
    double bytes[NODES_MAX];
    double huge_bytes[NODES_MAX]; /* from the huge page pool; these never move */
} Pages;

typedef struct Memory {
    const Layout *layout;
    /* For each node, in bytes: the memory outside the huge page pool, that pool, and the part of `total` that is in
     * use. */
    double total[NODES_MAX], huge[NODES_MAX], used[NODES_MAX];
} Memory;

double pages_total(const Memory *m, const Pages *pages);

/* Sets the share of the workload's memory on each node. Leaves `ret_shares` unchanged if there are no pages. */
void pages_shares(const Memory *m, const Pages *pages, double *ret_shares);

/* Allocates on the allowed nodes in proportion to `weights`, and on any allowed node once the preferred ones are full.
 * Returns the bytes that could not be allocated. */
double memory_allocate(Memory *m, Pages *pages, double bytes, const double *weights, uint64_t allowed);

/* Frees a share of the pages on every node. */
void memory_release(Memory *m, Pages *pages, double share);

/* Frees a share of the pages and touches as many new ones, as a heap does over time. */
void memory_turn_over(Memory *m, Pages *pages, double share, const double *weights, uint64_t allowed);

/* Moves up to *bytes to the target nodes, and sets *bytes to the amount moved. Pages on nodes without CPUs are not
 * moved. Returns 1 if pages remain to be moved, 0 if none do, and -ENOMEM if the targets are full. */
int memory_move(Memory *m, Pages *pages, double *bytes, uint64_t targets);

static inline bool node_bit(uint64_t bits, unsigned n) {
    return (bits >> n) & 1;
}
