/* The files of the history, and the limits on their age and size. Everything here blocks. */
#pragma once

#include "history/encoding.h"

#define HISTORY_PATH "/var/lib/huddle/history"

typedef struct Segment {
    uint64_t start_usec;
    uint64_t bytes[N_TIERS]; /* what each file takes on disk; 0 if there is none */
} Segment;

typedef VECTOR(Segment) Segments;

/* Oldest first. The caller frees the items. */
int history_list(const char *path, Segments *ret);

/* The caller frees it. */
char *history_file_path(const char *path, uint64_t segment_usec, Tier tier);

typedef struct HistoryDirectory HistoryDirectory;

HistoryDirectory *history_directory_new(const char *path);
void history_directory_free(HistoryDirectory *d);
DEFINE_CLEANUP(HistoryDirectory *, history_directory_free)

/* Removes the oldest files until the rest take no more than `max_bytes`, now and from now on. Fine samples go first. */
void history_directory_set_limit(HistoryDirectory *d, uint64_t max_bytes);

/* -EFBIG if the segment alone would exceed the limit, and -ENOSPC if the file system is nearly full. After a failure,
 * nothing more may be added to that segment. */
int history_directory_append(HistoryDirectory *d, const Chunk *chunk);
