/* How much memory each node has left. */
#pragma once

#include "policies/snapshot.h"

typedef struct NodeFile {
    unsigned node;
    int fd;
    bool whole_host;     /* it is /proc/meminfo */
    uint64_t huge_bytes; /* as last looked up */
} NodeFile;

/* The files stay open, since a bound group has them read ten times a second. A zeroed one is ready for use. */
typedef struct Meminfo {
    VECTOR(NodeFile) files;
    bool pools_known; /* clear it to have the huge page pools looked up again */
} Meminfo;

void meminfo_clear(Meminfo *m);

/* Refills `memory`, or fails and leaves it empty. Call meminfo_clear() when `nodes` change. */
int meminfo_read(Meminfo *m, int root_fd, hwloc_const_bitmap_t nodes, HostMemory *memory);
