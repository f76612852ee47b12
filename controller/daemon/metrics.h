/* Prometheus metrics, for node_exporter's textfile collector. See docs/monitoring.md. */
#pragma once

#include <pthread.h>

#include "base/json.h"

/* The text format for a status document. A figure that is unknown has no sample. The caller frees it. */
char *metrics_format(const json_t *status);

/* Writes from a thread, so that a slow disk cannot hold up the memory guard. A zeroed one is ready for use. */
typedef struct MetricsFile {
    char *path, *text; /* the thread's while `writing` */
    int error;         /* of the last write; likewise */
    pthread_t thread;
    bool writing;
} MetricsFile;

/* Starts to replace the file at `path`, an absolute one, unless the last write is still under way. The file at an
 * earlier path is removed. A failure is logged when it first occurs. */
void metrics_file_update(MetricsFile *file, const char *path, const json_t *status);

/* Waits for the last write, and removes the file, so that nobody scrapes the figures of a daemon that has gone. */
void metrics_file_remove(MetricsFile *file);
