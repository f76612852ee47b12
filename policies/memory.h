/* Decides about the memory of a placed group. The pages move first. cpuset.mems is narrowed ("bound") afterwards, and
 * only while the nodes have ample free memory. */
#pragma once

#include "policies/context.h"
#include "policies/memory-shortage.h"

/* The share of a domain's memory that must still be available after pages have arrived. */
#define MEMORY_ROOM_TO_MOVE 0.10

/* The share that must be free before a group is bound, with page cache counted as used. The margin is wide because a
 * bound group forces reclaim on its nodes even while other nodes have free memory. */
#define MEMORY_ROOM_TO_BIND 0.40

/* The most bytes that may lie on other nodes when a group is bound. The kernel moves those pages all at once. */
#define MEMORY_STRAY_LIMIT (64 * MIB)

/* The sum over a set of nodes. */
NodeMemory memory_of_nodes(const HostMemory *memory, hwloc_const_bitmap_t nodes);

/* False if the group has huge or pinned pages, which cannot move, and none of them are on the domain's nodes. */
bool memory_allows(const Inspection *inspection, const Domain *d);

/* The share of the group's memory that is on the domain's nodes, from 0 to 1. */
double memory_share(const Inspection *inspection, const Domain *d);

/* Like memory_share(), but -1 if the group is allowed none of the domain's nodes, so that any other domain ranks
 * higher. */
double memory_affinity(const Inspection *inspection, const Domain *d);

/* The nodes that a group's pages move to. The set may be empty, and the caller frees it. */
hwloc_bitmap_t memory_target(const Inspection *inspection, const Domain *d);

/* The bytes that would have to move to the group's domain. Pages on nodes without CPUs were put there on purpose, and
 * are not counted. */
uint64_t memory_bytes_to_move(const GroupContext *g);

/* Whether so few bytes would have to move that the kernel may move them when the group is bound. */
bool memory_has_few_strays(const GroupContext *g);

/* Why the pages of a group with a domain cannot be moved there, as a static clause to follow "because"; NULL if they
 * can. */
const char *memory_refusal(const GroupContext *g);

/* Whether a group could change to this domain without leaving its pages behind: they can follow, or about as many are
 * there already. False if they could not be counted. */
bool memory_stays_near(const GroupContext *g, const Domain *d);

/* The memory step that follows the one in the group's latest decision. `all` holds every group of the snapshot, since a
 * page move must leave room for the moves that are under way. */
MemoryStep memory_decide(const GroupContext *all, const GroupContext *g, bool may_bind);

/* Whether a group must be unbound at once from nodes that are in the state `now`, and had `before_bytes` free
 * `span_usec` ago. Which cgroup is using up the memory makes no difference. */
bool memory_endangered(const NodeMemory *now, uint64_t before_bytes, uint64_t span_usec);
