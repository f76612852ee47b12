#include <ctype.h>
#include <math.h>

#include "base/vector.h"
#include "client/view/status-text.h"
#include "client/view/top-view.h"

#define HISTORY_MAX 60U
#define BAR_WIDTH 20U

/* The first fields of a CPU's line in /proc/stat. The time of virtual machines is counted in the first two already. */
enum {
    STAT_IDLE = 3,
    STAT_IOWAIT = 4,
    N_STAT_FIELDS = 8,
};

void top_view_clear(TopView *view) {
    json_decref(view->status);
    json_decref(view->history);
    free(view->ticks.items);
}

static void parse_ticks(TopView *view, const char *proc_stat) {
    for (const char *p = proc_stat; p && (p = strstr(p, "\ncpu")) && isdigit((unsigned char) p[4]); p++) {
        CpuTicks ticks = { 0 };
        char *end;
        unsigned long id = strtoul(p + 4, &end, 10);

        for (int field = 0; field < N_STAT_FIELDS && *end == ' '; field++) {
            uint64_t n = strtoull(end, &end, 10);

            ticks.total += n;
            ticks.busy += field == STAT_IDLE || field == STAT_IOWAIT ? 0 : n;
        }
        if (id >= BITMAP_ID_LIMIT)
            continue;
        while (view->ticks.n <= id)
            VECTOR_PUSH(view->ticks, (CpuTicks){ 0 });
        view->ticks.items[id] = ticks;
    }
}

/* NaN unless some CPU of the domain was read both times. */
static double busy_between(const TopView *before, const TopView *after, const json_t *domain) {
    _cleanup_bitmap_ hwloc_bitmap_t cpus = NULL;
    double busy = NAN;

    if (bitmap_parse(field_text(domain, "cpus"), &cpus) < 0)
        return NAN;
    BITMAP_FOREACH(id, cpus) {
        CpuTicks a, b;

        if (id >= MIN(before->ticks.n, after->ticks.n))
            break;
        a = before->ticks.items[id];
        b = after->ticks.items[id];
        /* iowait can run backwards. */
        if (a.total > 0 && b.total > a.total && b.busy >= a.busy)
            busy = (isnan(busy) ? 0 : busy) + MIN((double) (b.busy - a.busy) / (double) (b.total - a.total), 1);
    }
    return busy;
}

void top_view_update(TopView *view, json_t *status, const char *proc_stat) {
    _cleanup_(top_view_clear) TopView before = *view;
    json_t *item;
    size_t i;

    *view = (TopView){
        .status = json_incref(status), .history = json_object(), .scroll = before.scroll, .utf8 = before.utf8
    };
    parse_ticks(view, proc_stat);

    json_array_foreach(json_object_get(status, "domains"), i, item)
        (void) json_object_set_new(item, "busy_cpus", json_figure(busy_between(&before, view, item)));

    json_array_foreach(json_object_get(status, "groups"), i, item) {
        json_t *rates = json_incref(json_object_get(before.history, field_text(item, "name")));

        if (!rates)
            rates = json_array();
        if (json_array_size(rates) >= HISTORY_MAX)
            (void) json_array_remove(rates, 0);
        (void) json_array_append_new(rates, json_figure(field_figure(item, "remote_pki")));
        (void) json_object_set_new(view->history, field_text(item, "name"), rates);
    }
}

/* Sockets, nodes and caches often coincide, and a pair is only the sum of its sockets. */
static json_t *distinct_domains(const json_t *status) {
    static const char *const kinds[] = { "socket", "node", "l3" };
    json_t *by_cpus = json_object(), *domain;
    size_t i;

    ARRAY_FOREACH(kind, kinds)
        json_array_foreach(json_object_get(status, "domains"), i, domain)
            if (streq(field_text(domain, "kind"), *kind) && !json_object_get(by_cpus, field_text(domain, "cpus")))
                (void) json_object_set(by_cpus, field_text(domain, "cpus"), domain);
    return by_cpus;
}

static void add_bar(Table *t, const TopView *view, const json_t *domain) {
    _cleanup_bitmap_ hwloc_bitmap_t cpus = NULL;
    char bar[4 * BAR_WIDTH], *end = bar;
    double share = NAN;

    if (bitmap_parse(field_text(domain, "cpus"), &cpus) >= 0)
        share = field_figure(domain, "busy_cpus") / hwloc_bitmap_weight(cpus);
    for (unsigned i = 0; i < BAR_WIDTH; i++)
        end = stpcpy(end, i + 0.5 <= share * BAR_WIDTH ? (view->utf8 ? "■" : "#") : (view->utf8 ? "·" : "."));

    table_add(t, COLOR_NONE, "%s", format_percent(round(100 * share) / 100).text);
    table_add_glyphs(t, share > 0.9 ? COLOR_YELLOW : COLOR_GREEN, bar);
}

/* Prints at most `most` rows. Returns the number of lines, which includes the header and a blank line. */
static size_t render_domains(const TopView *view, const Output *out, size_t most) {
    static const Column columns[] = {
        { "DOMAIN", FIT_KEEP, false }, { "CPUS", FIT_CUT, false }, { "CAPACITY", FIT_OPTIONAL, true },
        { "PLACED", FIT_KEEP, true },  { "BUSY", FIT_KEEP, true }, { "USE", FIT_KEEP, true },
        { "", FIT_OPTIONAL, false },
    };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns));
    _cleanup_json_ json_t *domains = distinct_domains(view->status);
    size_t n = json_object_size(domains), shown = 0;
    const char *cpus;
    json_t *domain;

    if (n == 0)
        return 0;
    json_object_foreach(domains, cpus, domain) {
        if (n > most && shown + 1 >= most)
            break;
        shown++;
        table_add(t, COLOR_NONE, "%s", field_text(domain, "kind"));
        table_add(t, COLOR_NONE, "%s", cpus);
        status_add_load(t, field_figure(domain, "capacity"));
        status_add_load(t, field_figure(domain, "placed_load"));
        status_add_load(t, field_figure(domain, "busy_cpus"));
        add_bar(t, view, domain);
    }
    table_print(t, out);
    if (shown < n)
        fprintf(out->file, "and %zu more\n", n - shown);
    fputc('\n', out->file);
    return 2 + shown + (shown < n);
}

/* The scale is the group's own peak, but at least twice its threshold, so that noise stays flat. */
static void add_history(Table *t, const TopView *view, const json_t *group, size_t width) {
    static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    static const char *const ascii[] = { "_", ".", ":", "-", "=", "+", "*", "#" };
    const json_t *rates = json_object_get(view->history, field_text(group, "name"));
    size_t n = json_array_size(rates);
    double peak = 2 * field_figure(group, "consolidate_above");
    char line[4 * HISTORY_MAX] = "", *end = line;

    for (size_t i = n - MIN(n, width); i < n; i++)
        peak = fmax(peak, json_to_figure(json_array_get(rates, i)));
    for (size_t age = width; age > 0; age--) {
        double rate = age <= n ? json_to_figure(json_array_get(rates, n - age)) : (double) NAN;

        end = stpcpy(end, isnan(rate) ? " " : (view->utf8 ? blocks : ascii)[rate > 0 ? lround(7 * rate / peak) : 0]);
    }
    table_add_glyphs(t, COLOR_CYAN, line);
}

/* Those that Huddle has moved or would move come first. Sorting by a rate would make the rows jump. */
static int compare_groups(const void *a, const void *b) {
    const json_t *x = *(const json_t *const *) a, *y = *(const json_t *const *) b;
    int order = status_state_rank(field_text(x, "state")) - status_state_rank(field_text(y, "state"));

    return order != 0 ? order : strverscmp(field_text(x, "name"), field_text(y, "name"));
}

static void render_groups(const TopView *view, const Output *out, size_t shown, bool live) {
    static const Column columns[] = {
        { "GROUP", FIT_CUT, false },    { "STATE", FIT_KEEP, false },   { "CPUS", FIT_CUT, false },
        { "BUSY", FIT_KEEP, true },     { "REMOTE", FIT_KEEP, true },   { "SHARING", FIT_OPTIONAL, true },
        { "GAIN", FIT_OPTIONAL, true }, { "HISTORY", FIT_KEEP, false },
    };
    _cleanup_(table_freep) Table *t = table_new(columns, ELEMENTSOF(columns) - !live);
    size_t history = out->columns > OUTPUT_COLUMNS ? MIN(12 + (out->columns - OUTPUT_COLUMNS) / 2, HISTORY_MAX) : 12, i;
    VECTOR(const json_t *) groups = { 0 };
    const json_t *group;

    json_array_foreach(json_object_get(view->status, "groups"), i, group)
        VECTOR_PUSH(groups, group);
    VECTOR_SORT(groups, compare_groups);

    for (i = view->scroll; i < view->scroll + shown && i < groups.n; i++) {
        group = groups.items[i];
        table_add(t, COLOR_NONE, "%s", field_text(group, "name"));
        table_add(t, status_state_color(field_text(group, "state")), "%s", status_state_word(group));
        status_add_place(t, group);
        status_add_load(t, field_figure(group, "busy_cpus"));
        status_add_rates(t, group, false);
        status_add_gain(t, group);
        if (live)
            add_history(t, view, group, history);
    }
    table_print(t, out);
    free(groups.items);
}

static void render_title(const TopView *view, const Output *out) {
    _cleanup_free_ char *counts = status_count_states(view->status);
    const char *alert = NULL;

    if (view->stale)
        alert = "huddled does not answer; these figures are old. ";
    else if (field_text(view->status, "problem")[0] != '\0')
        alert = "Cannot place: see 'huddlectl status'. ";
    else if (json_is_true(json_object_get(view->status, "held")))
        alert = "All groups are held free. ";
    else if (streq(field_text(view->status, "mode"), "advise"))
        alert = "Advising only. ";

    output_colored(out, COLOR_BOLD, "Huddle: ");
    if (alert)
        output_colored(out, COLOR_YELLOW, alert);
    fprintf(out->file, "%s\n\n", counts);
}

void top_view_render(TopView *view, const Output *out, unsigned rows) {
    size_t n = json_array_size(json_object_get(view->status, "groups")), shown = n;
    size_t used = 5; /* the title, the groups' header, the key and two blank lines */

    render_title(view, out);
    used += render_domains(view, out, rows > 0 ? MAX(rows / 4, rows - MIN(rows, n + used + 2)) : SIZE_MAX);
    if (rows > 0)
        shown = MIN(n, rows - MIN(rows, used));
    view->scroll = MIN(view->scroll, n - shown);

    if (n > 0)
        render_groups(view, out, shown, rows > 0);
    else
        fputs("No group is opted in and running; see 'huddlectl survey'.\n", out->file);
    if (rows == 0)
        return;

    fputc('\n', out->file);
    if (shown < n)
        fprintf(out->file, "%zu-%zu of %zu; arrows scroll. ", view->scroll + 1, view->scroll + shown, n);
    output_colored(out, COLOR_DIM, "q quits. HISTORY plots the REMOTE rate.");
    fputc('\n', out->file);
}
