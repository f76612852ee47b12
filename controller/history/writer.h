/* Turns the engine's intervals into the history. It does no I/O, and its cost for an idle group is a few comparisons.
 */
#pragma once

#include "history/encoding.h"
#include "recording/writer.h"

/* Takes the next bytes of a file. After a negative return the writer gives the segment up, and soon starts another. */
typedef int (*ChunkHandler)(void *userdata, const Chunk *chunk);

/* What a group has done since its last stored sample: each figure times its seconds, and those seconds. */
typedef struct Sums {
    float values[N_FIGURES], seconds[N_FIGURES];
} Sums;

/* What the writer remembers of a group. It starts zeroed. */
typedef struct HistoryTrack {
    uint64_t segment_usec; /* the segment in which `id` is valid */
    uint32_t id;
    uint64_t identity;     /* a hash of its settings and cgroup, as last written */
    Decision decision;     /* as last written */
    uint64_t verdict_hash; /* likewise */
    uint64_t spent_usec;   /* until when its allowance for minor changes has been spent */
    Sums *sums;            /* one for each tier; NULL until the group has used CPU time */
} HistoryTrack;

void history_track_clear(HistoryTrack *track);

/* What a segment says of the host. */
typedef struct HistoryHost {
    uint64_t epoch_usec;                 /* the wall clock less the snapshot's; may wrap around */
    uint64_t fingerprint;                /* of the topology */
    uint64_t members_revision;           /* changes when any group's settings or cgroup may have */
    bool vacant;                         /* it has no group at all; the snapshot may lack the dormant ones */
    json_t *(*describe)(void *userdata); /* an object of further keys for the header */
    void *userdata;
} HistoryHost;

typedef struct HistoryWriter HistoryWriter;

HistoryWriter *history_writer_new(ChunkHandler handler, void *userdata);
void history_writer_free(HistoryWriter *w);
DEFINE_CLEANUP(HistoryWriter *, history_writer_free)

/* HistoryMax=. Segments are kept small enough for several to fit. With 0, nothing is written. */
void history_writer_set_limit(HistoryWriter *w, uint64_t max_bytes);

/* Starts an interval, after the policies have decided. If it returns true, pass the groups to the two functions that
 * add one, and then end the interval. Unless it needs all, those that have not changed may be left out. */
bool history_writer_begin(HistoryWriter *w, const Snapshot *s, const HistoryHost *host);
bool history_writer_needs_all(const HistoryWriter *w);
void history_writer_add(HistoryWriter *w, HistoryTrack *track, const Observation *seen, History *history,
                        const GroupOrigin *origin, Saving saving);
void history_writer_add_absent(HistoryWriter *w, HistoryTrack *track);
void history_writer_end(HistoryWriter *w);

/* Notes that the daemon has stopped and freed every group, and ends the segment. */
void history_writer_stop(HistoryWriter *w, uint64_t now_usec);
