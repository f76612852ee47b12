/* ProgressFile=: a service's own count of work done, as a rate. The file is the service's, so nothing about it is
 * trusted, and no message quotes it. */
#pragma once

#include "base/macro.h"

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
 * update, and turns to zero once that is overdue. NaN if unknown. `path` is absolute, below `root_fd`. */
double progress_read(Progress *p, int root_fd, const char *path, uint64_t now_usec);

/* Digits, with any white space around them. -ENODATA if blank, and -EINVAL or -ERANGE otherwise. */
int progress_parse(const char *text, size_t size, uint64_t *ret);
