#include "policies/memory.h"

/* A group that spills for more than this share of the time keeps its pages where they are. */
#define MOST_SPILLED 0.3

/* Shares of a group's memory that differ by less than this count as the same. */
#define SIMILAR_SHARE 0.1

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
    bool has_fixed_pages = false;

    VECTOR_FOREACH(share, inspection->footprint.nodes) {
        if (share->fixed_bytes > 0 && hwloc_bitmap_isset(d->mems, share->node))
            return true;
        has_fixed_pages |= share->fixed_bytes > 0;
    }
    return !has_fixed_pages;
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

static uint64_t bytes_outside(const GroupContext *g, const Domain *d) {
    uint64_t bytes = 0;

    VECTOR_FOREACH(share, g->seen->inspection->footprint.nodes)
        if (!hwloc_bitmap_isset(d->mems, share->node) &&
            !hwloc_bitmap_isset(g->snapshot->topology->cpuless_mems, share->node))
            bytes += share->mapped_bytes;
    return bytes;
}

uint64_t memory_bytes_to_move(const GroupContext *g) {
    return bytes_outside(g, context_domain(g));
}

static NodeMemory target_memory(const GroupContext *g, const Domain *d) {
    const Inspection *inspection = g->seen->inspection;
    _cleanup_bitmap_ hwloc_bitmap_t nodes = NULL;

    if (inspection->allowed_mems && hwloc_bitmap_isincluded(d->mems, inspection->allowed_mems))
        return memory_of_nodes(g->snapshot->memory, d->mems);
    nodes = memory_target(inspection, d);
    return memory_of_nodes(g->snapshot->memory, nodes);
}

bool memory_has_few_strays(const GroupContext *g) {
    return memory_bytes_to_move(g) <= MIN(MEMORY_STRAY_LIMIT, g->seen->settings->memory_move_max_bytes);
}

static bool has_room_for(const NodeMemory *m, uint64_t bytes) {
    return (double) m->available_bytes - (double) bytes >= MEMORY_ROOM_TO_MOVE * (double) m->total_bytes;
}

static bool has_free_share(const NodeMemory *m, double share) {
    return m->total_bytes > 0 && (double) m->free_bytes >= share * (double) m->total_bytes;
}

static double spilled_on_trial(const GroupContext *g) {
    const History *h = g->history;

    if (h->decision.state == STATE_TRIAL)
        return trial_spilled_share(&h->trial);
    return verdict_proves(&h->verdict, context_domain(g)) ? h->verdict.spilled : 0;
}

static const char *refusal(const GroupContext *g, const Domain *d) {
    NodeMemory target;

    if (g->seen->settings->memory_placement == MEMORY_NONE)
        return "it has MemoryPlacement=none";
    if (g->seen->outside_window)
        return "TrialWindow= allows no page moves at this time";
    if (spilled_on_trial(g) > MOST_SPILLED)
        return "it spilled for much of its trial, and so needs the memory bandwidth of other nodes too";
    target = target_memory(g, d);
    if (target.total_bytes == 0)
        return "its CPUs have no local memory, or none that AllowedMemoryNodes= permits";
    if (bytes_outside(g, d) > g->seen->settings->memory_move_max_bytes)
        return "more than MemoryMoveMax= would have to move; raise that setting to allow the move";
    if (!has_room_for(&target, bytes_outside(g, d)))
        return "the NUMA nodes of its CPUs have too little memory available; the pages move once there is enough";
    return NULL;
}

const char *memory_refusal(const GroupContext *g) {
    return refusal(g, context_domain(g));
}

bool memory_stays_near(const GroupContext *g, const Domain *d) {
    if (g->seen->inspection->footprint.nodes.n == 0)
        return false;
    return !refusal(g, d) ||
           memory_share(g->seen->inspection, d) >= memory_share(g->seen->inspection, context_domain(g)) - SIMILAR_SHARE;
}

/* The bytes that other groups are moving to the same nodes. Pages that have already arrived are counted twice, which
 * errs on the safe side. */
static uint64_t incoming_bytes(const GroupContext *all, const GroupContext *g) {
    uint64_t bytes = 0;

    for (const GroupContext *other = all; other < all + g->snapshot->groups.n; other++)
        if (other != g && other->history->decision.memory == MEMORY_MOVE && !other->seen->pages_moved &&
            hwloc_bitmap_intersects(context_domain(other)->mems, context_domain(g)->mems))
            bytes += memory_bytes_to_move(other);
    return bytes;
}

static bool may_move(const GroupContext *all, const GroupContext *g) {
    NodeMemory target;

    if (memory_refusal(g))
        return false;
    target = target_memory(g, context_domain(g));
    return has_room_for(&target, memory_bytes_to_move(g) + incoming_bytes(all, g));
}

static bool binding_is_safe(const GroupContext *g, bool bound) {
    const Topology *t = g->snapshot->topology;
    const Inspection *inspection = g->seen->inspection;
    NodeMemory target = target_memory(g, context_domain(g));
    bool narrows = false;

    /* A process gets SIGBUS if the bound nodes cannot supply a huge page, even a reserved one. ZONE_MOVABLE cannot hold
     * what the kernel allocates for a process, such as the buffer of a pipe. */
    if (inspection->footprint.huge_pages || target.movable ||
        memory_of_nodes(g->snapshot->memory, t->mems).huge_bytes > target.huge_bytes)
        return false;
    if (bound)
        return has_free_share(&target, MEMORY_ROOM_TO_STAY_BOUND);

    VECTOR_FOREACH(n, *g->snapshot->memory)
        narrows |= inspection->allowed_mems && hwloc_bitmap_isset(inspection->allowed_mems, n->node) &&
                   !hwloc_bitmap_isset(context_domain(g)->mems, n->node) &&
                   !hwloc_bitmap_isset(t->cpuless_mems, n->node);
    return narrows && memory_has_few_strays(g) && has_free_share(&target, MEMORY_ROOM_TO_BIND);
}

MemoryStep memory_decide(const GroupContext *all, const GroupContext *g, bool may_bind) {
    MemoryStep step = g->history->decision.memory;
    MemoryPlacement wanted = g->seen->settings->memory_placement;

    if (wanted == MEMORY_NONE)
        return MEMORY_STAY;
    if (step == MEMORY_STAY)
        return g->seen->cpus_applied && may_move(all, g) ? MEMORY_MOVE : MEMORY_STAY;
    if (step == MEMORY_MOVE && !g->seen->pages_moved)
        return g->seen->outside_window ? MEMORY_STAY : MEMORY_MOVE;
    if (step != MEMORY_MOVE && g->seen->pages_strayed && !g->seen->unbound && may_move(all, g))
        return MEMORY_MOVE;
    if (!may_bind || wanted != MEMORY_AUTO || g->seen->unbound || !binding_is_safe(g, step == MEMORY_BOUND))
        return MEMORY_MOVED;
    if (step != MEMORY_MOVED)
        return MEMORY_BOUND;

    /* The group may have allocated pages on other nodes since the last inspection, and binding would move those all at
     * once. So another paced move comes first. */
    return may_move(all, g) ? MEMORY_MOVE : MEMORY_MOVED;
}

bool memory_endangered(const NodeMemory *now, uint64_t before_bytes, uint64_t span_usec) {
    return memory_runs_short(now->total_bytes, now->free_bytes, before_bytes, span_usec);
}
