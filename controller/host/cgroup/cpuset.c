#include <fcntl.h>
#include <sys/stat.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/log.h"
#include "host/cgroup/cpuset.h"

/* The owner of a delegated subtree can make any number of cgroups, at any depth. */
#define SUBTREE_LIMIT 100000
#define PATH_LIMIT 3072

static const char *const setting_files[N_RESOURCES] = { "cpuset.cpus", "cpuset.mems" };
static const char *const effective_files[N_RESOURCES] = { "cpuset.cpus.effective", "cpuset.mems.effective" };

char *cpuset_path(const char *cgroup, const char *file) {
    return xasprintf(CGROUP_MOUNT "%s/%s", cgroup, file);
}

/* Cgroups and their files come and go, so a missing one is not worth a message. */
static bool read_failed(int r, const char *path) {
    if (r < 0 && r != -ENOENT && r != -ENODEV)
        (void) log_debug_errno(r, "Cannot read /%s, treating it as missing: %m", path);
    return r < 0;
}

char *cpuset_attribute(int root_fd, const char *cgroup, const char *file) {
    _cleanup_free_ char *path = cpuset_path(cgroup, file);
    char *text;

    return read_failed(read_attribute_at(root_fd, path, &text), path) ? NULL : text;
}

bool cpuset_listed(int root_fd, const char *cgroup, const char *file) {
    _cleanup_free_ char *controllers = cpuset_attribute(root_fd, cgroup, file);

    return controllers && strstr(controllers, "cpuset");
}

uint64_t cpuset_cgroup_id(int root_fd, const char *cgroup) {
    _cleanup_free_ char *path = cpuset_path(cgroup, "");
    struct stat st;

    return fstatat(root_fd, path, &st, 0) < 0 ? 0 : st.st_ino;
}

static hwloc_bitmap_t read_list(int root_fd, const char *path) {
    hwloc_bitmap_t set;

    return read_failed(read_bitmap_at(root_fd, path, &set), path) ? bitmap_new() : set;
}

hwloc_bitmap_t cpuset_system_list(int root_fd, const char *file) {
    _cleanup_free_ char *path = xasprintf("sys/devices/system/%s", file);

    return read_list(root_fd, path);
}

hwloc_bitmap_t cpuset_file(int root_fd, const char *cgroup, Resource resource) {
    _cleanup_free_ char *path = cpuset_path(cgroup, setting_files[resource]);

    return read_list(root_fd, path);
}

int cpuset_read(int root_fd, const char *cgroup, Resource resource, hwloc_bitmap_t *ret) {
    _cleanup_free_ char *path = cpuset_path(cgroup, setting_files[resource]);
    int r = read_bitmap_at(root_fd, path, ret);

    return r == -ENOENT || r == -ENODEV ? 0 : r;
}

hwloc_bitmap_t cpuset_effective(int root_fd, const char *cgroup, Resource resource) {
    _cleanup_free_ char *path = cpuset_path(cgroup, effective_files[resource]);
    hwloc_bitmap_t set;

    return read_failed(read_bitmap_at(root_fd, path, &set), path) ? cpuset_inherited(root_fd, cgroup, resource) : set;
}

hwloc_bitmap_t cpuset_inherited(int root_fd, const char *cgroup, Resource resource) {
    _cleanup_free_ char *parent = cgroup_parent(cgroup);

    if (parent)
        return cpuset_effective(root_fd, parent, resource);
    return cpuset_system_list(root_fd, resource == RESOURCE_CPUS ? "cpu/online" : "node/has_memory");
}

bool cpuset_is_partition(int root_fd, const char *cgroup) {
    _cleanup_free_ char *state = cpuset_attribute(root_fd, cgroup, "cpuset.cpus.partition");

    return state && !streq(state, "member");
}

void cpuset_children(int root_fd, const char *cgroup, Strings *children) {
    _cleanup_free_ char *path = cpuset_path(cgroup, "");
    _cleanup_(closedirp) DIR *dir = opendir_at(root_fd, path);

    for (struct dirent *entry; dir && (entry = readdir(dir));)
        if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            VECTOR_PUSH(*children, xasprintf("%s/%s", streq(cgroup, "/") ? "" : cgroup, entry->d_name));
}

/* Checking the parent first avoids reading a file of each of what may be thousands of children. */
static bool may_hold_partitions(int root_fd, const char *cgroup) {
    _cleanup_free_ char *exclusive = cpuset_attribute(root_fd, cgroup, "cpuset.cpus.exclusive");

    return streq(cgroup, "/") || cpuset_is_partition(root_fd, cgroup) || (exclusive && *exclusive);
}

hwloc_bitmap_t cpuset_widest(int root_fd, const char *cgroup, Resource resource) {
    hwloc_bitmap_t widest = cpuset_system_list(root_fd, resource == RESOURCE_CPUS ? "cpu/possible" : "node/possible");
    _cleanup_free_ char *parent = cgroup_parent(cgroup);
    _cleanup_(strings_clear) Strings siblings = { 0 };

    if (resource == RESOURCE_CPUS && parent && may_hold_partitions(root_fd, parent))
        cpuset_children(root_fd, parent, &siblings);

    /* The kernel refuses a mask that includes a CPU of a sibling's partition. From Linux 6.1, such a mask makes the
     * partition invalid instead. */
    VECTOR_FOREACH(sibling, siblings)
        if (!streq(*sibling, cgroup) && cpuset_is_partition(root_fd, *sibling)) {
            _cleanup_free_ char *path = cpuset_path(*sibling, "cpuset.cpus.exclusive");
            _cleanup_bitmap_ hwloc_bitmap_t exclusive = read_list(root_fd, path);
            _cleanup_bitmap_ hwloc_bitmap_t cpus = cpuset_file(root_fd, *sibling, RESOURCE_CPUS);

            hwloc_bitmap_andnot(widest, widest, hwloc_bitmap_iszero(exclusive) ? cpus : exclusive);
        }
    return widest;
}

int cpuset_write(int root_fd, const char *cgroup, Resource resource, hwloc_const_bitmap_t set) {
    _cleanup_free_ char *path = cpuset_path(cgroup, setting_files[resource]);
    _cleanup_free_ char *text = bitmap_format(set);
    int r = write_attribute_at(root_fd, path, text);

    return r == -ENODEV ? -ENOENT : r; /* the cgroup was removed between open() and write() */
}

int cpuset_subtree(int root_fd, const char *cgroup, Strings *cgroups) {
    size_t first = cgroups->n;
    int r = 0;

    VECTOR_PUSH(*cgroups, xstrdup(cgroup));
    for (size_t i = first; i < cgroups->n; i++)
        if (cgroups->n - first > SUBTREE_LIMIT || strlen(cgroups->items[i]) > PATH_LIMIT)
            r = -E2BIG;
        else
            cpuset_children(root_fd, cgroups->items[i], cgroups);
    if (r < 0)
        log_debug("Listed only a part of the cgroups below %s, which are too many or too deep.", cgroup);
    return r;
}

void cpuset_tasks(int root_fd, const char *cgroup, const char *file, Tasks *tasks) {
    _cleanup_free_ char *path = cpuset_path(cgroup, file), *long_list = NULL;
    Attribute start;
    int size = read_short_at(root_fd, path, &start);

    /* Placed cgroups are listed every few seconds. One read returns up to a page, so a list far shorter is whole. */
    if (read_failed(size, path))
        return;
    if (size > (int) (2 * KIB))
        long_list = cpuset_attribute(root_fd, cgroup, file);

    for (char *p = size > (int) (2 * KIB) ? long_list : start.text, *end; p; p = end) {
        long id = strtol(p, &end, 10);

        if (end == p)
            break;
        /* A task in another PID namespace shows as 0, which to a system call means the caller. */
        if (id > 0)
            VECTOR_PUSH(*tasks, (pid_t) id);
    }
}
