/* Memory follows a kept move: pages first, then cpuset.mems, and that only while it can cost nothing. */
#pragma once

#include "policies/context.h"
#include "policies/memory-shortage.h"

/* The share of a domain's memory that must still be available after pages have arrived. */
#define MEMORY_ROOM_TO_MOVE 0.10

/* The share that must be free to bind, with page cache counted as used. A bound group makes its nodes reclaim while
 * others have room, so it is unbound long before that. */
#define MEMORY_ROOM_TO_BIND 0.40

/* Binding moves whatever pages are left in one go, so there must be few. */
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
uint64_t memory_bytes_to_move(const GroupContext *g);

/* Whether so few would that binding may move them. */
bool memory_has_few_strays(const GroupContext *g);

/* Why the pages of a group with a domain cannot follow, as a clause; NULL if they can. */
const char *memory_refusal(const GroupContext *g);

/* The step after the one in its latest decision. `all` holds every group of the snapshot, since a page move must leave
 * room for those that are under way. */
MemoryStep memory_decide(const GroupContext *all, const GroupContext *g, bool may_bind);

/* Whether a group bound to nodes that now have this much, and had `before_bytes` free a moment ago, must be
 * unbound at once. It makes no difference who is growing. */
bool memory_endangered(const NodeMemory *now, uint64_t before_bytes, uint64_t span_usec);
