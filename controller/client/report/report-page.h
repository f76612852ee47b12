/* The page that `huddlectl report` writes. It has no script and refers to nothing outside itself. */
#pragma once

#include "client/report/timeline.h"
#include "client/term/output.h"
#include "recording/reader.h"

typedef struct ReportSource {
    const char *name; /* of the file; NULL for the history */
    char *host;       /* NULL if unknown */
    bool simulated;   /* the figures come from the model */
    bool history;     /* they are means, and idle groups are left out */
    Times cuts;       /* where the source is cut off */
} ReportSource;

void report_source_clear(ReportSource *source);

void report_write_page(FILE *f, const ReportSource *source, const Timeline *t);

/* The page's overview and changes, without the curves. See docs/json.md. */
json_t *report_summary(const ReportSource *source, const Timeline *t);
