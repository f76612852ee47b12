/* Writes a recording, as docs/formats.md describes it. A line repeats nothing that an earlier line has said. */
#pragma once

#include "base/json.h"
#include "policies/context.h"

/* Takes one line of a recording, newline included. A negative return ends that recording. */
typedef int (*RecordHandler)(void *userdata, const char *line);

typedef struct RecordingWriter {
    RecordHandler handler; /* NULL once the recording has ended */
    void *userdata;
    json_t *frame; /* the line of the current interval, until it is written */
    json_t *known; /* the latest value of each key that is written only when it changes; NULL before the header */
} RecordingWriter;

/* What a recording holds of a group besides its Observation and History. */
typedef struct GroupOrigin {
    const char *cgroup;  /* the path of its first member */
    uint32_t annotated;  /* as in RecordedGroup */
    uint64_t generation; /* changes whenever its History has been restarted */
} GroupOrigin;

void recording_writer_clear(RecordingWriter *r);

/* Writes the first line, with the keys of `host` added. `host` may be NULL. */
void recording_write_header(RecordingWriter *r, const char *kernel, bool simulated, json_t *host);

/* Call these two before and after the policies decide. `histories` and `origins` are in the order of s->groups, and
 * `fingerprint` is that of s->topology. Only the second writes anything. */
void recording_begin_frame(RecordingWriter *r, const Snapshot *s, uint64_t fingerprint, History *const *histories,
                           const GroupOrigin *origins);
void recording_end_frame(RecordingWriter *r, History *const *histories);
