/* The modelled machine as small arrays. The CPUs are divided into cells, so that every domain and every CPU list of the
 * scenario is a union of cells. */
#pragma once

#include "sim/scenario.h"

#define CELLS_MAX 256
#define NODES_MAX 64
#define SOCKETS_MAX 32

typedef struct Cell {
    hwloc_bitmap_t set;  /* the cell's CPUs, online or not */
    unsigned socket, l3; /* indices */
    unsigned node;       /* index of the node on which these CPUs allocate first */
    double cpus, cores;  /* how many of each are online */
} Cell;

typedef struct Node {
    unsigned id;      /* the kernel's number for the node */
    unsigned socket;  /* SOCKETS_MAX for a node without CPUs */
    double bandwidth; /* bytes per second */
} Node;

/* Sockets, L3 caches and nodes go by their index here, not by the machine's ids. */
typedef struct Layout {
    Cell cells[CELLS_MAX];
    Node nodes[NODES_MAX];
    unsigned l3_socket[CELLS_MAX]; /* the socket of each L3 cache */
    unsigned n_cells, n_nodes, n_sockets, n_l3s;
} Layout;

/* NULL if the machine is too large for the arrays. */
Layout *layout_new(const Scenario *s);
void layout_free(Layout *layout);
DEFINE_CLEANUP(Layout *, layout_free)

/* Counts each cell's CPUs and cores again, from a topology of what is online. */
void layout_set_online(Layout *layout, const Topology *online);

/* Converts a set of node ids to a mask with a bit for each node index. */
uint64_t layout_node_bits(const Layout *layout, hwloc_const_bitmap_t mems);

/* Returns a copy of a topology without the given CPUs, which may be NULL. The caller frees the copy. */
Topology *topology_without(const Topology *t, hwloc_const_bitmap_t cpus);
