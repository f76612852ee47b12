/* How much memory each node has to spare. */
#pragma once

#include "policies/snapshot.h"

/* Refills `memory` with the given nodes. A failure leaves it empty. */
int meminfo_read(int root_fd, hwloc_const_bitmap_t nodes, HostMemory *memory);
