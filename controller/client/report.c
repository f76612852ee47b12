#include "base/fileio.h"
#include "client/report/report-input.h"
#include "client/verb.h"

static int load(const char *path, ReportSource *source, Timeline *t) {
    _cleanup_(fclosep) FILE *opened = streq(path, "-") ? NULL : fopen(path, "re");
    _cleanup_(scenario_freep) Scenario *scenario = NULL;
    _cleanup_free_ char *error = NULL;
    FILE *file = streq(path, "-") ? stdin : opened;
    int first, r;

    if (!file)
        return log_error_errno(-errno, "Cannot read %s: %m", path);

    /* A recording is JSON from its first byte, and no scenario starts with "{". */
    first = getc(file);
    if (ferror(file))
        return log_error_errno(-errno, "Cannot read %s: %m", path);
    if (first == EOF)
        return log_error_errno(-ENODATA, "Cannot report on %s: it is empty.", source->name);

    if (first == '{' || !opened) {
        (void) ungetc(first, file);
        r = report_read_recording(file, source, t, &error);
    } else {
        r = scenario_load(path, &scenario, &error);
        if (r < 0)
            return log_error_errno(r, "Neither a recording nor a valid scenario: %s", error);
        r = report_run_scenario(scenario, source, t, &error);
    }
    return r < 0 ? log_error_errno(r, "Cannot report on %s: %s.", source->name, error) : 0;
}

static int run(const Invocation *call) {
    const char *path = call->args.items[0];
    ReportSource source = { .name = streq(path, "-") ? "standard input" : basename(path) };
    _cleanup_(timeline_clear) Timeline t = { 0 };
    _cleanup_json_ json_t *summary = NULL;
    int r;

    if (!call->json && isatty(STDOUT_FILENO))
        return usage_error(call, "The report is an HTML page. Add '>report.html' to save it.");

    r = load(path, &source, &t);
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
    .arguments = "FILE",
    .min_args = 1,
    .max_args = 1,
    .summary = "Chart a recording or a scenario as an HTML page",
    .description = "Write one self-contained page to standard output: for each group its rates against their "
                   "thresholds, its throughput and placement over time, and the results of its trials. With --json, print only each "
                   "group's outcome.\n\n"
                   "FILE is a recording, - for one on standard input, or a scenario, which is simulated first. Needs "
                   "no daemon.",
    .examples = {
        { "report monday.rec >monday.html", "Chart what 'huddlectl record' saved" },
    },
    .run = run,
};
