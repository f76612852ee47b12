#include <fcntl.h>

#include "base/fileio.h"
#include "host/memory/meminfo.h"

#define NODES "sys/devices/system/node"

/* Shared memory is not among them: it counts as "Cached", but sits on the anonymous lists. */
static const char *const available_keys[] = { "MemFree", "Active(file)", "Inactive(file)", "SReclaimable" };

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

static int read_node(const NodeFile *file, NodeMemory *m) {
    Attribute t;
    int r;

    r = read_short(file->fd, &t);
    if (r >= 0)
        r = add_bytes(file, &t, "MemTotal", &m->total_bytes);
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(available_keys); i++)
        r = add_bytes(file, &t, available_keys[i], &m->available_bytes);
    if (r < 0)
        return r;

    m->huge_bytes = file->huge_bytes;
    m->total_bytes -= MIN(m->huge_bytes, m->total_bytes);
    m->available_bytes = MIN(m->available_bytes, m->total_bytes);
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
    for (size_t i = 0; r >= 0 && i < m->files.n; i++) {
        NodeFile *file = &m->files.items[i];

        if (!m->pools_known)
            file->huge_bytes = read_huge_pools(root_fd, file);
        r = read_node(file, VECTOR_PUSH(*memory, (NodeMemory){ .node = file->node }));
    }
    m->pools_known = true;

    if (r < 0) {
        memory->n = 0;
        meminfo_clear(m);
    }
    return r;
}
