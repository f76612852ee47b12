/* Reads a period of the history as coarse frames, from the finest tier that each segment still has. A frame leaves out
 * the groups that were idle and used no CPU time. */
#pragma once

#include "history/period.h"
#include "recording/reader.h"

typedef struct HistoryReader HistoryReader;

int history_reader_open(const char *path, Period period, HistoryReader **ret, char **ret_error);
void history_reader_free(HistoryReader *r);
DEFINE_CLEANUP(HistoryReader *, history_reader_free)

/* As recording_next(). What follows a damaged block in its file is left out, and counts as a cut. */
int history_reader_next(HistoryReader *r, const Frame **ret, char **ret_error);

/* The latest segment's header, with the keys of a recording's; NULL before the first frame. */
const json_t *history_reader_header(const HistoryReader *r);

/* The times at which the history has broken off so far: by a crash, a full disk or damage. */
const Times *history_reader_cuts(const HistoryReader *r);
