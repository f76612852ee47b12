#include "host/systemd/units.h"
#include "base/log.h"
#include "base/worker.h"
#include "host/systemd/systemd.h"

/* Few enough that a new unit does not wait long behind a reload of thousands. */
#define BATCH_SIZE 64
#define RETRY_USEC (5 * USEC_PER_SEC)

typedef struct Unit {
    char *name;
    uint64_t cgroup_id;
    UnitInfo info;
    bool known;            /* `info` has been fetched at least once */
    bool due;              /* the unit is to be fetched, even if a fetch is under way */
    bool reloaded;         /* a reload is why the unit is due */
    bool signalled;        /* a signal has given a newer phase than the fetch under way will */
    uint64_t retry_usec;   /* after a failed fetch, the earliest time for the next; otherwise 0 */
    uint64_t started_usec; /* ActiveEnterTimestampMonotonic, or 0 if that is not known */
} Unit;

typedef struct Fetch {
    char *name;
    bool reloaded;
    UnitInfo info;
    uint64_t started_usec;
} Fetch;

/* The worker owns a batch from submission to finish. It stops at the first failure, since the cause tends to be the
 * bus. */
typedef struct Batch {
    Units *units;
    Systemd *systemd;
    const char *root;
    VECTOR(Fetch) fetches;
    size_t n_done;
    char *error;
} Batch;

struct Units {
    char *root;
    const UnitHandlers *handlers;
    void *userdata;
    UnitSignals *signals;
    Worker *worker;
    Systemd *systemd;
    VECTOR(Unit) units; /* by name */
    bool fetching, closing;
    uint64_t now_usec;
    char *fetch_problem, *signal_problem;
};

typedef struct UnitCopy {
    char *name;
    uint64_t cgroup_id; /* only in UnitSnapshot.seen */
    UnitInfo info;      /* only in UnitSnapshot.known */
} UnitCopy;

struct UnitSnapshot {
    VECTOR(UnitCopy) known; /* by name */
    VECTOR(UnitCopy) seen;  /* by name, after unit_snapshot_finish() */
};

static int compare_name_to_unit(const void *name, const void *unit) {
    return strcmp(name, ((const Unit *) unit)->name);
}

static Unit *find(const Units *u, const char *name) {
    return u->units.n > 0 ? bsearch(name, u->units.items, u->units.n, sizeof(Unit), compare_name_to_unit) : NULL;
}

static void unit_clear(Unit *unit) {
    free(unit->name);
    annotation_freep(&unit->info.annotation);
}

static int fetch_one(Batch *b, Fetch *f) {
    _cleanup_(strings_clear) Strings files = { 0 };
    _cleanup_free_ char *active = NULL, *sub = NULL;
    const Property properties[] = {
        { "ActiveState", PROPERTY_STRING, &active, .generic = true },
        { "SubState", PROPERTY_STRING, &sub, .generic = true },
        { "ActiveEnterTimestampMonotonic", PROPERTY_NUMBER, &f->started_usec, .generic = true },
        { "Delegate", PROPERTY_BOOL, &f->info.delegated, .generic = false },
    };
    int r;

    r = systemd_get(b->systemd, f->name, properties, ELEMENTSOF(properties), &b->error);
    if (r < 0)
        return r;
    f->info.phase = unit_phase(active ? active : "", sub ? sub : "");

    r = systemd_unit_files(b->systemd, f->name, &files, &b->error);
    if (r < 0)
        return r;

    if (!streq(b->root, "/"))
        VECTOR_FOREACH(file, files)
            string_replace(file, xasprintf("%s%s", b->root, *file));
    f->info.annotation = annotation_load(&files);
    return 0;
}

static int batch_run(void *userdata) {
    Batch *b = userdata;

    for (; b->n_done < b->fetches.n; b->n_done++) {
        int r = fetch_one(b, &b->fetches.items[b->n_done]);

        if (r < 0)
            return r;
    }
    return 0;
}

static void batch_free(Batch *b) {
    VECTOR_FOREACH(f, b->fetches) {
        free(f->name);
        annotation_freep(&f->info.annotation);
    }
    free(b->fetches.items);
    free(b->error);
    free(b);
}
DEFINE_CLEANUP(Batch *, batch_free)

static void set_phase(const Units *u, Unit *unit, UnitPhase phase) {
    UnitPhase before = unit->info.phase;

    unit->info.phase = phase;
    if (phase != before)
        u->handlers->phase(u->userdata, unit->name, before, phase);
}

static void take_phase(const Units *u, Unit *unit, const Fetch *f) {
    /* Thousands of units can become known in a row. The `fetched` handler covers a whole batch of them. */
    if (!unit->known && unit->info.phase == UNIT_STARTING)
        unit->info.phase = f->info.phase;

    /* The unit has restarted while no signals reached us, and may have kept its cgroup. */
    if (unit->info.phase == UNIT_RUNNING && unit->started_usec != 0 && unit->started_usec != f->started_usec)
        set_phase(u, unit, UNIT_STARTING);

    set_phase(u, unit, f->info.phase);
    unit->started_usec = f->started_usec;
}

static void take_info(const Units *u, Unit *unit, Fetch *f) {
    if (!unit->signalled)
        take_phase(u, unit, f);

    annotation_freep(&unit->info.annotation);
    unit->info.annotation = TAKE_PTR(f->info.annotation);
    unit->info.delegated = f->info.delegated;
    unit->known = true;
    unit->retry_usec = 0;
}

static void start_batch(Units *u);

static void batch_finish(void *userdata, int result) {
    _cleanup_(batch_freep) Batch *b = userdata;
    Units *u = b->units;
    bool reloaded = false;

    u->fetching = false;
    if (u->closing)
        return;

    for (size_t i = 0; i < b->fetches.n; i++) {
        Fetch *f = &b->fetches.items[i];
        Unit *unit = find(u, f->name);

        if (unit && i < b->n_done) {
            take_info(u, unit, f);
            reloaded |= f->reloaded;
        } else if (unit) {
            unit->due = true;
            unit->reloaded |= f->reloaded;
            /* Only the unit that failed waits, so that it cannot hold up the others for good. */
            if (i == b->n_done)
                unit->retry_usec = u->now_usec + RETRY_USEC;
        }
    }

    if (result < 0) {
        char *problem = xasprintf("cannot read the annotation of %s: %s", b->fetches.items[b->n_done].name,
                                  b->error ? b->error : strerror(-result));

        if (!u->fetch_problem)
            log_warning("Huddle %s. It will try again.", problem);
        string_replace(&u->fetch_problem, problem);
    }
    if (b->n_done > 0)
        u->handlers->fetched(u->userdata, reloaded);
    if (result >= 0)
        start_batch(u);
}

static void start_batch(Units *u) {
    Batch batch = { .units = u, .systemd = u->systemd, .root = u->root }, *submitted;
    bool failing = false;
    int error = 0;

    /* Anything fetched before signals arrive could go stale unnoticed. A successful subscription fetches all units. */
    if (u->fetching || !unit_signals_live(u->signals, &error))
        return;

    /* New units come first, since the others have an older UnitInfo to go by. */
    for (int known = 0; known <= 1; known++)
        VECTOR_FOREACH(unit, u->units) {
            failing |= unit->retry_usec > 0;
            if (!unit->due || unit->known != known || u->now_usec < unit->retry_usec || batch.fetches.n == BATCH_SIZE)
                continue;
            VECTOR_PUSH(batch.fetches, (Fetch){ .name = xstrdup(unit->name), .reloaded = unit->reloaded });
            unit->due = unit->reloaded = unit->signalled = false;
        }

    if (!failing)
        string_replace(&u->fetch_problem, NULL);
    if (batch.fetches.n == 0)
        return;

    submitted = xcalloc(1, sizeof(*submitted));
    *submitted = batch;
    u->fetching = true;
    worker_submit(u->worker, batch_run, batch_finish, submitted);
}

void units_invalidate(Units *u) {
    VECTOR_FOREACH(unit, u->units) {
        unit->due = true;
        unit->reloaded = unit->known;
    }
    start_batch(u);
}

static void on_reloaded(void *userdata) {
    Units *u = userdata;

    u->handlers->reloaded(u->userdata);
    units_invalidate(u);
}

static void on_phase(void *userdata, const char *name, UnitPhase phase) {
    Units *u = userdata;
    Unit *unit = find(u, name);

    if (!unit)
        return;

    unit->signalled = true;
    if (unit->info.phase == phase)
        return;

    /* A stopped unit may have been unloaded, and systemd then reads its files again without a reload. A unit that has
     * become active is fetched for the time of its start. */
    unit->due |= unit->info.phase == UNIT_STOPPED || phase == UNIT_RUNNING;
    unit->started_usec = 0;
    set_phase(u, unit, phase);
}

static Annotation *annotation_copy(const Annotation *from) {
    Annotation *to;

    if (!from)
        return NULL;

    to = xcalloc(1, sizeof(*to));
    to->error = xstrdup(from->error);
    layer_apply(&to->layer, &from->layer);
    return to;
}

UnitSnapshot *units_snapshot(const Units *u) {
    UnitSnapshot *s = xcalloc(1, sizeof(*s));

    VECTOR_FOREACH(unit, u->units) {
        UnitInfo info = unit->info;

        if (!unit->known)
            continue;
        info.annotation = annotation_copy(info.annotation);
        VECTOR_PUSH(s->known, (UnitCopy){ .name = xstrdup(unit->name), .info = info });
    }
    return s;
}

void unit_snapshot_free(UnitSnapshot *s) {
    if (!s)
        return;

    VECTOR_FOREACH(copy, s->known) {
        free(copy->name);
        annotation_free(copy->info.annotation);
    }
    VECTOR_FOREACH(copy, s->seen)
        free(copy->name);
    free(s->known.items);
    free(s->seen.items);
    free(s);
}

static int compare_copies(const void *a, const void *b) {
    return strcmp(((const UnitCopy *) a)->name, ((const UnitCopy *) b)->name);
}

const UnitInfo *unit_snapshot_get(UnitSnapshot *s, const char *name, uint64_t cgroup_id) {
    const UnitCopy *key = VECTOR_PUSH(s->seen, (UnitCopy){ .name = xstrdup(name), .cgroup_id = cgroup_id });
    const UnitCopy *known =
        s->known.n > 0 ? bsearch(key, s->known.items, s->known.n, sizeof(*key), compare_copies) : NULL;

    return known ? &known->info : NULL;
}

static int compare_names_then_newest(const void *a, const void *b) {
    uint64_t x = ((const UnitCopy *) a)->cgroup_id, y = ((const UnitCopy *) b)->cgroup_id;
    int order = compare_copies(a, b);

    return order != 0 ? order : (x < y) - (x > y);
}

void unit_snapshot_finish(UnitSnapshot *s) {
    VECTOR_SORT(s->seen, compare_names_then_newest);
}

static void set_cgroup(Unit *unit, uint64_t cgroup_id) {
    if (unit->cgroup_id == cgroup_id)
        return;

    /* A new transient unit of the same name may have other settings. */
    unit->cgroup_id = cgroup_id;
    unit->due = true;

    /* A new cgroup means a new start, whose signals may not have reached us yet. The handlers need not be called, since
     * the leaf of the old cgroup is about to go. */
    if (unit->info.phase == UNIT_RUNNING) {
        unit->signalled = true;
        unit->info.phase = UNIT_STARTING;
    }
}

void units_follow_walk(Units *u, UnitSnapshot *s) {
    typeof(u->units) kept = { 0 };
    size_t i = 0;

    VECTOR_FOREACH(seen, s->seen) {
        bool is_old;

        /* A unit that has moved to another slice may have left its old cgroup behind. */
        if (kept.n > 0 && streq(kept.items[kept.n - 1].name, seen->name))
            continue;

        while (i < u->units.n && strcmp(u->units.items[i].name, seen->name) < 0)
            unit_clear(&u->units.items[i++]);
        is_old = i < u->units.n && streq(u->units.items[i].name, seen->name);
        VECTOR_PUSH(kept, is_old ? u->units.items[i++] : (Unit){ .name = TAKE_PTR(seen->name), .due = true });
        set_cgroup(&kept.items[kept.n - 1], seen->cgroup_id);
    }
    while (i < u->units.n)
        unit_clear(&u->units.items[i++]);

    free(u->units.items);
    u->units = kept;
    start_batch(u);
}

UnitPhase units_phase(const Units *u, const char *name) {
    const Unit *unit = find(u, name);

    return unit ? unit->info.phase : UNIT_STARTING;
}

void units_next_round(Units *u, uint64_t now_usec) {
    int error = 0;

    u->now_usec = now_usec;
    unit_signals_connect(u->signals);

    if (unit_signals_live(u->signals, &error))
        string_replace(&u->signal_problem, NULL);
    else if (error < 0 && !u->signal_problem) {
        u->signal_problem =
            xasprintf("cannot reach systemd over the system bus (%s); check that dbus.service runs", strerror(-error));
        log_warning("New units and changed annotations are not noticed for now: %s.", u->signal_problem);
    }
    start_batch(u);
}

const char *units_problem(const Units *u) {
    return u->signal_problem ? u->signal_problem : u->fetch_problem;
}

int units_new(sd_event *event, const char *root, const UnitHandlers *handlers, void *userdata, Units **ret) {
    static const UnitSignalHandlers signal_handlers = { .reloaded = on_reloaded, .phase = on_phase };
    Worker *worker = NULL;
    Units *u;
    int r;

    r = worker_new(event, "annotations", &worker);
    if (r < 0)
        return r;

    u = xcalloc(1, sizeof(*u));
    *u = (Units){
        .root = xstrdup(root),
        .handlers = handlers,
        .userdata = userdata,
        .signals = unit_signals_new(event, &signal_handlers, u),
        .worker = worker,
        .systemd = systemd_new(),
    };
    *ret = u;
    return 0;
}

void units_free(Units *u) {
    if (!u)
        return;

    u->closing = true;
    systemd_cancel(u->systemd);
    worker_free(u->worker);
    systemd_free(u->systemd);
    unit_signals_free(u->signals);

    VECTOR_FOREACH(unit, u->units)
        unit_clear(unit);
    free(u->units.items);
    free(u->fetch_problem);
    free(u->signal_problem);
    free(u->root);
    free(u);
}
