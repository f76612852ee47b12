/* On which nodes a process has its pages. Reading that walks all page tables, which is slow for a large process. */
#pragma once

#include "base/vector.h"

typedef struct NodePages {
    unsigned node;
    uint64_t pages;
} NodePages;

/* A line of /proc/PID/numa_maps. */
typedef struct Mapping {
    uintptr_t start;         /* its address in that process */
    char policy[24];         /* "default", "bind", "interleave" and so on */
    bool huge;               /* hugetlb */
    uint64_t page_bytes;     /* 0 if it has no pages */
    uint64_t sharers;        /* how many processes map its most shared page */
    VECTOR(NodePages) nodes; /* the nodes that hold any of its pages */
} Mapping;

typedef VECTOR(Mapping) Mappings;

/* Gives the mappings in order of address. A process that has ended has none, which is no error. */
int numa_maps_read(int root_fd, pid_t pid, Mappings *ret);
void mappings_clear(Mappings *mappings);
