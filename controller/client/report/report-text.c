#include <math.h>

#include "client/report/report-text.h"
#include "client/term/table.h"
#include "history/period.h"

#define INDENT 2

static ShortText clock_at(const json_t *summary, double sec, const char *format) {
    return format_clock((uint64_t) (field_figure(summary, "start_sec") + sec) * USEC_PER_SEC, format);
}

static void render_changes(const Output *out, const json_t *summary, const json_t *changes) {
    static const Column columns[] = {
        { "TIME", FIT_KEEP, false },
        { "STATE", FIT_KEEP, false },
        { "CPUS", FIT_CUT, false },
        { "WHY", FIT_WRAP, false },
    };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
    const json_t *change;
    size_t i;

    json_array_foreach(changes, i, change) {
        if (json_is_true(json_object_get(change, "within_trial")))
            continue;
        table_add(t, COLOR_NONE, "%s", clock_at(summary, field_figure(change, "at_sec"), "%b %d %T").text);
        table_add(t, COLOR_NONE, "%s", field_text(change, "state"));
        table_add(t, COLOR_NONE, "%s", *field_text(change, "cpus") != '\0' ? field_text(change, "cpus") : "all");
        table_add(t, COLOR_NONE, "%s", field_text(change, "reason"));
    }
    fputc('\n', out->file);
    table_print(t, out);
}

static void render_group(const Output *out, const json_t *summary, const json_t *group) {
    const json_t *saved = json_object_get(group, "saved"), *changes = json_object_get(group, "changes");

    output_colored(out, COLOR_BOLD, field_text(group, "name"));
    fprintf(out->file, ", from %s to %s\n", clock_at(summary, 0, "%F %T").text,
            clock_at(summary, field_figure(summary, "duration_sec"), "%F %T %Z").text);

    if (!isnan(field_figure(group, "peak_busy_cpus")))
        output_paragraph(out, INDENT, "It kept up to %.1f CPUs busy, and waited for one up to %s of the time.",
                         field_figure(group, "peak_busy_cpus"),
                         format_percent(field_figure(group, "peak_pressure")).text);
    if (!isnan(field_figure(group, "peak_remote_pki")))
        output_paragraph(out, INDENT, "Per 1,000 instructions it fetched up to %s cache lines from another domain.",
                         format_figure(field_figure(group, "peak_remote_pki")).text);
    if (field_figure(saved, "cpu_sec") > 0)
        output_paragraph(out, INDENT, "Its placements saved %s.",
                         format_cpu_time(field_figure(saved, "cpu_sec"), field_figure(saved, "uncertainty_sec")).text);

    if (json_array_size(changes) > 0)
        render_changes(out, summary, changes);
    else
        output_paragraph(out, INDENT, "Huddle only watched it.");
}

void report_render_text(const Output *out, const json_t *summary) {
    const json_t *group;
    size_t i;

    json_array_foreach(json_object_get(summary, "groups"), i, group) {
        if (i > 0)
            fputc('\n', out->file);
        render_group(out, summary, group);
    }
    if (json_is_true(json_object_get(summary, "cut")))
        output_paragraph(out, 0, "\nA part of the history is cut off, by a crash, a full disk or damage.");
}
