/* Reads a ProgressFile= on a thread, since the file system may hang. Each path has one thread, however many callers use
 * that path. No function here waits for a read. */
#pragma once

#include "host/load/progress.h"

typedef struct ProgressReader ProgressReader;

/* progress_fetch(), or a test's stand-in. */
typedef ProgressReading (*ProgressFetch)(int root_fd, const char *path);

/* Gives a reference to the reader of `path`. Fails if no thread can be started. */
int progress_reader_open(int root_fd, const char *path, ProgressFetch fetch, ProgressReader **ret);

/* Drops a reference, and accepts NULL. After the last one, the thread ends as soon as any read has returned. */
void progress_reader_close(ProgressReader *r);

/* Asks for one read after the delay. If several requests are waiting, the earliest counts. */
void progress_reader_request(ProgressReader *r, uint64_t delay_usec);

/* Gives the latest reading, and returns how many there have been. */
uint64_t progress_reader_latest(ProgressReader *r, ProgressReading *ret);
