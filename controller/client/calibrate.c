#include <math.h>
#include <sys/utsname.h>

#include "client/calibrate.h"
#include "client/diagnose/calibration.h"
#include "client/term/progress.h"
#include "client/term/table.h"
#include "client/verb.h"
#include "config/config.h"
#include "host/cgroup/affinity.h"
#include "host/topology/machine.h"

static const char *experiment_title(const char *name) {
    ARRAY_FOREACH(plan, experiment_plans)
        if (streq(plan->name, name))
            return plan->title;
    return name;
}

static void add_count(Table *t, const json_t *event) {
    const json_t *ok = json_object_get(event, "ok");
    double count = field_figure(event, "per_access");

    if (isnan(count))
        table_add(t, COLOR_NONE, "-");
    else if (json_is_boolean(ok))
        table_add(t, json_is_true(ok) ? COLOR_GREEN : COLOR_RED, "%.2f %s", count, json_is_true(ok) ? "ok" : "WRONG");
    else
        table_add(t, COLOR_NONE, "%.2f", count);
}

static void render_experiments(const Output *out, const json_t *experiments) {
    static const Column columns[] = {
        { "EXPERIMENT", FIT_KEEP, false }, { "CPUS", FIT_OPTIONAL, false },    { "NS", FIT_KEEP, true },
        { "REMOTE RFO", FIT_KEEP, false }, { "REMOTE READ", FIT_KEEP, false }, { "LOCAL SHARING", FIT_KEEP, false },
    };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
    const json_t *experiment;
    size_t i;

    json_array_foreach(experiments, i, experiment) {
        const json_t *cpus = json_object_get(experiment, "cpus");

        table_add(t, COLOR_NONE, "%s", experiment_title(field_text(experiment, "name")));
        table_add(t, COLOR_NONE, "%g, %g", json_to_figure(json_array_get(cpus, 0)),
                  json_to_figure(json_array_get(cpus, 1)));
        table_add(t, COLOR_NONE, "%.0f", field_figure(experiment, "access_ns"));
        for (Event e = EVENT_REMOTE_RFO; e <= EVENT_LOCAL; e++)
            add_count(t, json_object_get(json_object_get(experiment, "events"), event_names[e]));
    }
    fputc('\n', out->file);
    table_print(t, out);
    fputc('\n', out->file);
    output_paragraph(out, 0,
                     "NS is the time of one access in nanoseconds, and the counts are events per access. An RFO is a "
                     "write that had to fetch its cache line first.");
}

static void render_thresholds(const Output *out, const json_t *thresholds) {
    output_heading(out, "The counters count what they should.");
    if (json_is_true(json_object_get(thresholds, "limited")))
        output_paragraph(out, 0,
                         "The latency is far from what is usual for this CPU, so the thresholds below were adjusted "
                         "only part of the way. If the host is busy, run this again when it is quiet.");
    output_paragraph(out, 0,
                     "For thresholds that suit this host, save this as %s/50-calibrated.conf and reload huddled:",
                     config_dropin_directory(false));
    fprintf(out->file, "\n%s", field_text(thresholds, "drop_in"));
}

void calibrate_render(const Output *out, const json_t *document) {
    const json_t *counters = json_object_get(document, "counters"), *problem;
    const json_t *experiments = json_object_get(document, "experiments");
    const char *distance;
    json_t *latency;
    size_t i;

    output_paragraph(out, 0, "CPU: %s. %s", field_text(counters, "cpu"), field_text(counters, "reason"));
    if (json_array_size(experiments) > 0)
        render_experiments(out, experiments);
    json_object_foreach(json_object_get(document, "latency_ns"), distance, latency)
        if (json_is_number(latency))
            output_paragraph(out, 0, "Moving a cache line %s %s domains costs %.0f ns.", distance,
                             field_text(counters, "boundary"), json_to_figure(latency));

    if (json_is_true(json_object_get(document, "ok"))) {
        render_thresholds(out, json_object_get(document, "thresholds"));
        return;
    }

    output_heading(out, "Calibration failed.");
    json_array_foreach(json_object_get(document, "problems"), i, problem) {
        fputs("- ", out->file);
        output_wrap(out, 2, json_string_value(problem));
    }
    fputc('\n', out->file);
    output_paragraph(out, 0,
                     "Run 'huddlectl doctor' to check the host. To replace an event that counts wrongly, see [Events] "
                     "in huddle.conf(5). If Huddle chose that event itself, please send us the output of 'huddlectl "
                     "calibrate --json'.");
}

static int run_experiments(const Pmu *pmu, const PingPongCpus *cpus, PingPong results[static N_EXPERIMENTS]) {
    for (Experiment x = 0; x < N_EXPERIMENTS; x++) {
        int partner = experiment_partner(x, cpus), r;

        if (partner < 0)
            continue;

        progress_show("Calibrating", (double) x / N_EXPERIMENTS);
        r = ping_pong_run(pmu, cpus->observer, partner, experiment_plans[x].access, &results[x]);
        progress_clear();
        if (r == -ETIMEDOUT)
            return log_error_errno(
                r, "CPUs %d and %d are too busy to calibrate on. Try again later, or choose others with taskset(1).",
                cpus->observer, partner);
        if (r < 0)
            return log_error_errno(r, "Cannot pass cache lines between CPUs %d and %d: %m.", cpus->observer, partner);
    }
    return 0;
}

static int run(const Invocation *call) {
    _cleanup_bitmap_ hwloc_bitmap_t allowed = allocated(affinity_get(0));
    _cleanup_(topology_freep) Topology *topology = NULL;
    _cleanup_(config_freep) Config *config = NULL;
    _cleanup_(pmu_freep) Pmu *pmu = NULL;
    _cleanup_json_ json_t *document = NULL;
    _cleanup_free_ char *error = NULL;
    PingPong results[N_EXPERIMENTS] = { 0 };
    PmuOptions options = { 0 };
    struct utsname system = { 0 };
    PingPongCpus cpus;
    int r;

    r = config_load(NULL, invocation_option(call, "config"), &config, &error);
    if (r < 0)
        return log_error_errno(r, "%s", error);
    r = machine_load("/", &topology, &error);
    if (r < 0)
        return log_error_errno(r, "Cannot load the topology: %s.", error);

    memcpy(options.overrides, config->events, sizeof(options.overrides));
    pmu = pmu_open(&options);
    cpus = ping_pong_choose_cpus(topology, pmu->signal.boundary, allowed);
    r = run_experiments(pmu, &cpus, results);
    if (r < 0)
        return r;

    document = calibration_judge(pmu, &cpus, results);
    (void) uname(&system);
    (void) json_object_set_new(document, "kernel", json_text(system.release));
    invocation_print(call, document, calibrate_render);
    return json_is_true(json_object_get(document, "ok")) ? 0 : -EPROTO;
}

const Verb verb_calibrate = {
    .name = "calibrate",
    .summary = "Check that the hardware counters count correctly",
    .description = "Pass cache lines between two CPUs a known number of times, first within a domain (a socket, NUMA node or L3 cache) and then across domains. Show how long a transfer takes, whether each hardware event counted what it should, and a drop-in with thresholds for this host. Fails if a count is wrong.\n\n"
                   "Keeps two CPUs busy, usually for under a second and for 20 seconds at most. Needs root but no daemon, and "
                   "changes nothing.",
    .options = {
        { "config", "FILE", "Take [Events] from FILE in place of the usual files" },
    },
    .examples = {
        { "calibrate --config events.conf", "Try out event codes for a new CPU" },
        { "calibrate --json", "Write the report that we ask for about a new CPU" },
    },
    .run = run,
};
