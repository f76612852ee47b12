#include "policies/memory.h"

NodeMemory memory_of_nodes(const HostMemory *memory, hwloc_const_bitmap_t nodes) {
    NodeMemory sum = { 0 };

    VECTOR_FOREACH(n, *memory)
        if (hwloc_bitmap_isset(nodes, n->node)) {
            sum.total_bytes += n->total_bytes;
            sum.free_bytes += n->free_bytes;
            sum.available_bytes += n->available_bytes;
            sum.movable |= n->movable;
            sum.huge_bytes += n->huge_bytes;
        }
    return sum;
}

bool memory_allows(const Inspection *inspection, const Domain *d) {
    bool anchored = false;

    VECTOR_FOREACH(share, inspection->footprint.nodes) {
        if (share->fixed_bytes > 0 && hwloc_bitmap_isset(d->mems, share->node))
            return true;
        anchored |= share->fixed_bytes > 0;
    }
    return !anchored;
}

double memory_share(const Inspection *inspection, const Domain *d) {
    double here = 0, all = 0;

    VECTOR_FOREACH(share, inspection->footprint.nodes) {
        double bytes = (double) (share->mapped_bytes + share->fixed_bytes);

        all += bytes;
        here += hwloc_bitmap_isset(d->mems, share->node) ? bytes : 0;
    }
    return all > 0 ? here / all : 0;
}

double memory_affinity(const Inspection *inspection, const Domain *d) {
    return inspection->allowed_mems && !hwloc_bitmap_intersects(d->mems, inspection->allowed_mems)
               ? -1
               : memory_share(inspection, d);
}

hwloc_bitmap_t memory_target(const Inspection *inspection, const Domain *d) {
    return inspection->allowed_mems ? bitmap_intersection(d->mems, inspection->allowed_mems) : bitmap_new();
}

uint64_t memory_away(const GroupContext *g) {
    uint64_t bytes = 0;

    VECTOR_FOREACH(share, g->seen->inspection->footprint.nodes)
        if (!hwloc_bitmap_isset(context_domain(g)->mems, share->node) &&
            !hwloc_bitmap_isset(g->snapshot->topology->cpuless_mems, share->node))
            bytes += share->mapped_bytes;
    return bytes;
}

static NodeMemory target_memory(const GroupContext *g) {
    const Domain *d = context_domain(g);
    const Inspection *inspection = g->seen->inspection;
    _cleanup_bitmap_ hwloc_bitmap_t nodes = NULL;

    if (inspection->allowed_mems && hwloc_bitmap_isincluded(d->mems, inspection->allowed_mems))
        return memory_of_nodes(g->snapshot->memory, d->mems);
    nodes = memory_target(inspection, d);
    return memory_of_nodes(g->snapshot->memory, nodes);
}

static bool has_room(const NodeMemory *m, double share, double less_bytes) {
    return m->total_bytes > 0 && (double) m->available_bytes - less_bytes >= share * (double) m->total_bytes;
}

const char *memory_refusal(const GroupContext *g) {
    NodeMemory target;

    if (g->seen->settings->memory_placement == MEMORY_NONE)
        return "MemoryPlacement=none";
    target = target_memory(g);
    if (target.total_bytes == 0)
        return "the domain has no memory that it may use";
    if (memory_away(g) > g->seen->settings->memory_move_max_bytes)
        return "more than MemoryMoveMax= would have to move";
    if (!has_room(&target, MEMORY_ROOM_TO_MOVE, (double) memory_away(g)))
        return "the domain's nodes lack room";
    return NULL;
}

static bool binding_is_safe(const GroupContext *g, bool bound) {
    const Topology *t = g->snapshot->topology;
    const Inspection *inspection = g->seen->inspection;
    NodeMemory target = target_memory(g);
    bool narrows = false;

    if (bound)
        return has_room(&target, MEMORY_ROOM_TO_STAY_BOUND, 0);

    /* A huge page that cannot be had from the bound nodes is a SIGBUS, even if it was reserved. */
    if (inspection->footprint.huge_pages ||
        (target.huge_bytes == 0 && memory_of_nodes(g->snapshot->memory, t->mems).huge_bytes > 0))
        return false;

    VECTOR_FOREACH(n, *g->snapshot->memory)
        narrows |= inspection->allowed_mems && hwloc_bitmap_isset(inspection->allowed_mems, n->node) &&
                   !hwloc_bitmap_isset(context_domain(g)->mems, n->node) &&
                   !hwloc_bitmap_isset(t->cpuless_mems, n->node);
    return narrows && memory_away(g) <= MEMORY_STRAY_LIMIT && has_room(&target, MEMORY_ROOM_TO_BIND, 0);
}

MemoryStep memory_decide(const GroupContext *g, bool may_bind) {
    MemoryStep step = g->history->decision.memory;
    MemoryPlacement wanted = g->seen->settings->memory_placement;

    if (wanted == MEMORY_NONE)
        return MEMORY_STAY;
    if (step == MEMORY_STAY)
        return g->seen->cpus_applied && !memory_refusal(g) ? MEMORY_MOVE : MEMORY_STAY;
    if (step == MEMORY_MOVE && !g->seen->pages_moved)
        return MEMORY_MOVE;
    if (!may_bind || wanted != MEMORY_AUTO || g->seen->unbound || !binding_is_safe(g, step == MEMORY_BOUND))
        return MEMORY_MOVED;

    /* Pages may have strayed since they were last seen, and binding would move them while systemd waits. */
    return step == MEMORY_MOVED ? MEMORY_MOVE : MEMORY_BOUND;
}

bool memory_endangered(const NodeMemory *now, uint64_t before_bytes, uint64_t span_usec) {
    double growth = before_bytes > now->available_bytes && span_usec > 0
                        ? (double) (before_bytes - now->available_bytes) / (double) span_usec
                        : 0;

    return !has_room(now, MEMORY_ROOM_TO_STAY_BOUND, growth * (double) MEMORY_LOOKAHEAD_USEC);
}
