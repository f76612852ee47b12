#include "base/text.h"
#include "engine/state.h"
#include "policies/memory.h"

/* Growth that came once may come again. */
#define UNBOUND_USEC (10 * USEC_PER_MINUTE)

bool engine_needs_guard(const Engine *e) {
    VECTOR_FOREACH(g, e->present)
        if ((*g)->mems)
            return true;
    return false;
}

/* Why a bound group must be unbound, or NULL. */
static char *find_danger(const Engine *e, const Group *g, uint64_t span_usec) {
    _cleanup_bitmap_ hwloc_bitmap_t nodes = bitmap_dup(g->mems);
    NodeMemory now;

    /* Memory without CPUs may not be able to take what the group allocates. */
    hwloc_bitmap_andnot(nodes, nodes, e->host->topology->cpuless_mems);
    now = memory_of_nodes(&e->memory, nodes);
    if (!memory_endangered(&now, memory_of_nodes(&e->guarded, nodes).available_bytes, span_usec))
        return NULL;

    return xasprintf("its nodes are filling up, with %s of %s left", format_bytes(now.available_bytes).text,
                     format_bytes(now.total_bytes).text);
}

void engine_guard(Engine *e, uint64_t now_usec) {
    bool unbound = false;

    e->now_usec = e->epoch_usec + now_usec;
    roster_update(e);
    /* Nodes that cannot be read look full. */
    if (e->host->calls->read_memory(e->host, &e->memory) < 0)
        e->memory.n = 0;

    VECTOR_FOREACH(p, e->present) {
        Group *g = *p;
        _cleanup_free_ char *danger =
            g->mems ? find_danger(e, g, MAX(e->now_usec - e->guarded_usec, ENGINE_GUARD_USEC)) : NULL;

        if (!danger)
            continue;
        VECTOR_FOREACH(c, g->claims)
            claim_unbind(*c, e->host);
        g->unbound_until_usec = e->now_usec + UNBOUND_USEC;
        announce_unbinding(e, g, danger);
        unbound = true;
    }

    e->guarded.n = 0;
    VECTOR_FOREACH(node, e->memory)
        VECTOR_PUSH(e->guarded, *node);
    e->guarded_usec = e->now_usec;
    if (unbound)
        engine_apply(e);
}
