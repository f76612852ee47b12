#include <math.h>

#include "base/runtime.h"
#include "base/text.h"
#include "client/diagnose/survey-tally.h"
#include "client/diagnose/survey-together.h"
#include "engine/cause.h"
#include "engine/undo.h"
#include "policies/room.h"
#include "policies/saving.h"

/* Well below MinBusyCPUs=, so that a service that is nearly worth a move shows as well. */
#define LISTED_CPUS 0.05

/* One service's totals over the survey. */
typedef struct ServiceTotals {
    char *name;
    Target target;
    Settings settings;
    double seconds, cpus, waiting;            /* the time sampled, and the CPU seconds used and waited for in it */
    double counted_seconds, events[N_EVENTS]; /* the time with all events counted, and the events in it */
    char *counters_problem;                   /* why the latest sample without events had none, or NULL */
    VECTOR(Operation *) inspections;          /* one for each leaf */
    bool placed;                              /* huddled has it confined, so it is not inspected */
} ServiceTotals;

struct Survey {
    Host *host;
    VECTOR(ServiceTotals) tallies; /* by name */
    uint64_t n_rounds, first_usec, last_usec;
    json_t *together; /* or NULL */
};

Survey *survey_new(Host *host) {
    Survey *s = xcalloc(1, sizeof(*s));

    s->host = host;
    return s;
}

void survey_free(Survey *s) {
    if (!s)
        return;

    VECTOR_FOREACH(t, s->tallies) {
        free(t->name);
        target_clear(&t->target);
        free(t->counters_problem);
        VECTOR_FOREACH(op, t->inspections)
            operation_free(*op);
        free(t->inspections.items);
    }
    json_decref(s->together);
    free(s->tallies.items);
    free(s);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const ServiceTotals *) a)->name, ((const ServiceTotals *) b)->name);
}

static ServiceTotals *find_totals(const Survey *s, const Member *member) {
    return s->tallies.n == 0 ? NULL
                             : bsearch(&(ServiceTotals){ .name = member->name }, s->tallies.items, s->tallies.n,
                                       sizeof(ServiceTotals), compare_names);
}

static bool is_listed(const ServiceTotals *t) {
    return t->seconds > 0 && t->cpus / t->seconds >= MIN(LISTED_CPUS, t->settings.min_busy_cpus);
}

static double load_of(const ServiceTotals *t) {
    return (t->cpus + t->waiting) / t->seconds;
}

static void add_members(Survey *s) {
    VECTOR_FOREACH(member, s->host->members) {
        ServiceTotals t = { .settings = (*member)->settings };

        if ((*member)->problem)
            continue;
        t.name = xstrdup((*member)->name);
        target_copy(&t.target, &(*member)->target);
        VECTOR_PUSH(s->tallies, t);
    }
    VECTOR_SORT(s->tallies, compare_names);
}

/* Returns whether the sample had all its events. Ratios hold only if each event is summed over the same spans. */
static bool totals_add(ServiceTotals *t, const Sample *sample, const Signal *signal) {
    double seconds = usec_to_sec(sample->span_usec);

    t->seconds += seconds;
    t->cpus += sample->cpus * seconds;
    t->waiting += fmax(sample_waiting(sample), 0) * seconds;

    for (Event e = 0; e < N_EVENTS; e++)
        if (signal->counted[e] && isnan(sample->events[e]))
            return false;

    t->counted_seconds += seconds;
    for (Event e = 0; e < N_EVENTS; e++)
        t->events[e] += sample->events[e] * seconds;
    return true;
}

void survey_round(Survey *s, uint64_t now_usec) {
    Host *host = s->host;

    host->calls->refresh(host, now_usec);
    if (s->n_rounds++ == 0) {
        s->first_usec = now_usec;
        add_members(s);
    }
    s->last_usec = now_usec;

    VECTOR_FOREACH(member, host->members) {
        ServiceTotals *t = find_totals(s, *member);
        _cleanup_json_ json_t *keys = NULL;
        Sample sample;

        if (!t || (*member)->problem)
            continue;

        sample = host->calls->sample(host, *member, (SampleRequest){ .counted = true, .close = true, .waiting = true },
                                     now_usec);
        if (sample.span_usec == 0 || isnan(sample.cpus) || totals_add(t, &sample, &host->signal))
            continue;

        keys = host->calls->describe(host, *member, false);
        string_replace(&t->counters_problem, xstrdup(json_string_value(json_object_get(keys, "counters_problem"))));
    }
}

static bool has_undo_record(Host *host, const Target *target) {
    _cleanup_free_ char *name = undo_record_name(target), *text = NULL;

    return host->calls->load(host, STORE_RUNTIME, name, &text) >= 0;
}

void survey_inspect(Survey *s) {
    Host *host = s->host;

    VECTOR_FOREACH(member, host->members) {
        ServiceTotals *t = find_totals(s, *member);

        if (!t || !is_listed(t) || host->problem)
            continue;
        VECTOR_FOREACH(leaf, (*member)->leaves)
            t->placed |= has_undo_record(host, &leaf->target);
        VECTOR_FOREACH(leaf, (*member)->leaves)
            if (!t->placed)
                host->calls->submit(host,
                                    *VECTOR_PUSH(t->inspections, operation_new(OPERATION_INSPECT, &leaf->target)));
    }
}

bool survey_is_inspecting(const Survey *s) {
    VECTOR_FOREACH(t, s->tallies)
        VECTOR_FOREACH(op, t->inspections)
            if (!(*op)->done)
                return true;
    return false;
}

/* What the inspections of a service show. */
typedef struct Finding {
    bool inspected;
    const char *cause, *obstacle; /* why it would be skipped, or NULL */
    double room;                  /* the load that it may put on one domain; infinite if unknown */
} Finding;

/* As in the daemon, one leaf without an obstacle is enough. */
static Finding finding_of(const ServiceTotals *t, const Host *host) {
    Finding f = { .room = INFINITY };

    VECTOR_FOREACH(item, t->inspections) {
        const Operation *op = *item;
        Inspection inspection = { 1, op->cpusets[RESOURCE_CPUS].effective, op->cpusets[RESOURCE_MEMS].effective,
                                  .footprint = op->footprint };
        Observation seen = { t->name, &t->settings, &inspection, .sample = sample_unknown() };
        Snapshot snapshot = { .signal = host->signal, .topology = host->topology };
        History history = HISTORY_NEW;
        GroupContext context = context_of(&snapshot, &seen, &history);

        if (!op->done || op->result < 0 || !op->alive || !host->topology)
            continue;
        if (op->obstacle)
            f = (Finding){ true, cause_of_obstacle(op->obstacle), op->obstacle, INFINITY };
        else if (room_largest(&context) == 0)
            f = (Finding){ true, "no-domain", "its allowed CPUs or its huge pages leave no choice of a domain",
                           INFINITY };
        else
            return (Finding){ true, .room = room_largest(&context) };
    }
    return f;
}

/* The most CPUs that the domain of an empty host would admit; NaN if there is none to choose. */
static double largest_room(const Topology *topology, const Settings *settings) {
    double capacity = NAN;

    if (topology)
        VECTOR_FOREACH(d, topology->domains)
            if (d->kind != DOMAIN_SOCKET_PAIR && !hwloc_bitmap_isequal(d->cpus, topology->cpus))
                capacity = fmax(capacity, d->capacity);
    return capacity * settings->max_cpu_fill;
}

static const char *argument_of(const ServiceTotals *t) {
    return runtime_of_name(t->name) != NO_RUNTIME ? t->name : t->target.unit ?: t->target.cgroup;
}

static json_t *opt_in_command(const ServiceTotals *t) {
    _cleanup_free_ char *word = shell_quote(argument_of(t)), *command = xasprintf("huddlectl manage %s", word);

    return json_text(command);
}

void survey_link(Survey *s, int root_fd) {
    VECTOR(Participant) participants = { 0 };
    double room = INFINITY;
    Links links;

    /* A member that is skipped would keep its whole group from being placed. */
    VECTOR_FOREACH(t, s->tallies)
        if (is_listed(t) && !survey_is_bystander(t->name) && !finding_of(t, s->host).cause) {
            VECTOR_PUSH(participants, (Participant){ t->name, t->target.cgroup, argument_of(t), load_of(t) });
            room = fmin(room, largest_room(s->host->topology, &t->settings));
        }

    if (participants.n > 1 && !s->host->problem) {
        links = survey_find_links(root_fd, participants.items, participants.n);
        s->together = survey_together(participants.items, participants.n, &links, room);
        free(links.items);
    }
    free(participants.items);
}

typedef struct Row {
    const ServiceTotals *tally;
    double cpus, lost;
    Rates rates;
} Row;

static Row row_of(const ServiceTotals *t, const Signal *signal) {
    Sample mean = sample_unknown();

    mean.cpus = t->cpus / t->seconds;
    for (Event e = 0; e < N_EVENTS && t->counted_seconds > 0; e++)
        mean.events[e] = t->events[e] / t->counted_seconds;

    return (Row){
        .tally = t,
        .cpus = mean.cpus,
        .lost = sample_cycles_lost(&mean, signal, t->settings.count_reads),
        .rates = sample_rates(&mean, signal, t->settings.count_reads),
    };
}

/* The greatest loss first, and an unknown one last; among equals, the busiest. */
static int compare_rows(const void *a, const void *b) {
    const Row *x = a, *y = b;
    double x_lost = fmax(x->lost, -1), y_lost = fmax(y->lost, -1);

    if (x_lost != y_lost)
        return x_lost > y_lost ? -1 : 1;
    if (x->cpus != y->cpus)
        return x->cpus > y->cpus ? -1 : 1;
    return compare_names(x->tally, y->tally);
}

static json_t *row_to_json(const Row *row, const Host *host) {
    const ServiceTotals *t = row->tally;
    double room = largest_room(host->topology, &t->settings);
    double gain = saving_expected_gain(row->lost);
    Finding finding = finding_of(t, host);
    bool fits = load_of(t) <= room && load_of(t) <= finding.room;
    bool candidate = !host->problem && !finding.cause && !t->placed && fits && row->cpus >= t->settings.min_busy_cpus &&
                     saving_calls_for_trial(&t->settings, row->rates.remote_pki, row->lost);

    return json_pack(
        "{so so so so so so so so so so sb so so so so sb sb so so}", "name", json_text(t->name), "cgroup",
        json_text(t->target.cgroup), "unit", json_text(t->target.unit), "busy_cpus", json_figure(row->cpus), "rfo_pki",
        json_figure(row->rates.rfo_pki), "remote_pki", json_figure(row->rates.remote_pki), "sharing_pki",
        json_figure(row->rates.sharing_pki), "consolidate_above", json_figure(t->settings.consolidate_above),
        "cycles_lost", json_figure(row->lost), "fits", isnan(room) ? json_null() : json_boolean(fits), "candidate",
        candidate, "command", opt_in_command(t), "counters_problem",
        json_text(t->counted_seconds > 0 ? NULL : t->counters_problem), "expected_gain", json_figure(gain),
        "potential_cpus", json_figure(saving_expected_cpus(row->cpus, gain)), "placed", t->placed, "inspected",
        finding.inspected, "cause", json_text(finding.cause), "obstacle", json_text(finding.obstacle));
}

json_t *survey_document(const Survey *s) {
    Host *host = s->host;
    _cleanup_json_ json_t *keys = host->calls->describe(host, NULL, false);
    json_t *groups = json_array();
    VECTOR(Row) rows = { 0 };

    VECTOR_FOREACH(t, s->tallies)
        if (is_listed(t))
            VECTOR_PUSH(rows, row_of(t, &host->signal));
    VECTOR_SORT(rows, compare_rows);
    VECTOR_FOREACH(row, rows)
        (void) json_array_append_new(groups, row_to_json(row, host));
    free(rows.items);

    return json_pack("{sf sI so sO? sb so so}", "span_sec", usec_to_sec(s->last_usec - s->first_usec), "measured",
                     (json_int_t) s->tallies.n, "problem", json_text(host->problem), "counters",
                     json_object_get(keys, "counters"), "sees_remote", signal_sees_remote(&host->signal), "groups",
                     groups, "together", s->together ? json_incref(s->together) : json_array());
}
