/* Turns ProgressFile=, a service's own count of work done, into a rate. The service controls the file, so nothing about
 * the file is trusted, and no message quotes it. */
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

/* A zeroed Progress has had no reading yet. `count` and `mtime_usec` are those of the file's last update. */
typedef struct Progress {
    bool started; /* there is a reading to compare with */
    uint64_t count;
    uint64_t mtime_usec;
    uint64_t seen_usec;   /* when that update was first read, on CLOCK_MONOTONIC */
    uint64_t period_usec; /* between the last two updates; 0 until there have been two */
    double rate;          /* work per second between those two */
    const char *problem;  /* why the last call gave NaN, as a clause; or NULL */
} Progress;

/* Work per second between the file's last two updates, by their own time stamps. That rate stands until the next
 * update, or until that is overdue. NaN if unknown. */
double progress_update(Progress *p, const ProgressReading *reading);

/* The time from the start of that rate's span until `now_usec`, on the clock of the readings. */
uint64_t progress_lag_usec(const Progress *p, uint64_t now_usec);

/* Parses a decimal count, with any white space around it. -ENODATA for blank text, -ERANGE for too large a count, and
 * -EINVAL for anything else. */
int progress_parse(const char *text, size_t size, uint64_t *ret);
