#include <inttypes.h>
#include <math.h>

#include "client/report/chart.h"
#include "client/report/report-page.h"
#include "history/period.h"

/* A longer list of changes is folded, and only this many of the latest show. */
#define SHOWN_NOTES 10U

static const char style[] =
    ":root{color-scheme:light dark;--page:#fff;--ink:#1c2128;--faint:#59636e;--rule:#d8dee4;--remote:#d9600a;"
    "--sharing:#1f6fd0;--rfo:#8a1c7c;--good:#1a7f37;--shade:#1a7f3718;--idle:#eef1f4;--watching:#d0d7de;"
    "--trial:#b79cf2;--placed:#7fd497;--advised:#96cdf7;--rejected:#f7b0aa;--stuck:#f0d47a}"
    "@media(prefers-color-scheme:dark){:root{--page:#11151b;--ink:#e6edf3;--faint:#9aa5b1;--rule:#303842;"
    "--remote:#ff9d4d;--sharing:#62aaff;--rfo:#f0a6e8;--good:#56d364;--shade:#56d3641c;--idle:#1d232b;"
    "--watching:#39424d;--trial:#6e47c2;--placed:#1f7338;--advised:#1d5c99;--rejected:#96332e;--stuck:#7a5d0c}}"
    "body{margin:0 auto;max-width:66rem;padding:1.5rem 1rem 4rem;background:var(--page);color:var(--ink);"
    "font:15px/1.45 system-ui,sans-serif;font-variant-numeric:tabular-nums;print-color-adjust:exact}"
    "h1{font-size:1.6rem;margin:0}h2{font-size:1.15rem;margin:0 0 .7rem}h1,h2,p,a{overflow-wrap:anywhere}"
    "p{margin:.4rem "
    "0;color:var(--faint)}a{color:var(--sharing);text-decoration:none}a:hover{text-decoration:underline}"
    "h2 a{float:right;font-size:.8rem;font-weight:400}"
    "section{margin-top:2rem;padding-top:1.2rem;border-top:1px solid var(--rule);break-inside:avoid}"
    "table{width:100%;border-collapse:collapse;margin-top:1rem;font-size:.9rem}"
    "th{text-align:left;color:var(--faint);font-weight:500;white-space:nowrap}"
    "th,td{padding:.25rem .9rem .25rem 0;border-bottom:1px solid var(--rule)}tr>:last-child{padding-right:0}"
    ".overview th{position:sticky;top:0;background:var(--page);z-index:1}.bar{width:34%}.bar .states{height:.9rem}"
    ".name{width:26%;max-width:0;overflow:hidden;text-overflow:ellipsis;white-space:nowrap}"
    ".notes td{vertical-align:baseline}.notes td:last-child{width:100%}"
    ".n{text-align:right;white-space:nowrap}.kept{color:var(--good);font-weight:600}"
    ".tag{padding:.1rem .5rem;border-radius:.7rem;font-size:.8rem;font-weight:500;color:var(--ink);white-space:nowrap}"
    "h1 .tag,h2 .tag{vertical-align:.15em}"
    ".idle{background:var(--idle)}.watching{background:var(--watching)}.trial{background:var(--trial)}"
    ".placed{background:var(--placed)}.advised{background:var(--advised)}.rejected{background:var(--rejected)}"
    ".held,.skipped,.unknown,.simulated{background:var(--stuck)}.free{opacity:.45}"
    ".charts{margin-left:3rem}.caption{font-size:.85rem;margin:1rem 0 .6rem}.caption "
    "b{color:var(--ink);font-weight:600}"
    ".key{margin-left:1rem;white-space:nowrap;display:inline-block}"
    ".key:before{content:'';display:inline-block;width:1.3rem;margin-right:.35rem;vertical-align:.25em;"
    "border-top:2px solid var(--line)}.key.limit:before{border-top-style:dashed}"
    ".remote{--line:var(--remote)}.sharing{--line:var(--sharing)}.rfo{--line:var(--rfo)}.work{--line:var(--ink)}"
    ".states{display:flex;height:1.5rem;border-radius:3px;overflow:hidden;font-size:.78rem;line-height:1.5rem}"
    ".states div{min-width:0;overflow:hidden;white-space:nowrap;text-overflow:ellipsis}.states "
    "span{padding-left:.4rem}"
    ".plot{position:relative;height:5.5rem}.rates{height:9rem}"
    ".plot svg{position:absolute;width:100%;height:100%;overflow:visible}"
    "path{fill:none;stroke:var(--line);stroke-width:1.3;stroke-linejoin:round;vector-effect:non-scaling-stroke}"
    "path.limit{stroke-dasharray:6 "
    "4;stroke-width:1.2}path.rfo{stroke-width:.9}path.sharing:not(.limit){stroke-width:2}"
    "path.shade{fill:var(--shade);stroke:none}"
    ".tick{position:absolute;width:100%;border-top:1px solid "
    "var(--rule)}.tick,.axis{font-size:.75rem;color:var(--faint)}"
    ".tick span{position:absolute;right:100%;top:-.75em;padding-right:.4rem}"
    ".axis{position:relative;height:1.2rem;margin-top:.3rem}.axis span{position:absolute;transform:translateX(-50%)}"
    ".cpus{max-width:12rem;overflow:hidden;text-overflow:ellipsis;white-space:nowrap}"
    ".low{height:2.8rem}.pressure{--line:var(--rfo)}.axis span{white-space:nowrap}"
    ".cut{background:var(--stuck);color:var(--ink);padding:.5rem .8rem;border-radius:4px}"
    ".saved{font-size:1.1rem;color:var(--ink)}summary{margin-top:.7rem;color:var(--sharing);cursor:pointer}"
    "@media(max-width:40rem){.axis span:nth-child(even){display:none}}"
    "@media(max-width:40rem){.wide{display:none}}";

void report_source_clear(ReportSource *source) {
    free(source->host);
    free(source->cuts.items);
}

static Saving total_saving(const Timeline *t) {
    Saving total = { 0 };

    VECTOR_FOREACH(trace, t->traces)
        saving_add(&total, (*trace)->saved);
    return total;
}

static int interest(const Trace *trace) {
    int most = 0;

    ARRAY_FOREACH(bucket, trace->buckets)
        if (bucket->present && bucket->state != STATE_TRIAL)
            most = MAX(most, state_notability(bucket->state));
    return most;
}

static int compare_traces(const void *a, const void *b) {
    const Trace *x = *(Trace *const *) a, *y = *(Trace *const *) b;
    int order = interest(y) - interest(x);

    return order != 0 ? order : strverscmp(x->name, y->name);
}

/* Those that Huddle moved come first. The caller frees the array. */
static Trace **sorted_traces(const Timeline *t) {
    Trace **traces = xcalloc(t->traces.n, sizeof(*traces));

    for (size_t i = 0; i < t->traces.n; i++)
        traces[i] = t->traces.items[i];
    qsort(traces, t->traces.n, sizeof(*traces), compare_traces);
    return traces;
}

static void write_tag(FILE *f, const char *name) {
    fprintf(f, "<span class='tag %s'>%s</span>", name, name);
}

static void write_gain(FILE *f, const json_t *gain) {
    fprintf(f, "%s<span%s>%s</span>", streq(field_text(gain, "source"), "estimated") ? "<small>est.</small> " : "",
            json_is_true(json_object_get(gain, "kept")) ? " class=kept" : "",
            format_gain(field_figure(gain, "value")).text);
}

static void write_subject(FILE *f, const ReportSource *source, const Timeline *t) {
    html_text(f, source->host ?: source->name ?: "history");
    if (t->start_usec > 0)
        fprintf(f, ", %s", format_clock(t->start_usec, "%F").text);
}

static void write_head(FILE *f, const ReportSource *source, const Timeline *t) {
    fputs(
        "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
        "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
        "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n<title>",
        f);
    write_subject(f, source, t);
    fprintf(f, "%s - Huddle</title>\n<style>%s</style>\n", source->simulated ? " (simulated)" : "", style);
}

static void write_cuts(FILE *f, const ReportSource *source, const Timeline *t) {
    if (source->cuts.n == 0)
        return;

    fprintf(f, "<p class=cut><b>The %s is cut off</b>", source->history ? "history" : "recording");
    for (size_t i = 0; t->start_usec > 0 && i < source->cuts.n; i++)
        fprintf(f, "%s %s", i == 0 ? " at" : ",", format_clock(source->cuts.items[i], "%b %d %T").text);
    fputs(source->history ? ", by a crash, a full disk or damage. What followed is missing until it resumes.</p>\n"
                          : ", so what followed is missing.</p>\n",
          f);
}

static void write_introduction(FILE *f, const ReportSource *source, const Timeline *t) {
    Saving saved = total_saving(t);
    size_t moved = 0, kept = 0;

    VECTOR_FOREACH(trace, t->traces) {
        moved += (*trace)->moves > 0;
        kept += json_is_true(json_object_get((*trace)->gain, "kept"));
    }

    fputs("<h1 id=top>Huddle report: ", f);
    write_subject(f, source, t);
    fputc(' ', f);
    if (source->simulated)
        write_tag(f, "simulated");
    fputs("</h1>\n", f);
    write_cuts(f, source, t);
    if (saved.cpu_sec > 0)
        fprintf(f, "<p class=saved>Placements saved <span class=kept>%s</span>.</p>\n",
                format_cpu_time(saved.cpu_sec, saved.uncertainty_sec).text);

    fprintf(f, "<p>%zu group%s over %s", t->traces.n, t->traces.n == 1 ? "" : "s",
            format_duration(t->now_usec - t->now_usec % USEC_PER_SEC).text);
    if (t->start_usec > 0)
        fprintf(f, ", from %s to %s", format_clock(t->start_usec, "%F %T").text,
                format_clock(t->start_usec + t->now_usec, "%F %T %Z").text);
    fprintf(f, ": %zu moved, %zu with a gain that was kept.", moved, kept);
    if (source->simulated)
        fputs(" Every figure comes from a model of a machine, none from hardware.", f);
    fputs(
        "</p>\n<p>Rates are cache lines fetched from another core per 1,000 instructions. Charts are shaded while the "
        "group is confined. A gain marked est. is estimated from instructions.",
        f);
    if (source->history)
        fputs(" Readings are means of ten seconds, or of a minute if older. Groups that were idle throughout are left "
              "out.",
              f);
    if (t->steps > timeline_length(t) && t->now_usec / TIMELINE_BUCKETS >= t->interval_usec)
        fprintf(f, " Lines pass through the lowest and the highest reading of every %s.",
                format_duration(t->bucket_usec - t->bucket_usec % MIN(t->bucket_usec, USEC_PER_SEC)).text);
    fputs("</p>\n", f);
}

/* Names the colours that occur. */
static void write_state_key(FILE *f, const Timeline *t) {
    bool occurs[N_STATES] = { false };

    VECTOR_FOREACH(trace, t->traces)
        ARRAY_FOREACH(bucket, (*trace)->buckets)
            occurs[bucket->state] |= bucket->present;

    fputs("<p>States:", f);
    for (State state = 0; state < N_STATES; state++)
        if (occurs[state]) {
            fputc(' ', f);
            write_tag(f, state_names[state]);
        }
    fputs("</p>\n", f);
}

static void write_overview(FILE *f, const Timeline *t, Trace *const *traces) {
    fputs("<table class=overview><tr><th>Group<th>At the end<th class=bar>State over time<th class='n wide'>Peak "
          "remote rate"
          "<th class='n wide'>Moves<th class='n wide'>Saved<th class=n>Gain\n",
          f);
    for (size_t i = 0; i < t->traces.n; i++) {
        fprintf(f, "<tr><td class=name><a href=#g%zu title='", i);
        html_text(f, traces[i]->name);
        fputs("'>", f);
        html_text(f, traces[i]->name);
        fputs("</a><td>", f);
        write_tag(f, state_names[traces[i]->state]);
        fputs("<td class=bar>", f);
        chart_states(f, t, traces[i], false);
        fprintf(f, "<td class='n wide'>%s<td class='n wide'>%" PRIu64 "<td class='n wide'>%s<td class=n>",
                format_figure(trace_peak(traces[i], CURVE_REMOTE)).text, traces[i]->moves,
                traces[i]->saved.cpu_sec > 0 ? format_cpu_time(traces[i]->saved.cpu_sec, 0).text : "-");
        write_gain(f, traces[i]->gain);
        fputc('\n', f);
    }
    fputs("</table>\n", f);
}

/* The value in force at the end. */
static double last_figure(const Trace *trace, Curve curve) {
    for (size_t i = TIMELINE_BUCKETS; i-- > 0;) {
        const Range *r = &trace->buckets[i].ranges[curve];

        if (r->known)
            return r->falling ? r->low : r->high;
    }
    return NAN;
}

static void write_charts(FILE *f, const Timeline *t, const Trace *trace) {
    Curve work = !isnan(trace_peak(trace, CURVE_PROGRESS))       ? CURVE_PROGRESS
                 : !isnan(trace_peak(trace, CURVE_INSTRUCTIONS)) ? CURVE_INSTRUCTIONS
                                                                 : CURVE_BUSY_CPUS;

    fputs("<div class=charts>", f);
    chart_states(f, t, trace, true);
    if (isnan(trace_peak(trace, CURVE_REMOTE)) && isnan(trace_peak(trace, CURVE_SHARING)))
        fputs("<p class=caption><b>Rates</b> were never read.</p>", f);
    else {
        fprintf(f,
                "<p class=caption><b>Rates</b>, log scale<span class='key remote'>remote</span>"
                "<span class='key rfo'>its RFOs</span><span class='key remote limit'>ConsolidateAbove=%g</span>"
                "<span class='key sharing'>sharing</span><span class='key sharing limit'>ReleaseBelow=%g</span></p>",
                last_figure(trace, CURVE_CONSOLIDATE_ABOVE), last_figure(trace, CURVE_RELEASE_BELOW));
        chart_rates(f, t, trace);
    }

    fprintf(f, "<p class=caption>%s</p>",
            work == CURVE_PROGRESS       ? "<b>Throughput</b>, in the group's own units of work per second"
            : work == CURVE_INSTRUCTIONS ? "<b>Throughput</b>, in instructions per second"
                                         : "<b>Busy CPUs</b>, because throughput was never measured");
    chart_curve(f, t, trace, work);
    if (work != CURVE_BUSY_CPUS && streq(field_text(trace->gain, "of"), "cpu-time")) {
        fputs("<p class=caption><b>Busy CPUs</b>, because its trial compared work per CPU second</p>", f);
        chart_curve(f, t, trace, CURVE_BUSY_CPUS);
    }
    if (!isnan(trace_peak(trace, CURVE_PRESSURE))) {
        fputs("<p class=caption><b>CPU pressure</b>, the percentage of the time in which it waited for a CPU</p>", f);
        chart_curve(f, t, trace, CURVE_PRESSURE);
    }
    if (trace_peak(trace, CURVE_SPILLED) > 0) {
        fputs("<p class=caption><b>Spilling</b>, the percentage of the time in which it had CPUs beyond its domain</p>",
              f);
        chart_curve(f, t, trace, CURVE_SPILLED);
    }
    chart_time_axis(f, t);
    fputs("</div>\n", f);
}

/* From the note with index `first` on. */
static void write_note_table(FILE *f, const Timeline *t, const Trace *trace, size_t first, bool with_periods) {
    fputs("<table class=notes><tr><th class=n>Time<th>State<th class=wide>CPUs<th class=n>Verdict<th>Why\n", f);
    for (const Note *note = trace->notes.items + first; note < trace->notes.items + trace->notes.n; note++) {
        if (note->within_trial && !with_periods)
            continue;
        fprintf(f, "<tr><td class=n>%s<td>", format_time(t, note->at_usec).text);
        write_tag(f, state_names[note->state]);
        fputs("<td class='cpus wide'>", f);
        html_text(f, note->cpus[0] != '\0' ? note->cpus : "all");
        fputs("<td class=n>", f);
        if (note->gain)
            write_gain(f, note->gain);
        fputs("<td>", f);
        html_text(f, note->reason);
        fputc('\n', f);
    }
    fputs("</table>\n", f);
}

static void write_notes(FILE *f, const Timeline *t, const Trace *trace) {
    size_t first = trace->notes.n, shown = 0;

    while (first > 0 && shown < SHOWN_NOTES)
        shown += !trace->notes.items[--first].within_trial;
    if (shown > 0)
        write_note_table(f, t, trace, first, false);
    if (shown == trace->notes.n)
        return;

    fprintf(f, "<details><summary>All %zu changes, with the periods of trials</summary>\n", trace->notes.n);
    write_note_table(f, t, trace, 0, true);
    fputs("</details>\n", f);
}

void report_write_page(FILE *f, const ReportSource *source, const Timeline *t) {
    _cleanup_free_ Trace **traces = sorted_traces(t);

    write_head(f, source, t);
    write_introduction(f, source, t);
    if (t->traces.n > 0) {
        write_state_key(f, t);
        write_overview(f, t, traces);
    }

    for (size_t i = 0; i < t->traces.n; i++) {
        fprintf(f, "<section id=g%zu><h2><a href=#top>Overview</a>", i);
        html_text(f, traces[i]->name);
        fputc(' ', f);
        if (source->simulated)
            write_tag(f, "simulated");
        fputs("</h2>\n", f);
        if (traces[i]->saved.cpu_sec > 0)
            fprintf(f, "<p>Its placements saved %s.</p>\n",
                    format_cpu_time(traces[i]->saved.cpu_sec, traces[i]->saved.uncertainty_sec).text);
        write_charts(f, t, traces[i]);
        write_notes(f, t, traces[i]);
        fputs("</section>\n", f);
    }
    fputs("</html>\n", f);
}

static json_t *summarize_saving(Saving s) {
    return json_pack("{so so}", "cpu_sec", json_figure(s.cpu_sec), "uncertainty_sec", json_figure(s.uncertainty_sec));
}

static json_t *summarize_trace(const Trace *trace) {
    json_t *changes = json_array();

    VECTOR_FOREACH(note, trace->notes)
        (void) json_array_append_new(changes,
                                     json_pack("{sf ss so so sb}", "at_sec", usec_to_sec(note->at_usec), "state",
                                               state_names[note->state], "cpus", json_text(note->cpus), "reason",
                                               json_text(note->reason), "within_trial", note->within_trial));

    return json_pack("{so ss so so so so so sI sO? so so}", "name", json_text(trace->name), "state",
                     state_names[trace->state], "cpus", json_text(trace->cpus ?: ""), "peak_remote_pki",
                     json_figure(trace_peak(trace, CURVE_REMOTE)), "peak_busy_cpus",
                     json_figure(trace_peak(trace, CURVE_BUSY_CPUS)), "peak_pressure",
                     json_figure(trace_peak(trace, CURVE_PRESSURE) / 100), "peak_spilled",
                     json_figure(trace_peak(trace, CURVE_SPILLED) / 100), "moves", (json_int_t) trace->moves, "gain",
                     trace->gain, "saved", summarize_saving(trace->saved), "changes", changes);
}

json_t *report_summary(const ReportSource *source, const Timeline *t) {
    _cleanup_free_ Trace **traces = sorted_traces(t);
    json_t *groups = json_array();

    for (size_t i = 0; i < t->traces.n; i++)
        (void) json_array_append_new(groups, summarize_trace(traces[i]));
    return json_pack("{so sb sb so sf so so}", "host", json_text(source->host), "simulated", source->simulated, "cut",
                     source->cuts.n > 0, "start_sec",
                     t->start_usec > 0 ? json_figure(usec_to_sec(t->start_usec)) : json_null(), "duration_sec",
                     usec_to_sec(t->now_usec), "saved", summarize_saving(total_saving(t)), "groups", groups);
}
