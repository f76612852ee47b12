#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "client/term/progress.h"
#include "client/term/table.h"
#include "client/verb.h"
#include "config/value.h"
#include "recording/reader.h"
#include "sim/score.h"
#include "sim/simulation.h"

static const char *const strategy_keys[N_STRATEGIES] = {
    [STRATEGY_PIN] = "pin_everything",
    [STRATEGY_HUDDLE] = "huddle",
    [STRATEGY_BEST] = "hindsight",
};

typedef struct Run {
    Simulation *sim;
    json_t *timeline;
    FILE *recording;
} Run;

static void on_change(void *userdata, const Change *change) {
    Run *run = userdata;

    if (change->level < LOG_DEBUG)
        (void) json_array_append_new(run->timeline,
                                     json_pack("{sf so ss so so so}", "time_sec", usec_to_sec(change->now_usec), "name",
                                               json_text(change->name), "state", state_names[change->state], "cpus",
                                               json_text(change->cpus), "mems", json_text(change->mems), "message",
                                               json_text(change->message)));
}

static void on_incident(void *userdata, const Incident *incident) {
    Run *run = userdata;
    const Scenario *s = run->sim->scenario;
    const char *name = incident->workload == SIZE_MAX ? NULL : s->workloads.items[incident->workload].name;
    _cleanup_free_ char *cpus = bitmap_format(incident->cpus), *mems = bitmap_format(incident->mems),
                        *message = xasprintf("%s%s%s%s%s%s%s", name ? name : "", name ? ": " : "",
                                             action_names[incident->action], *cpus ? ", CPUs " : "", cpus,
                                             *mems ? ", nodes " : "", mems);

    /* A repeating event is listed only once, or it would crowd out the rest of the timeline. */
    if (incident->every_usec > 0 && run->sim->now_usec >= incident->at_usec + incident->every_usec)
        return;
    (void) json_array_append_new(
        run->timeline, json_pack("{sf so ss so}", "time_sec", usec_to_sec(run->sim->now_usec), "name", json_text(name),
                                 "event", action_names[incident->action], "message", json_text(message)));
}

static int on_record(void *userdata, const char *line) {
    return fputs(line, ((Run *) userdata)->recording) < 0 ? -EIO : 0;
}

static json_t *gains_json(const double gain[N_STRATEGIES]) {
    json_t *gains = json_object();

    for (Strategy k = STRATEGY_PIN; k < N_STRATEGIES; k++)
        (void) json_object_set_new(gains, strategy_keys[k], json_figure(gain[k]));
    return gains;
}

static json_t *make_document(const Run *run) {
    const Simulation *sim = run->sim;
    const Scenario *s = sim->scenario;
    _cleanup_(score_clear) Score score = score_compare(sim->world);
    _cleanup_free_ char *seed = xasprintf("%" PRIu64, s->seed);
    json_t *workloads = json_array();

    for (size_t i = 0; i < s->workloads.n; i++) {
        const Workload *w = &s->workloads.items[i];
        bool managed = w->settings.policy != POLICY_OFF || w->problem;

        (void) json_array_append_new(workloads,
                                     json_pack("{so ss? sI sI sf so}", "name", json_text(w->name), "state",
                                               managed ? state_names[sim->tracks[i].state] : NULL, "moves",
                                               (json_int_t) sim->host->probes[i].moves, "oom_kills",
                                               (json_int_t) sim->world->processes[i].oom_kills, "busy_cpus",
                                               score.workloads[i].cpus, "gain", gains_json(score.workloads[i].gain)));
        (void) json_object_update_new(json_array_get(workloads, i),
                                      json_pack("{sI sf sf}", "spills", (json_int_t) sim->host->probes[i].spills,
                                                "wait_sec", score.workloads[i].wait_sec, "unplaced_wait_sec",
                                                score.workloads[i].unplaced_wait_sec));
    }
    return json_pack("{so ss sf sO so so so}", "topology", json_text(s->topology_input), "seed", seed, "duration_sec",
                     usec_to_sec(s->duration_usec), "timeline", run->timeline, "workloads", workloads, "gain",
                     gains_json(score.gain), "share_of_hindsight", json_figure(score_share(&score)));
}

static void render_timeline(const Output *out, const json_t *timeline) {
    static const Column columns[] = { { "TIME", FIT_KEEP, true },
                                      { "STATE", FIT_KEEP, false },
                                      { "WHAT HAPPENED", FIT_WRAP, false } };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
    const json_t *entry;
    size_t i;

    json_array_foreach(timeline, i, entry) {
        unsigned sec = (unsigned) field_figure(entry, "time_sec");
        const char *state = field_text(entry, "state");

        table_add(t, COLOR_DIM, "%u:%02u:%02u", sec / 3600, sec / 60 % 60, sec % 60);
        table_add(t, streq(state, "placed") ? COLOR_GREEN : COLOR_NONE, "%s", *state ? state : "(event)");
        table_add(t, COLOR_NONE, "%s", field_text(entry, "message"));
    }
    if (json_array_size(timeline) > 0)
        table_print(t, out);
    else
        output_paragraph(out, 0, "Huddle saw no reason to act.");
}

static void add_gains(Table *t, const json_t *gains) {
    for (Strategy k = STRATEGY_PIN; k < N_STRATEGIES; k++) {
        double gain = field_figure(gains, strategy_keys[k]);

        table_add(t, gain > 0.02 ? COLOR_GREEN : gain < -0.02 ? COLOR_RED : COLOR_NONE, "%s", format_gain(gain).text);
    }
}

static void render_comparison(const Output *out, const json_t *document) {
    static const Column columns[] = {
        { "WORKLOAD", FIT_NAME, false }, { "STATE", FIT_KEEP, false },  { "BUSY", FIT_OPTIONAL, true },
        { "MOVES", FIT_OPTIONAL, true }, { "PIN ALL", FIT_KEEP, true }, { "HUDDLE", FIT_KEEP, true },
        { "HINDSIGHT", FIT_KEEP, true },
    };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
    double cpus = 0, moves = 0, oom_kills = 0;
    const json_t *w;
    size_t i;

    json_array_foreach(json_object_get(document, "workloads"), i, w) {
        table_add(t, COLOR_NONE, "%s", field_text(w, "name"));
        table_add(t, COLOR_NONE, "%s", *field_text(w, "state") ? field_text(w, "state") : "-");
        table_add(t, COLOR_NONE, "%.1f", field_figure(w, "busy_cpus"));
        table_add(t, COLOR_NONE, "%.0f", field_figure(w, "moves"));
        add_gains(t, json_object_get(w, "gain"));
        cpus += field_figure(w, "busy_cpus");
        moves += field_figure(w, "moves");
        oom_kills += field_figure(w, "oom_kills");
    }
    table_add(t, COLOR_BOLD, "whole host");
    table_add(t, COLOR_NONE, "%s", "");
    table_add(t, COLOR_NONE, "%.1f", cpus);
    table_add(t, COLOR_NONE, "%.0f", moves);
    add_gains(t, json_object_get(document, "gain"));
    table_print(t, out);
    if (oom_kills > 0)
        output_paragraph(out, 0, "OOM kills because the nodes that a group was bound to were full: %.0f.", oom_kills);
}

/* Lists only the workloads that spilled, or that waited noticeably more or less than with no placement. */
static void render_waiting(const Output *out, const json_t *workloads) {
    static const Column columns[] = {
        { "WORKLOAD", FIT_NAME, false },
        { "SPILLS", FIT_KEEP, true },
        { "NO PLACEMENT", FIT_KEEP, true },
        { "HUDDLE", FIT_KEEP, true },
    };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
    bool any = false;
    const json_t *w;
    size_t i;

    json_array_foreach(workloads, i, w) {
        double unplaced = field_figure(w, "unplaced_wait_sec"), placed = field_figure(w, "wait_sec");

        if (field_figure(w, "spills") == 0 && fabs(placed - unplaced) < 1)
            continue;
        any = true;
        table_add(t, COLOR_NONE, "%s", field_text(w, "name"));
        table_add(t, COLOR_NONE, "%.0f", field_figure(w, "spills"));
        table_add(t, COLOR_NONE, "%.1f s", unplaced);
        table_add(t, COLOR_NONE, "%.1f s", placed);
    }
    if (any) {
        output_heading(out, "Time spent waiting for a CPU");
        table_print(t, out);
    }
}

static void render(const Output *out, const json_t *document) {
    double share = field_figure(document, "share_of_hindsight");

    output_paragraph(out, 0, "Simulated %s on %s, with seed %s.",
                     format_duration((uint64_t) llround(field_figure(document, "duration_sec") * 1e6)).text,
                     field_text(document, "topology"), field_text(document, "seed"));
    output_heading(out, "Timeline");
    render_timeline(out, json_object_get(document, "timeline"));
    output_heading(out, "Gain over no placement");
    render_comparison(out, document);
    render_waiting(out, json_object_get(document, "workloads"));

    fputc('\n', out->file);
    if (isnan(share))
        output_paragraph(out, 0, "Nothing could have been gained here.");
    else
        output_paragraph(out, 0, "Huddle achieved %.0f%% of what the best placement in hindsight gains.", 100 * share);
    output_paragraph(out, 0, "These figures come from a model, not from hardware.");
}

static int load(const Invocation *call, Scenario **ret) {
    const char *seed = invocation_option(call, "seed"), *config_path = invocation_option(call, "config");
    _cleanup_(scenario_freep) Scenario *s = NULL;
    _cleanup_free_ char *error = NULL;
    Config *config;
    int r;

    r = call->args.n > 0 ? scenario_load(call->args.items[0], &s, &error)
                         : scenario_parse("example", scenario_example, strlen(scenario_example), &s, &error);
    if (r >= 0 && config_path) {
        r = config_load(NULL, config_path, &config, &error);
        if (r >= 0)
            r = scenario_configure(s, config, &error);
    }
    if (r < 0)
        return log_error_errno(r, "%s", error);
    if (seed && value_parse_count(seed, &s->seed, &error) < 0)
        return usage_error(call, "--seed: %s", error);

    *ret = TAKE_PTR(s);
    return 0;
}

/* `simulate --record my.ini` is an easy mistake, so only an earlier recording is overwritten. */
static int open_recording(const char *path, FILE **ret) {
    struct stat st;

    if (stat(path, &st) >= 0 && S_ISREG(st.st_mode) && st.st_size > 0) {
        _cleanup_(fclosep) FILE *old = fopen(path, "re");
        _cleanup_(recording_freep) Recording *recording = NULL;
        _cleanup_free_ char *error = NULL;

        if (!old)
            return log_error_errno(-errno, "Not overwriting %s, which cannot be read: %m", path);
        if (recording_open(old, &recording, &error) < 0)
            return log_error_errno(-EEXIST,
                                   "Not overwriting %s, which is not a recording that this Huddle can read. "
                                   "Remove it, or choose another name.",
                                   path);
    }
    *ret = fopen(path, "we");
    return *ret ? 0 : log_error_errno(-errno, "Cannot write %s: %m", path);
}

static void run_to_end(Simulation *sim) {
    uint64_t duration_usec = sim->scenario->duration_usec;

    for (uint64_t usec = USEC_PER_HOUR; usec < duration_usec; usec += USEC_PER_HOUR) {
        simulation_run(sim, usec);
        progress_show("Simulating", (double) usec / (double) duration_usec);
    }
    simulation_run(sim, duration_usec);
    /* Work is accounted at whole ticks, and the end may fall between two. */
    world_run(sim->world, duration_usec);
    progress_clear();
}

static int simulate(const Invocation *call) {
    const char *record_path = invocation_option(call, "record");
    _cleanup_(scenario_freep) Scenario *s = NULL;
    _cleanup_json_ json_t *timeline = json_array(), *document = NULL;
    _cleanup_(fclosep) FILE *recording = NULL;
    int r;

    if (invocation_option(call, "example")) {
        fputs(scenario_example, stdout);
        return 0;
    }

    r = load(call, &s);
    if (r >= 0 && record_path)
        r = open_recording(record_path, &recording);
    if (r < 0)
        return r;

    Run run = { .timeline = timeline, .recording = recording };
    _cleanup_(simulation_freep) Simulation *sim = run.sim = simulation_new(s);
    sim->on_change = on_change;
    sim->on_incident = on_incident;
    sim->on_record = recording ? on_record : NULL;
    sim->userdata = &run;
    run_to_end(sim);
    if (recording && (fflush(recording) != 0 || ferror(recording)))
        return log_error_errno(errno > 0 ? -errno : -EIO, "Cannot write %s: %m", record_path);

    document = make_document(&run);
    invocation_print(call, document, render);
    return 0;
}

const Verb verb_simulate = {
    .name = "simulate",
    .arguments = "[SCENARIO]",
    .max_args = 1,
    .summary = "Run Huddle on a modelled host, in virtual time",
    .description = "Run the daemon's own loop on the host and workloads that a scenario file describes, or on a "
                   "built-in example. Prints what Huddle decided, and compares its gain with that of pinning "
                   "everything and of the best placement in hindsight. Needs neither root nor a daemon, and reads no "
                   "configuration of this machine unless asked to.",
    .options = {
        { "config", "FILE", "Use FILE in place of the scenario's [Controller] and [Thresholds]" },
        { "seed", "N", "Seed the random noise with N in place of the scenario's Seed=" },
        { "record", "FILE", "Also write a recording, for 'huddlectl replay'" },
        { "example", NULL, "Print the built-in scenario, as a start for your own" },
    },
    .examples = {
        { "simulate", "Run the built-in example" },
        { "simulate --example > my.ini", "Start a scenario of your own" },
        { "simulate my.ini --config huddle.conf", "See what other thresholds would do" },
    },
    .run = simulate,
};
