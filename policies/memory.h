/* Memory follows a kept move: pages first, then cpuset.mems, and that only while it cannot cause an OOM kill. */
#pragma once

#include "policies/context.h"

/* Shares of the memory of a domain's nodes that must be available. */
#define MEMORY_ROOM_TO_MOVE 0.10 /* after the pages have arrived */
#define MEMORY_ROOM_TO_BIND 0.40 /* "ample room" */
#define MEMORY_ROOM_TO_STAY_BOUND 0.25

/* The guard unbinds when growth at its present speed would use up the room to stay bound within this time. */
#define MEMORY_LOOKAHEAD_USEC USEC_PER_SEC

/* Binding moves whatever pages are left while systemd waits, so there must be few. */
#define MEMORY_STRAY_LIMIT (64 * MIB)

/* The sum over a set of nodes. */
NodeMemory memory_of_nodes(const HostMemory *memory, hwloc_const_bitmap_t nodes);

/* False if the group has memory that cannot move and none of it is in the domain. */
bool memory_allows(const Inspection *inspection, const Domain *d);

/* The share of the group's memory that is in the domain. */
double memory_share(const Inspection *inspection, const Domain *d);

/* The same, but -1 where the administrator allows it none of the memory, so that any other domain comes first. */
double memory_affinity(const Inspection *inspection, const Domain *d);

/* The nodes that a group's pages move to; may be empty. The caller frees it. */
hwloc_bitmap_t memory_target(const Inspection *inspection, const Domain *d);

/* The bytes that would have to move. Those on nodes without CPUs were put there on purpose, and stay. */
uint64_t memory_away(const GroupContext *g);

/* Why the pages of a group with a domain cannot follow, as a clause; NULL if they can. */
const char *memory_refusal(const GroupContext *g);

/* The step after the one in its latest decision. */
MemoryStep memory_decide(const GroupContext *g, bool may_bind);

/* Whether a group bound to nodes that now have this much, and had `before_bytes` available a moment ago, must be
 * unbound at once. It makes no difference who is growing. */
bool memory_endangered(const NodeMemory *now, uint64_t before_bytes, uint64_t span_usec);
