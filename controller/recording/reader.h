/* Reads a recording: a line of JSON that says what it is, then one for each interval. docs/formats.md describes it. */
#pragma once

#include <stdio.h>

#include "base/json.h"
#include "policies/context.h"
#include "policies/saving.h"

/* The limits of a line. Parsing takes far more memory for a value than its text does, so the values are limited too.
 * The first line of 10,000 groups stays within them. */
#define RECORDING_LINE_LIMIT (64 * MIB)
#define RECORDING_VALUES_LIMIT 4000000U
#define RECORDING_OBJECTS_LIMIT 600000U

/* How many names a recording, or a period of the history, may hold. */
#define RECORDING_GROUPS_LIMIT 100000U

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
    Saving saving;     /* during this frame */
    char *cpus;        /* in a coarse frame: what `decision` confines it to, or "" */
} RecordedGroup;

/* A decision that was made between two coarse frames. */
typedef struct RecordedChange {
    const RecordedGroup *group; /* which need not be among the frame's groups */
    uint64_t elapsed_usec;
    Decision decision;
    Verdict verdict;
    char *cpus;
    char *reason; /* NULL if only the rule is known */
} RecordedChange;

/* One interval. It is valid until the next is read; the groups themselves last until the recording is freed. */
typedef struct Frame {
    Snapshot snapshot;              /* now_usec is wall-clock time */
    VECTOR(RecordedGroup *) groups; /* in the order of snapshot.groups */
    bool new_topology;              /* the topology has changed, so all verdicts have lapsed */
    uint64_t elapsed_usec;          /* since the first frame; it never falls, though the clock may */

    /* A coarse frame stands for many intervals. Its samples are means, and its decisions are the last of `changes`. */
    bool coarse;
    VECTOR(RecordedChange) changes;
} Frame;

/* Wall-clock times. */
typedef VECTOR(uint64_t) Times;

void recorded_group_clear(RecordedGroup *g);
void frame_clear(Frame *frame); /* frees its lists */

/* Its reason, or else the name of its rule. The caller frees it. */
char *recorded_change_reason(const RecordedChange *change);

bool recording_line_is_within_limits(const char *line, size_t size);

typedef struct Recording Recording;

/* Reads the first line. The caller closes `file`, after recording_free(). -EMEDIUMTYPE if it is some other text.
 * Further recordings may follow the first in the same file. */
int recording_open(FILE *file, Recording **ret, char **ret_error);
void recording_free(Recording *r);
DEFINE_CLEANUP(Recording *, recording_free)

/* The first line: "kernel", "huddle", "simulated", and what the host says of itself, such as "counters". */
const json_t *recording_header(const Recording *r);

/* Returns 1 with a frame, 0 at the end, and a negative errno for a damaged line. */
int recording_next(Recording *r, const Frame **ret, char **ret_error);

/* The time of each frame so far after which a line was cut off, and so left out. */
const Times *recording_cuts(const Recording *r);
