#include <math.h>
#include <stdio.h>

#include "client/diagnose/calibration.h"

/* The clock that the event table's costs assume. */
#define NOMINAL_GHZ 2.5

/* One run on a busy host may not move a threshold further than this from the table's. */
#define MAX_THRESHOLD_FACTOR 4.0

const ExperimentPlan experiment_plans[N_EXPERIMENTS] = {
    [EXPERIMENT_PRIVATE] = { "private", "private writes", ACCESS_PRIVATE, true },
    [EXPERIMENT_NEAR_WRITE] = { "write-within", "writes within", ACCESS_WRITE, false },
    [EXPERIMENT_NEAR_READ] = { "read-within", "reads within", ACCESS_READ, false },
    [EXPERIMENT_FAR_WRITE] = { "write-across", "writes across", ACCESS_WRITE, true },
    [EXPERIMENT_FAR_READ] = { "read-across", "reads across", ACCESS_READ, true },
};

/* How many events a correct counter gives for each access. */
typedef struct Expectation {
    double min, max;
    const char *text;
} Expectation;

/* Haswell is known to miss up to 40% of some events, and an interrupt may evict a line before it is handed over. */
static const Expectation one = { 0.5, 1.5, "1" };
static const Expectation none = { 0, 0.1, "0" };
static const Expectation several = { 1, INFINITY, "at least 1" };

int experiment_partner(Experiment x, const PingPongCpus *cpus) {
    if (x == EXPERIMENT_PRIVATE && cpus->far < 0)
        return cpus->near;
    return experiment_plans[x].far ? cpus->far : cpus->near;
}

/* NULL where any count is acceptable. */
static const Expectation *expect(const Pmu *pmu, Experiment x, Event e) {
    const bool *counted = pmu->signal.counted;
    bool exact = pmu->rung == RUNG_EXACT;

    switch (e) {
    case EVENT_REMOTE_RFO:
        /* An event that only approximates RFOs may count reads too, unless RemoteRead= already counts them. */
        if (x == EXPERIMENT_FAR_READ && !exact && !counted[EVENT_REMOTE_READ])
            return NULL;
        return x == EXPERIMENT_FAR_WRITE ? &one : &none;
    case EVENT_REMOTE_READ:
        if (x == EXPERIMENT_FAR_WRITE && !counted[EVENT_REMOTE_RFO])
            return NULL;
        return x == EXPERIMENT_FAR_READ ? &one : &none;
    case EVENT_LOCAL:
        /* A set that sees writes across the boundary must see them within it, or a placed group would look quiet. */
        if (x == EXPERIMENT_NEAR_WRITE)
            return counted[EVENT_REMOTE_RFO] ? &one : NULL;
        return x == EXPERIMENT_NEAR_READ ? &one : &none;
    default:
        return &several;
    }
}

static void add_problem(json_t *problems, char *text) {
    (void) json_array_append_new(problems, json_text(text));
    free(text);
}

static json_t *judge_event(const Pmu *pmu, Experiment x, Event e, double count, json_t *problems) {
    const Expectation *expected = isnan(count) ? NULL : expect(pmu, x, e);
    bool ok = expected && count >= expected->min && count <= expected->max;

    if (expected && !ok)
        add_problem(problems, xasprintf("%s= counted %.2f for each of the %s, and should count %s.", event_keys[e],
                                        count, experiment_plans[x].title, expected->text));
    return json_pack(
        "{so so so so}", "per_access", json_figure(count), "min", json_figure(expected ? expected->min : (double) NAN),
        "max", json_figure(expected ? expected->max : (double) NAN), "ok", expected ? json_boolean(ok) : json_null());
}

static json_t *judge_experiment(const Pmu *pmu, const PingPongCpus *cpus, Experiment x, const PingPong *b,
                                json_t *problems) {
    json_t *events = json_object();

    if (pmu->rung != RUNG_NONE && isnan(b->events[EVENT_INSTRUCTIONS]))
        add_problem(problems, xasprintf("The counters did not run during the %s. Stop whatever else uses them, such "
                                        "as perf, and try again.",
                                        experiment_plans[x].title));
    for (Event e = 0; e < N_EVENTS; e++)
        if (pmu->signal.counted[e])
            (void) json_object_set_new(events, event_names[e], judge_event(pmu, x, e, b->events[e], problems));

    return json_pack("{ss s[ii] sI so so so}", "name", experiment_plans[x].name, "cpus", cpus->observer,
                     experiment_partner(x, cpus), "accesses", (json_int_t) b->accesses, "access_ns",
                     json_figure(b->access_nsec), "ghz", json_figure(b->ghz), "events", events);
}

/* What the transfer adds to a write that needs none. */
static double latency_nsec(const PingPong results[static N_EXPERIMENTS], Experiment x) {
    if (results[x].accesses == 0 || results[EXPERIMENT_PRIVATE].accesses == 0)
        return NAN;
    return MAX(results[x].access_nsec - results[EXPERIMENT_PRIVATE].access_nsec, 0);
}

static double two_digits(double value) {
    char text[32];

    (void) snprintf(text, sizeof(text), "%.2g", value);
    return strtod(text, NULL);
}

/* The table's thresholds stand for a share of cycles lost. These stand for the same share at the measured cost. */
static json_t *derive_thresholds(const Pmu *pmu, const PingPong results[static N_EXPERIMENTS]) {
    double ghz = results[EXPERIMENT_FAR_WRITE].ghz, nsec = latency_nsec(results, EXPERIMENT_FAR_WRITE);
    double cycles = nsec * (ghz > 0 ? ghz : NOMINAL_GHZ), ideal = pmu->signal.event_cycles / MAX(cycles, 1);
    double factor = CLAMP(ideal, 1 / MAX_THRESHOLD_FACTOR, MAX_THRESHOLD_FACTOR);
    double above = two_digits(pmu->consolidate_above * factor), below = two_digits(pmu->release_below * factor);
    _cleanup_free_ char *drop_in = xasprintf("# From huddlectl calibrate: a write across domains costs %.0f ns.\n"
                                             "[Thresholds]\n"
                                             "ConsolidateAbove=%g\n"
                                             "ReleaseBelow=%g\n",
                                             nsec, above, below);

    return json_pack("{sf sf sf sb ss}", "consolidate_above", above, "release_below", below, "event_cycles", cycles,
                     "limited", factor != ideal, "drop_in", drop_in);
}

json_t *calibration_judge(const Pmu *pmu, const PingPongCpus *cpus, const PingPong results[static N_EXPERIMENTS]) {
    json_t *problems = json_array(), *experiments = json_array();
    bool ok;

    if (!signal_sees_remote(&pmu->signal))
        add_problem(problems,
                    xstrdup("This host has no hardware event that counts sharing, so there is nothing to check."));
    if (cpus->far < 0)
        add_problem(problems, xasprintf("All CPUs that this process may use are in one %s domain, so no transfer "
                                        "between domains can be measured.",
                                        domain_kind_names[pmu->signal.boundary]));
    if (cpus->near < 0 && pmu->signal.counted[EVENT_LOCAL])
        add_problem(
            problems,
            xstrdup(
                "No domain has two cores that this process may use, so the LocalSharing= event cannot be checked."));

    for (Experiment x = 0; x < N_EXPERIMENTS; x++)
        if (results[x].accesses > 0)
            (void) json_array_append_new(experiments, judge_experiment(pmu, cpus, x, &results[x], problems));

    ok = json_array_size(problems) == 0;
    return json_pack("{sb so ss so s{so so} so so}", "ok", ok, "problems", problems, "version", PACKAGE_VERSION,
                     "counters", pmu_json(pmu), "latency_ns", "within",
                     json_figure(latency_nsec(results, EXPERIMENT_NEAR_WRITE)), "across",
                     json_figure(latency_nsec(results, EXPERIMENT_FAR_WRITE)), "experiments", experiments, "thresholds",
                     ok ? derive_thresholds(pmu, results) : json_null());
}
