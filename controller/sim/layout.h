/* The modelled machine as small arrays. CPUs that no domain and no mask of the scenario tells apart form one cell. */
#pragma once

#include "sim/scenario.h"

#define CELLS_MAX 256
#define NODES_MAX 64
#define SOCKETS_MAX 32

typedef struct Cell {
    hwloc_bitmap_t set;
    unsigned socket, l3;
    unsigned node;      /* where its allocations go first */
    double cpus, cores; /* online */
} Cell;

typedef struct Node {
    unsigned id;
    unsigned socket;  /* SOCKETS_MAX for a node without CPUs */
    double bandwidth; /* bytes per second */
} Node;

/* Sockets, L3 caches and nodes go by their index here, not by the machine's ids. */
typedef struct Layout {
    Cell cells[CELLS_MAX];
    Node nodes[NODES_MAX];
    unsigned l3_socket[CELLS_MAX];
    unsigned n_cells, n_nodes, n_sockets, n_l3s;
} Layout;

/* NULL if the machine is too large for the arrays. */
Layout *layout_new(const Scenario *s);
void layout_free(Layout *layout);
DEFINE_CLEANUP(Layout *, layout_free)

/* Counts each cell's CPUs and cores again, from a topology of what is online. */
void layout_set_online(Layout *layout, const Topology *online);

/* The nodes of a set, a bit for each index. */
uint64_t layout_node_bits(const Layout *layout, hwloc_const_bitmap_t mems);

/* A copy that lacks some CPUs. `cpus` may be NULL. */
Topology *topology_without(const Topology *t, hwloc_const_bitmap_t cpus);
