/* The steps by which the engine changes the modelled host, which are operations and saves, and the injection of faults
 * into them. */
#include "sim/host.h"
#include "sim/perform.h"

#define NO_FAULT N_FAULT_KINDS

static FaultKind next_step(SimHost *h) {
    h->steps++;
    VECTOR_FOREACH(fault, h->faults)
        if (fault->step == h->steps) {
            h->crashed = fault->kind >= FAULT_CRASH_BEFORE;
            return fault->kind;
        }
    return NO_FAULT;
}

static bool prevents_step(FaultKind fault) {
    return fault == FAULT_FAIL_BEFORE || fault == FAULT_CRASH_BEFORE;
}

static StoredFile *find_file(SimHost *h, Store store, const char *name) {
    VECTOR_FOREACH(file, h->stores[store])
        if (streq(file->name, name))
            return file;
    return NULL;
}

static int put_file(SimHost *h, Store store, const char *name, const char *text) {
    StoredFile *file = find_file(h, store, name);

    if (strchr(name, '/') || strlen(name) > 250)
        return -EINVAL;
    if (h->disk_full && text)
        return -ENOSPC;

    if (file && text)
        string_replace(&file->text, xstrdup(text));
    else if (text)
        VECTOR_PUSH(h->stores[store], (StoredFile){ .name = xstrdup(name), .text = xstrdup(text) });
    else if (file) {
        free(file->name);
        free(file->text);
        VECTOR_REMOVE(h->stores[store], (size_t) (file - h->stores[store].items));
    }
    return 0;
}

int sim_host_save(Host *host, Store store, const char *name, const char *text) {
    SimHost *h = (SimHost *) host;
    FaultKind fault;
    int r;

    if (h->crashed)
        return 0;

    fault = next_step(h);
    r = prevents_step(fault) ? -ENOSPC : put_file(h, store, name, text);
    if (h->crashed)
        return 0;
    return r < 0 || fault == NO_FAULT ? r : -EIO;
}

int sim_host_load(Host *host, Store store, const char *name, char **ret) {
    const StoredFile *file = find_file((SimHost *) host, store, name);

    if (!file)
        return -ENOENT;
    *ret = xstrdup(file->text);
    return 0;
}

int sim_host_list(Host *host, Store store, Strings *ret) {
    Strings names = { 0 };

    VECTOR_FOREACH(file, ((SimHost *) host)->stores[store])
        VECTOR_PUSH(names, xstrdup(file->name));
    *ret = names;
    return 0;
}

static void perform_counting_moves(SimHost *h, Operation *op) {
    size_t i = op->kind == OPERATION_WRITE ? perform_find(h->world, &op->target) : SIZE_MAX;
    const SimUnit *u = i == SIZE_MAX ? NULL : &h->world->units.items[i];
    _cleanup_bitmap_ hwloc_bitmap_t before = u ? bitmap_dup(u->cpusets[RESOURCE_CPUS].effective) : NULL;

    perform_operation(h->world, op);
    if (!u)
        return;
    /* Pinned load may be measured before the next SampleRequest says that the workload is confined, and must not
     * include this workload. */
    h->probes[i].confined = true;
    if (!u->populated || bitmap_equal(before, u->cpusets[RESOURCE_CPUS].effective))
        return;
    h->probes[i].moves += !op->resize;
    h->probes[i].spills += op->resize && hwloc_bitmap_isincluded(before, op->value);
}

static bool changes_host(const Operation *op) {
    return op->kind == OPERATION_WRITE || op->kind == OPERATION_UNBIND || op->kind == OPERATION_ENABLE ||
           op->kind == OPERATION_MOVE_PAGES;
}

/* Carries out an operation, or one tick of a page move. Returns true once the operation is done. */
static bool advance(SimHost *h, Pending *p) {
    Operation *op = p->op;
    FaultKind fault = p->begun ? NO_FAULT : next_step(h);

    if (!p->begun && changes_host(op))
        h->writes++;

    if (op->kind == OPERATION_MOVE_PAGES && fault == NO_FAULT) {
        bool over = perform_page_move(h->world, op, p->begun ? usec_to_sec(TICK_USEC) : 0);

        *p = (Pending){ .op = op, .begun = true, .due_usec = h->now_usec + TICK_USEC };
        if (!over)
            return false;
    } else if (op->kind == OPERATION_STORE && !prevents_step(fault))
        op->result = put_file(h, STORE_PERSISTENT, op->name, op->text);
    else if (!prevents_step(fault))
        perform_counting_moves(h, op);

    if (h->crashed)
        return false;
    if (fault != NO_FAULT)
        op->result = error_set(&op->error, -ETIMEDOUT, "the simulated host did not answer");
    op->done = true;
    return true;
}

void sim_host_submit(Host *host, Operation *op) {
    SimHost *h = (SimHost *) host;
    uint64_t latency_usec = h->world->scenario->latency_usec;
    Pending p = { .op = op, .due_usec = h->now_usec + latency_usec };

    if (op->kind == OPERATION_ENABLE || op->kind == OPERATION_READ_UNIT || op->kind == OPERATION_PRUNE)
        p.due_usec = h->systemd_free_usec = MAX(h->now_usec, h->systemd_free_usec) + latency_usec;
    else if (op->kind != OPERATION_INSPECT && op->kind != OPERATION_LOCATE_PAGES && op->kind != OPERATION_MOVE_PAGES)
        p.due_usec = h->now_usec + MIN(latency_usec, USEC_PER_MSEC);

    if (h->crashed || p.due_usec > h->now_usec || !advance(h, &p))
        VECTOR_PUSH(h->pending, p);
}

uint64_t sim_host_next_usec(const SimHost *h) {
    uint64_t next = UINT64_MAX;

    VECTOR_FOREACH(p, h->pending)
        next = MIN(next, p->due_usec);
    return next;
}

bool sim_host_finish_due(SimHost *h) {
    bool any = false;

    for (size_t i = 0; i < h->pending.n && !h->crashed;)
        if (h->pending.items[i].due_usec <= h->now_usec && advance(h, &h->pending.items[i])) {
            VECTOR_REMOVE(h->pending, i);
            any = true;
        } else
            i++;
    return any;
}
