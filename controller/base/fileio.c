#include <fcntl.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "base/log.h"

#define ATTRIBUTE_LIMIT (16 * MIB)

int read_file_at(int dir_fd, const char *path, size_t limit, char **ret, size_t *ret_size) {
    _cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    _cleanup_free_ char *text = NULL;
    size_t size = 0, capacity = 0;
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0)
        return -errno;
    if (!S_ISREG(st.st_mode))
        return S_ISDIR(st.st_mode) ? -EISDIR : -EBADFD;

    for (;;) {
        ssize_t n;

        if (size == capacity) {
            capacity = MAX(4096, 2 * capacity);
            text = allocated(realloc(text, capacity + 1));
        }
        n = read(fd, text + size, capacity - size);
        if (n < 0)
            return -errno;
        if (n == 0)
            break;
        size += (size_t) n;
        if (size > limit)
            return -EFBIG;
    }

    text[size] = '\0';
    *ret = TAKE_PTR(text);
    if (ret_size)
        *ret_size = size;
    return 0;
}

int read_attribute_at(int dir_fd, const char *path, char **ret) {
    size_t size = 0;
    int r;

    r = read_file_at(dir_fd, path, ATTRIBUTE_LIMIT, ret, &size);
    if (r < 0)
        return r;

    if (size > 0 && (*ret)[size - 1] == '\n')
        (*ret)[size - 1] = '\0';
    return 0;
}

int read_bitmap_at(int dir_fd, const char *path, hwloc_bitmap_t *ret) {
    _cleanup_free_ char *text = NULL;
    int r;

    r = read_attribute_at(dir_fd, path, &text);
    if (r < 0)
        return r;

    return bitmap_parse(text, ret);
}

int read_short(int fd, Attribute *ret) {
    ssize_t n;

    ret->text[0] = '\0';
    if (fd < 0)
        return -EBADF;

    n = pread(fd, ret->text, sizeof(ret->text) - 1, 0);
    if (n < 0)
        return -errno;
    ret->text[n] = '\0';
    return (int) n;
}

int read_short_at(int dir_fd, const char *path, Attribute *ret) {
    _cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    ret->text[0] = '\0';
    return fd < 0 ? -errno : read_short(fd, ret);
}

int write_attribute_at(int dir_fd, const char *path, const char *text) {
    _cleanup_close_ int fd = openat(dir_fd, path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW);
    _cleanup_free_ char *line = NULL;

    if (fd < 0)
        return -errno;

    /* The kernel ignores a write of zero bytes, so an empty value needs the newline. */
    line = xasprintf("%s\n", text);
    return write(fd, line, strlen(line)) < 0 ? -errno : 0;
}

static int write_and_rename(int dir_fd, const char *name, const char *text, bool sync) {
    _cleanup_free_ char *temporary = xasprintf(".%s.new", name);
    _cleanup_close_ int fd = openat(dir_fd, temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0644);

    if (fd < 0)
        return -errno;

    if (dprintf(fd, "%s", text) < 0 || (sync && fsync(fd) < 0) || renameat(dir_fd, temporary, dir_fd, name) < 0) {
        int r = -errno;

        (void) unlinkat(dir_fd, temporary, 0);
        return r;
    }

    /* The new file is in place, so failing here would mislead the caller. */
    if (sync && fsync(dir_fd) < 0)
        (void) log_debug_errno(-errno, "Cannot sync the directory of %s, ignoring: %m", name);
    return 0;
}

int write_file_atomic_at(int dir_fd, const char *name, const char *text) {
    return write_and_rename(dir_fd, name, text, true);
}

int write_file_atomic(const char *path, const char *text) {
    const char *name = basename(path);
    _cleanup_free_ char *directory = xasprintf("%.*s.", (int) (name - path), path);
    _cleanup_close_ int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? -errno : write_file_atomic_at(fd, name, text);
}

int replace_file_at(int dir_fd, const char *name, const char *text) {
    return write_and_rename(dir_fd, name, text, false);
}

int mkdir_parents(const char *path, mode_t mode) {
    for (size_t n = 1; path[n - 1] != '\0'; n++) {
        _cleanup_free_ char *prefix = NULL;

        if (path[n] != '/' && path[n] != '\0')
            continue;
        prefix = allocated(strndup(path, n));
        if (mkdir(prefix, mode) < 0 && errno != EEXIST)
            return -errno;
    }
    return 0;
}

DIR *opendir_at(int dir_fd, const char *path) {
    int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 ? NULL : allocated(fdopendir(fd));
}

int keyed_value(const char *text, const char *key, uint64_t *ret) {
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *rest = startswith(line, key);

        if (rest && (*rest == ' ' || *rest == ':')) {
            *ret = strtoull(rest + 1, NULL, 10);
            return 0;
        }
    }
    return -ENODATA;
}
