#include "client/report/report-input.h"
#include "client/source-options.h"

static int load(const Invocation *call, Source *input, ReportSource *source, Timeline *t) {
    const char *path = call->args.n > 0 ? call->args.items[0] : NULL;
    _cleanup_(scenario_freep) Scenario *scenario = NULL;
    _cleanup_free_ char *error = NULL;
    int r;

    r = invocation_open_source(call, path, input, &error);
    if (r < 0 && r != -EMEDIUMTYPE)
        return r;

    source->name = input->history ? NULL : basename(input->name);
    if (r >= 0)
        r = report_read(input, NULL, source, t, &error);
    else if (input->file) {
        r = scenario_load(path, &scenario, &error);
        if (r < 0)
            return log_error_errno(r, "Neither a recording nor a valid scenario: %s", error);
        r = report_run_scenario(scenario, source, t, &error);
    }
    if (r >= 0 && t->steps == 0)
        r = error_set(&error, -ENODATA,
                      input->history ? "it holds nothing from that period"
                                     : "it holds no intervals; record for longer");
    if (r < 0)
        return log_error_errno(r, "Cannot report on %s: %s.", input->name, error);

    if (source->cuts.n > 0)
        log_warning("A part of %s is cut off, and is left out.", input->name);
    return 0;
}

static int run(const Invocation *call) {
    _cleanup_(source_clear) Source input = { 0 };
    _cleanup_(report_source_clear) ReportSource source = { 0 };
    _cleanup_(timeline_clear) Timeline t = { 0 };
    _cleanup_json_ json_t *summary = NULL;
    int r;

    if (!call->json && isatty(STDOUT_FILENO))
        return usage_error(call, "The report is an HTML page. Add '>report.html' to save it.");

    r = load(call, &input, &source, &t);
    if (r < 0)
        return r;
    if (!call->json) {
        report_write_page(stdout, &source, &t);
        return 0;
    }

    summary = report_summary(&source, &t);
    output_json(stdout, summary);
    return 0;
}

const Verb verb_report = {
    .name = "report",
    .arguments = "[FILE]",
    .max_args = 1,
    .summary = "Chart the past or a scenario as an HTML page",
    .description = "Write one self-contained page to standard output: for each group its rates against their "
                   "thresholds, its throughput and placement over time, and the results of its trials. With --json, print only each "
                   "group's outcome.\n\n"
                   "With --since, it shows the daemon's history. FILE is a recording, - for one on standard input, a copy of a history's directory, or a scenario, which is simulated first. Needs "
                   "no daemon.",
    .options = { SOURCE_OPTIONS },
    .examples = {
        { "report --since=-12h >night.html", "Chart last night" },
        { "report monday.rec >monday.html", "Chart what 'huddlectl record' saved" },
    },
    .run = run,
};
