#include <fcntl.h>
#include <math.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "client/survey.h"
#include "client/term/progress.h"
#include "client/term/table.h"
#include "client/verb.h"
#include "config/value.h"
#include "host/linux.h"
#include "host/runtimes/ask.h"
#include "host/systemd/systemd.h"

#define DEFAULT_USEC (5 * USEC_PER_SEC)
#define SHORTEST_USEC USEC_PER_SEC
#define LONGEST_USEC USEC_PER_HOUR

/* A service that wakes up is counted from the round after, so even a short survey has a few. */
#define MIN_ROUNDS 4

#define INSPECTION_USEC (30 * USEC_PER_SEC)
#define REDRAW_USEC (100 * USEC_PER_MSEC)

/* How many services to suggest on a host without counters. */
#define MAX_GUESSES 3

static bool flag(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

static void render_table(const Output *out, const json_t *groups) {
    static const Column columns[] = {
        { "SERVICE", FIT_NAME, false }, { "BUSY", FIT_KEEP, true },      { "RFO", FIT_OPTIONAL, true },
        { "REMOTE", FIT_KEEP, true },   { "LOST", FIT_KEEP, true },      { "GAIN", FIT_KEEP, true },
        { "FITS", FIT_KEEP, false },    { "OBSTACLE", FIT_KEEP, false },
    };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
    const json_t *g;
    size_t i;

    json_array_foreach(groups, i, g) {
        Color color = flag(g, "candidate") ? COLOR_YELLOW : COLOR_NONE;
        const char *fits = flag(g, "fits") ? "yes" : "no";

        table_add(t, color, "%s", field_text(g, "name"));
        table_add(t, COLOR_NONE, "%s", format_figure(field_figure(g, "busy_cpus")).text);
        table_add(t, COLOR_NONE, "%s", format_figure(field_figure(g, "rfo_pki")).text);
        table_add(t, COLOR_NONE, "%s", format_figure(field_figure(g, "remote_pki")).text);
        table_add(t, color, "%s", format_percent(field_figure(g, "cycles_lost")).text);
        table_add(t, color, "%s", format_gain(field_figure(g, "expected_gain")).text);
        table_add(t, COLOR_NONE, "%s", json_is_null(json_object_get(g, "fits")) ? "-" : fits);
        table_add(t, COLOR_NONE, "%s",
                  *field_text(g, "cause") != '\0'             ? field_text(g, "cause")
                  : flag(g, "inspected") || flag(g, "placed") ? "none"
                                                              : "-");
    }
    table_print(t, out);
}

/* A service that keeps at most one CPU busy is unlikely to share cache lines between CPUs. */
static bool is_guess(const json_t *group) {
    return flag(group, "fits") && !flag(group, "placed") && *field_text(group, "cause") == '\0' &&
           field_figure(group, "busy_cpus") > 1;
}

static bool is_candidate(const json_t *group) {
    return flag(group, "candidate");
}

static size_t render_commands(const Output *out, const json_t *groups, bool (*chosen)(const json_t *), size_t limit,
                              const char *introduction) {
    const json_t *g;
    size_t i, n = 0;

    json_array_foreach(groups, i, g) {
        if (!chosen(g) || n == limit)
            continue;
        if (n++ == 0) {
            fputc('\n', out->file);
            output_paragraph(out, 0, "%s", introduction);
        }
        /* Never wrapped, so that it can be pasted. */
        fprintf(out->file, "  %s\n", field_text(g, "command"));
    }
    return n;
}

static void render_measured(const Output *out, const json_t *groups) {
    const json_t *g;
    size_t i;

    output_paragraph(out, 0,
                     "RFO counts writes that fetched a cache line from another domain, per 1,000 instructions; "
                     "REMOTE adds such reads. LOST is an estimate of the share of cycles that these fetches cost, and "
                     "GAIN of the speed-up from a move. FITS says "
                     "whether one domain has room for the load.");
    json_array_foreach(groups, i, g)
        if (field_text(g, "counters_problem")[0] != '\0')
            output_paragraph(out, 0, "No reading for %s: %s.", field_text(g, "name"),
                             field_text(g, "counters_problem"));

    if (render_commands(out, groups, is_candidate, SIZE_MAX, "These may gain from one domain. To opt them in:") > 0)
        return;
    fputc('\n', out->file);
    output_paragraph(out, 0,
                     "No service is likely to gain: none was free to move, busy, above ConsolidateAbove=%g and small "
                     "enough to fit one domain.",
                     field_figure(json_array_get(groups, 0), "consolidate_above"));
}

static void render_unmeasured(const Output *out, const json_t *document) {
    output_paragraph(out, 0, "Traffic between domains could not be measured, so services are ranked by CPU use. %s",
                     field_text(json_object_get(document, "counters"), "reason"));
    (void) render_commands(out, json_object_get(document, "groups"), is_guess, MAX_GUESSES,
                           "These run on several CPUs and would fit one domain. Once they are opted in, "
                           "'huddlectl explain' says what a trial needs:");
}

static void render_obstacles(const Output *out, const json_t *groups) {
    const json_t *g;
    size_t i, n = 0;

    json_array_foreach(groups, i, g) {
        if (flag(g, "placed"))
            output_paragraph(out, 0, "%s is placed already, so its rates show what remains.", field_text(g, "name"));
        else if (*field_text(g, "obstacle") != '\0')
            output_paragraph(out, 0, "%s would be skipped: %s.", field_text(g, "name"), field_text(g, "obstacle"));
        else
            continue;
        n++;
    }
    if (n > 0)
        fputc('\n', out->file);
}

static void render_together(const Output *out, const json_t *set) {
    const json_t *link;
    size_t i;

    fputc('\n', out->file);
    json_array_foreach(json_object_get(set, "links"), i, link) {
        const json_t *between = json_object_get(link, "between");
        const char *by = field_text(link, "by");

        output_paragraph(out, 0, "%s and %s %s.", json_string_value(json_array_get(between, 0)),
                         json_string_value(json_array_get(between, 1)),
                         streq(by, "tcp")           ? "are connected by TCP"
                         : streq(by, "unix-socket") ? "are connected by a Unix socket"
                                                    : "share memory");
    }
    if (!flag(set, "fits")) {
        output_paragraph(out, 0, "Together they need %.1f CPUs, which is too much for one domain.",
                         field_figure(set, "busy_cpus"));
        return;
    }
    output_paragraph(out, 0, "Together they need %.1f CPUs, and fit one domain. To have them tried as one:",
                     field_figure(set, "busy_cpus"));
    fprintf(out->file, "  %s\n", field_text(set, "command"));
}

void survey_render(const Output *out, const json_t *document) {
    const json_t *groups = json_object_get(document, "groups");
    const char *problem = field_text(document, "problem");
    double measured = field_figure(document, "measured");

    if (json_array_size(groups) > 0) {
        render_table(out, groups);
        fputc('\n', out->file);
        render_obstacles(out, groups);
    } else if (measured > 0)
        output_paragraph(out, 0,
                         "No service was busy: %.0f were watched for %.0f s. Run the survey under the usual load.",
                         measured, field_figure(document, "span_sec"));
    else if (problem[0] == '\0')
        output_paragraph(out, 0, "This host has no service with a cgroup of its own.");

    if (problem[0] != '\0')
        output_paragraph(out, 0, "%s", problem);
    else if (json_array_size(groups) > 0 && flag(document, "sees_remote"))
        render_measured(out, groups);
    else if (json_array_size(groups) > 0)
        render_unmeasured(out, document);

    for (size_t i = 0; i < json_array_size(json_object_get(document, "together")); i++)
        render_together(out, json_array_get(json_object_get(document, "together"), i));
}

/* The event loop runs meanwhile, so that the host finds a service again that restarts. */
static void wait_until(sd_event *event, uint64_t until_usec, uint64_t start_usec, uint64_t span_usec) {
    for (uint64_t now_usec; (now_usec = clock_usec(CLOCK_MONOTONIC)) < until_usec;) {
        int r;

        progress_show("Measuring", (double) (now_usec - start_usec) / (double) span_usec);
        r = sd_event_run(event, MIN(until_usec - now_usec, REDRAW_USEC));
        if (r < 0) {
            (void) log_debug_errno(r, "The event loop failed, sleeping instead: %m");
            (void) usleep((useconds_t) MIN(until_usec - now_usec, REDRAW_USEC));
        }
    }
}

static void measure(Survey *survey, sd_event *event, const Host *host, uint64_t span_usec) {
    uint64_t n_rounds = MAX(span_usec / USEC_PER_SEC, MIN_ROUNDS), start_usec;

    survey_round(survey, clock_usec(CLOCK_MONOTONIC));
    if (host->members.n == 0)
        return;

    /* The span starts only now, because the first round opens the counters, which is slow on a large host. */
    start_usec = clock_usec(CLOCK_MONOTONIC);
    for (uint64_t round = 1; round <= n_rounds; round++) {
        wait_until(event, start_usec + span_usec * round / n_rounds, start_usec, span_usec);
        survey_round(survey, clock_usec(CLOCK_MONOTONIC));
    }
    progress_clear();
}

/* The runtimes are asked for names only after the first walk. Where containers keep starting, that never ends. */
static void await_discovery(sd_event *event, Host *host) {
    uint64_t until_usec = clock_usec(CLOCK_MONOTONIC) + (RUNTIME_REQUEST_SEC + 2) * USEC_PER_SEC;

    while (!linux_host_discovered(host) && clock_usec(CLOCK_MONOTONIC) < until_usec &&
           sd_event_run(event, REDRAW_USEC) >= 0)
        host->calls->refresh(host, clock_usec(CLOCK_MONOTONIC));
}

static void inspect(Survey *survey, sd_event *event, const char *root) {
    _cleanup_close_ int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    uint64_t until_usec = clock_usec(CLOCK_MONOTONIC) + INSPECTION_USEC;

    /* Only root can see everything, and an inspection that has not would wrongly find no obstacle. */
    if (geteuid() == 0 || !streq(root, "/"))
        survey_inspect(survey);
    while (survey_is_inspecting(survey) && clock_usec(CLOCK_MONOTONIC) < until_usec &&
           sd_event_run(event, REDRAW_USEC) >= 0)
        ;
    survey_link(survey, root_fd);
}

static int parse_span(const Invocation *call, uint64_t *ret) {
    const char *text = invocation_option(call, "for");
    _cleanup_free_ char *error = NULL;

    *ret = DEFAULT_USEC;
    if (text && value_parse_duration(text, ret, &error) < 0)
        return usage_error(call, "--for: %s", error);
    if (*ret < SHORTEST_USEC || *ret > LONGEST_USEC)
        return usage_error(call, "--for must be between %s and %s.", format_duration(SHORTEST_USEC).text,
                           format_duration(LONGEST_USEC).text);
    return 0;
}

static int load_config(const char *root, Config **ret, char **ret_error) {
    _cleanup_close_ int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int r;

    r = config_load(streq(root, "/") ? NULL : root, NULL, ret, ret_error);
    if (r < 0)
        return r;

    config_survey(*ret);
    /* Other service managers give each service a cgroup at the top. */
    if (!systemd_is_running(root_fd)) {
        VECTOR_PUSH((*ret)->groups.items[0].match, xstrdup("/*"));
        config_index_globs(*ret);
    }
    return 0;
}

static int run(const Invocation *call) {
    const char *root = getenv("HUDDLE_ROOT") ?: "/";
    _cleanup_(sd_event_unrefp) sd_event *event = NULL;
    _cleanup_(config_freep) Config *config = NULL;
    _cleanup_(survey_freep) Survey *survey = NULL;
    _cleanup_(linux_host_freep) Host *host = NULL;
    _cleanup_json_ json_t *document = NULL;
    _cleanup_free_ char *error = NULL;
    uint64_t span_usec = 0;
    int r;

    r = parse_span(call, &span_usec);
    if (r < 0)
        return r;

    r = sd_event_new(&event);
    if (r < 0)
        return log_error_errno(r, "Cannot make an event loop: %m.");

    r = load_config(root, &config, &error);
    if (r >= 0)
        r = linux_host_new(event, root, config, &host, &error);
    if (r < 0)
        return log_error_errno(r, "Cannot survey this host: %s", error);

    await_discovery(event, host);
    survey = survey_new(host);
    measure(survey, event, host, span_usec);
    inspect(survey, event, root);
    document = survey_document(survey);
    invocation_print(call, document, survey_render);
    return host->problem && host->members.n == 0 ? -EOPNOTSUPP : 0;
}

const Verb verb_survey = {
    .name = "survey",
    .summary = "Rank busy services by what crossing sockets costs",
    .description = "Measure every service and scope for some seconds, and rank the busy ones by the share of their "
                   "cycles that goes to fetching cache lines from other sockets. Tell what each may gain, whether it fits, why it would be skipped, and which belong together. Needs no daemon and changes "
                   "nothing.\n\nThe hardware counters and the checks need root. Without counters, services are ranked by CPU use.",
    .options = {
        { "for", "TIME", "Measure for TIME rather than 5s" },
    },
    .examples = {
        { "survey", "Find the services that are worth opting in" },
        { "survey --for 1min --json", "Measure for longer, and print the ranking as JSON" },
    },
    .run = run,
};
