#include <ctype.h>
#include <math.h>

#include "base/cgroup-path.h"
#include "base/runtime.h"
#include "client/view/explain-text.h"
#include "client/view/status-text.h"

#define INDENT 2

static void print_clause(const Output *out, const char *clause) {
    _cleanup_free_ char *sentence = format_sentence(clause);

    /* A first word that is not all letters may be a unit's or a file's name. */
    if (sentence[strspn(sentence, "abcdefghijklmnopqrstuvwxyz")] == ' ')
        sentence[0] = (char) toupper((unsigned char) sentence[0]);
    output_paragraph(out, INDENT, "%s", sentence);
}

static void render_headline(const Output *out, const json_t *group) {
    const json_t *domain = json_object_get(group, "domain");
    const char *state = field_text(group, "state"), *cpus = field_text(group, "cpus"),
               *mems = field_text(group, "mems");
    _cleanup_free_ char *name = text_escape(field_text(group, "name"));
    double sec = field_figure(group, "state_sec");

    output_colored(out, COLOR_BOLD, name);
    fputs(": ", out->file);
    output_colored(out, status_state_color(state), status_state_word(group));
    /* Seconds stop mattering after an hour. */
    if (sec >= 0 && sec < UINT32_MAX)
        fprintf(out->file, " for %s",
                format_duration((uint64_t) (sec < 3600 ? sec : sec - fmod(sec, 60)) * USEC_PER_SEC).text);
    fputc('\n', out->file);

    if (json_is_true(json_object_get(group, "spilling")))
        output_paragraph(out, INDENT,
                         "It is short of CPUs, so it spills onto CPUs %s until it fits CPUs %s (one %s) again. Huddle "
                         "%s%s.",
                         cpus, field_text(domain, "cpus"), field_text(domain, "kind"),
                         mems[0] != '\0' ? "keeps its memory on nodes " : "does not bind its memory", mems);
    else if (cpus[0] != '\0')
        output_paragraph(out, INDENT, "Huddle confines it to CPUs %s%s%s%s, and %s%s.", cpus,
                         json_is_object(domain) ? " (one " : "", field_text(domain, "kind"),
                         json_is_object(domain) ? ")" : "",
                         mems[0] != '\0' ? "its memory to nodes " : "does not bind its memory", mems);
    else if (json_is_object(domain))
        output_paragraph(out, INDENT, "Huddle does not confine it, but would choose CPUs %s (one %s).",
                         field_text(domain, "cpus"), field_text(domain, "kind"));
    else
        output_paragraph(out, INDENT, "Huddle does not confine it.");
}

static void render_members(const Output *out, const json_t *group) {
    const json_t *members = json_object_get(group, "members"), *member;
    size_t i;

    if (json_array_size(members) <= 1) {
        output_paragraph(out, INDENT, "Its cgroup is %s.", field_text(group, "cgroup"));
        return;
    }
    output_paragraph(out, INDENT, "These cgroups are measured and placed as one:");
    json_array_foreach(members, i, member)
        output_paragraph(out, 2 * INDENT, "%s", field_text(member, "cgroup"));
}

static void render_left_out(const Output *out, const json_t *group) {
    const json_t *unit;
    size_t i;

    json_array_foreach(json_object_get(group, "left_out"), i, unit)
        output_paragraph(out, INDENT, "%s is not confined: %s.", field_text(unit, "name"), field_text(unit, "reason"));
}

static void render_load(const Output *out, const json_t *group) {
    double busy = field_figure(group, "busy_cpus"), demand = field_figure(group, "demand_cpus");
    double pressure = field_figure(group, "pressure");
    double spills = field_figure(group, "spills"), spilled_sec = field_figure(group, "spilled_sec");
    const json_t *fits = json_object_get(group, "fits");

    if (json_is_false(json_object_get(group, "populated"))) {
        output_paragraph(out, INDENT,
                         "It holds no processes. If it should be busy, the work is done in another unit; "
                         "'huddlectl survey' lists the busy ones.");
        return;
    }

    if (isnan(busy))
        output_paragraph(out, INDENT, "Its CPU use is not known.");
    else if (!(pressure >= 0.0005))
        output_paragraph(out, INDENT, "It keeps %.1f CPUs busy.", busy);
    else
        output_paragraph(out, INDENT, "It keeps %.1f CPUs busy, and waits for one %s of the time.", busy,
                         format_percent(pressure).text);
    if (!isnan(demand) && json_is_boolean(fits))
        output_paragraph(out, INDENT, "Its demand of %.1f CPUs %s.", demand,
                         json_is_true(fits) ? "fits one domain" : "is more than MaxCPUFill= allows in any one domain");
    if (spills > 0 && spilled_sec >= 0 && spilled_sec < UINT32_MAX)
        output_paragraph(out, INDENT, "It has spilled onto other CPUs %.0f time%s, for %s in all.", spills,
                         spills == 1 ? "" : "s", format_duration((uint64_t) ceil(spilled_sec) * USEC_PER_SEC).text);
}

static void render_problem(const Output *out, const char *effect, const char *problem) {
    _cleanup_free_ char *cause = format_sentence(problem);

    if (cause[0] != '\0')
        output_paragraph(out, INDENT, "%s: %s", effect, cause);
}

static const char *compare(double rate, double threshold) {
    return rate > threshold ? "above" : rate < threshold ? "below" : "at";
}

static void render_rates(const Output *out, const json_t *status, const json_t *group) {
    double remote = field_figure(group, "remote_pki"), above = field_figure(group, "consolidate_above");
    double sharing = field_figure(group, "sharing_pki"), below = field_figure(group, "release_below");
    double rfo = field_figure(group, "rfo_pki"), lost = field_figure(group, "cycles_lost");
    const json_t *counters = json_object_get(status, "counters");
    _cleanup_free_ char *caveat = format_sentence(field_text(counters, "reason"));

    if (isnan(remote))
        output_paragraph(out, INDENT, "There is no reading of its traffic between domains.");
    else
        output_paragraph(
            out, INDENT,
            "Per 1,000 instructions it fetches %s cache lines from another domain, which is %s "
            "ConsolidateAbove=%g.%s",
            format_figure(remote).text, compare(remote, above), above,
            field_text(group, "cpus")[0] != '\0' && remote <= above ? " That is expected while it is confined." : "");
    if (remote > 0 && rfo >= 0.0005)
        output_paragraph(out, INDENT, "Of those, %s are fetched in order to write to them (RFOs).",
                         format_figure(rfo).text);
    if (lost >= 0.0005)
        output_paragraph(out, INDENT, "That traffic costs an estimated %s of its cycles.", format_percent(lost).text);
    if (!isnan(sharing))
        output_paragraph(out, INDENT,
                         "Counting its own domain too, it fetches %s from other cores, which is %s ReleaseBelow=%g.",
                         format_figure(sharing).text, compare(sharing, below), below);
    if (caveat[0] != '\0' && !json_is_true(json_object_get(counters, "exact")))
        output_paragraph(out, INDENT, "%s", caveat);
    if (!streq(field_text(counters, "rung"), "none"))
        render_problem(out, "Its counters cannot be read", field_text(group, "counters_problem"));
}

static bool has_setting(const json_t *group, const char *key) {
    return field_text(json_object_get(json_object_get(group, "settings"), key), "value")[0] != '\0';
}

static const char *describe_work(const json_t *group, bool measured) {
    if (measured)
        return has_setting(group, "ProgressMetric") ? "Work was counted by the group's ProgressMetric=."
                                                    : "Work was counted by the group's ProgressFile=.";
    if (has_setting(group, "ProgressMetric") || has_setting(group, "ProgressFile"))
        return "Work was estimated from the instructions that it ran, because its own count gave no reading or was "
               "updated less often than every 5 seconds.";
    return "Work was estimated from the instructions that it ran. Set ProgressMetric= or ProgressFile= to measure it "
           "instead.";
}

static void render_verdict(const Output *out, const json_t *group) {
    const json_t *gain = json_object_get(group, "gain"), *latency = json_object_get(gain, "latency");
    double uncertainty = field_figure(gain, "uncertainty");
    bool measured = streq(field_text(gain, "source"), "measured");
    _cleanup_free_ char *margin =
        isnan(uncertainty) ? xstrdup("") : xasprintf(" (give or take %s)", format_percent(uncertainty).text);

    output_heading(out, "Last trial");
    output_paragraph(out, INDENT, "The %s gain was %s%s in %s, and the move was %s.",
                     measured ? "measured" : "estimated", format_gain(field_figure(gain, "value")).text, margin,
                     streq(field_text(gain, "of"), "cpu-time") ? "work per CPU second" : "throughput",
                     json_is_true(json_object_get(gain, "kept")) ? "kept" : "undone");
    if (json_is_object(latency))
        output_paragraph(out, INDENT, "The 99th percentile of its latency changed by %s (give or take %s).",
                         format_gain(field_figure(latency, "value")).text,
                         format_percent(field_figure(latency, "uncertainty")).text);
    if (field_figure(gain, "pairs") > 1)
        output_paragraph(out, INDENT, "That rests on %.0f pairs of confined and unconfined periods.",
                         field_figure(gain, "pairs"));
    output_paragraph(out, INDENT, "%s", describe_work(group, measured));
}

static void render_settings(const Output *out, json_t *settings) {
    static const Column columns[] = { { NULL, FIT_NAME, false }, { NULL, FIT_WRAP, false } };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
    _cleanup_free_ char *defaults = NULL;
    const char *key;
    json_t *setting;

    json_object_foreach(settings, key, setting) {
        const char *value = field_text(setting, "value"), *origin = field_text(setting, "origin");

        if (!streq(origin, "default")) {
            table_add(t, COLOR_NONE, "%*s%s=%s", INDENT, "", key, value);
            table_add(t, COLOR_NONE, "%s", origin);
        } else if (value[0] != '\0')
            string_replace(&defaults,
                           xasprintf("%s%s %s=%s", defaults ? defaults : "", defaults ? "," : "", key, value));
    }

    output_heading(out, "Settings, and where they came from");
    table_print(t, out);
    if (defaults)
        output_paragraph(out, INDENT, "By default:%s", defaults);
}

static void render_group(const Output *out, const json_t *status, const json_t *group) {
    _cleanup_free_ char *why = xasprintf("Why (rule '%s')", field_text(group, "rule"));

    render_headline(out, group);
    render_members(out, group);
    render_left_out(out, group);

    output_heading(out, field_text(group, "rule")[0] != '\0' ? why : "Why");
    print_clause(out, field_text(group, "reason"));

    output_heading(out, "What was measured");
    render_load(out, group);
    if (!json_is_false(json_object_get(group, "populated")))
        render_rates(out, status, group);
    render_problem(out,
                   has_setting(group, "ProgressMetric") ? "Its ProgressMetric= gives no reading"
                                                        : "Its ProgressFile= gives no reading",
                   field_text(group, "progress_problem"));
    render_problem(out, "Its LatencyMetric= gives no reading", field_text(group, "latency_problem"));

    if (json_is_object(json_object_get(group, "gain")))
        render_verdict(out, group);
    status_render_saving(out, INDENT, "Its placements have", group);

    if (field_text(group, "next")[0] != '\0') {
        output_heading(out, "What would change this");
        print_clause(out, field_text(group, "next"));
    }

    if (json_object_size(json_object_get(group, "settings")) > 0)
        render_settings(out, json_object_get(group, "settings"));
}

void explain_render(const Output *out, const json_t *status) {
    bool first = !status_render_notices(out, status);
    const json_t *group;
    size_t i;

    json_array_foreach(json_object_get(status, "groups"), i, group) {
        if (!first)
            fputc('\n', out->file);
        first = false;
        render_group(out, status, group);
    }
}

static bool path_holds(const char *outer, const char *inner) {
    return outer[0] != '\0' && cgroup_is_below(inner, outer);
}

const json_t *explain_find_outer(const json_t *status, const char *cgroup) {
    const json_t *group, *member;
    size_t i, j;

    json_array_foreach(json_object_get(status, "groups"), i, group)
        json_array_foreach(json_object_get(group, "members"), j, member)
            if (path_holds(field_text(member, "cgroup"), cgroup))
                return group;
    return NULL;
}

static bool render_inner_groups(const Output *out, const json_t *status, const UngroupedUnit *unit) {
    const json_t *group;
    size_t i, n = 0;

    json_array_foreach(json_object_get(status, "groups"), i, group) {
        if (!path_holds(unit->cgroup, field_text(group, "cgroup")))
            continue;
        if (n++ == 0)
            output_paragraph(
                out, 0,
                "%s is not a group itself. Run 'huddlectl explain' on one of the groups inside it:", unit->name);
        output_paragraph(out, INDENT, "%s (%s)", field_text(group, "name"), field_text(group, "state"));
    }
    return n > 0;
}

void explain_render_ungrouped(const Output *out, const json_t *status, const UngroupedUnit *unit) {
    _cleanup_free_ char *printed = text_escape(unit->name), *word = shell_quote(printed);

    if (status_render_notices(out, status))
        fputc('\n', out->file);
    if (render_inner_groups(out, status, unit))
        return;

    if (unit->cgroup[0] == '\0')
        output_paragraph(out, 0,
                         "%s has no running processes, so Huddle has nothing to measure. If it is opted in, it "
                         "becomes a group when it starts.",
                         unit->name);
    else if (runtime_of_name(unit->name) != NO_RUNTIME)
        output_paragraph(out, 0, "%s is not opted in, so Huddle neither measures nor moves it.", unit->name);
    else
        output_paragraph(out, 0,
                         "%s is not opted in, so Huddle neither measures nor moves it. If you have just added an "
                         "[X-Huddle] section, run 'systemctl daemon-reload'.",
                         unit->name);
    fprintf(out->file,
            "\nTo see whether it would gain:  huddlectl survey\nTo opt it in:                  huddlectl manage %s\n",
            word);
}
