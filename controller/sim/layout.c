#include "sim/layout.h"

Topology *topology_without(const Topology *t, hwloc_const_bitmap_t cpus) {
    Topology *copy = topology_new();

    hwloc_bitmap_copy(copy->cpus, t->cpus);
    if (cpus)
        hwloc_bitmap_andnot(copy->cpus, copy->cpus, cpus);
    hwloc_bitmap_copy(copy->mems, t->mems);
    hwloc_bitmap_copy(copy->cpuless_mems, t->cpuless_mems);
    VECTOR_FOREACH(core, t->cores)
        topology_add_core(copy, *core);
    VECTOR_FOREACH(d, t->domains)
        topology_add_domain(copy, d->kind, d->cpus, d->mems);
    return copy;
}

/* Splits every cell that the set covers in part. Returns false if that would exceed CELLS_MAX. */
static bool split(Layout *layout, hwloc_const_bitmap_t set) {
    for (unsigned c = 0, n = layout->n_cells; set && c < n; c++) {
        hwloc_bitmap_t cell = layout->cells[c].set;

        if (!hwloc_bitmap_intersects(cell, set) || hwloc_bitmap_isincluded(cell, set))
            continue;
        if (layout->n_cells == CELLS_MAX)
            return false;
        layout->cells[layout->n_cells++].set = bitmap_intersection(cell, set);
        hwloc_bitmap_andnot(cell, cell, set);
    }
    return true;
}

static bool make_cells(Layout *layout, const Scenario *s) {
    bool fits;

    layout->cells[layout->n_cells++].set = bitmap_dup(s->topology->cpus);
    fits = split(layout, s->parent_cpus) && split(layout, s->partition_cpus);
    VECTOR_FOREACH(d, s->topology->domains)
        fits = fits && split(layout, d->cpus);
    VECTOR_FOREACH(w, s->workloads)
        fits = fits && split(layout, w->affinity) && split(layout, w->allowed_cpus);
    VECTOR_FOREACH(incident, s->incidents)
        if (incident->action <= ACTION_WRITE_CPUSET)
            fits = fits && split(layout, incident->cpus);
    return fits;
}

static const Domain *domain_of(const Topology *t, DomainKind kind, hwloc_const_bitmap_t cpus) {
    VECTOR_FOREACH(d, t->domains)
        if (d->kind == kind && hwloc_bitmap_intersects(d->cpus, cpus))
            return d;
    return NULL;
}

/* Returns the index of a domain in `seen`, after appending the domain if it is new. */
static unsigned number(const Domain **seen, unsigned *n, const Domain *d) {
    for (unsigned i = 0; i < *n; i++)
        if (seen[i] == d)
            return i;
    seen[*n] = d;
    return (*n)++;
}

uint64_t layout_node_bits(const Layout *layout, hwloc_const_bitmap_t mems) {
    uint64_t bits = 0;

    for (unsigned n = 0; n < layout->n_nodes; n++)
        if (hwloc_bitmap_isset(mems, layout->nodes[n].id))
            bits |= UINT64_C(1) << n;
    return bits;
}

static void locate_cells(Layout *layout, const Topology *t) {
    const Domain *sockets[CELLS_MAX] = { 0 }, *l3s[CELLS_MAX] = { 0 };

    for (Cell *cell = layout->cells; cell < layout->cells + layout->n_cells; cell++) {
        const Domain *socket = domain_of(t, DOMAIN_SOCKET, cell->set), *node = domain_of(t, DOMAIN_NODE, cell->set),
                     *l3 = domain_of(t, DOMAIN_L3, cell->set);
        uint64_t local = node ? layout_node_bits(layout, node->mems) : 0;

        cell->socket = number(sockets, &layout->n_sockets, socket);
        cell->l3 = number(l3s, &layout->n_l3s, l3 ? l3 : socket);
        layout->l3_socket[cell->l3] = cell->socket;

        if (local == 0 && socket)
            local = layout_node_bits(layout, socket->mems);
        if (local != 0) {
            cell->node = (unsigned) __builtin_ctzll(local);
            layout->nodes[cell->node].socket = cell->socket;
        }
    }
}

Layout *layout_new(const Scenario *s) {
    _cleanup_(layout_freep) Layout *layout = xcalloc(1, sizeof(*layout));

    if (hwloc_bitmap_weight(s->topology->mems) > NODES_MAX || !make_cells(layout, s))
        return NULL;
    BITMAP_FOREACH(id, s->topology->mems)
        layout->nodes[layout->n_nodes++] = (Node){ .id = id, .socket = SOCKETS_MAX };
    locate_cells(layout, s->topology);
    if (layout->n_sockets > SOCKETS_MAX)
        return NULL;

    /* The nodes of a socket share its memory bandwidth equally. */
    for (Node *node = layout->nodes; node < layout->nodes + layout->n_nodes; node++) {
        unsigned siblings = 0;

        for (unsigned n = 0; n < layout->n_nodes; n++)
            siblings += layout->nodes[n].socket == node->socket;
        node->bandwidth = (double) s->bandwidth_bytes / siblings;
    }

    layout_set_online(layout, s->topology);
    return TAKE_PTR(layout);
}

void layout_free(Layout *layout) {
    for (unsigned c = 0; layout && c < layout->n_cells; c++)
        hwloc_bitmap_free(layout->cells[c].set);
    free(layout);
}

void layout_set_online(Layout *layout, const Topology *online) {
    for (Cell *cell = layout->cells; cell < layout->cells + layout->n_cells; cell++) {
        cell->cpus = cell->cores = 0;
        VECTOR_FOREACH(core, online->cores)
            BITMAP_FOREACH(cpu, *core)
                if (hwloc_bitmap_isset(cell->set, cpu)) {
                    cell->cpus++;
                    cell->cores += 1.0 / hwloc_bitmap_weight(*core);
                }
    }
}
