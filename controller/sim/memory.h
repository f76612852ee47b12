/* The modelled memory: how many bytes of each workload lie on each node. A set of nodes is a bit for each index. */
#pragma once

#include "sim/layout.h"

typedef struct Pages {
    double bytes[NODES_MAX];
    double huge_bytes[NODES_MAX]; /* from a pool of their own; they never move */
} Pages;

typedef struct Memory {
    const Layout *layout;
    double total[NODES_MAX], huge[NODES_MAX], used[NODES_MAX];
} Memory;

double pages_total(const Memory *m, const Pages *pages);

/* Where its accesses go. Leaves `ret_shares` alone if there are no pages. */
void pages_shares(const Memory *m, const Pages *pages, double *ret_shares);

/* Takes bytes from the allowed nodes by `weights`, and from any of them once those are full. Returns what it could
 * not get. */
double memory_allocate(Memory *m, Pages *pages, double bytes, const double *weights, uint64_t allowed);

/* Frees a share of the pages on every node. */
void memory_release(Memory *m, Pages *pages, double share);

/* Frees a share of the pages and touches as many new ones, as a heap does over time. */
void memory_turn_over(Memory *m, Pages *pages, double share, const double *weights, uint64_t allowed);

/* Moves up to *bytes to the target nodes, but none from a node without CPUs, and leaves there how many it moved. 1 if
 * there are more to move, 0 if not, and -ENOMEM if the targets are full. */
int memory_move(Memory *m, Pages *pages, double *bytes, uint64_t targets);

static inline bool node_bit(uint64_t bits, unsigned n) {
    return (bits >> n) & 1;
}
