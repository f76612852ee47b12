#include "sim/memory.h"

#define PAGE_BYTES 4096.0

double pages_total(const Memory *m, const Pages *pages) {
    double total = 0;

    for (unsigned n = 0; n < m->layout->n_nodes; n++)
        total += pages->bytes[n];
    return total;
}

void pages_shares(const Memory *m, const Pages *pages, double *ret_shares) {
    double total = 0;

    for (unsigned n = 0; n < m->layout->n_nodes; n++)
        total += pages->bytes[n] + pages->huge_bytes[n];
    for (unsigned n = 0; total > 0 && n < m->layout->n_nodes; n++)
        ret_shares[n] = (pages->bytes[n] + pages->huge_bytes[n]) / total;
}

static double free_bytes(const Memory *m, unsigned n) {
    return MAX(m->total[n] - m->used[n], 0);
}

static double change(Memory *m, Pages *pages, unsigned n, double bytes) {
    pages->bytes[n] += bytes;
    m->used[n] += bytes;
    return bytes;
}

double memory_allocate(Memory *m, Pages *pages, double bytes, const double *weights, uint64_t allowed) {
    double total = 0, left = bytes;

    for (unsigned n = 0; n < m->layout->n_nodes; n++)
        total += node_bit(allowed, n) ? weights[n] : 0;
    for (unsigned n = 0; total > 0 && n < m->layout->n_nodes; n++)
        if (node_bit(allowed, n))
            left -= change(m, pages, n, MIN(bytes * weights[n] / total, free_bytes(m, n)));
    for (unsigned n = 0; left >= 1 && n < m->layout->n_nodes; n++)
        if (node_bit(allowed, n))
            left -= change(m, pages, n, MIN(left, free_bytes(m, n)));
    return left >= PAGE_BYTES ? left : 0;
}

void memory_release(Memory *m, Pages *pages, double share) {
    for (unsigned n = 0; n < m->layout->n_nodes; n++)
        (void) change(m, pages, n, -share * pages->bytes[n]);
}

/* The bytes that lie on nodes with CPUs, other than the given ones. */
static double movable_outside(const Memory *m, const Pages *pages, uint64_t nodes) {
    double bytes = 0;

    for (unsigned n = 0; n < m->layout->n_nodes; n++)
        if (!node_bit(nodes, n) && m->layout->nodes[n].socket < SOCKETS_MAX)
            bytes += pages->bytes[n];
    return bytes;
}

static void release_outside(Memory *m, Pages *pages, uint64_t nodes, double share) {
    for (unsigned n = 0; n < m->layout->n_nodes; n++)
        if (!node_bit(nodes, n) && m->layout->nodes[n].socket < SOCKETS_MAX)
            (void) change(m, pages, n, -share * pages->bytes[n]);
}

void memory_turn_over(Memory *m, Pages *pages, double share, const double *weights, uint64_t allowed) {
    double bytes = share * movable_outside(m, pages, 0);

    release_outside(m, pages, 0, share);
    bytes = memory_allocate(m, pages, bytes, weights, allowed);
    if (bytes > 0)
        (void) memory_allocate(m, pages, bytes, weights, UINT64_MAX);
}

int memory_move(Memory *m, Pages *pages, double *bytes, uint64_t targets) {
    double outside = movable_outside(m, pages, targets), weights[NODES_MAX], available = 0, most = *bytes;

    *bytes = 0;
    if (outside < PAGE_BYTES)
        return 0;
    for (unsigned n = 0; n < m->layout->n_nodes; n++) {
        weights[n] = 1;
        available += node_bit(targets, n) ? free_bytes(m, n) : 0;
    }
    if (available < PAGE_BYTES)
        return -ENOMEM;

    *bytes = MIN(most, MIN(outside, available));
    release_outside(m, pages, targets, *bytes / outside);
    (void) memory_allocate(m, pages, *bytes, weights, targets);
    return outside - *bytes >= PAGE_BYTES;
}
