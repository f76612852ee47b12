/* Passes the history to a thread that writes it, so that no disk can hold up the event loop. Nothing here waits for
 * longer than it says. */
#pragma once

#include "history/encoding.h"

typedef struct HistoryQueue HistoryQueue;

int history_queue_new(const char *path, uint64_t max_bytes, HistoryQueue **ret);

/* Waits up to two seconds for what is queued to be written. */
void history_queue_free(HistoryQueue *q);

/* See history_directory_set_limit(). */
void history_queue_set_limit(HistoryQueue *q, uint64_t max_bytes);

/* A ChunkHandler. Fails if an earlier chunk of the segment could not be written, or if the disk is too far behind.
 * Failures are logged when they begin. */
int history_queue_put(void *queue, const Chunk *chunk);
