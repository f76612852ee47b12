#include "engine/placement.h"
#include "base/log.h"
#include "engine/document.h"

/* Freeing both resources takes six. Many more mean that the host does not do what it says. */
#define MOST_STEPS 24

/* The first pause is short, since it usually follows a single change by the administrator. */
#define TROUBLE_USEC (5 * USEC_PER_SEC)
#define TROUBLE_LONGEST_USEC USEC_PER_HOUR
#define TROUBLE_FORGOTTEN_USEC (10 * USEC_PER_MINUTE)

#define RETRY_LONGEST_USEC (30 * USEC_PER_SEC)

/* A reload can displace our value, but not every few seconds. */
#define MOST_DISPLACEMENTS 5
#define DISPLACEMENT_FORGOTTEN_USEC (30 * USEC_PER_SEC)

static const char *const property_names[N_RESOURCES] = { "AllowedCPUs=", "AllowedMemoryNodes=" };

Placement *placement_new(const Target *target) {
    Placement *c = xcalloc(1, sizeof(*c));

    target_copy(&c->target, target);
    return c;
}

Placement *placement_from_record(UndoRecord *record) {
    Placement *c = placement_new(&record->target);

    c->record = *record;
    c->stored = true;
    *record = (UndoRecord){ 0 };
    return c;
}

void placement_free(Placement *c) {
    if (!c)
        return;

    ARRAY_FOREACH(set, c->wanted)
        hwloc_bitmap_free(*set);
    hwloc_bitmap_free(c->allowed_mems);
    hwloc_bitmap_free(c->widest_mems);
    operation_free(c->op);
    operation_free(c->unbind);
    operation_free(c->look);
    undo_record_clear(&c->record);
    target_clear(&c->target);
    free(c->trouble);
    free(c);
}

void placement_want(Placement *c, Resource r, hwloc_const_bitmap_t set) {
    if (!bitmap_equal(c->wanted[r], set))
        c->steps = 0;
    if (!set && r == RESOURCE_CPUS)
        bitmap_assign(&c->allowed_mems, NULL);
    bitmap_assign(&c->wanted[r], set);
}

bool placement_in_force(const Placement *c, Resource r) {
    const UndoEntry *entry = &c->record.entries[r];

    return c->wanted[r] ? !entry->pending && bitmap_equal(entry->value, c->wanted[r]) : !entry->original;
}

hwloc_const_bitmap_t placement_confinement(const Placement *c, Resource r) {
    return placement_in_force(c, r) ? c->wanted[r] : NULL;
}

hwloc_const_bitmap_t placement_binding(const Placement *c) {
    const UndoEntry *entry = &c->record.entries[RESOURCE_MEMS];

    if (c->unbound || c->tried_widest[RESOURCE_MEMS] || c->tried_original[RESOURCE_MEMS])
        return NULL;
    return entry->value ? entry->value : entry->pending;
}

bool placement_is_clean(const Placement *c) {
    return undo_record_is_empty(&c->record) && !c->stored && !c->op && !c->unbind && !c->must_look;
}

const char *placement_obstacle(const Placement *c, uint64_t now_usec) {
    return now_usec < c->trouble_until_usec || c->failures > 0 ? c->trouble : NULL;
}

hwloc_bitmap_t control_allowed(const CpusetState *c, hwloc_const_bitmap_t restriction) {
    /* The kernel ignores a restriction that would leave nothing. */
    return hwloc_bitmap_intersects(restriction, c->inherited) ? bitmap_intersection(restriction, c->inherited)
                                                              : bitmap_dup(c->inherited);
}

static bool wants_any(const Placement *c) {
    return c->wanted[RESOURCE_CPUS] || c->wanted[RESOURCE_MEMS];
}

/* Takes over `why`. */
static void give_up(Placement *c, uint64_t now_usec, char *why) {
    if (now_usec > c->trouble_until_usec + TROUBLE_FORGOTTEN_USEC)
        c->strikes = 0;
    string_replace(&c->trouble, why);
    c->trouble_until_usec = now_usec + MIN(TROUBLE_USEC << MIN(2 * c->strikes, 16), TROUBLE_LONGEST_USEC);
    c->strikes++;
    for (Resource r = 0; r < N_RESOURCES; r++)
        placement_want(c, r, NULL);
}

/* A failure to place frees the cgroup. A failure to free it is tried again and again. */
static void fail(Placement *c, uint64_t now_usec, char *why) {
    if (wants_any(c)) {
        give_up(c, now_usec, why);
        return;
    }

    if (c->failures == 0)
        log_warning("Cannot free %s yet: %s.", target_key(&c->target), why);
    string_replace(&c->trouble, xasprintf("it could not be freed yet: %s", why));
    free(why);
    c->retry_usec =
        now_usec + (c->failures == 0 ? 0 : MIN(USEC_PER_SEC << MIN(c->failures - 1, 8), RETRY_LONGEST_USEC));
    c->failures++;
    c->steps = 0;
}

static int store(Placement *c, Host *host) {
    _cleanup_free_ char *name = NULL;
    int r;

    if (undo_record_is_empty(&c->record) && !c->stored)
        return 0;

    name = undo_record_name(&c->target);
    if (!undo_record_is_empty(&c->record)) {
        r = document_save(host, STORE_RUNTIME, name, undo_record_encode(&c->record));
        c->stored = true;
        return r;
    }

    r = host->calls->save(host, STORE_RUNTIME, name, NULL);
    c->stored = r < 0;
    return r;
}

static Operation *prepare(const Placement *c, OperationKind kind, Resource r, hwloc_const_bitmap_t value) {
    /* A plain cgroup of the same name is another's. A unit of the same name has our properties. */
    Operation *op =
        operation_new(kind, c->target.unit || undo_record_is_empty(&c->record) ? &c->target : &c->record.target);

    op->resource = r;
    op->value = bitmap_dup(value);
    for (Resource i = 0; i < N_RESOURCES; i++) {
        op->pending[i] = bitmap_dup(c->record.entries[i].pending);
        op->saved[i] = xstrdup(c->record.entries[i].override);
    }
    return op;
}

static void submit(Placement *c, Host *host, OperationKind kind, Resource r, hwloc_const_bitmap_t value) {
    c->op = prepare(c, kind, r, value);
    if (kind == OPERATION_READ)
        c->revision = c->member ? c->member->revision : 0;
    /* Every change is read back. */
    c->must_look = kind != OPERATION_READ;
    host->calls->submit(host, c->op);
}

static void set(Placement *c, Host *host, Resource r, hwloc_const_bitmap_t value, uint64_t now_usec) {
    int error;

    bitmap_assign(&c->record.entries[r].pending, value);
    error = store(c, host);

    /* Without a record there is no move. The way back must stay open whatever the state of the disk. */
    if (error < 0 && c->wanted[r]) {
        bitmap_assign(&c->record.entries[r].pending, NULL);
        give_up(c, now_usec, xasprintf("its undo record cannot be written: %s", strerror(-error)));
        return;
    }
    c->undoing = !c->wanted[r];
    c->unbound &= c->undoing || r != RESOURCE_MEMS;
    submit(c, host, OPERATION_SET, r, value);
}

/* Why a value that is set cannot stay, or NULL. */
static char *find_fault(const Placement *c, Resource r, const CpusetState *control) {
    _cleanup_free_ char *effective = NULL;

    if (!hwloc_bitmap_iszero(control->file) && !bitmap_equal(control->file, c->wanted[r]))
        return xasprintf("another program writes its cpuset.%s", resource_names[r]);
    if (bitmap_equal(control->effective, c->wanted[r]))
        return NULL;

    effective = bitmap_format(control->effective);
    return xasprintf("the kernel gives it %s %s, not those that were set", r == RESOURCE_CPUS ? "CPUs" : "nodes",
                     effective);
}

static bool displaced_too_often(Placement *c, uint64_t now_usec) {
    if (now_usec > c->displaced_usec + DISPLACEMENT_FORGOTTEN_USEC)
        c->displacements = 0;
    c->displaced_usec = now_usec;
    return ++c->displacements > MOST_DISPLACEMENTS;
}

static void absorb_resource(Placement *c, Resource r, uint64_t now_usec) {
    const CpusetState *control = &c->look->cpusets[r];
    UndoEntry *entry = &c->record.entries[r];
    char *fault = NULL;
    bool changed;

    if (!entry->original) {
        c->tried_widest[r] = c->tried_original[r] = false;
        c->unbound &= r != RESOURCE_MEMS;
    }
    if (!entry->original && !control->override_ours)
        return;
    if (!entry->original) {
        target_copy(&c->record.target, &c->target);
        undo_entry_begin(entry, control);
    }

    changed = undo_entry_absorb(entry, control, c->target.unit);
    if (changed)
        c->tried_widest[r] = c->tried_original[r] = false;
    if (changed && c->wanted[r])
        fault = c->target.unit ? xasprintf("somebody else changed its %s", property_names[r])
                               : xasprintf("another program writes its cpuset.%s", resource_names[r]);
    else if (!c->wanted[r] || !bitmap_equal(entry->value, c->wanted[r]))
        return;
    else if (bitmap_equal(control->live, c->wanted[r]))
        fault = find_fault(c, r, control);
    else if (displaced_too_often(c, now_usec))
        fault = xasprintf("another program keeps setting its %s", property_names[r]);

    if (fault)
        give_up(c, now_usec, fault);
}

/* Which domain is right depends on the nodes that the cgroup is allowed, even while we leave those alone. */
static void absorb_allowed_mems(Placement *c, const CpusetState *mems, hwloc_const_bitmap_t restriction,
                                uint64_t now_usec) {
    _cleanup_bitmap_ hwloc_bitmap_t allowed = control_allowed(mems, restriction);

    if (c->allowed_mems && !bitmap_equal(c->allowed_mems, allowed))
        give_up(c, now_usec, xasprintf("its %s or its parent's has changed", property_names[RESOURCE_MEMS]));
    else if (c->wanted[RESOURCE_CPUS])
        bitmap_assign(&c->allowed_mems, allowed);
}

static void absorb(Placement *c, Host *host, uint64_t now_usec) {
    _cleanup_json_ json_t *before = undo_record_encode(&c->record), *after = NULL;
    const CpusetState *mems = &c->look->cpusets[RESOURCE_MEMS];
    hwloc_const_bitmap_t original;

    /* Its member is about to go. That is no strike against whatever takes its name. */
    c->dead = !c->look->alive && c->look->target.id == c->target.id;
    if (!c->look->alive)
        for (Resource r = 0; r < N_RESOURCES; r++) {
            placement_want(c, r, NULL);
            if (!c->target.unit)
                undo_entry_clear(&c->record.entries[r]);
        }

    for (Resource r = 0; r < N_RESOURCES; r++)
        absorb_resource(c, r, now_usec);

    original = c->record.entries[RESOURCE_MEMS].original ? c->record.entries[RESOURCE_MEMS].original : mems->live;
    bitmap_assign(&c->widest_mems, hwloc_bitmap_iszero(original) ? mems->widest : original);

    absorb_allowed_mems(c, mems, original, now_usec);

    after = undo_record_encode(&c->record);
    if (!json_equal(before, after))
        (void) store(c, host);
}

static void finish(Placement *c, Host *host, uint64_t now_usec) {
    _cleanup_(operation_freep) Operation *op = TAKE_PTR(c->op);
    UndoEntry *entry = &c->record.entries[op->resource];

    if (op->result < 0) {
        c->must_look = c->must_look || !undo_record_is_empty(&c->record);
        fail(c, now_usec, xstrdup(op->error ? op->error : strerror(-op->result)));
    } else if (op->kind == OPERATION_READ) {
        c->look = TAKE_PTR(op);
        absorb(c, host, now_usec);
    } else if (op->kind == OPERATION_SET) {
        c->tried_widest[op->resource] = c->undoing;
        c->tried_original[op->resource] = c->undoing && bitmap_equal(op->value, entry->original);
    } else {
        undo_entry_clear(entry);
        (void) store(c, host);
        c->must_look = false;
    }
}

/* Each of these returns whether it found something to do. */

static bool place(Placement *c, Host *host, Resource r, uint64_t now_usec) {
    const CpusetState *control = &c->look->cpusets[r];
    UndoEntry *entry = &c->record.entries[r];
    _cleanup_bitmap_ hwloc_bitmap_t allowed = NULL;

    if (!c->wanted[r] || (placement_in_force(c, r) && bitmap_equal(control->live, c->wanted[r])))
        return false;

    allowed = control_allowed(control, entry->original ? entry->original : control->live);
    if (!hwloc_bitmap_isincluded(c->wanted[r], allowed)) {
        give_up(c, now_usec, xasprintf("its %s or its parent's has changed", property_names[r]));
        return true;
    }

    if (!entry->original) {
        target_copy(&c->record.target, &c->target);
        undo_entry_begin(entry, control);
    }
    set(c, host, r, c->wanted[r], now_usec);
    return true;
}

/* With `urgent`, takes only the step that gives the group its CPUs or nodes back, and leaves the tidying. */
static bool release(Placement *c, Host *host, Resource r, bool urgent, uint64_t now_usec) {
    const CpusetState *control = &c->look->cpusets[r];
    UndoEntry *entry = &c->record.entries[r];
    hwloc_const_bitmap_t next;

    if (c->wanted[r] || !entry->original)
        return false;

    next = undo_entry_next(entry, control);
    if (c->tried_original[r])
        next = NULL;
    else if ((next && c->tried_widest[r]) || (!next && r == RESOURCE_MEMS && c->unbound && c->target.unit))
        next = entry->original;

    if (urgent && (!next || hwloc_bitmap_iszero(next)))
        return false;
    if (next)
        set(c, host, r, next, now_usec);
    else if (control->override_ours || !streq_ptr(control->override, entry->override))
        submit(c, host, OPERATION_PUT_OVERRIDE, r, NULL);
    else
        undo_entry_clear(entry);
    return true;
}

static bool take_step(Placement *c, Host *host, uint64_t now_usec) {
    return release(c, host, RESOURCE_CPUS, true, now_usec) || release(c, host, RESOURCE_MEMS, true, now_usec) ||
           place(c, host, RESOURCE_CPUS, now_usec) || release(c, host, RESOURCE_MEMS, false, now_usec) ||
           release(c, host, RESOURCE_CPUS, false, now_usec) || place(c, host, RESOURCE_MEMS, now_usec);
}

static bool needs_look(const Placement *c) {
    return c->must_look || !placement_in_force(c, RESOURCE_CPUS) || !placement_in_force(c, RESOURCE_MEMS) ||
           (c->member && c->member->revision != c->revision && !undo_record_is_empty(&c->record));
}

static void come_to_rest(Placement *c, Host *host, uint64_t now_usec) {
    int r = undo_record_is_empty(&c->record) ? store(c, host) : 0;

    if (r < 0) {
        fail(c, now_usec, xasprintf("its undo record cannot be removed: %s", strerror(-r)));
        return;
    }
    if (c->failures > 0)
        log_info("%s has been freed after all.", target_key(&c->target));
    c->steps = c->failures = 0;
}

void placement_advance(Placement *c, Host *host, uint64_t now_usec) {
    if (c->unbind && c->unbind->done) {
        operation_free(TAKE_PTR(c->unbind));
        c->must_look = true;
    }

    while (!c->op || c->op->done) {
        if (c->op)
            finish(c, host, now_usec);

        /* A look is good for one change only. */
        while (c->look && !c->op && take_step(c, host, now_usec))
            ;
        operation_free(TAKE_PTR(c->look));
        if (c->op) {
            c->steps++;
            continue;
        }

        if (c->steps > MOST_STEPS)
            fail(c, now_usec, xstrdup("its cpuset does not take the values that are set"));
        if (now_usec < c->retry_usec || c->unbind)
            return;
        if (!needs_look(c)) {
            come_to_rest(c, host, now_usec);
            return;
        }
        submit(c, host, OPERATION_READ, 0, NULL);
    }
}

void placement_unbind(Placement *c, Host *host) {
    UndoEntry *entry = &c->record.entries[RESOURCE_MEMS];

    placement_want(c, RESOURCE_MEMS, NULL);
    if (c->unbind || !entry->original || !c->widest_mems)
        return;

    c->unbound = true;

    c->unbind = prepare(c, OPERATION_UNBIND, RESOURCE_MEMS, c->widest_mems);
    host->calls->submit(host, c->unbind);
}
