/* The page that `huddlectl report` writes. It has no script and refers to nothing outside itself. */
#pragma once

#include "client/report/timeline.h"
#include "client/term/output.h"

typedef struct ReportSource {
    const char *name;    /* of the file */
    bool simulated;      /* the figures come from the model */
    uint64_t start_usec; /* wall-clock time; 0 if unknown */
} ReportSource;

void report_write_page(FILE *f, const ReportSource *source, const Timeline *t);

/* The page's overview and verdicts, without the curves. */
json_t *report_summary(const ReportSource *source, const Timeline *t);
