#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "host/load/progress.h"

#define SIZE_LIMIT 64
#define BLANKS " \t\r\n"

/* An update is overdue after this many of the writer's periods. */
#define OVERDUE_PERIODS 3

int progress_parse(const char *text, size_t size, uint64_t *ret) {
    const char *digits = text + strspn(text, BLANKS), *end = digits + strspn(digits, "0123456789");
    uint64_t count;

    if (end + strspn(end, BLANKS) != text + size)
        return -EINVAL;
    if (end == digits)
        return -ENODATA;

    errno = 0;
    count = strtoull(digits, NULL, 10);
    if (errno != 0)
        return -ERANGE;

    *ret = count;
    return 0;
}

/* Gives an O_PATH descriptor, which wakes no device and waits for no FIFO. One openat2() with RESOLVE_NO_SYMLINKS would
 * do the same, but RestrictSUIDSGID= forbids that call. */
static int open_without_symlinks(int root_fd, const char *path, struct stat *ret) {
    _cleanup_close_ int fd = -1;
    char copy[PATH_MAX], *rest = NULL;

    if (snprintf(copy, sizeof(copy), "%s", path) >= (int) sizeof(copy))
        return -ENAMETOOLONG;

    for (const char *name = strtok_r(copy, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        _cleanup_close_ int parent_fd = TAKE_FD(fd);

        fd = openat(parent_fd >= 0 ? parent_fd : root_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 || fstat(fd, ret) < 0)
            return -errno;
        if (S_ISLNK(ret->st_mode))
            return -ELOOP;
    }
    return fd < 0 ? -EISDIR : TAKE_FD(fd);
}

static uint64_t mtime_usec(const struct stat *st) {
    return (uint64_t) st->st_mtim.tv_sec * USEC_PER_SEC + (uint64_t) st->st_mtim.tv_nsec / 1000;
}

static int read_count(int root_fd, const char *path, uint64_t *ret_count, uint64_t *ret_mtime_usec) {
    struct stat before = { 0 }, after;
    _cleanup_close_ int fd = open_without_symlinks(root_fd, path, &before);
    char handle[sizeof("/proc/thread-self/fd/2147483647")];
    Attribute content;
    int r;

    if (fd < 0)
        return fd;
    if (!S_ISREG(before.st_mode))
        return -EBADFD;

    /* These limits also exclude the files of /proc and /sys, whose size is 0 or a page, and which may act on being
     * read. */
    if (before.st_size == 0)
        return -ENODATA;
    if (before.st_size > SIZE_LIMIT)
        return -EFBIG;

    (void) snprintf(handle, sizeof(handle), "/proc/thread-self/fd/%d", fd);
    r = read_short_at(AT_FDCWD, handle, &content);
    if (r < 0)
        return r;
    if (fstat(fd, &after) < 0)
        return -errno;
    if (mtime_usec(&after) != mtime_usec(&before) || r != before.st_size)
        return -EAGAIN;

    *ret_mtime_usec = mtime_usec(&before);
    return progress_parse(content.text, (size_t) r, ret_count);
}

ProgressReading progress_fetch(int root_fd, const char *path) {
    ProgressReading reading = { 0 };

    reading.error = read_count(root_fd, path, &reading.count, &reading.mtime_usec);
    reading.at_usec = clock_usec(CLOCK_MONOTONIC);
    return reading;
}

static const char *explain(int error) {
    switch (-error) {
    case ENOENT:
    case ENOTDIR:
        return "it does not exist";
    case EACCES:
    case EPERM:
        return "Huddle may not read it; check its permissions and the sandbox of huddled.service";
    case ELOOP:
        return "its path holds a symbolic link; give the real path";
    case EISDIR:
    case EBADFD:
        return "it is not a regular file";
    case EFBIG:
        return "it is too large to be one count";
    case ENODATA:
        return "it is empty";
    case EAGAIN:
        return "it changed while it was read; replace it by renaming";
    case EINVAL:
    case ERANGE:
        return "it does not hold one whole decimal number";
    default:
        return "it cannot be read";
    }
}

static double unknown(Progress *p, const char *problem) {
    p->problem = problem;
    return NAN;
}

double progress_update(Progress *p, const ProgressReading *reading) {
    uint64_t count = reading->count, mtime = reading->mtime_usec, now_usec = reading->at_usec;

    if (reading->error < 0)
        return unknown(p, explain(reading->error));

    /* The low count may come from an unfinished write. Starting from that count would show as a burst of work next
     * time. */
    if (p->started && count < p->count) {
        *p = (Progress){ 0 };
        return unknown(p, "its count has gone down, so measuring starts again");
    }

    if (!p->started)
        *p = (Progress){ .started = true, .count = count, .mtime_usec = mtime, .seen_usec = now_usec };
    else if (count != p->count || mtime != p->mtime_usec) {
        /* A writer through mmap() leaves the time stamp alone. */
        p->period_usec = mtime > p->mtime_usec ? mtime - p->mtime_usec : now_usec - p->seen_usec;
        p->rate = (double) (count - p->count) / usec_to_sec(MAX(p->period_usec, 1));
        p->count = count;
        p->mtime_usec = mtime;
        p->seen_usec = now_usec;
    }

    if (p->period_usec == 0)
        return unknown(p, "it has not been updated yet");
    /* The writer may be slower than it seemed, and the work may well have been done. */
    if ((now_usec - p->seen_usec) / OVERDUE_PERIODS > MAX(p->period_usec, USEC_PER_SEC))
        return unknown(p, "its next update is overdue");

    p->problem = NULL;
    return p->rate;
}

uint64_t progress_lag_usec(const Progress *p, uint64_t now_usec) {
    return p->period_usec == 0 ? 0 : p->period_usec + now_usec - MIN(p->seen_usec, now_usec);
}
