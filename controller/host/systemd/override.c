#include <fcntl.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "config/annotation.h"
#include "host/systemd/override.h"
#include "host/systemd/systemd.h"

#define STAMP "# Written by huddled, which will remove it again.\n"
#define UNIT_FILE_LIMIT (16 * MIB)

const char *const override_properties[N_RESOURCES] = { "AllowedCPUs", "AllowedMemoryNodes" };
static const char *const file_names[N_RESOURCES] = { "50-AllowedCPUs.conf", "50-AllowedMemoryNodes.conf" };

static char *override_directory(int root_fd, const char *unit) {
    _cleanup_free_ char *transient = xasprintf("run/systemd/transient/%s", unit);

    if (faccessat(root_fd, transient, F_OK, 0) >= 0)
        return xasprintf("%s.d", transient);
    return xasprintf("run/systemd/system.control/%s.d", unit);
}

static char *override_path(int root_fd, const char *unit, Resource resource) {
    _cleanup_free_ char *directory = override_directory(root_fd, unit);

    return xasprintf("%s/%s", directory, file_names[resource]);
}

int override_read(int root_fd, const char *unit, Resource resource, char **ret) {
    _cleanup_free_ char *path = override_path(root_fd, unit, resource);
    int r = read_file_at(root_fd, path, UNIT_FILE_LIMIT, ret, NULL);

    if (r != -ENOENT)
        return r;
    *ret = NULL;
    return 0;
}

bool override_is_stamped(const char *text) {
    return text && startswith(text, STAMP);
}

/* As systemd reads them: assignments add up, an empty one starts afresh, and a bad one is ignored. */
static void apply_text(hwloc_bitmap_t set, const char *unit, Resource resource, const char *text) {
    _cleanup_(strings_clear) Strings values = { 0 };

    unit_text_values(text, strlen(text), systemd_unit_section(unit), override_properties[resource], &values);
    VECTOR_FOREACH(value, values) {
        _cleanup_bitmap_ hwloc_bitmap_t more = NULL;

        for (char *quote = *value; (quote = strpbrk(quote, "\"'"));)
            *quote = ' ';
        if (bitmap_parse(*value, &more) < 0)
            continue;

        if (hwloc_bitmap_iszero(more))
            hwloc_bitmap_zero(set);
        hwloc_bitmap_or(set, set, more);
    }
}

/* Keeps the time of the old file. A newer one would make systemctl ask for a daemon-reload. */
static int override_replace(int root_fd, const char *unit, Resource resource, const char *text) {
    _cleanup_free_ char *directory = override_directory(root_fd, unit);
    _cleanup_close_ int dir_fd = openat(root_fd, directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat st;
    int r;

    if (dir_fd < 0 || fstatat(dir_fd, file_names[resource], &st, 0) < 0)
        return errno == ENOENT ? 0 : -errno;

    r = write_file_atomic_at(dir_fd, file_names[resource], text);
    if (r < 0)
        return r == -ENOENT ? 0 : r;

    if (fchmodat(dir_fd, file_names[resource], st.st_mode & 0777, 0) < 0 ||
        utimensat(dir_fd, file_names[resource], (struct timespec[]){ st.st_atim, st.st_mtim }, 0) < 0)
        return errno == ENOENT ? 0 : -errno;
    return 0;
}

static int write_stamped(int root_fd, const char *unit, Resource resource, hwloc_const_bitmap_t value) {
    const char *property = override_properties[resource];
    _cleanup_free_ char *list = bitmap_format(value), *text = NULL;

    /* systemd 249 writes no empty assignment first, so a reload would add the unit's own list to ours. */
    text = xasprintf(STAMP "[%s]\n%s=\n%s=%s\n", systemd_unit_section(unit), property, property, list);
    return override_replace(root_fd, unit, resource, text);
}

int override_stamp(int root_fd, const char *unit, Resource resource, hwloc_const_bitmap_t value) {
    _cleanup_bitmap_ hwloc_bitmap_t given = bitmap_new();
    _cleanup_free_ char *text = NULL;
    int r;

    r = override_read(root_fd, unit, resource, &text);
    if (r < 0 || !text || override_is_stamped(text))
        return r;

    apply_text(given, unit, resource, text);
    return bitmap_equal(given, value) ? write_stamped(root_fd, unit, resource, value) : 0;
}

int override_rewrite(int root_fd, const char *unit, Resource resource, hwloc_const_bitmap_t value) {
    _cleanup_free_ char *text = NULL;
    int r;

    r = override_read(root_fd, unit, resource, &text);
    if (r < 0 || !override_is_stamped(text))
        return r;

    r = write_stamped(root_fd, unit, resource, value);
    return r < 0 ? r : true;
}

int override_put(int root_fd, const char *unit, Resource resource, const char *text) {
    _cleanup_free_ char *directory = override_directory(root_fd, unit), *path = override_path(root_fd, unit, resource);
    _cleanup_free_ char *temporary = xasprintf("%s/.%s.new", directory, file_names[resource]), *old = NULL;
    int r;

    r = override_read(root_fd, unit, resource, &old);
    if (r < 0)
        return r;

    (void) unlinkat(root_fd, temporary, 0); /* of a write that was cut short */
    if (override_is_stamped(old)) {
        if (text)
            return override_replace(root_fd, unit, resource, text);
        if (unlinkat(root_fd, path, 0) < 0 && errno != ENOENT)
            return -errno;
    }
    (void) unlinkat(root_fd, directory, AT_REMOVEDIR);
    return 0;
}

static void push_if_exists(Strings *paths, int root_fd, const char *path) {
    if (path[0] == '/' && faccessat(root_fd, path + 1, F_OK, AT_SYMLINK_NOFOLLOW) >= 0)
        VECTOR_PUSH(*paths, xstrdup(path));
}

static int apply_file(hwloc_bitmap_t set, int root_fd, const char *unit, Resource resource, const char *path) {
    _cleanup_free_ char *text = NULL;
    int r = read_file_at(root_fd, path + 1, UNIT_FILE_LIMIT, &text, NULL);

    if (r < 0)
        return r == -ENOENT || r == -EBADFD ? 0 : r; /* deleted, or masked by a link to /dev/null */

    apply_text(set, unit, resource, text);
    return 0;
}

int override_declared(int root_fd, const char *unit, Resource resource, const char *fragment, const Strings *drop_ins,
                      const char *text, hwloc_bitmap_t *ret) {
    static const char *const namesakes[] = { "/etc/systemd/system.control", "/etc/systemd/system",
                                             "/run/systemd/system", "/usr/lib/systemd/system" };
    _cleanup_free_ char *relative = override_path(root_fd, unit, resource), *own = xasprintf("/%s", relative);
    _cleanup_(strings_clear) Strings paths = { 0 };
    _cleanup_bitmap_ hwloc_bitmap_t set = bitmap_new();
    int r;

    VECTOR_FOREACH(path, *drop_ins)
        if (!streq(*path, own))
            push_if_exists(&paths, root_fd, *path);
    /* Since the last reload, systemd no longer lists a file that the override masks. */
    ARRAY_FOREACH(directory, namesakes) {
        _cleanup_free_ char *path = xasprintf("%s/%s.d/%s", *directory, unit, file_names[resource]);

        push_if_exists(&paths, root_fd, path);
    }
    if (text)
        VECTOR_PUSH(paths, xstrdup(own));
    systemd_sort_drop_ins(&paths);

    r = fragment && fragment[0] == '/' ? apply_file(set, root_fd, unit, resource, fragment) : 0;
    VECTOR_FOREACH(path, paths)
        if (text && streq(*path, own))
            apply_text(set, unit, resource, text);
        else if (r >= 0)
            r = apply_file(set, root_fd, unit, resource, *path);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(set);
    return 0;
}
