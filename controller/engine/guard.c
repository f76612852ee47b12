#include "base/text.h"
#include "engine/state.h"
#include "policies/memory.h"

/* Growth that came once may come again. */
#define UNBOUND_USEC (10 * USEC_PER_MINUTE)

bool engine_needs_guard(const Engine *e) {
    VECTOR_FOREACH(c, e->placements)
        if (placement_binding(*c))
            return true;
    return false;
}

/* Why a cgroup must be unbound, or NULL. */
static char *find_danger(const Engine *e, const Placement *c) {
    _cleanup_bitmap_ hwloc_bitmap_t nodes = bitmap_dup(placement_binding(c));
    NodeMemory now;

    if (!nodes || !e->host->topology)
        return NULL;

    /* Memory without CPUs may not be able to take what the group allocates. */
    hwloc_bitmap_andnot(nodes, nodes, e->host->topology->cpuless_mems);
    now = memory_of_nodes(&e->memory, nodes);
    if (!memory_endangered(&now, memory_of_nodes(&e->guarded, nodes).available_bytes,
                           MAX(e->now_usec - e->guarded_usec, ENGINE_GUARD_USEC)))
        return NULL;

    return xasprintf("its nodes are filling up, with %s of %s left", format_bytes(now.available_bytes).text,
                     format_bytes(now.total_bytes).text);
}

/* Its other members follow the orderly way, or are found in danger themselves. */
static void tell_group(Engine *e, const Placement *c, const char *danger) {
    VECTOR_FOREACH(g, e->present)
        VECTOR_FOREACH(own, (*g)->placements)
            if (*own == c && (*g)->mems) {
                (*g)->unbound_until_usec = e->now_usec + UNBOUND_USEC;
                announce_unbinding(e, *g, danger);
            }
}

void engine_guard(Engine *e, uint64_t now_usec) {
    bool unbound = false;

    e->now_usec = e->epoch_usec + now_usec;
    group_table_update(e);
    /* Nodes that cannot be read look full. */
    if (e->host->calls->read_memory(e->host, &e->memory) < 0)
        e->memory.n = 0;

    /* By claim, not by group: a cgroup that should be free stays bound for as long as systemd does not answer. */
    VECTOR_FOREACH(c, e->placements) {
        _cleanup_free_ char *danger = find_danger(e, *c);

        if (!danger)
            continue;
        placement_unbind(*c, e->host);
        tell_group(e, *c, danger);
        unbound = true;
    }

    e->guarded.n = 0;
    VECTOR_FOREACH(node, e->memory)
        VECTOR_PUSH(e->guarded, *node);
    e->guarded_usec = e->now_usec;
    if (unbound)
        engine_apply(e);
}
