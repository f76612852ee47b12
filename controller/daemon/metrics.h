/* Prometheus metrics, for node_exporter's textfile collector. See docs/monitoring.md. */
#pragma once

#include "base/json.h"

/* The text format for a status document. A figure that is unknown has no sample. The caller frees it. */
char *metrics_format(const json_t *status);

/* Writes and removes the file from a thread, so that a hung file system cannot hold up the event loop. Neither function
 * waits. A zeroed MetricsFile is ready for use. */
typedef struct MetricsFile {
    struct MetricsWriter *writer; /* of the present path; or NULL */
} MetricsFile;

/* Has the file at the absolute `path` replaced, and the file at any earlier path removed. Figures that are still
 * waiting to be written are dropped. A failure is logged when it first occurs. */
void metrics_file_update(MetricsFile *file, const char *path, const json_t *status);

/* Has the file removed after any write under way, so that nobody scrapes the figures of a daemon that has gone. exit()
 * waits a short while for that. */
void metrics_file_remove(MetricsFile *file);
