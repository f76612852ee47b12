/* Reads a recording: a line of JSON that says what it is, then one for each interval. docs/formats.md describes it. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "policies/context.h"

typedef struct RecordedGroup {
    char *name;
    char *cgroup;
    Settings settings;
    uint32_t annotated; /* a bit for each Setting that an annotation gave */
    bool new_settings;  /* either may have changed with this frame */
    Inspection inspection;
    char *obstacle;

    Decision decision; /* what was decided in this frame */
    Verdict verdict;   /* the one that stood after that */
    bool restarted;    /* it is new in this frame, or its cgroups are */
    History history;   /* if so, what the policies remembered of it before the frame */
} RecordedGroup;

/* One interval. It is valid until the next is read; the groups themselves last until the recording is freed. */
typedef struct Frame {
    Snapshot snapshot;              /* now_usec is wall-clock time */
    VECTOR(RecordedGroup *) groups; /* in the order of snapshot.groups */
    bool new_topology;              /* all verdicts have lapsed */
} Frame;

typedef struct Recording Recording;

/* Reads the first line. `file` stays the caller's. */
int recording_open(FILE *file, Recording **ret, char **ret_error);
void recording_free(Recording *r);
DEFINE_CLEANUP(Recording *, recording_free)

/* The first line: "kernel", "huddle", "simulated", and what the host says of itself, such as "counters". */
const json_t *recording_header(const Recording *r);

/* Returns 1 with a frame, 0 at the end, and a negative errno for a damaged line. */
int recording_next(Recording *r, const Frame **ret, char **ret_error);

/* After the end: whether the last line was cut off, and so left out. */
bool recording_was_cut(const Recording *r);
