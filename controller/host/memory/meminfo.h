/* How much memory each node has left. */
#pragma once

#include "policies/snapshot.h"

/* Memory protection and the watermark sysctls take some fifty system calls to read, and seldom change. So only the
 * first of this many look-ups reads them. */
#define MEMINFO_SETTINGS_EVERY 16U

typedef struct NodeFile {
    unsigned node;
    int fd;
    bool whole_host; /* it is /proc/meminfo */

    /* As last looked up */
    uint64_t huge_bytes;     /* its huge page pools */
    uint64_t reserved_bytes; /* the free memory that the kernel reclaims to keep: the high watermarks of its zones */
    bool movable;            /* as in NodeMemory */
    uint64_t zones_key;      /* a hash of the node's size and the sysctls when its zones were read; 0 before that */
} NodeFile;

/* The files stay open, since a bound group has them read ten times a second. A zeroed one is ready for use. */
typedef struct Meminfo {
    VECTOR(NodeFile) files;
    uint64_t protected_bytes; /* how much of any node's inactive page cache may be protected or in use */
    uint64_t sysctls_key;     /* a hash of the sysctls that set the watermarks */
    unsigned look_ups;        /* how often `pools_known` was found cleared */
    bool pools_known;         /* clear it to have the huge page pools and the zones looked up again */
} Meminfo;

void meminfo_clear(Meminfo *m);

/* Refills `memory`, or fails and leaves it empty. Call meminfo_clear() when `nodes` change. While `pools_known` is
 * set, this costs one pread() for each node. */
int meminfo_read(Meminfo *m, int root_fd, hwloc_const_bitmap_t nodes, HostMemory *memory);

static inline uint64_t less_or_zero(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}
