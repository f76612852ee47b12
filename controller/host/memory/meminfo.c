#include <fcntl.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "host/memory/meminfo.h"

#define NODES "sys/devices/system/node"

/* The daemon's loop looks at the cgroups just below the root, of which systemd makes about ten. */
#define TOP_CGROUPS_LIMIT 64

/* Cache that would have to be written first, or that a process maps. The kernel leaves a mapped page on the inactive
 * list until it reclaims, however busy that page is. */
static const char *const costly_cache_keys[] = { "Dirty", "Writeback", "Mapped" };

static int add_bytes(const NodeFile *file, const Attribute *t, const char *key, uint64_t *sum) {
    uint64_t kib = 0;
    char label[64];
    int r;

    (void) snprintf(label, sizeof(label), "Node %u %s", file->node, key);
    r = keyed_value(t->text, file->whole_host ? key : label, &kib);
    *sum += kib * KIB;
    return r;
}

/* meminfo itself shows only the pool of the default size. There are a few sizes at most, so one call lists them. */
static uint64_t read_huge_pools(int root_fd, const NodeFile *file) {
    _Alignas(struct dirent64) char entries[2 * KIB];
    _cleanup_close_ int dir_fd = -1;
    char path[NAME_MAX + 64];
    uint64_t bytes = 0;
    ssize_t size;

    (void) snprintf(path, sizeof(path), NODES "/node%u/hugepages", file->node);
    dir_fd = openat(root_fd, file->whole_host ? "sys/kernel/mm/hugepages" : path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    size = dir_fd < 0 ? 0 : getdents64(dir_fd, entries, sizeof(entries));

    for (ssize_t at = 0; at < size;) {
        const struct dirent64 *entry = (const struct dirent64 *) (entries + at);
        const char *kib = startswith(entry->d_name, "hugepages-");
        Attribute count;

        at += entry->d_reclen;
        (void) snprintf(path, sizeof(path), "%.*s/nr_hugepages", NAME_MAX, entry->d_name);
        if (kib && read_short_at(dir_fd, path, &count) >= 0)
            bytes += strtoull(count.text, NULL, 10) * strtoull(kib, NULL, 10) * KIB;
    }
    return bytes;
}

/* 0 if the file is missing, and UINT64_MAX for "max". */
static uint64_t read_number(int dir_fd, const char *dir, const char *name) {
    char path[PATH_MAX];
    Attribute t;

    (void) snprintf(path, sizeof(path), "%s/%s", dir, name);
    (void) read_short_at(dir_fd, path, &t);
    return startswith(t.text, "max") ? UINT64_MAX : strtoull(t.text, NULL, 0);
}

/* No cgroup gets more protection than its ancestor just below the root has, so those ancestors give an upper bound.
 * Which nodes hold the protected pages is costly to learn, so each node is taken to hold them all. */
static uint64_t read_protected(int root_fd) {
    _cleanup_(closedirp) DIR *dir = NULL;
    uint64_t sum = 0;
    size_t n = 0;

    /* The multi-generational LRU counts a file that is read over and over as inactive. */
    if (read_number(root_fd, "sys/kernel/mm/lru_gen", "enabled") & 1)
        return UINT64_MAX;

    dir = opendir_at(root_fd, CGROUP_MOUNT);
    if (!dir)
        return UINT64_MAX;

    for (const struct dirent *entry; (entry = readdir(dir));) {
        uint64_t min_bytes, low_bytes, used_bytes;

        if (entry->d_type != DT_DIR || streq(entry->d_name, ".") || streq(entry->d_name, ".."))
            continue;
        if (++n > TOP_CGROUPS_LIMIT)
            return UINT64_MAX;

        min_bytes = read_number(dirfd(dir), entry->d_name, "memory.min");
        low_bytes = read_number(dirfd(dir), entry->d_name, "memory.low");
        used_bytes = min_bytes > 0 || low_bytes > 0 ? read_number(dirfd(dir), entry->d_name, "memory.current") : 0;
        sum += MIN(MAX(min_bytes, low_bytes), used_bytes);
    }
    return sum;
}

static void read_zones(int root_fd, NodeFile *file) {
    _cleanup_bitmap_ hwloc_bitmap_t normal = NULL;
    _cleanup_free_ char *text = NULL;
    bool ours = false, movable_zone = false;
    uint64_t high_pages = 0;

    file->movable =
        read_bitmap_at(root_fd, NODES "/has_normal_memory", &normal) >= 0 && !hwloc_bitmap_isset(normal, file->node);
    file->reserved_bytes = 0;
    if (read_attribute_at(root_fd, "proc/zoneinfo", &text) < 0)
        return;

    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n"), *value;

        line += strspn(line, " ");
        if ((value = startswith(line, "Node "))) {
            ours = strtoul(value, NULL, 10) == file->node;
            movable_zone = endswith(line, " Movable");
        } else if ((value = startswith(line, "high "))) {
            high_pages = strtoull(value, NULL, 10);
        } else if (ours && (value = startswith(line, "managed "))) {
            uint64_t pages = strtoull(value, NULL, 10);

            file->reserved_bytes += MIN(high_pages, pages) * (uint64_t) sysconf(_SC_PAGESIZE);
            file->movable |= movable_zone && pages > 0;
        }
    }
}

/* /proc/zoneinfo has lines for every CPU in every zone, so it is read again only if what we take from it may differ. */
static void look_up_node(const Meminfo *m, int root_fd, NodeFile *file, uint64_t total_bytes) {
    uint64_t key = m->sysctls_key ^ (total_bytes + 1);

    if (key != file->zones_key)
        read_zones(root_fd, file);
    file->zones_key = key;
    file->huge_bytes = read_huge_pools(root_fd, file);
}

static void look_up_settings(Meminfo *m, int root_fd) {
    m->protected_bytes = read_protected(root_fd);
    m->sysctls_key = read_number(root_fd, "proc/sys/vm", "min_free_kbytes") << 16 ^
                     read_number(root_fd, "proc/sys/vm", "watermark_scale_factor");
}

static int read_node(const Meminfo *m, int root_fd, NodeFile *file, NodeMemory *ret) {
    uint64_t total = 0, unused = 0, inactive = 0, costly = 0, idle_cache;
    Attribute t;
    int r;

    r = read_short(file->fd, &t);
    if (r >= 0)
        r = add_bytes(file, &t, "MemTotal", &total);
    if (r >= 0)
        r = add_bytes(file, &t, "MemFree", &unused);
    if (r >= 0)
        r = add_bytes(file, &t, "Inactive(file)", &inactive);
    if (r < 0)
        return r;
    ARRAY_FOREACH(key, costly_cache_keys)
        (void) add_bytes(file, &t, *key, &costly);

    if (!m->pools_known)
        look_up_node(m, root_fd, file, total);

    total = less_or_zero(total, file->huge_bytes);
    idle_cache = less_or_zero(less_or_zero(inactive, costly), m->protected_bytes);
    *ret = (NodeMemory){
        .node = file->node,
        .total_bytes = total,
        .free_bytes = MIN(less_or_zero(unused, file->reserved_bytes), total),
        .available_bytes = MIN(less_or_zero(unused + idle_cache, file->reserved_bytes), total),
        .huge_bytes = file->huge_bytes,
        .movable = file->movable,
    };
    return 0;
}

static int open_nodes(Meminfo *m, int root_fd, hwloc_const_bitmap_t nodes) {
    /* A kernel without NUMA has no such directory, and one node. */
    bool whole_host = faccessat(root_fd, NODES, F_OK, 0) < 0;

    BITMAP_FOREACH(node, nodes) {
        _cleanup_free_ char *path = xasprintf(NODES "/node%u/meminfo", node);
        int fd = openat(root_fd, whole_host ? "proc/meminfo" : path, O_RDONLY | O_CLOEXEC);

        if (fd < 0)
            return -errno;
        VECTOR_PUSH(m->files, (NodeFile){ .node = node, .fd = fd, .whole_host = whole_host });
    }
    return 0;
}

void meminfo_clear(Meminfo *m) {
    VECTOR_FOREACH(file, m->files)
        closep(&file->fd);
    free(m->files.items);
    *m = (Meminfo){ 0 };
}

int meminfo_read(Meminfo *m, int root_fd, hwloc_const_bitmap_t nodes, HostMemory *memory) {
    int r = m->files.n == 0 ? open_nodes(m, root_fd, nodes) : 0;

    memory->n = 0;
    if (r >= 0 && !m->pools_known && m->look_ups++ % MEMINFO_SETTINGS_EVERY == 0)
        look_up_settings(m, root_fd);
    for (size_t i = 0; r >= 0 && i < m->files.n; i++)
        r = read_node(m, root_fd, &m->files.items[i], VECTOR_PUSH(*memory, (NodeMemory){ 0 }));
    m->pools_known = true;

    if (r < 0) {
        memory->n = 0;
        meminfo_clear(m);
    }
    return r;
}
