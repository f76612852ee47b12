/* ProgressFile=: a service's own count of work done, as a rate. The file is the service's, so nothing about it is
 * trusted, and no message quotes it. */
#pragma once

#include "base/macro.h"

typedef struct ProgressReading {
    int error; /* a negative errno; `count` and `mtime_usec` then mean nothing */
    uint64_t count;
    uint64_t mtime_usec; /* the file's time stamp */
    uint64_t at_usec;    /* when it was read, on CLOCK_MONOTONIC */
} ProgressReading;

/* Reads the file, which blocks for as long as its file system does. `path` is absolute, below `root_fd`. */
ProgressReading progress_fetch(int root_fd, const char *path);

/* A zeroed one has read nothing yet. */
typedef struct Progress {
    bool started; /* there is a reading to compare with */
    uint64_t count;
    uint64_t mtime_usec;
    uint64_t seen_usec;   /* when we first saw that reading */
    uint64_t period_usec; /* between the last two readings; 0 until there are two */
    double rate;
    const char *problem; /* why the last call gave NaN, as a clause; or NULL */
} Progress;

/* Work per second between the file's last two updates, by their own time stamps. That rate stands until the next
 * update, and turns to zero once that is overdue. NaN if unknown. */
double progress_update(Progress *p, const ProgressReading *reading);

/* Digits, with any white space around them. -ENODATA if blank, and -EINVAL or -ERANGE otherwise. */
int progress_parse(const char *text, size_t size, uint64_t *ret);
