#include "engine/placement.h"
#include "base/log.h"
#include "engine/document.h"

/* Freeing both resources takes about ten. Many more mean that the host does not do what it says. */
#define MOST_STEPS 48

/* The first pause is short, since it usually follows a single change by the administrator. A fight with a rival moves
 * the workload to and fro, so its pauses grow long. Looking for a pin again harms nothing. */
#define FIRST_PAUSE_USEC (5 * USEC_PER_SEC)
#define LONGEST_CONFLICT_PAUSE_USEC USEC_PER_HOUR
#define LONGEST_OBSTACLE_PAUSE_USEC USEC_PER_MINUTE
#define CONFLICTS_FORGOTTEN_USEC (10 * USEC_PER_MINUTE)

#define RETRY_LONGEST_USEC (30 * USEC_PER_SEC)

/* A short-lived helper may run under taskset or numactl, and some libraries pin a thread for a moment to probe the
 * CPUs. So a confined cgroup is freed only if a second check confirms the obstacle. Both fit into ten seconds. */
#define CHECK_PERIOD_USEC (6 * USEC_PER_SEC)
#define CONFIRM_USEC (3 * USEC_PER_SEC)

/* Thorough checks together use at most one part in this many of a CPU. */
#define THOROUGH_COST_DIVISOR 100

/* One call of placement_advance(). */
typedef struct Step {
    Placement *p;
    Host *host;
    uint64_t now_usec;
    const Operation *reading; /* the OPERATION_READ that has just ended, or NULL */
} Step;

Placement *placement_new(const Target *target) {
    Placement *p = xcalloc(1, sizeof(*p));

    target_copy(&p->target, target);
    return p;
}

Placement *placement_from_record(UndoRecord *record) {
    Placement *p = placement_new(&record->target);

    p->record = *record;
    p->stored = p->must_read = p->enabling = true;
    *record = (UndoRecord){ 0 };
    for (Resource r = 0; r < N_RESOURCES; r++)
        p->progress[r].undoing = p->record.entries[r].original;
    return p;
}

void placement_free(Placement *p) {
    if (!p)
        return;

    for (Resource r = 0; r < N_RESOURCES; r++) {
        hwloc_bitmap_free(p->wanted[r]);
        hwloc_bitmap_free(p->required[r]);
        hwloc_bitmap_free(p->properties[r]);
        hwloc_bitmap_free(p->progress[r].property);
    }
    hwloc_bitmap_free(p->spill);
    hwloc_bitmap_free(p->wide_mems);
    operation_free(p->op);
    operation_free(p->call);
    operation_free(p->check);
    operation_free(p->unbind);
    undo_record_clear(&p->record);
    target_clear(&p->target);
    free(p->unbind_reason);
    free(p->backoff.reason);
    free(p);
}

void placement_want(Placement *p, Resource r, hwloc_const_bitmap_t set) {
    if (bitmap_equal(p->wanted[r], set))
        return;

    bitmap_assign(&p->wanted[r], set);
    p->progress[r].undoing = p->record.entries[r].original;
    p->must_read |= set || p->progress[r].undoing;
    p->checked = false;
    p->unconfirmed &= r != RESOURCE_CPUS;
    p->steps = 0;
    if (r == RESOURCE_CPUS)
        bitmap_assign(&p->spill, NULL);
}

void placement_spill(Placement *p, hwloc_const_bitmap_t cpus) {
    if (bitmap_equal(p->spill, cpus))
        return;

    bitmap_assign(&p->spill, cpus);
    p->must_read = true;
    p->may_narrow = false;
    p->steps = 0;
}

/* What the file should hold. */
static hwloc_const_bitmap_t wanted_value(const Placement *p, Resource r) {
    return r == RESOURCE_CPUS && p->spill ? p->spill : p->wanted[r];
}

static void want_nothing(Placement *p) {
    for (Resource r = 0; r < N_RESOURCES; r++)
        placement_want(p, r, NULL);
}

void placement_abandon(Placement *p) {
    want_nothing(p);
    p->assigned = p->populated = p->located = p->bindable = false;
    p->active_usec = 0;
    string_replace(&p->unbind_reason, NULL);
}

void placement_retarget(Placement *p, const Target *target) {
    placement_abandon(p);
    target_copy(&p->target, target);
    p->dead = p->enabled = false;
}

hwloc_const_bitmap_t placement_possible_confinement(const Placement *p, Resource r) {
    return p->progress[r].cleaned_up ? NULL : p->record.entries[r].value;
}

bool placement_in_force(const Placement *p, Resource r) {
    if (!p->wanted[r])
        return !placement_possible_confinement(p, r);
    return p->progress[r].in_force && !p->progress[r].undoing;
}

hwloc_const_bitmap_t placement_confinement(const Placement *p, Resource r) {
    return placement_in_force(p, r) ? p->wanted[r] : NULL;
}

hwloc_const_bitmap_t placement_spill_cpus(const Placement *p) {
    hwloc_const_bitmap_t value = p->record.entries[RESOURCE_CPUS].value;

    return placement_confinement(p, RESOURCE_CPUS) && !bitmap_equal(value, p->wanted[RESOURCE_CPUS]) ? value : NULL;
}

bool placement_is_clean(const Placement *p) {
    return undo_record_is_empty(&p->record) && !p->stored && !p->op && !p->call && !p->check && !p->unbind;
}

bool placement_is_idle(const Placement *p) {
    return placement_is_clean(p) && !p->wanted[RESOURCE_CPUS] && !p->assigned && !p->enabling && p->failures == 0;
}

uint64_t placement_next_check_usec(const Placement *p) {
    /* Until a change of CPUs is complete, a thread that copied the former ones would pass for pinned. */
    if (!placement_confinement(p, RESOURCE_CPUS) || p->check || p->op || p->record.entries[RESOURCE_CPUS].pending)
        return UINT64_MAX;
    return p->check_usec;
}

const char *placement_obstacle(const Placement *p, uint64_t now_usec) {
    return now_usec < p->backoff.until_usec || p->failures > 0 ? p->backoff.reason : NULL;
}

/* Takes over `reason`. */
static void back_off(const Step *s, uint64_t longest_usec, char *reason) {
    Backoff *b = &s->p->backoff;

    if (s->now_usec > b->until_usec + CONFLICTS_FORGOTTEN_USEC)
        b->n_conflicts = 0;
    if (!streq_ptr(b->reason, reason))
        log_debug("Leaving %s alone: %s.", target_name(&s->p->target), reason);
    string_replace(&b->reason, reason);
    b->until_usec = s->now_usec + MIN(FIRST_PAUSE_USEC << MIN(2 * b->n_conflicts, 16), longest_usec);
    b->n_conflicts++;
    want_nothing(s->p);
}

/* A failure to place frees the cgroup. A failure to free it is tried again and again. Takes over `reason`. */
static void fail(const Step *s, char *reason) {
    Placement *p = s->p;

    if (p->wanted[RESOURCE_CPUS]) {
        back_off(s, LONGEST_CONFLICT_PAUSE_USEC, reason);
        return;
    }

    if (p->failures == 0)
        log_warning("Cannot free %s yet, and will keep trying: %s.", target_name(&p->target), reason);
    string_replace(&p->backoff.reason, xasprintf("it could not be freed yet: %s", reason));
    free(reason);
    p->retry_usec =
        s->now_usec + (p->failures == 0 ? 0 : MIN(USEC_PER_SEC << MIN(p->failures - 1, 8), RETRY_LONGEST_USEC));
    p->failures++;
    p->steps = 0;
}

/* Memory that cannot be bound is no reason to free the CPUs. Takes over `reason`. */
static void give_up_binding(Placement *p, char *reason) {
    if (p->wanted[RESOURCE_MEMS])
        string_replace(&p->unbind_reason, TAKE_PTR(reason));
    free(reason);
    placement_want(p, RESOURCE_MEMS, NULL);
}

static int store_record(const Step *s) {
    Placement *p = s->p;
    _cleanup_free_ char *name = undo_record_name(&p->target);
    int r;

    if (!undo_record_is_empty(&p->record)) {
        p->stored = true;
        return document_save(s->host, STORE_RUNTIME, name, undo_record_encode(&p->record));
    }

    r = s->host->calls->save(s->host, STORE_RUNTIME, name, NULL);
    p->stored = r < 0;
    return r;
}

static void end_entry(Placement *p, Resource r) {
    undo_entry_clear(&p->record.entries[r]);
    hwloc_bitmap_free(p->progress[r].property);
    p->progress[r] = (ResourceProgress){ 0 };
}

/* While there is a record, operations go to the cgroup that it names, and never to a later one at the same path. */
static Operation *prepare(const Placement *p, OperationKind kind, Resource r, hwloc_const_bitmap_t value) {
    Operation *op = operation_new(kind, undo_record_is_empty(&p->record) ? &p->target : &p->record.target);

    op->resource = r;
    op->value = bitmap_dup(value);
    op->by_threads = p->record.entries[RESOURCE_CPUS].by_threads;
    op->last = kind == OPERATION_CLEAN_UP && bitmap_equal(value, p->record.entries[r].value);
    return op;
}

static void submit(const Step *s, Operation **slot, Operation *op) {
    *slot = op;
    s->p->steps++;
    s->host->calls->submit(s->host, op);
}

static void write_file(const Step *s, Resource r, hwloc_const_bitmap_t value, hwloc_const_bitmap_t wide) {
    Operation *op = prepare(s->p, OPERATION_WRITE, r, value);

    op->expected = bitmap_dup(s->reading->cpusets[r].file);
    op->wide = bitmap_dup(wide);
    op->resize = s->p->record.entries[r].pending && placement_confinement(s->p, r);
    submit(s, &s->p->op, op);
}

static void start_reading(const Step *s) {
    const UndoEntry *cpus = &s->p->record.entries[RESOURCE_CPUS];
    Operation *op = prepare(s->p, OPERATION_READ, RESOURCE_CPUS, cpus->value);

    op->expected = bitmap_dup(cpus->pending);
    submit(s, &s->p->op, op);
}

static void start_check(const Step *s, bool thorough) {
    Placement *p = s->p;
    Operation *op = prepare(p, OPERATION_CHECK, RESOURCE_CPUS, p->record.entries[RESOURCE_CPUS].value);

    for (Resource r = 0; r < N_RESOURCES; r++)
        op->required[r] = bitmap_dup(p->required[r]);
    op->thorough = thorough;
    p->check_usec = s->now_usec + CHECK_PERIOD_USEC;
    submit(s, &p->check, op);
}

static void back_off_restricted(const Step *s, Resource r, hwloc_const_bitmap_t allowed) {
    _cleanup_free_ char *list = bitmap_format(allowed);

    back_off(s, LONGEST_OBSTACLE_PAUSE_USEC,
             xasprintf("%s= or a cpuset of its own or of a parent allows it only %s %s; widen that, or opt it in by "
                       "itself",
                       resource_properties[r], resource_nouns[r], list));
}

/* Compares a reading with what is wanted of one resource, and backs off if somebody else has changed things. */
static void reconcile_resource(const Step *s, Resource r) {
    Placement *p = s->p;
    const CpusetState *c = &s->reading->cpusets[r];
    const UndoEntry *entry = &p->record.entries[r];
    Writer writer = entry->original ? undo_entry_writer(entry, c, p->properties[r]) : WRITER_OTHER;
    bool standing = entry->original && !p->progress[r].undoing;
    _cleanup_bitmap_ hwloc_bitmap_t allowed =
        cpuset_state_allowed(c, writer == WRITER_HUDDLE ? entry->original : c->file);
    _cleanup_free_ char *list = NULL;

    p->was_reset |= r == RESOURCE_CPUS && standing && p->progress[r].in_force && writer != WRITER_HUDDLE;
    p->progress[r].in_force = standing && writer == WRITER_HUDDLE && bitmap_equal(c->effective, c->file);
    if (!p->wanted[RESOURCE_CPUS])
        return;

    if (standing && writer == WRITER_OTHER && r == RESOURCE_MEMS && bitmap_equal(c->file, p->wide_mems))
        give_up_binding(p, xstrdup("its nodes were filling up"));
    else if (standing && writer == WRITER_OTHER) {
        list = bitmap_format(c->file);
        back_off(s, LONGEST_CONFLICT_PAUSE_USEC,
                 xasprintf("the administrator or another program has set its cpuset.%s to \"%s\"; if a program keeps "
                           "doing so, let only one of the two place it",
                           resource_names[r], list));
    } else if (!hwloc_bitmap_isincluded(p->required[r], allowed))
        back_off_restricted(s, r, allowed);
    else if (standing && writer == WRITER_HUDDLE && !p->progress[r].in_force) {
        list = bitmap_format(c->effective);
        back_off(s, LONGEST_CONFLICT_PAUSE_USEC,
                 xasprintf("the kernel gives it %s %s, not those that Huddle wrote", resource_nouns[r], list));
    }
}

static void reconcile(const Step *s) {
    Placement *p = s->p;
    const UndoEntry *mems = &p->record.entries[RESOURCE_MEMS];
    bool was_confined = placement_confinement(p, RESOURCE_CPUS);

    /* The cgroup was removed. Do not count a conflict, or a new cgroup at the same path would start in back-off. */
    if (!s->reading->alive) {
        if (s->reading->target.id == p->target.id) {
            p->dead = true;
            want_nothing(p);
        }
        return;
    }

    p->enabled &= s->reading->has_controller;
    if (mems->original)
        bitmap_assign(&p->wide_mems, undo_entry_wide(mems, &s->reading->cpusets[RESOURCE_MEMS]));
    for (Resource r = 0; r < N_RESOURCES; r++)
        reconcile_resource(s, r);
    if (!was_confined && placement_confinement(p, RESOURCE_CPUS)) {
        p->confined_usec = s->now_usec;
        string_replace(&p->backoff.reason, NULL);
    }
}

/* The steps from here on return whether they did something. Each goes by a fresh reading. */

/* Takes our value out of the file. This is all that gives the workload its CPUs or nodes back. */
static bool write_back(const Step *s, Resource r) {
    const ResourceProgress *progress = &s->p->progress[r];
    const CpusetState *c = &s->reading->cpusets[r];
    const UndoEntry *entry = &s->p->record.entries[r];
    hwloc_const_bitmap_t next;

    if (!progress->undoing || !s->reading->alive)
        return false;

    next = undo_entry_next(entry, c, progress->property);
    /* A cgroup that spills onto all CPUs looks as if it were back already, but its file may have been empty. */
    if (!next && !progress->refused_empty && !progress->property && hwloc_bitmap_iszero(entry->original) &&
        !hwloc_bitmap_iszero(c->file) && undo_entry_writer(entry, c, NULL) == WRITER_HUDDLE)
        next = entry->original;
    if (next && hwloc_bitmap_iszero(next) && progress->refused_empty)
        next = c->widest;
    if (next)
        write_file(s, r, next, NULL);
    return next;
}

static bool finish_undo(const Step *s, Resource r) {
    Placement *p = s->p;
    const ResourceProgress *progress = &p->progress[r];

    if (!progress->undoing)
        return false;

    if (p->record.entries[r].pending && !progress->pending_cleaned_up)
        submit(s, &p->op, prepare(p, OPERATION_CLEAN_UP, r, p->record.entries[r].pending));
    else if (!progress->cleaned_up)
        submit(s, &p->op, prepare(p, OPERATION_CLEAN_UP, r, p->record.entries[r].value));
    else if (s->reading->alive && p->record.target.unit && !progress->asked) {
        if (p->call)
            return false;
        submit(s, &p->call, prepare(p, OPERATION_READ_UNIT, r, NULL));
    } else {
        end_entry(p, r);
        /* A stale record is harmless, and come_to_rest() sees to it that the last one is removed. */
        (void) store_record(s);
    }
    return true;
}

static void back_off_unrecorded(const Step *s, int error) {
    back_off(s, LONGEST_CONFLICT_PAUSE_USEC,
             xasprintf("its undo record cannot be written to /run/huddle: %s", strerror(-error)));
}

static bool begin_entry(const Step *s, Resource r) {
    Placement *p = s->p;
    UndoEntry *entry = &p->record.entries[r];
    int error;

    target_copy(&p->record.target, &p->target);
    *entry = (UndoEntry){ bitmap_dup(s->reading->cpusets[r].file), .value = bitmap_dup(wanted_value(p, r)) };
    entry->by_threads = s->reading->cpusets[r].by_threads;
    error = store_record(s);
    if (error >= 0)
        return true;

    end_entry(p, r);
    back_off_unrecorded(s, error);
    return false;
}

static bool confine(const Step *s, Resource r) {
    Placement *p = s->p;
    UndoEntry *entry = &p->record.entries[r];

    if (!p->wanted[r] || p->progress[r].in_force || p->progress[r].undoing ||
        (r == RESOURCE_MEMS && !placement_confinement(p, RESOURCE_CPUS)))
        return false;
    /* The reading was of an earlier cgroup at this path, whose record has only just ended. */
    if (s->reading->target.id != p->target.id) {
        p->must_read |= undo_record_is_empty(&p->record);
        return false;
    }

    /* After a reset by systemd the entry is still there, and the value is written again at once. Binding rewrites
     * memory policies for good, so that check must be thorough. */
    if (!entry->original && !p->checked) {
        if (!p->check)
            start_check(s, r == RESOURCE_MEMS);
        return false;
    }
    if (!p->enabled) {
        p->enabling = true;
        if (!p->call)
            submit(s, &p->call, prepare(p, OPERATION_ENABLE, r, NULL));
        return false;
    }
    if (!entry->original && !begin_entry(s, r))
        return true;

    p->checked = false;
    if (r == RESOURCE_MEMS)
        bitmap_assign(&p->wide_mems, undo_entry_wide(entry, &s->reading->cpusets[r]));
    write_file(s, r, entry->value, r == RESOURCE_MEMS ? p->wide_mems : NULL);
    return true;
}

/* Threads that copied the former CPUs into their own affinity would not follow this change, or a later release. */
static bool finish_resize(const Step *s) {
    Placement *p = s->p;
    UndoEntry *entry = &p->record.entries[RESOURCE_CPUS];

    if (!entry->pending || !placement_confinement(p, RESOURCE_CPUS))
        return false;

    if (!bitmap_equal(s->reading->cpusets[RESOURCE_CPUS].file, entry->value))
        write_file(s, RESOURCE_CPUS, entry->value, NULL);
    else if (!p->progress[RESOURCE_CPUS].pending_cleaned_up)
        submit(s, &p->op, prepare(p, OPERATION_CLEAN_UP, RESOURCE_CPUS, entry->pending));
    else {
        bitmap_assign(&entry->pending, NULL);
        p->progress[RESOURCE_CPUS].pending_cleaned_up = false;
        /* The stored record is still right with a value too many. */
        (void) store_record(s);
    }
    return true;
}

/* Widens or narrows the CPUs of a confined cgroup. The record names both values until that is complete. */
static bool begin_resize(const Step *s) {
    Placement *p = s->p;
    UndoEntry *entry = &p->record.entries[RESOURCE_CPUS];
    hwloc_const_bitmap_t value = wanted_value(p, RESOURCE_CPUS);
    int error;

    if (!placement_confinement(p, RESOURCE_CPUS) || bitmap_equal(value, entry->value))
        return false;

    if (hwloc_bitmap_isincluded(entry->value, value)) {
        if (p->property_due || p->asking_property)
            return false;
    } else if (!p->may_narrow) {
        /* A thread may have been pinned to one of the CPUs that would go. */
        if (!p->check && !p->unconfirmed)
            start_check(s, false);
        return false;
    }

    entry->pending = entry->value;
    entry->value = bitmap_dup(value);
    error = store_record(s);
    if (error < 0) {
        hwloc_bitmap_free(entry->value);
        entry->value = TAKE_PTR(entry->pending);
        back_off_unrecorded(s, error);
    }
    return true;
}

/* The file does not show it if the administrator sets AllowedCPUs= to the very CPUs that Huddle has written. So systemd
 * is asked after every write to the file, and the answer is usually there long before the cgroup needs to spill. */
static bool ask_property(const Step *s) {
    Placement *p = s->p;

    p->property_due &= p->target.unit != NULL;
    if (!p->property_due || p->call || p->record.entries[RESOURCE_CPUS].pending ||
        !placement_confinement(p, RESOURCE_CPUS))
        return false;

    p->property_due = false;
    p->asking_property = true;
    submit(s, &p->call, prepare(p, OPERATION_READ_UNIT, RESOURCE_CPUS, NULL));
    return true;
}

static bool take_step(const Step *s) {
    return write_back(s, RESOURCE_CPUS) || write_back(s, RESOURCE_MEMS) || finish_undo(s, RESOURCE_CPUS) ||
           finish_undo(s, RESOURCE_MEMS) || confine(s, RESOURCE_CPUS) || finish_resize(s) || ask_property(s) ||
           begin_resize(s) || confine(s, RESOURCE_MEMS);
}

static void finish_file_operation(Step *s, const Operation *op) {
    Placement *p = s->p;
    ResourceProgress *progress = &p->progress[op->resource];

    if (op->kind == OPERATION_READ && op->result >= 0) {
        s->reading = op;
        reconcile(s);
        while (!p->op && take_step(s))
            ;
        s->reading = NULL;
        return;
    }

    p->must_read = true;
    if (op->result >= 0 && op->kind == OPERATION_CLEAN_UP && !progress->pending_cleaned_up &&
        bitmap_equal(op->value, p->record.entries[op->resource].pending))
        progress->pending_cleaned_up = true;
    else if (op->result >= 0)
        progress->cleaned_up |= op->kind == OPERATION_CLEAN_UP;
    else if (op->result == -ENOSPC && op->value && hwloc_bitmap_iszero(op->value))
        progress->refused_empty = true;
    else if (op->result == -ESTALE)
        log_debug("The cpuset of %s changed just before Huddle wrote it.", target_name(&op->target));
    else if (op->wide)
        give_up_binding(p, xstrdup(operation_error(op)));
    else
        fail(s, xstrdup(operation_error(op)));
}

/* Returns whether an OPERATION_ENABLE or OPERATION_CHECK found the way clear. */
static bool take_permission(const Step *s, const Operation *op) {
    if (!s->p->wanted[RESOURCE_CPUS] || op->target.id != s->p->target.id)
        return false;

    if (op->result < 0)
        back_off(s, LONGEST_CONFLICT_PAUSE_USEC, xstrdup(operation_error(op)));
    else if (op->obstacle)
        back_off(s, LONGEST_OBSTACLE_PAUSE_USEC, xstrdup(op->obstacle));
    return op->result >= 0 && !op->obstacle;
}

static void finish_call(const Step *s, Operation *op) {
    Placement *p = s->p;
    ResourceProgress *progress = &p->progress[op->resource];

    p->must_read = true;
    if (op->kind == OPERATION_ENABLE) {
        p->enabled = take_permission(s, op);
        for (Resource r = 0; r < N_RESOURCES; r++)
            bitmap_assign(&p->properties[r], op->target.unit ? op->properties[r] : NULL);
        /* The call may have taken long enough for a thread to be pinned. */
        p->checked = false;
        return;
    }

    if (p->asking_property) {
        hwloc_const_bitmap_t property = op->result >= 0 ? op->properties[RESOURCE_CPUS] : NULL;

        p->asking_property = false;
        if (property && p->wanted[RESOURCE_CPUS] && op->target.id == p->target.id && !hwloc_bitmap_iszero(property) &&
            !hwloc_bitmap_isincluded(p->required[RESOURCE_CPUS], property))
            back_off_restricted(s, RESOURCE_CPUS, property);
        return;
    }

    progress->asked = true;
    if (op->result >= 0)
        progress->property = TAKE_PTR(op->properties[op->resource]);
    else
        log_debug("Taking the properties of %s to be unchanged: %s.", target_name(&op->target), operation_error(op));
}

static void finish_check(const Step *s, const Operation *op, size_t n_confined) {
    Placement *p = s->p;
    bool binding = placement_confinement(p, RESOURCE_CPUS), clear;

    p->unconfirmed = binding && op->obstacle && !p->unconfirmed;
    if (p->unconfirmed) {
        p->check_usec -= CHECK_PERIOD_USEC - CONFIRM_USEC;
        if (op->thorough)
            p->thorough_usec = 0;
        return;
    }

    clear = take_permission(s, op);
    if (op->thorough)
        p->thorough_usec = s->now_usec + op->cost_usec * THOROUGH_COST_DIVISOR * MAX(n_confined, 1);
    if (clear && binding && !bitmap_equal(wanted_value(p, RESOURCE_CPUS), p->record.entries[RESOURCE_CPUS].value))
        p->may_narrow = p->must_read = true;
    /* A periodic check leaves nothing to do, and needs no reading. */
    if (placement_in_force(p, RESOURCE_CPUS) && placement_in_force(p, RESOURCE_MEMS))
        return;
    p->checked = clear && (op->thorough || !binding);
    p->must_read = true;
}

static void finish_unbind(Placement *p, const Operation *op) {
    bool failed = op->result < 0 && op->result != -ESTALE;

    if (failed && !p->unbind_failed)
        log_warning("Cannot unbind the memory of %s yet, and will keep trying: %s.", target_name(&op->target),
                    operation_error(op));
    p->unbind_failed = failed;
    p->must_read = true;
}

/* Takes in one operation that is done. Returns whether there was any. */
static bool finish_operation(Step *s, size_t n_confined) {
    Placement *p = s->p;
    _cleanup_(operation_freep) Operation *op = NULL;

    if ((op = operation_take_done(&p->unbind)))
        finish_unbind(p, op);
    else if ((op = operation_take_done(&p->call)))
        finish_call(s, op);
    else if ((op = operation_take_done(&p->check)))
        finish_check(s, op, n_confined);
    else if ((op = operation_take_done(&p->op)))
        finish_file_operation(s, op);
    return op;
}

static void come_to_rest(const Step *s) {
    Placement *p = s->p;
    int r = undo_record_is_empty(&p->record) && p->stored ? store_record(s) : 0;

    if (r < 0) {
        fail(s, xasprintf("its undo record cannot be removed from /run/huddle: %s", strerror(-r)));
        return;
    }
    if (p->failures > 0)
        log_info("%s has been freed after all.", target_name(&p->target));
    p->steps = p->failures = 0;
}

/* Returns whether it started one. */
static bool start_operation(const Step *s) {
    Placement *p = s->p;
    bool recorded = !undo_record_is_empty(&p->record);

    if (p->op)
        return false;
    if (p->steps > MOST_STEPS)
        fail(s, xstrdup("its cpuset does not keep the values that Huddle writes"));
    if (s->now_usec < p->retry_usec)
        return false;

    if (recorded && p->leaf && p->leaf->revision != p->revision) {
        p->must_read = true;
        /* However often systemd reloads, that is no sign of a cpuset that will not take our value. */
        p->steps = p->progress[RESOURCE_CPUS].in_force ? 0 : p->steps;
    }
    if (p->must_read && (recorded || p->wanted[RESOURCE_CPUS])) {
        p->must_read = false;
        p->property_due |= recorded && p->leaf && p->leaf->revision != p->revision;
        p->revision = p->leaf ? p->leaf->revision : 0;
        start_reading(s);
        return true;
    }

    if (!p->call && !p->check)
        come_to_rest(s);
    if (s->now_usec < placement_next_check_usec(p))
        return false;
    start_check(s, s->now_usec >= p->thorough_usec);
    return true;
}

void placement_advance(Placement *p, Host *host, size_t n_confined, uint64_t now_usec) {
    Step s = { p, host, now_usec, NULL };

    /* A host may finish operations on the spot. */
    while (finish_operation(&s, n_confined) || start_operation(&s))
        ;
}

void placement_unbind(Placement *p, Host *host) {
    hwloc_const_bitmap_t bound = placement_possible_confinement(p, RESOURCE_MEMS);

    placement_want(p, RESOURCE_MEMS, NULL);
    if (p->unbind || !bound || !p->wide_mems)
        return;

    p->unbind = prepare(p, OPERATION_UNBIND, RESOURCE_MEMS, p->wide_mems);
    p->unbind->expected = bitmap_dup(bound);
    host->calls->submit(host, p->unbind);
}
