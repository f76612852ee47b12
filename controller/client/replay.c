#include <math.h>

#include "client/source-options.h"
#include "client/term/table.h"
#include "recording/replay.h"

#define MOST_SWEEP_VALUES 64U

/* One pass over the recording. */
typedef struct Run {
    char *value; /* of the swept key, or NULL */
    Layer forced;
    Replay *replay;
} Run;

typedef VECTOR(Run) Runs;

static void runs_clear(Runs *runs) {
    VECTOR_FOREACH(r, *runs) {
        replay_free(r->replay);
        layer_clear(&r->forced);
        free(r->value);
    }
    free(runs->items);
}

/* `sweep` is "KEY=VALUE,VALUE,...". Returns the key's row. */
static int parse_sweep(const Invocation *call, const char *sweep, Runs *runs) {
    _cleanup_free_ char *key = xstrdup(sweep), *error = NULL;
    char *values = strchr(key, '=');
    int row;

    if (!values)
        return usage_error(call, "--sweep takes a threshold and its values, as in ConsolidateAbove=0.25,0.5,1.");
    *values++ = '\0';
    row = option_find(&settings_table, "Thresholds", key, &error);
    if (row < 0)
        return usage_error(call, "--sweep: %s", error);
    if (!settings_table.options[row].stored)
        return usage_error(call, "--sweep: A replay cannot vary %s=.", settings_table.options[row].key);

    while (values) {
        Run *run = VECTOR_PUSH(*runs, (Run){ .value = xstrdup(strsep(&values, ",")) });

        if (run->value[0] == '\0' || runs->n > MOST_SWEEP_VALUES)
            return usage_error(call, "--sweep takes from 1 to %u values, separated by commas.", MOST_SWEEP_VALUES);
        if (option_parse(&settings_table.options[row], run->value, &run->forced.settings, &error) < 0)
            return usage_error(call, "--sweep: %s", error);
        run->forced.origins[row] = xstrdup("--sweep");
    }
    return row;
}

static int load_config(const char *file, const Source *source, Config **ret) {
    const json_t *counters = json_object_get(source_header(source), "counters");
    _cleanup_(config_freep) Config *config = NULL;
    _cleanup_free_ char *error = NULL;
    int r;

    r = config_load(NULL, file, &config, &error);
    if (r >= 0)
        r = config_set_cpu(config, field_figure(counters, "consolidate_above"), field_figure(counters, "release_below"),
                           "the recorded CPU", &error);
    if (r < 0)
        return log_error_errno(r, "%s", error);

    *ret = TAKE_PTR(config);
    return 0;
}

/* Starts with `frame`, which is NULL for a source that has none. */
static int play(Source *source, const Frame *frame, const Runs *runs, char **ret_error) {
    int r = frame != NULL;

    for (; r > 0; r = source_next(source, &frame, ret_error))
        VECTOR_FOREACH(run, *runs) {
            r = replay_step(run->replay, frame, ret_error);
            if (r < 0)
                return r;
        }
    return r;
}

static ShortText format_seconds(double seconds) {
    return format_duration((uint64_t) llround(seconds) * USEC_PER_SEC);
}

/* `side` is "recorded" or "replayed". */
static void add_totals(Table *t, const json_t *group, const char *side, bool with_moves) {
    const json_t *totals = json_object_get(group, side);
    double candidate_sec = field_figure(json_object_get(group, "candidate_sec"), side);
    double untold_sec = streq(side, "replayed") ? field_figure(group, "untold_sec") : 0;

    table_add(t, COLOR_NONE, "%s", field_text(totals, "state"));
    table_add(t, COLOR_NONE, "%s", candidate_sec > 0 ? format_seconds(candidate_sec).text : "never");
    if (!with_moves)
        return;
    table_add(t, COLOR_NONE, "%g", field_figure(totals, "trials"));
    table_add(t, COLOR_NONE, "%g", field_figure(totals, "moves"));
    table_add(t, COLOR_NONE, "%s", format_seconds(field_figure(totals, "placed_sec")).text);
    table_add(t, untold_sec > 0 ? COLOR_YELLOW : COLOR_NONE, "%s",
              untold_sec > 0 ? format_seconds(untold_sec).text : "-");
}

static bool was_confined(const json_t *totals) {
    return field_figure(totals, "moves") > 0 || field_figure(totals, "placed_sec") > 0;
}

/* Under Mode=advise none has. */
static bool any_has_moved(const json_t *results) {
    const json_t *result, *group;
    size_t i, j;

    json_array_foreach(results, i, result)
        json_array_foreach(json_object_get(result, "groups"), j, group)
            if (was_confined(json_object_get(group, "recorded")) || was_confined(json_object_get(group, "replayed")))
                return true;
    return false;
}

/* Prints a row for each group's recorded totals, and one for each of `results`. Returns whether any has untold time. */
static bool render_groups(const Output *out, const json_t *results) {
    static const Column columns[] = {
        { "GROUP", FIT_NAME, false },    { "SETTINGS", FIT_KEEP, false }, { "ENDS", FIT_KEEP, false },
        { "CANDIDATE", FIT_KEEP, true }, { "TRIALS", FIT_KEEP, true },    { "MOVES", FIT_OPTIONAL, true },
        { "PLACED", FIT_KEEP, true },    { "UNTOLD", FIT_KEEP, true },
    };
    bool with_moves = any_has_moved(results), untold = false;
    _cleanup_(table_freep) Table *t = table_new(columns, with_moves ? ELEMENTSOF(columns) : 4);
    const json_t *group, *result;
    size_t i, j;

    json_array_foreach(json_object_get(json_array_get(results, 0), "groups"), i, group) {
        table_add(t, COLOR_NONE, "%s", field_text(group, "name"));
        table_add(t, COLOR_DIM, "recorded");
        add_totals(t, group, "recorded", with_moves);

        json_array_foreach(results, j, result) {
            const json_t *same = json_array_get(json_object_get(result, "groups"), i);

            table_add(t, COLOR_NONE, "%s", "");
            table_add(t, COLOR_NONE, "%s", json_object_get(result, "value") ? field_text(result, "value") : "replayed");
            add_totals(t, same, "replayed", with_moves);
            untold |= field_figure(same, "untold_sec") > 0;
        }
    }
    table_print(t, out);
    return untold;
}

static void render_candidates(const Output *out, const char *key, const json_t *result) {
    _cleanup_free_ char *list = NULL;
    const json_t *group;
    size_t i;

    json_array_foreach(json_object_get(result, "groups"), i, group) {
        double seconds = field_figure(json_object_get(group, "candidate_sec"), "replayed");

        if (seconds > 0)
            string_replace(&list, xasprintf("%s%s%s (%s)", list ?: "", list ? ", " : "", field_text(group, "name"),
                                            format_seconds(seconds).text));
    }
    output_paragraph(out, 0, "%s=%s would try %s.", key, field_text(result, "value"), list ?: "no group");
}

static void render_timeline(const Output *out, const json_t *timeline, double start_sec) {
    static const Column columns[] = {
        { "TIME", FIT_KEEP, true }, { "GROUP", FIT_CUT, false }, { "STATE", FIT_KEEP, false },
        { "CPUS", FIT_CUT, false }, { "WHY", FIT_WRAP, false },
    };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
    const json_t *event;
    size_t i;

    json_array_foreach(timeline, i, event) {
        double sec = field_figure(event, "at_sec");

        table_add(t, COLOR_NONE, "%s",
                  start_sec > 0 ? format_clock((uint64_t) (start_sec + sec) * USEC_PER_SEC, "%b %d %T").text
                                : format_seconds(sec).text);
        table_add(t, COLOR_NONE, "%s", field_text(event, "name"));
        table_add(t, json_is_true(json_object_get(event, "as_recorded")) ? COLOR_NONE : COLOR_CYAN, "%s",
                  field_text(event, "state"));
        table_add(t, COLOR_NONE, "%s", field_text(event, "cpus")[0] ? field_text(event, "cpus") : "all");
        table_add(t, COLOR_NONE, "%s", field_text(event, "reason"));
    }
    if (json_array_size(timeline) > 0) {
        table_print(t, out);
        fputc('\n', out->file);
    }
}

static void render(const Output *out, const json_t *document) {
    json_t *sweep = json_object_get(document, "sweep");
    _cleanup_json_ json_t *results = sweep ? json_incref(sweep) : json_pack("[O]", document);
    const json_t *first = json_array_get(results, 0);
    bool untold, history = json_is_true(json_object_get(document, "history"));

    if (sweep)
        output_paragraph(out, 0, "Each group's rows are for the values of %s=.\n", field_text(document, "key"));
    else
        render_timeline(out, json_object_get(document, "timeline"), history ? field_figure(document, "start_sec") : 0);
    untold = render_groups(out, results);

    fputc('\n', out->file);
    for (size_t i = 0; i < json_array_size(sweep); i++)
        render_candidates(out, field_text(document, "key"), json_array_get(sweep, i));
    output_paragraph(out, 0, "CANDIDATE is the time for which a group is advised, on trial or placed.");
    output_paragraph(
        out, 0, "Replayed %s%s in %g intervals.%s", format_seconds(field_figure(first, "duration_sec")).text,
        json_is_true(json_object_get(document, "simulated")) ? " of a simulation" : "",
        field_figure(first, "intervals"),
        json_is_true(json_object_get(document, "identical")) && !history ? " Every decision is as recorded." : "");
    if (history)
        output_paragraph(out, 0,
                         "The history holds only means, so times are approximate. The outcomes of trials, and all "
                         "decisions under unchanged settings, are the recorded ones.");
    if (untold)
        output_paragraph(out, 0,
                         "UNTOLD is time for which the recording cannot tell what would have happened, because the "
                         "group was really free while the replay has it placed, or the reverse. A trial cannot finish "
                         "during such time.");
}

static json_t *sweep_document(const Runs *runs, const char *key) {
    json_t *results = json_array();

    VECTOR_FOREACH(run, *runs) {
        json_t *result = json_pack("{so}", "value", json_text(run->value));

        json_object_update_new(result, replay_result(run->replay));
        json_array_append_new(results, result);
    }
    return json_pack("{ss so}", "key", key, "sweep", results);
}

static int run(const Invocation *call) {
    const char *sweep = invocation_option(call, "sweep"), *file = invocation_option(call, "config");
    _cleanup_(source_clear) Source source = { 0 };
    _cleanup_(config_freep) Config *config = NULL;
    _cleanup_(runs_clear) Runs runs = { 0 };
    _cleanup_json_ json_t *document = NULL;
    _cleanup_free_ char *error = NULL;
    const Frame *first = NULL;
    double start_sec;
    int row = 0, r;

    if (sweep)
        row = parse_sweep(call, sweep, &runs);
    else
        VECTOR_PUSH(runs, (Run){ 0 });
    if (row < 0)
        return row;

    r = invocation_open_source(call, call->args.n > 0 ? call->args.items[0] : NULL, &source, &error);
    if (r < 0 && r != -EMEDIUMTYPE)
        return r;
    if (r >= 0)
        r = source_next(&source, &first, &error);
    if (r == 0 && source.history)
        r = error_set(&error, -ENODATA, "it holds nothing from that period");
    if (r < 0)
        return log_error_errno(r, "%s: %s.", source.name, error);
    start_sec = first ? usec_to_sec(first->snapshot.now_usec - first->elapsed_usec) : (double) NAN;

    r = file ? load_config(file, &source, &config) : 0;
    if (r < 0)
        return r;

    VECTOR_FOREACH(each, runs)
        each->replay = replay_new(config, sweep ? &each->forced : NULL);
    r = play(&source, first, &runs, &error);
    if (r < 0)
        return log_error_errno(r, "%s: %s.", source.name, error);
    if (source_cuts(&source)->n > 0)
        log_warning("A part of %s is cut off, and was left out of the replay.", source.name);

    document = sweep ? sweep_document(&runs, settings_table.options[row].key) : replay_result(runs.items[0].replay);
    json_object_update_new(document, json_pack("{sb sb sb so}", "cut", source_cuts(&source)->n > 0, "simulated",
                                               json_is_true(json_object_get(source_header(&source), "simulated")),
                                               "history", source.history != NULL, "start_sec", json_figure(start_sec)));
    invocation_print(call, document, render);
    return 0;
}

const Verb verb_replay = {
    .name = "replay",
    .arguments = "[FILE]",
    .max_args = 1,
    .summary = "Decide again on the past, with other settings",
    .description = "Run the decision rules over a recording, or with '-' over standard input, and compare the outcome "
                   "with what the daemon did. Without options, the two agree exactly unless the rules have changed since the recording was made. Needs neither the daemon nor root.\n\n"
                   "With --since, use the daemon's history instead. That holds only means, so the result is approximate.",
    .options = {
        { "config", "FILE", "Take settings from FILE, except those that an [X-Huddle] section gave" },
        { "sweep", "KEY=VALUES", "Replay once for each value of a threshold, for all groups" },
        SOURCE_OPTIONS,
    },
    .examples = {
        { "replay monday.rec --config new.conf", "See what a new configuration would have done" },
        { "replay --since=-1d --sweep ConsolidateAbove=0.25,0.5,1", "Compare three thresholds" },
    },
    .run = run,
};
