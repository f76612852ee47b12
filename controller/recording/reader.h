/* Reads a recording: a line of JSON that says what it is, then one for each interval. docs/formats.md describes it. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "policies/context.h"

typedef struct RecordedGroup {
    char *name;
    char *cgroup; /* the path of its first member */
    Settings settings;
    uint32_t annotated; /* a bit for each Setting that an annotation gave */
    bool new_settings;  /* `settings` or `annotated` may have changed with this frame */
    Inspection inspection;
    char *obstacle; /* why it must be left alone, or NULL */

    Decision decision; /* what was decided in this frame */
    Verdict verdict;   /* the verdict in force after that decision */
    bool restarted;    /* the group is new in this frame, or its cgroups are */
    History history;   /* if `restarted`: what the policies remembered of the group before this frame */
} RecordedGroup;

/* One interval. It is valid until the next is read; the groups themselves last until the recording is freed. */
typedef struct Frame {
    Snapshot snapshot;              /* now_usec is wall-clock time */
    VECTOR(RecordedGroup *) groups; /* in the order of snapshot.groups */
    bool new_topology;              /* the topology has changed, so all verdicts have lapsed */
} Frame;

typedef struct Recording Recording;

/* Reads the first line. The caller closes `file`, after recording_free(). */
int recording_open(FILE *file, Recording **ret, char **ret_error);
void recording_free(Recording *r);
DEFINE_CLEANUP(Recording *, recording_free)

/* The first line: "kernel", "huddle", "simulated", and what the host says of itself, such as "counters". */
const json_t *recording_header(const Recording *r);

/* Returns 1 with a frame, 0 at the end, and a negative errno for a damaged line. */
int recording_next(Recording *r, const Frame **ret, char **ret_error);

/* After the end: whether the last line was cut off, and so left out. */
bool recording_was_cut(const Recording *r);
