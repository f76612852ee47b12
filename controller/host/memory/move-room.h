/* Whether the target nodes of a page move can take its next batch at no cost to anybody. */
#pragma once

#include "host/memory/meminfo.h"

/* Set the first three fields and zero the rest. */
typedef struct MoveRoom {
    int root_fd;
    hwloc_const_bitmap_t nodes; /* the target; not owned */
    uint64_t max_bytes;         /* the most that the whole move may take */

    hwloc_bitmap_t reachable; /* those of `nodes` that our own cpuset allows; NULL before the first batch */
    Meminfo meminfo;
    HostMemory memory;
    uint64_t looked_up_usec; /* when `meminfo` was last cleared, on CLOCK_MONOTONIC */
    size_t turn;             /* the index in `memory` of the node that is asked first */

    uint64_t moved_bytes;    /* the caller adds what it has moved */
    uint64_t evicted_bytes;  /* how much the batches have exceeded the free memory of their nodes */
    uint64_t refaults_pages; /* the host's count of refaults before the first such batch */
} MoveRoom;

void move_room_clear(MoveRoom *room);

/* Reads the nodes again, and returns the one that is to take `bytes`. Several take turns, so that they fill evenly.
 * Fails with a clause in *ret_error: -EDQUOT past `max_bytes`, -ENOSPC without room, -EBUSY if evicted page cache is
 * being read again, -EACCES if our own cpuset leaves out all the nodes. */
int move_room_choose(MoveRoom *room, uint64_t bytes, char **ret_error);
