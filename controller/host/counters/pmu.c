#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>

#include "base/fileio.h"
#include "config/reader.h"
#include "host/counters/cpu-id.h"
#include "host/counters/event-table.h"
#include "host/counters/pmu.h"

/* Long enough for a set to get its turn among 25 other groups, which the kernel rotates every 4 ms at HZ=250. */
#define PROBE_STEP_USEC 5000
#define PROBE_STEPS 24

#define ROLE(event) (1U << (event))
#define REMOTE_ROLES (ROLE(EVENT_REMOTE_RFO) | ROLE(EVENT_REMOTE_READ))
#define SHARING_ROLES (REMOTE_ROLES | ROLE(EVENT_LOCAL))

const char *const rung_names[N_RUNGS] = {
    [RUNG_EXACT] = "exact",
    [RUNG_PROXY] = "proxy",
    [RUNG_TRIALS] = "trials",
    [RUNG_NONE] = "none",
};

/* The order in which events are dropped from a set that does not fit the counters. Cycles only feed an estimate. Reads
 * reveal few workloads that RFOs miss. Without the local event, only a trial can show that sharing has ended. */
static const Event drop_order[] = { EVENT_CYCLES, EVENT_REMOTE_READ, EVENT_LOCAL, EVENT_REMOTE_RFO };

/* The state of one search for the best events that run. */
typedef struct Search {
    const char *const *overrides;
    bool has_offcore;
    bool host_only; /* guest mode must not be counted */
    Pmu *pmu;
    char *obstacle; /* the first that was met, which is why the best set is not used */
} Search;

/* An event set with the overrides of [Events] applied. A role is an Event, and a set of roles is a mask of ROLE(). */
typedef struct CandidateSet {
    const EventSet *set;
    const char *specs[N_EVENTS];
    struct perf_event_attr attrs[N_EVENTS];
    unsigned roles;      /* those that could be encoded */
    unsigned overridden; /* those that [Events] names */
} CandidateSet;

static void search_clear(Search *s) {
    free(s->obstacle);
}

/* Takes `text` over. */
static void note_obstacle(Search *s, int error, char *text) {
    if (s->obstacle) {
        free(text);
        return;
    }
    s->obstacle = text;
    s->pmu->error = error;
}

static int encode_role(const Search *s, const char *spec, struct perf_event_attr *ret, char **ret_error) {
    int r = event_encode(spec, ret, ret_error);

    if (r < 0)
        return r;
    ret->exclude_guest = s->host_only;
    /* A kernel that does not know the CPU would take the event, ignore config1 and count something else. */
    if (ret->type == PERF_TYPE_RAW && ret->config1 != 0 && !s->has_offcore)
        return error_set(ret_error, -EMEDIUMTYPE, "this kernel has no offcore response events for this CPU");
    return 0;
}

static CandidateSet candidate_make(Search *s, const EventSet *set, unsigned wanted) {
    CandidateSet c = { .set = set };

    for (Event e = 0; e < N_EVENTS; e++) {
        _cleanup_free_ char *error = NULL;
        bool overridden = s->overrides[e] && *s->overrides[e];
        int r;

        c.specs[e] = overridden ? s->overrides[e] : set->specs[e];
        if (!(wanted & ROLE(e)) || !c.specs[e])
            continue;
        c.overridden |= overridden ? ROLE(e) : 0;
        if (strcaseeq(c.specs[e], EVENT_SPEC_NONE))
            continue;

        r = encode_role(s, c.specs[e], &c.attrs[e], &error);
        if (r < 0)
            note_obstacle(s, r,
                          xasprintf("%s%s= cannot be used: %s", overridden ? "[Events] " : "", event_keys[e], error));
        else
            c.roles |= ROLE(e);
    }
    return c;
}

/* A successful open proves little: the kernel checks a group against an idle PMU, and ignores that Haswell may use only
 * half of its counters. So the probe waits for a count. It counts a whole CPU, which needs the same permission as
 * counting a cgroup and takes turns with a running perf in the same way. The events of a thread would starve behind
 * perf. */
static int probe(const PerfCalls *perf, const CandidateSet *c, unsigned roles) {
    _cleanup_(perf_group_close) PerfGroup group = { 0 };
    PerfReading reading = { 0 };
    bool counted[N_EVENTS];
    int cpu = sched_getcpu(), r;

    for (Event e = 0; e < N_EVENTS; e++)
        counted[e] = roles & ROLE(e);
    r = perf_group_open(perf, c->attrs, counted, -1, MAX(cpu, 0), &group);
    if (r < 0)
        return r;

    for (unsigned step = 0; step < PROBE_STEPS; step++) {
        r = perf_group_read(&group, &reading);
        if (r < 0)
            return r;
        if (reading.counts[EVENT_INSTRUCTIONS] > 0)
            return 0;
        (void) usleep(PROBE_STEP_USEC);
    }
    return reading.running_nsec == 0 ? -EBUSY : -ENODATA;
}

static char *probe_failure(int error, bool alone) {
    switch (-error) {
    case EACCES:
    case EPERM:
        return xstrdup("perf_event_open() is not permitted");
    case ENOENT:
    case ENODEV:
    case ENOSYS:
    case EOPNOTSUPP:
        return xstrdup(alone ? "the kernel offers no hardware counters"
                             : "the kernel lacks one of this CPU's sharing events");
    case ENXIO:
        return xstrdup("the offcore response registers are out of reach, as they are in most virtual machines");
    case EBUSY:
        return xstrdup(alone ? "another program holds all the counters"
                             : "the full set opens but never runs, since too few counters are free");
    case ENODATA:
        return xstrdup("the counters open but count nothing");
    case EINVAL:
    case ENOSPC:
        return xstrdup(
            alone ? "the kernel rejects the instructions event"
                  : "the kernel rejects the full set of events, which has a bad code or does not fit the counters");
    default:
        return xasprintf("perf_event_open() failed: %s", strerror(-error));
    }
}

static bool try_roles(Search *s, const CandidateSet *c, unsigned roles) {
    int r = probe(s->pmu->perf, c, roles);

    if (r < 0)
        note_obstacle(s, r, probe_failure(r, roles == ROLE(EVENT_INSTRUCTIONS)));
    return r == 0;
}

/* The best part of a candidate that runs, and has every role of `all_of` and one of `any_of`; or 0. */
static unsigned fit(Search *s, const CandidateSet *c, unsigned all_of, unsigned any_of) {
    for (unsigned step = 0; step < 1U << ELEMENTSOF(drop_order); step++) {
        unsigned dropped = 0, kept;

        for (size_t i = 0; i < ELEMENTSOF(drop_order); i++)
            dropped |= step & (1U << i) ? ROLE(drop_order[i]) : 0;
        kept = c->roles & ~dropped;
        if ((dropped & c->roles) == dropped && (kept & all_of) == all_of && (kept & any_of) != 0 &&
            try_roles(s, c, kept))
            return kept;
    }
    return 0;
}

static bool attr_equal(const struct perf_event_attr *a, const struct perf_event_attr *b) {
    return a->type == b->type && a->config == b->config && a->config1 == b->config1;
}

/* Exact=yes applies only to the table's own event, however an override spells that. */
static bool is_exact(const CandidateSet *c, unsigned roles) {
    _cleanup_free_ char *ignored = NULL;
    struct perf_event_attr own;

    return c->set->exact && (roles & ROLE(EVENT_REMOTE_RFO)) &&
           event_encode(c->set->specs[EVENT_REMOTE_RFO], &own, &ignored) == 0 &&
           attr_equal(&own, &c->attrs[EVENT_REMOTE_RFO]);
}

static char *describe(const CandidateSet *c, unsigned roles, Rung rung) {
    char *text;

    if (rung == RUNG_NONE)
        return xstrdup("Counting nothing");
    if (rung == RUNG_TRIALS)
        return xstrdup("Counting instructions but no sharing");

    if (rung != RUNG_EXACT && (!c->set->counts || (c->overridden & REMOTE_ROLES)))
        text =
            xasprintf("Counting sharing as %s has it", c->overridden & REMOTE_ROLES ? "[Events]" : "the event table");
    else
        text = xasprintf("Counting %s", c->set->counts ? c->set->counts : "remote RFOs");

    for (Event e = 0, n = 0; e < N_EVENTS; e++)
        if (c->specs[e] && !(roles & ROLE(e)))
            string_replace(&text, xasprintf("%s%s %s=", text, n++ == 0 ? ", without" : " and", event_keys[e]));
    return text;
}

static void adopt(const Search *s, const CandidateSet *c, unsigned roles) {
    static const char *const consequences[N_RUNGS] = {
        [RUNG_EXACT] = "",
        [RUNG_PROXY] = "",
        [RUNG_TRIALS] = " Only trials can tell whether a move pays.",
        [RUNG_NONE] = " Only Policy=always and trials judged by ProgressFile= can work.",
    };
    _cleanup_free_ char *counting = NULL;
    Pmu *pmu = s->pmu;

    if (roles & REMOTE_ROLES)
        pmu->rung = is_exact(c, roles) ? RUNG_EXACT : RUNG_PROXY;
    else
        pmu->rung = roles ? RUNG_TRIALS : RUNG_NONE;

    pmu->signal.boundary = c->set->boundary;
    pmu->signal.follows_memory = c->set->follows_memory;
    pmu->signal.needs_remote_home = c->set->needs_remote_home;
    pmu->signal.event_cycles = c->set->event_cycles;
    pmu->consolidate_above = c->set->consolidate_above;
    pmu->release_below = c->set->release_below;
    for (Event e = 0; e < N_EVENTS; e++) {
        pmu->overridden |= s->overrides[e] && *s->overrides[e];
        if (roles & ROLE(e)) {
            pmu->signal.counted[e] = true;
            pmu->specs[e] = xstrdup(c->specs[e]);
            pmu->attrs[e] = c->attrs[e];
        }
    }

    counting = describe(c, roles, pmu->rung);
    pmu->reason = xasprintf(
        "%s%s%s.%s%s", counting, s->obstacle ? ": " : "", s->obstacle ? s->obstacle : "", consequences[pmu->rung],
        s->host_only && roles ? " What virtual machines run is not counted, since KVM may give them the counters."
                              : "");
}

/* The role that a set may not drop. Without that event the next set is better, since its substitutes come with matching
 * thresholds. The last set may drop anything. */
static unsigned indispensable(const CandidateSet *c, bool last) {
    Event e = c->set->specs[EVENT_REMOTE_RFO] ? EVENT_REMOTE_RFO : EVENT_LOCAL;

    return !last && c->specs[e] && !strcaseeq(c->specs[e], EVENT_SPEC_NONE) ? ROLE(e) : 0;
}

static bool try_set(Search *s, const EventSet *set, bool last) {
    CandidateSet c = candidate_make(s, set, ~0U);
    unsigned roles = fit(s, &c, ROLE(EVENT_INSTRUCTIONS) | indispensable(&c, last), REMOTE_ROLES);

    if (roles)
        adopt(s, &c, roles);
    return roles != 0;
}

static bool try_table(Search *s, const EventTable *table) {
    size_t left = 0;

    VECTOR_FOREACH(set, *table)
        left += event_set_matches(set, s->pmu->identity);
    VECTOR_FOREACH(set, *table)
        if (event_set_matches(set, s->pmu->identity) && try_set(s, set, --left == 0))
            return true;
    return false;
}

/* `best` is the first set for this CPU, or a blank one. Its boundary applies even if nothing can be counted. */
static void choose_events(Search *s, const EventTable *table, const EventSet *best, const char *table_problem) {
    CandidateSet alone = candidate_make(s, best, ROLE(EVENT_INSTRUCTIONS)), basic;

    if (!alone.roles || !try_roles(s, &alone, alone.roles)) {
        note_obstacle(s, -ECANCELED, xstrdup("Instructions= is none"));
        adopt(s, &alone, 0);
        return;
    }

    if (try_table(s, table))
        return;
    if (table_problem) {
        if (try_set(s, best, true))
            return;
        note_obstacle(s, -ENOKEY, xstrdup(table_problem));
    }

    note_obstacle(s, -ECANCELED, xstrdup("[Events] leaves no remote event"));
    basic = candidate_make(s, best, ~SHARING_ROLES);
    adopt(s, &basic, fit(s, &basic, alone.roles, alone.roles));
}

/* KVM cannot start a guest with a mediated vPMU while any event counts guest mode, nor can such an event be opened
 * while that guest runs. */
static bool kvm_mediates_pmu(int root_fd) {
    static const char *const paths[] = { "sys/module/kvm_intel/parameters/enable_mediated_pmu",
                                         "sys/module/kvm_amd/parameters/enable_mediated_pmu" };
    Attribute value;

    ARRAY_FOREACH(path, paths)
        if (read_short_at(root_fd, *path, &value) > 0 && value.text[0] == 'Y')
            return true;
    return false;
}

Pmu *pmu_open(const PmuOptions *options) {
    PmuOptions o = options ? *options : (PmuOptions){ 0 };
    _cleanup_close_ int root_fd = open(o.root ? o.root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    _cleanup_(event_table_clear) EventTable table = { 0 };
    _cleanup_(event_set_clear) EventSet blank = event_set_default();
    _cleanup_(search_clear) Search search = { .overrides = o.overrides, .pmu = xcalloc(1, sizeof(Pmu)) };
    _cleanup_free_ char *error = NULL, *table_problem = NULL;
    const EventSet *best = &blank;
    CpuId id = cpu_id_read(root_fd);
    Pmu *pmu = search.pmu;

    if (event_table_load(o.table ? o.table : event_table_path(), &table, &error) < 0)
        table_problem = xasprintf("the event table is unusable: %s", error);
    VECTOR_FOREACH(set, table)
        if (best == &blank && event_set_matches(set, id.text))
            best = set;
    if (best == &blank && !table_problem)
        table_problem = xasprintf("the event table has no set for the CPU %s", id.text);

    pmu->perf = o.perf ? o.perf : &perf_kernel;
    pmu->identity = xstrdup(id.text);
    pmu->cpu = xstrdup(best->name ? best->name : id.text);
    search.has_offcore = faccessat(root_fd, "sys/bus/event_source/devices/cpu/format/offcore_rsp", F_OK, 0) == 0;
    search.host_only = kvm_mediates_pmu(root_fd);
    choose_events(&search, &table, best, table_problem);
    events_unload();
    return pmu;
}

void pmu_free(Pmu *pmu) {
    if (!pmu)
        return;

    ARRAY_FOREACH(spec, pmu->specs)
        free(*spec);
    free(pmu->cpu);
    free(pmu->identity);
    free(pmu->reason);
    free(pmu);
}

bool pmu_equal(const Pmu *a, const Pmu *b) {
    for (Event e = 0; e < N_EVENTS; e++)
        if (a->signal.counted[e] != b->signal.counted[e] || !attr_equal(&a->attrs[e], &b->attrs[e]) ||
            a->attrs[e].exclude_guest != b->attrs[e].exclude_guest)
            return false;
    return true;
}

size_t pmu_n_events(const Pmu *pmu) {
    size_t n = 0;

    ARRAY_FOREACH(counted, pmu->signal.counted)
        n += *counted;
    return n;
}

/* Codes are strings, since a reader that takes numbers for doubles would round them. */
static json_t *event_json(const Pmu *pmu, Event e) {
    if (!pmu->signal.counted[e])
        return json_null();
    return json_pack("{s:o, s:I, s:o, s:o}", "name", json_text(pmu->specs[e]), "type", (json_int_t) pmu->attrs[e].type,
                     "config", json_sprintf("0x%" PRIx64, pmu->attrs[e].config), "config1",
                     json_sprintf("0x%" PRIx64, pmu->attrs[e].config1));
}

json_t *pmu_json(const Pmu *pmu) {
    json_t *events = allocated(json_object());

    for (Event e = 0; e < N_EVENTS; e++)
        (void) json_object_set_new(events, event_names[e], event_json(pmu, e));

    return allocated(json_pack(
        "{s:s, s:o, s:o, s:b, s:o, s:s, s:o, s:f, s:f, s:f}", "rung", rung_names[pmu->rung], "cpu", json_text(pmu->cpu),
        "identity", json_text(pmu->identity), "exact", pmu->rung == RUNG_EXACT, "reason", json_text(pmu->reason),
        "boundary", domain_kind_names[pmu->signal.boundary], "events", events, "consolidate_above",
        pmu->consolidate_above, "release_below", pmu->release_below, "event_cycles", pmu->signal.event_cycles));
}
