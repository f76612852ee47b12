#include <math.h>

#include "base/runtime.h"
#include "base/text.h"
#include "client/diagnose/survey-tally.h"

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
} ServiceTotals;

struct Survey {
    Host *host;
    VECTOR(ServiceTotals) tallies; /* by name */
    uint64_t n_rounds, first_usec, last_usec;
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
    }
    free(s->tallies.items);
    free(s);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const ServiceTotals *) a)->name, ((const ServiceTotals *) b)->name);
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
static bool tally_add(ServiceTotals *t, const Sample *sample, const Signal *signal) {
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
    if (s->tallies.n == 0)
        return;

    VECTOR_FOREACH(member, host->members) {
        ServiceTotals *t = bsearch(&(ServiceTotals){ .name = (*member)->name }, s->tallies.items, s->tallies.n,
                                   sizeof(*t), compare_names);
        _cleanup_json_ json_t *keys = NULL;
        Sample sample;

        if (!t || (*member)->problem)
            continue;

        sample = host->calls->sample(host, *member, (SampleRequest){ .counted = true, .close = true, .waiting = true },
                                     now_usec);
        if (sample.span_usec == 0 || isnan(sample.cpus) || tally_add(t, &sample, &host->signal))
            continue;

        keys = host->calls->describe(host, *member, false);
        string_replace(&t->counters_problem, xstrdup(json_string_value(json_object_get(keys, "counters_problem"))));
    }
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

static json_t *opt_in_command(const ServiceTotals *t) {
    _cleanup_free_ char *word =
        shell_quote(runtime_of_name(t->name) != NO_RUNTIME ? t->name : t->target.unit ?: t->target.cgroup);
    _cleanup_free_ char *command = xasprintf("huddlectl manage %s", word);

    return json_text(command);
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
    bool fits = row->cpus + t->waiting / t->seconds <= room;
    bool candidate = !host->problem && fits && row->cpus >= t->settings.min_busy_cpus &&
                     row->rates.remote_pki > t->settings.consolidate_above;

    return json_pack("{so so so so so so so so so so sb so so}", "name", json_text(t->name), "cgroup",
                     json_text(t->target.cgroup), "unit", json_text(t->target.unit), "busy_cpus",
                     json_figure(row->cpus), "rfo_pki", json_figure(row->rates.rfo_pki), "remote_pki",
                     json_figure(row->rates.remote_pki), "sharing_pki", json_figure(row->rates.sharing_pki),
                     "consolidate_above", json_figure(t->settings.consolidate_above), "cycles_lost",
                     json_figure(row->lost), "fits", isnan(room) ? json_null() : json_boolean(fits), "candidate",
                     candidate, "command", opt_in_command(t), "counters_problem",
                     json_text(t->counted_seconds > 0 ? NULL : t->counters_problem));
}

json_t *survey_document(const Survey *s) {
    Host *host = s->host;
    _cleanup_json_ json_t *keys = host->calls->describe(host, NULL, false);
    json_t *groups = json_array();
    VECTOR(Row) rows = { 0 };

    VECTOR_FOREACH(t, s->tallies)
        if (t->seconds > 0 && t->cpus / t->seconds >= MIN(LISTED_CPUS, t->settings.min_busy_cpus))
            VECTOR_PUSH(rows, row_of(t, &host->signal));
    VECTOR_SORT(rows, compare_rows);
    VECTOR_FOREACH(row, rows)
        (void) json_array_append_new(groups, row_to_json(row, host));
    free(rows.items);

    return json_pack("{sf sI so sO? sb so}", "span_sec", usec_to_sec(s->last_usec - s->first_usec), "measured",
                     (json_int_t) s->tallies.n, "problem", json_text(host->problem), "counters",
                     json_object_get(keys, "counters"), "sees_remote", signal_sees_remote(&host->signal), "groups",
                     groups);
}
