/* Unbinds memory before its nodes run short. On a real host a separate process does the same, so that either suffices
 * when the other is stopped. */
#include "base/text.h"
#include "engine/state.h"
#include "policies/memory.h"

/* Growth that came once may come again. */
#define UNBOUND_USEC (10 * USEC_PER_MINUTE)

bool engine_needs_guard(const Engine *e) {
    VECTOR_FOREACH(p, e->active)
        if (placement_possible_confinement(*p, RESOURCE_MEMS))
            return true;
    return false;
}

uint64_t engine_guard_period_usec(const Engine *e) {
    uint64_t period_usec = e->memory.n > 0 ? UINT64_MAX : MEMORY_GUARD_USEC;

    VECTOR_FOREACH(node, e->memory)
        period_usec = MIN(period_usec, memory_guard_period_usec(node->free_bytes, node->total_bytes));
    return period_usec;
}

/* Why a cgroup must be unbound, or NULL. */
static char *find_danger(const Engine *e, const Placement *p) {
    _cleanup_bitmap_ hwloc_bitmap_t nodes = bitmap_dup(placement_possible_confinement(p, RESOURCE_MEMS));
    NodeMemory now;

    if (!nodes || !e->host->topology)
        return NULL;

    /* Memory without CPUs may not be able to take what the group allocates. */
    hwloc_bitmap_andnot(nodes, nodes, e->host->topology->cpuless_mems);
    now = memory_of_nodes(&e->memory, nodes);
    if (!memory_endangered(&now, memory_of_nodes(&e->guarded, nodes).free_bytes,
                           MAX(e->now_usec - e->guarded_usec, MEMORY_GUARD_USEC)))
        return NULL;

    return xasprintf("its nodes are filling up, with %s of %s free", format_bytes(now.free_bytes).text,
                     format_bytes(now.total_bytes).text);
}

bool guard_take_reports(Engine *e) {
    bool any = false;

    VECTOR_FOREACH(p, e->active)
        any |= (*p)->unbind_reason != NULL;
    if (!any)
        return false;

    any = false;
    VECTOR_FOREACH(g, e->awake)
        VECTOR_FOREACH(p, (*g)->placements) {
            _cleanup_free_ char *reason = TAKE_PTR((*p)->unbind_reason);

            if (!reason || !(*g)->mems)
                continue;
            (*g)->unbound_until_usec = e->now_usec + UNBOUND_USEC;
            announce_unbinding(e, *g, reason);
            any = true;
        }
    return any;
}

bool guard_check(Engine *e) {
    bool unbound = false;

    /* Nodes that cannot be read look full. */
    if (e->host->calls->read_memory(e->host, &e->memory) < 0)
        e->memory.n = 0;

    /* This goes by placement and not by group, since a cgroup stays bound for a moment after its group has let go. */
    VECTOR_FOREACH(p, e->active) {
        char *danger = find_danger(e, *p);

        if (!danger)
            continue;
        string_replace(&(*p)->unbind_reason, danger);
        placement_unbind(*p, e->host);
        unbound = true;
    }

    e->guarded.n = 0;
    VECTOR_FOREACH(node, e->memory)
        VECTOR_PUSH(e->guarded, *node);
    e->guarded_usec = e->now_usec;
    return unbound;
}
