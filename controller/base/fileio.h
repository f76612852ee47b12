/* Small files. Paths are relative to a directory descriptor, so that tests can supply a tree of their own. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <sys/types.h>
#include <unistd.h>

#include "base/bitmap.h"
#include "base/macro.h"

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

static inline void closep(int *fd) {
    if (*fd >= 0)
        (void) close(*fd);
    *fd = -1;
}
#define _cleanup_close_ _cleanup_(closep)

#define TAKE_FD(fd)        \
    ({                     \
        int taken_ = (fd); \
        (fd) = -1;         \
        taken_;            \
    })

/* Reads a whole regular file, /proc and /sys included, and ends it with a NUL. ret_size may be NULL.
 * -EFBIG past `limit` bytes; -EISDIR for a directory; -EBADFD for a FIFO, socket or device, without blocking. */
int read_file_at(int dir_fd, const char *path, size_t limit, char **ret, size_t *ret_size);

/* A kernel attribute, without its last newline. */
int read_attribute_at(int dir_fd, const char *path, char **ret);
int read_bitmap_at(int dir_fd, const char *path, hwloc_bitmap_t *ret);

/* For attributes that are read all the time: a single pread(), which is all that the kernel needs, and no allocation.
 * Returns the size. The text is empty after a failure. A negative `fd` is -EBADF. */
typedef struct Attribute {
    char text[4 * KIB + 1];
} Attribute;
int read_short(int fd, Attribute *ret);
int read_short_at(int dir_fd, const char *path, Attribute *ret);

/* Sets an existing kernel attribute in a single write(). */
int write_attribute_at(int dir_fd, const char *path, const char *text);

/* Replaces a file so that readers see the old text or the new, and syncs it. A failure leaves the old file. The
 * temporary file is ".NAME.new", so a crash leaves at most one, which the next write reuses. */
int write_file_atomic_at(int dir_fd, const char *name, const char *text);
int write_file_atomic(const char *path, const char *text);

/* As write_file_atomic_at(), but without syncing, for a file that need not outlast the boot. */
int replace_file_at(int dir_fd, const char *name, const char *text);

/* Creates a directory and any that are missing above it, as `mkdir -p` does. */
int mkdir_parents(const char *path, mode_t mode);

/* Opens a directory for reading; NULL with errno set on failure. */
DIR *opendir_at(int dir_fd, const char *path);

/* The number after `key` in a file of "key value" or "key: value" lines, such as cpu.stat. -ENODATA if absent. */
int keyed_value(const char *text, const char *key, uint64_t *ret);
