/* What `huddlectl top` remembers and draws. */
#pragma once

#include "client/term/output.h"

typedef struct CpuTicks {
    uint64_t busy, total; /* since boot, in the ticks of /proc/stat */
} CpuTicks;

typedef struct TopView {
    json_t *status;         /* the last one, each of its domains with `busy_cpus` added */
    json_t *history;        /* for each group's name, its last remote rates */
    VECTOR(CpuTicks) ticks; /* by CPU id */
    size_t scroll;          /* how many groups are above the first one shown */
    bool utf8;              /* the terminal can show block characters */
    bool stale;             /* the daemon did not answer last time */
} TopView;

void top_view_clear(TopView *view);

/* Takes a reference to a status document. `proc_stat` is the text of /proc/stat, or NULL. */
void top_view_update(TopView *view, json_t *status, const char *proc_stat);

/* Draws a frame of at most `rows` lines, and keeps `scroll` within the list. With 0 rows it draws all, once. */
void top_view_render(TopView *view, const Output *out, unsigned rows);
