#include <math.h>

#include "client/view/status-text.h"

/* The order in which states are counted and listed: what Huddle has done comes first. */
static const struct {
    const char *name;
    Color color;
} states[] = {
    { "placed", COLOR_GREEN },   { "trial", COLOR_CYAN },    { "advised", COLOR_CYAN },
    { "rejected", COLOR_NONE },  { "held", COLOR_YELLOW },   { "skipped", COLOR_YELLOW },
    { "unknown", COLOR_YELLOW }, { "watching", COLOR_NONE }, { "idle", COLOR_DIM },
};

Color status_state_color(const char *state) {
    ARRAY_FOREACH(s, states)
        if (streq(s->name, state))
            return s->color;
    return COLOR_NONE;
}

int status_state_rank(const char *state) {
    ARRAY_FOREACH(s, states)
        if (streq(s->name, state))
            return (int) (s - states);
    return (int) ELEMENTSOF(states);
}

char *status_count_states(const json_t *status) {
    char *text = NULL;

    ARRAY_FOREACH(s, states) {
        const json_t *group;
        size_t i, n = 0;

        json_array_foreach(json_object_get(status, "groups"), i, group)
            n += streq(field_text(group, "state"), s->name);
        if (n > 0)
            string_replace(&text, xasprintf("%s%s%zu %s", text ? text : "", text ? ", " : "", n, s->name));
    }
    return text ? text : xstrdup("no groups");
}

bool status_render_notices(const Output *out, const json_t *status) {
    _cleanup_free_ char *problem = format_sentence(field_text(status, "problem"));
    _cleanup_free_ char *missing = format_sentence(field_text(status, "discovery_problem"));
    bool advising = streq(field_text(status, "mode"), "advise"), held = json_is_true(json_object_get(status, "held"));
    bool slowed = json_is_true(json_object_get(status, "slowed"));
    const char *refusal = field_text(status, "config_error");

    if (refusal[0] != '\0' && !strstr(problem, refusal))
        output_paragraph(
            out, 0,
            "The configuration on disk is refused, and the earlier one stays in force until huddled restarts. %s",
            refusal);
    if (problem[0] != '\0')
        output_paragraph(out, 0, "Nothing can be placed on this host: %s", problem);
    if (missing[0] != '\0')
        output_paragraph(out, 0, "Some groups may be missing: %s", missing);
    if (advising)
        output_paragraph(out, 0, "Huddle only advises and moves nothing (Mode=advise or --dry-run).");
    if (held)
        output_paragraph(
            out, 0,
            "All groups are held free, so none is placed. Run 'huddlectl resume' to let Huddle place them again.");
    if (slowed)
        output_paragraph(out, 0, "Huddle uses %s of a CPU, and samples only every %.1f s to stay within CPUBudget=.",
                         format_percent(field_figure(status, "cpu_share")).text,
                         field_figure(status, "actual_interval_sec"));
    return refusal[0] != '\0' || problem[0] != '\0' || missing[0] != '\0' || advising || held || slowed;
}

static void add_rate(Table *t, double rate, double threshold, Color color) {
    if (isnan(rate) || isnan(threshold))
        table_add(t, color, "%s", format_figure(rate).text);
    else
        table_add(t, color, "%s %c %g", format_figure(rate).text,
                  rate > threshold   ? '>'
                  : rate < threshold ? '<'
                                     : '=',
                  threshold);
}

const char *status_state_word(const json_t *group) {
    return streq(field_text(group, "rule"), "inconclusive") ? "inconclusive" : field_text(group, "state");
}

void status_add_rates(Table *t, const json_t *group, bool thresholds) {
    double remote = field_figure(group, "remote_pki"), above = field_figure(group, "consolidate_above");

    add_rate(t, remote, thresholds ? above : (double) NAN, remote > above ? COLOR_YELLOW : COLOR_NONE);
    add_rate(t, field_figure(group, "sharing_pki"), thresholds ? field_figure(group, "release_below") : (double) NAN,
             COLOR_NONE);
}

void status_add_gain(Table *t, const json_t *group) {
    const json_t *gain = json_object_get(group, "gain");

    table_add(t, json_is_true(json_object_get(gain, "kept")) ? COLOR_GREEN : COLOR_NONE, "%s%s",
              streq(field_text(gain, "source"), "estimated") ? "~" : "", format_gain(field_figure(gain, "value")).text);
}

/* Some firmware numbers CPUs alternately across the sockets, which makes a socket's list longer than a line. */
static char *abridge(const char *cpus) {
    const char *first = strchr(cpus, ','), *second = first ? strchr(first + 1, ',') : NULL, *last = strrchr(cpus, ',');

    if (!second || last - second < 8)
        return xstrdup(cpus);
    return xasprintf("%.*s,...%s", (int) (second - cpus), cpus, last);
}

void status_add_place(Table *t, const json_t *group) {
    _cleanup_free_ char *cpus = abridge(field_text(group, "cpus"));
    _cleanup_free_ char *advised = abridge(field_text(json_object_get(group, "domain"), "cpus"));

    if (json_is_true(json_object_get(group, "spilling")))
        table_add(t, COLOR_YELLOW, "%s (spills)", cpus);
    else if (cpus[0] != '\0')
        table_add(t, COLOR_NONE, "%s", cpus);
    else if (advised[0] != '\0')
        table_add(t, COLOR_DIM, "(%s)", advised);
    else
        table_add(t, COLOR_NONE, "-");
}

void status_add_load(Table *t, double cpus) {
    if (isnan(cpus))
        table_add(t, COLOR_NONE, "-");
    else
        table_add(t, COLOR_NONE, "%.1f", cpus);
}

static void add_saving(Table *t, double cpu_sec) {
    if (!(cpu_sec > 0))
        table_add(t, COLOR_NONE, "-");
    else if (cpu_sec < 360)
        table_add(t, COLOR_NONE, "%.0fs", cpu_sec);
    else
        table_add(t, COLOR_NONE, "%.*fh", cpu_sec < 360000, cpu_sec / 3600);
}

void status_render_saving(const Output *out, unsigned indent, const char *subject, const json_t *owner) {
    const json_t *saved = json_object_get(owner, "saved");

    if (field_figure(saved, "cpu_sec") > 0)
        output_paragraph(out, indent, "%s saved %s so far.", subject,
                         format_cpu_time(field_figure(saved, "cpu_sec"), field_figure(saved, "uncertainty_sec")).text);
}

static void render_groups(const Output *out, const json_t *groups, bool any_saved) {
    static const Column columns[] = {
        { "GROUP", FIT_NAME, false },   { "STATE", FIT_KEEP, false },    { "CPUS", FIT_NAME, false },
        { "BUSY", FIT_OPTIONAL, true }, { "REMOTE", FIT_KEEP, true },    { "SHARING", FIT_OPTIONAL, true },
        { "GAIN", FIT_KEEP, true },     { "SAVED", FIT_OPTIONAL, true },
    };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns) - !any_saved);
    const json_t *group;
    size_t i;

    json_array_foreach(groups, i, group) {
        table_add(t, COLOR_NONE, "%s", field_text(group, "name"));
        table_add(t, status_state_color(field_text(group, "state")), "%s", status_state_word(group));
        status_add_place(t, group);
        status_add_load(t, field_figure(group, "busy_cpus"));
        status_add_rates(t, group, true);
        status_add_gain(t, group);
        if (any_saved)
            add_saving(t, field_figure(json_object_get(group, "saved"), "cpu_sec"));
    }
    table_print(t, out);
}

/* The table cannot say why a group is skipped or unknown. Groups often share the cause, so each is given once. */
static void render_obstacles(const Output *out, const json_t *groups) {
    _cleanup_json_ json_t *by_reason = json_object();
    const size_t most = 5;
    const char *reason;
    json_t *group, *same;
    size_t i;

    json_array_foreach(groups, i, group) {
        if (!streq(field_text(group, "state"), "skipped") && !streq(field_text(group, "state"), "unknown"))
            continue;
        reason = field_text(group, "reason");
        if (!json_object_get(by_reason, reason))
            (void) json_object_set_new(by_reason, reason, json_array());
        (void) json_array_append(json_object_get(by_reason, reason), group);
    }

    i = 0;
    json_object_foreach(by_reason, reason, same) {
        const char *name = field_text(json_array_get(same, 0), "name");
        _cleanup_free_ char *sentence = format_sentence(reason);

        if (i++ == 0)
            fputc('\n', out->file);
        if (i > most) {
            output_paragraph(out, 0, "Further reasons not shown: %zu. 'huddlectl status --json' has them all.",
                             json_object_size(by_reason) - most);
            break;
        }
        if (json_array_size(same) > 1)
            output_paragraph(out, 0, "%s and %zu more: %s", name, json_array_size(same) - 1, sentence);
        else
            output_paragraph(out, 0, "%s: %s", name, sentence);
    }
}

void status_render(const Output *out, const json_t *status) {
    const json_t *groups = json_object_get(status, "groups");
    _cleanup_free_ char *counts = status_count_states(status);

    if (status_render_notices(out, status))
        fputc('\n', out->file);
    if (json_array_size(groups) == 0) {
        if (*field_text(status, "config_error") != '\0' && *field_text(status, "problem") != '\0')
            return;
        output_paragraph(out, 0,
                         "No group is opted in and running.\n'huddlectl survey' finds the services that would gain.\n"
                         "'huddlectl manage UNIT' opts one in.");
        return;
    }

    render_groups(out, groups, field_figure(json_object_get(status, "saved"), "cpu_sec") > 0);
    render_obstacles(out, groups);
    fputc('\n', out->file);
    status_render_saving(out, 0, "Placements on this host have", status);
    output_paragraph(out, 0,
                     "%s.\nRates are per 1,000 instructions, each beside its threshold. ~ marks an estimate.\n"
                     "'huddlectl explain GROUP' tells why a group is where it is.",
                     counts);
}
