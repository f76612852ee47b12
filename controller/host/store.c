#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "base/fileio.h"
#include "base/log.h"
#include "host/store.h"

#define TEXT_LIMIT (16 * MIB)

/* The dot hides the lock from store_list(). */
#define LOCK_NAME ".lock"

static const char *const store_paths[N_STORES] = {
    [STORE_RUNTIME] = "/run/huddle",
    [STORE_PERSISTENT] = "/var/lib/huddle",
};

static bool name_is_valid(const char *name) {
    return name[0] != '\0' && name[0] != '.' && !strchr(name, '/');
}

static int store_open(const char *root, Store store, bool create) {
    _cleanup_free_ char *path = xasprintf("%s%s", root, store_paths[store]);
    int r;

    if (create && access(path, F_OK) < 0) {
        r = mkdir_parents(path, 0755);
        if (r < 0)
            return r;
    }

    r = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return r < 0 ? -errno : r;
}

int store_save(const char *root, Store store, const char *name, const char *text) {
    _cleanup_close_ int fd = -1;

    if (!name_is_valid(name))
        return -EINVAL;

    fd = store_open(root, store, text != NULL);
    if (fd < 0)
        return fd == -ENOENT && !text ? 0 : fd;
    if (text)
        return store == STORE_PERSISTENT ? write_file_atomic_at(fd, name, text) : replace_file_at(fd, name, text);

    if (unlinkat(fd, name, 0) < 0)
        return errno == ENOENT ? 0 : -errno;
    if (store == STORE_PERSISTENT && fsync(fd) < 0)
        (void) log_debug_errno(-errno, "Cannot sync the removal of %s/%s, ignoring: %m", store_paths[store], name);
    return 0;
}

int store_load(const char *root, Store store, const char *name, char **ret) {
    _cleanup_close_ int fd = -1;

    if (!name_is_valid(name))
        return -EINVAL;

    fd = store_open(root, store, false);
    return fd < 0 ? fd : read_file_at(fd, name, TEXT_LIMIT, ret, NULL);
}

int store_list(const char *root, Store store, Strings *ret) {
    _cleanup_free_ char *path = xasprintf("%s%s", root, store_paths[store]);
    _cleanup_free_ struct dirent **entries = NULL;
    int n = scandir(path, &entries, NULL, alphasort);

    if (n < 0 && errno != ENOENT)
        return -errno;

    *ret = (Strings){ 0 };
    for (int i = 0; i < n; i++) {
        if (name_is_valid(entries[i]->d_name) && entries[i]->d_type != DT_DIR)
            VECTOR_PUSH(*ret, xstrdup(entries[i]->d_name));
        free(entries[i]);
    }
    return 0;
}

int store_lock(const char *root, char **ret_error) {
    _cleanup_close_ int dir_fd = store_open(root, STORE_RUNTIME, true), fd = -1;
    const char *path = store_paths[STORE_RUNTIME];

    if (dir_fd < 0)
        return error_set(ret_error, dir_fd, "cannot open %s: %m", path);

    /* Whoever can open the file can hold the lock, so only root may. */
    fd = openat(dir_fd, LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return error_set(ret_error, -errno, "cannot open %s/" LOCK_NAME ": %m", path);

    if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        _cleanup_free_ char *text = NULL;
        uint64_t pid = 0;

        if (errno != EWOULDBLOCK)
            return error_set(ret_error, -errno, "cannot lock %s/" LOCK_NAME ": %m", path);
        if (read_attribute_at(dir_fd, LOCK_NAME, &text) < 0 || keyed_value(text, "pid", &pid) < 0)
            return error_set(ret_error, -EBUSY, "another huddled or 'huddlectl restore' is running; stop it first");
        return error_set(ret_error, -EBUSY, "another huddled or 'huddlectl restore' is running, as process %" PRIu64,
                         pid);
    }

    /* The PID only serves the message above, so a full disk must not make locking fail and prevent an undo. */
    if (ftruncate(fd, 0) == 0)
        (void) dprintf(fd, "pid %ld\n", (long) getpid());
    return TAKE_FD(fd);
}
