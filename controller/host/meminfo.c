#include <fcntl.h>

#include "base/fileio.h"
#include "host/meminfo.h"

#define NODES "sys/devices/system/node"

/* Shared memory is not among them: it counts as "Cached", but sits on the anonymous lists. */
static const char *const available_keys[] = { "MemFree", "Active(file)", "Inactive(file)", "SReclaimable" };

static int read_bytes(const char *text, const char *prefix, const char *key, uint64_t *ret) {
    _cleanup_free_ char *label = xasprintf("%s%s", prefix, key);
    uint64_t kib = 0;
    int r;

    r = keyed_value(text, label, &kib);
    if (r < 0)
        return r;

    *ret = kib * KIB;
    return 0;
}

/* meminfo itself shows only the pool of the default size. */
static uint64_t read_huge_pools(int root_fd, const char *path) {
    _cleanup_(closedirp) DIR *dir = opendir_at(root_fd, path);
    uint64_t bytes = 0;

    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        const char *kib = startswith(entry->d_name, "hugepages-");
        _cleanup_free_ char *file = xasprintf("%s/nr_hugepages", entry->d_name), *count = NULL;

        if (kib && read_attribute_at(dirfd(dir), file, &count) >= 0)
            bytes += strtoull(count, NULL, 10) * strtoull(kib, NULL, 10) * KIB;
    }
    return bytes;
}

static int read_node(int root_fd, const char *file, const char *prefix, const char *pools, NodeMemory *m) {
    _cleanup_free_ char *text = NULL;
    int r;

    r = read_attribute_at(root_fd, file, &text);
    if (r < 0)
        return r;

    r = read_bytes(text, prefix, "MemTotal", &m->total_bytes);
    if (r < 0)
        return r;

    ARRAY_FOREACH(key, available_keys) {
        uint64_t bytes = 0;

        r = read_bytes(text, prefix, *key, &bytes);
        if (r < 0)
            return r;
        m->available_bytes += bytes;
    }

    m->huge_bytes = read_huge_pools(root_fd, pools);
    m->total_bytes -= MIN(m->huge_bytes, m->total_bytes);
    m->available_bytes = MIN(m->available_bytes, m->total_bytes);
    return 0;
}

int meminfo_read(int root_fd, hwloc_const_bitmap_t nodes, HostMemory *memory) {
    memory->n = 0;

    BITMAP_FOREACH(node, nodes) {
        _cleanup_free_ char *file = xasprintf(NODES "/node%u/meminfo", node);
        _cleanup_free_ char *pools = xasprintf(NODES "/node%u/hugepages", node);
        _cleanup_free_ char *prefix = xasprintf("Node %u ", node);
        NodeMemory *m = VECTOR_PUSH(*memory, (NodeMemory){ .node = node });
        int r = read_node(root_fd, file, prefix, pools, m);

        /* A kernel without NUMA has no such directory, and one node. */
        if (r == -ENOENT && faccessat(root_fd, NODES, F_OK, 0) < 0)
            r = read_node(root_fd, "proc/meminfo", "", "sys/kernel/mm/hugepages", m);
        if (r < 0) {
            memory->n = 0;
            return r;
        }
    }
    return 0;
}
