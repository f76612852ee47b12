/* Frames from either a recording or the history. */
#pragma once

#include "base/fileio.h"
#include "history/reader.h"

typedef struct Source {
    char *name; /* what messages call it */
    FILE *file; /* the recording's, if it is to be closed */
    Recording *recording;
    HistoryReader *history; /* if there is no recording */
} Source;

static inline void source_clear(Source *s) {
    recording_free(s->recording);
    history_reader_free(s->history);
    fclosep(&s->file);
    free(s->name);
}

static inline int source_next(Source *s, const Frame **ret, char **ret_error) {
    return s->recording ? recording_next(s->recording, ret, ret_error)
                        : history_reader_next(s->history, ret, ret_error);
}

/* Valid after the first frame. */
static inline const json_t *source_header(const Source *s) {
    return s->recording ? recording_header(s->recording) : history_reader_header(s->history);
}

static inline const Times *source_cuts(const Source *s) {
    return s->recording ? recording_cuts(s->recording) : history_reader_cuts(s->history);
}
