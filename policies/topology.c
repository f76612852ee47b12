#include "policies/topology.h"
#include "base/text.h"

Topology *topology_new(void) {
    Topology *t = xcalloc(1, sizeof(*t));

    *t = (Topology){ .cpus = bitmap_new(), .mems = bitmap_new(), .cpuless_mems = bitmap_new() };
    return t;
}

void topology_free(Topology *t) {
    if (!t)
        return;

    VECTOR_FOREACH(d, t->domains) {
        hwloc_bitmap_free(d->cpus);
        hwloc_bitmap_free(d->mems);
        hwloc_bitmap_free(d->enclosing);
    }
    VECTOR_FOREACH(core, t->cores)
        hwloc_bitmap_free(*core);
    free(t->domains.items);
    free(t->cores.items);
    hwloc_bitmap_free(t->cpus);
    hwloc_bitmap_free(t->mems);
    hwloc_bitmap_free(t->cpuless_mems);
    free(t);
}

void topology_add_core(Topology *t, hwloc_const_bitmap_t cpus) {
    if (hwloc_bitmap_intersects(cpus, t->cpus))
        VECTOR_PUSH(t->cores, bitmap_intersection(cpus, t->cpus));
}

void topology_add_domain(Topology *t, DomainKind kind, hwloc_const_bitmap_t cpus, hwloc_const_bitmap_t mems) {
    _cleanup_bitmap_ hwloc_bitmap_t usable = bitmap_intersection(cpus, t->cpus);
    unsigned index = (unsigned) t->domains.n;
    Domain *added;

    if (hwloc_bitmap_iszero(usable))
        return;
    VECTOR_FOREACH(d, t->domains)
        if (d->kind == kind && hwloc_bitmap_isequal(d->cpus, usable))
            return;

    added = VECTOR_PUSH(t->domains, (Domain){ .kind = kind, .enclosing = bitmap_new() });
    added->capacity = topology_capacity(t, usable);
    added->whole = hwloc_bitmap_isequal(usable, t->cpus);
    added->cpus = TAKE_PTR(usable);
    added->mems = bitmap_intersection(mems, t->mems);
    hwloc_bitmap_andnot(added->mems, added->mems, t->cpuless_mems);

    for (unsigned i = 0; i <= index; i++) {
        Domain *other = &t->domains.items[i];

        if (hwloc_bitmap_isincluded(added->cpus, other->cpus))
            hwloc_bitmap_set(added->enclosing, i);
        if (hwloc_bitmap_isincluded(other->cpus, added->cpus))
            hwloc_bitmap_set(other->enclosing, index);
    }
}

double topology_capacity(const Topology *t, hwloc_const_bitmap_t cpus) {
    double capacity = 0;

    VECTOR_FOREACH(core, t->cores) {
        double worth = 1;

        BITMAP_FOREACH(cpu, *core)
            if (hwloc_bitmap_isset(cpus, cpu)) {
                capacity += worth;
                worth = SMT_SIBLING_WORTH;
            }
    }
    return capacity;
}

bool topology_has_choice(const Topology *t) {
    VECTOR_FOREACH(d, t->domains)
        if (!hwloc_bitmap_isequal(d->cpus, t->cpus))
            return true;
    return false;
}

const Domain *topology_enclosing(const Topology *t, const Domain *d, DomainKind kind) {
    BITMAP_FOREACH(i, d->enclosing)
        if (t->domains.items[i].kind == kind)
            return &t->domains.items[i];
    return NULL;
}

uint64_t topology_fingerprint(const Topology *t) {
    uint64_t hash = HASH_SEED;

    VECTOR_FOREACH(d, t->domains) {
        _cleanup_free_ char *cpus = bitmap_format(d->cpus), *mems = bitmap_format(d->mems);

        hash = hash_text(hash_text(hash_text(hash, domain_kind_names[d->kind]), cpus), mems);
    }
    return hash;
}
