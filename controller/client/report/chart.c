#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "client/report/chart.h"
#include "history/period.h"

/* In the SVG's own units. A bucket is two wide: one for each of its extremes. */
#define HEIGHT 300

typedef struct Scale {
    double top;
    double knee; /* linear below this and logarithmic above, so that zero has a place; 0 if linear throughout */
} Scale;

static const char *const curve_classes[N_CURVES] = {
    [CURVE_SHARING] = "sharing",   [CURVE_RELEASE_BELOW] = "sharing limit",
    [CURVE_REMOTE] = "remote",     [CURVE_CONSOLIDATE_ABOVE] = "remote limit",
    [CURVE_RFO] = "rfo",           [CURVE_PROGRESS] = "work",
    [CURVE_INSTRUCTIONS] = "work", [CURVE_BUSY_CPUS] = "work",
    [CURVE_PRESSURE] = "pressure", [CURVE_SPILLED] = "remote",
};

void html_text(FILE *f, const char *text) {
    _cleanup_free_ char *printable = text_escape(text);

    for (const char *p = printable; *p; p++)
        if (strchr("<>&\"'", *p))
            fprintf(f, "&#%d;", *p);
        else
            fputc(*p, f);
}

static ShortText format_offset(uint64_t usec) {
    uint64_t sec = usec / USEC_PER_SEC + (usec % USEC_PER_SEC >= USEC_PER_SEC / 2);
    ShortText out;

    if (sec < 3600)
        snprintf(out.text, sizeof(out.text), "%" PRIu64 ":%02" PRIu64, sec / 60, sec % 60);
    else
        snprintf(out.text, sizeof(out.text), "%" PRIu64 ":%02" PRIu64 ":%02" PRIu64, sec / 3600, sec / 60 % 60,
                 sec % 60);
    return out;
}

ShortText format_time(const Timeline *t, uint64_t usec) {
    return t->start_usec > 0 ? format_clock(t->start_usec + usec, "%b %d %T") : format_offset(usec);
}

static double height_of(const Scale *scale, double value) {
    return scale->knee > 0 ? log1p(value / scale->knee) / log1p(scale->top / scale->knee) : value / scale->top;
}

/* The end of the stretch that looks like bucket `start`. */
static size_t stretch_end(const Trace *trace, size_t start, size_t length) {
    const Bucket *first = &trace->buckets[start];
    size_t end = start + 1;

    while (end < length && trace->buckets[end].present == first->present && trace->buckets[end].state == first->state &&
           trace->buckets[end].cpus == first->cpus)
        end++;
    return end;
}

static void write_stretch_name(FILE *f, const Bucket *b) {
    fprintf(f, "%s%s", state_names[b->state], b->cpus[0] != '\0' ? " on " : "");
    html_text(f, b->cpus);
}

void chart_states(FILE *f, const Timeline *t, const Trace *trace, bool labelled) {
    size_t length = timeline_length(t);

    fputs("<div class=states>", f);
    for (size_t i = 0, end; i < length; i = end) {
        const Bucket *b = &trace->buckets[i];

        end = stretch_end(trace, i, length);
        if (!b->present) {
            fprintf(f, "<div style='flex:%zu'></div>", end - i);
            continue;
        }
        fprintf(f, "<div class='%s%s' style='flex:%zu' title='%s: ", state_names[b->state],
                b->state == STATE_TRIAL && b->cpus[0] == '\0' ? " free" : "", end - i,
                format_time(t, i * t->bucket_usec).text);
        write_stretch_name(f, b);
        fputs("'>", f);
        if (labelled && 12 * (end - i) >= length) {
            fputs("<span>", f);
            write_stretch_name(f, b);
            fputs("</span>", f);
        }
        fputs("</div>", f);
    }
    fputs("</div>", f);
}

typedef struct Pen {
    FILE *file;
    bool down;
    long y;
    size_t x, drawn_x; /* a level line is written only when it ends */
} Pen;

static void pen_flush(Pen *pen) {
    if (pen->down && pen->x > pen->drawn_x)
        fprintf(pen->file, "H%zu", pen->x);
    pen->drawn_x = pen->x;
}

static void pen_to(Pen *pen, size_t x, const Scale *scale, double value) {
    long y = lround(HEIGHT * (1 - height_of(scale, value)));

    if (!pen->down || y != pen->y) {
        pen_flush(pen);
        fprintf(pen->file, "%c%zu %ld", pen->down ? 'L' : 'M', x, y);
        pen->drawn_x = x;
    }
    pen->down = true;
    pen->x = x;
    pen->y = y;
}

static void write_line(FILE *f, const Timeline *t, const Trace *trace, Curve curve, const Scale *scale) {
    Pen pen = { .file = f };

    fprintf(f, "<path class='%s' d='", curve_classes[curve]);
    for (size_t i = 0; i < timeline_length(t); i++) {
        const Range *r = &trace->buckets[i].ranges[curve];

        if (!r->known) {
            pen_flush(&pen);
            pen.down = false;
            continue;
        }
        pen_to(&pen, 2 * i, scale, r->falling ? r->high : r->low);
        pen_to(&pen, 2 * i + 1, scale, r->falling ? r->low : r->high);
    }
    pen_flush(&pen);
    fputs("'/>", f);
}

/* "0.1", "250", "1.5G" */
static void write_tick(FILE *f, const Scale *scale, double value) {
    static const char *const prefixes[] = { "", "k", "M", "G", "T" };
    double shown = value;
    size_t prefix = 0;

    for (; shown >= 1000 && prefix + 1 < ELEMENTSOF(prefixes); prefix++)
        shown /= 1000;
    fprintf(f, "<div class=tick style='bottom:%.1f%%'><span>%g%s</span></div>", 100 * height_of(scale, value), shown,
            prefixes[prefix]);
}

/* Opens the SVG, and shades the times when the group was confined. */
static void open_canvas(FILE *f, const Timeline *t, const Trace *trace, const char *label) {
    size_t length = timeline_length(t);

    fprintf(f, "<svg role=img aria-label='%s' viewBox='0 0 %zu %d' preserveAspectRatio=none><path class=shade d='",
            label, 2 * length, HEIGHT);
    for (size_t i = 0, end; i < length; i = end) {
        end = stretch_end(trace, i, length);
        if (trace->buckets[i].present && trace->buckets[i].cpus[0] != '\0')
            fprintf(f, "M%zu 0V%dH%zuV0z", 2 * i, HEIGHT, 2 * end);
    }
    fputs("'/>", f);
}

void chart_rates(FILE *f, const Timeline *t, const Trace *trace) {
    double below = trace_peak(trace, CURVE_RELEASE_BELOW), peak = 0.01;
    int lowest, highest;
    Scale scale;

    for (Curve s = CURVE_SHARING; s <= CURVE_RFO; s++)
        peak = fmax(peak, trace_peak(trace, s));
    highest = (int) ceil(log10(peak));
    lowest = below > 0 ? CLAMP((int) floor(log10(below)), highest - 4, highest) : highest - 3;
    scale = (Scale){ .top = pow(10, highest), .knee = pow(10, lowest) / 3 };

    fputs("<div class='plot rates'>", f);
    write_tick(f, &scale, 0);
    for (int exponent = lowest; exponent <= highest; exponent++)
        write_tick(f, &scale, pow(10, exponent));
    open_canvas(f, t, trace, "Rates over time");
    for (Curve s = CURVE_SHARING; s <= CURVE_RFO; s++)
        write_line(f, t, trace, s, &scale);
    fputs("</svg></div>", f);
}

/* The least round number that is no smaller than `value`. */
static double round_up(double value) {
    static const double steps[] = { 1, 1.5, 2, 3, 4, 5, 6, 8 };
    double decade = pow(10, floor(log10(value)));

    ARRAY_FOREACH(step, steps)
        if (*step * decade >= value)
            return *step * decade;
    return 10 * decade;
}

void chart_curve(FILE *f, const Timeline *t, const Trace *trace, Curve curve) {
    double peak = trace_peak(trace, curve);
    /* A share of the time is not magnified, or a trifle would look like trouble. */
    bool share = curve >= CURVE_PRESSURE;
    Scale scale = { .top = share ? round_up(fmax(peak, 10)) : peak > 0 ? round_up(peak) : 1 };

    fputs(share ? "<div class='plot low'>" : "<div class=plot>", f);
    for (int half = 0; half <= 2; half++)
        write_tick(f, &scale, scale.top * half / 2);
    open_canvas(f, t, trace, share ? "Share of the time" : "Work over time");
    write_line(f, t, trace, curve, &scale);
    fputs("</svg></div>", f);
}

/* Labels round times of the local day. */
static void write_clock_labels(FILE *f, const Timeline *t, double total, time_t step) {
    time_t start = (time_t) (t->start_usec / USEC_PER_SEC);
    struct tm tm = { 0 };

    (void) localtime_r(&start, &tm);
    for (time_t sec = roundup(start + tm.tm_gmtoff, MIN(step, 86400)) - tm.tm_gmtoff;
         (double) (sec - start) < 0.98 * total; sec += step) {
        uint64_t usec = (uint64_t) sec * USEC_PER_SEC;
        bool midnight = streq(format_clock(usec, "%T").text, "00:00:00");

        fprintf(f, "<span style='left:%.1f%%'>%s</span>", 100 * (double) (sec - start) / total,
                format_clock(usec, midnight        ? "%b %d"
                                   : step >= 86400 ? "%b %d %R"
                                   : step >= 60    ? "%R"
                                                   : "%T")
                    .text);
    }
}

void chart_time_axis(FILE *f, const Timeline *t) {
    static const double steps_sec[] = { 1,   2,   5,    10,   15,   30,    60,    120,  300,
                                        600, 900, 1800, 3600, 7200, 10800, 21600, 43200 };
    double total = (double) timeline_length(t) * usec_to_sec(t->bucket_usec), step = 86400 * ceil(total / 86400 / 8);

    for (size_t i = ELEMENTSOF(steps_sec); i-- > 0 && total / steps_sec[i] <= 7;)
        step = steps_sec[i];

    fputs("<div class=axis>", f);
    if (t->start_usec > 0)
        write_clock_labels(f, t, total, (time_t) step);
    for (int i = 0; t->start_usec == 0 && i * step < 0.98 * total; i++)
        fprintf(f, "<span style='left:%.1f%%'>%s</span>", 100 * i * step / total,
                format_offset((uint64_t) (i * step) * USEC_PER_SEC).text);
    fputs("</div>", f);
}
