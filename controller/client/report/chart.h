/* Draws a Trace, one group's history, as HTML and SVG. Labels are HTML and only the lines stretch, so a chart is
 * readable at any width. */
#pragma once

#include "client/report/timeline.h"
#include "client/term/output.h"

/* Writes text so that it is safe between tags and in a quoted attribute. */
void html_text(FILE *f, const char *text);

/* A time since the start of the timeline: "Mar 01 22:04:05" if that has a clock, and else "4:05" or "27:04:05". */
ShortText format_time(const Timeline *t, uint64_t usec);

/* A bar of the trace's states. With `labelled`, each stretch is named where there is room. */
void chart_states(FILE *f, const Timeline *t, const Trace *trace, bool labelled);

/* The rates against their thresholds. */
void chart_rates(FILE *f, const Timeline *t, const Trace *trace);

/* One curve, from zero. */
void chart_curve(FILE *f, const Timeline *t, const Trace *trace, Curve curve);

void chart_time_axis(FILE *f, const Timeline *t);
