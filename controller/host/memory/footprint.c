#include "host/memory/footprint.h"
#include "base/fileio.h"
#include "host/memory/mempolicy.h"

/* Unlike a sum over processes, the memory controller counts each page once. Returns false if the cgroup lacks that
 * controller. */
static bool add_numa_stat(Footprint *f, int root_fd, const char *cgroup) {
    _cleanup_free_ char *text = cpuset_attribute(root_fd, cgroup, "memory.numa_stat");

    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");

        if (!startswith(line, "anon ") && !startswith(line, "file_mapped "))
            continue;

        while ((line = strchr(line, 'N'))) {
            unsigned node = (unsigned) strtoul(line + 1, &line, 10);

            if (*line == '=')
                footprint_share(f, node)->mapped_bytes += strtoull(line + 1, NULL, 10);
        }
    }
    return text;
}

/* The kernel says how much memory a process has pinned, but not where. Pinned memory is taken to be spread over the
 * nodes like the rest. */
static void add_pinned(Footprint *f, const Footprint *process, uint64_t pinned_bytes) {
    double total = 0;

    VECTOR_FOREACH(share, process->nodes)
        total += (double) share->mapped_bytes;
    VECTOR_FOREACH(share, process->nodes)
        if (share->mapped_bytes > 0)
            footprint_share(f, share->node)->fixed_bytes +=
                (uint64_t) ((double) pinned_bytes * (double) share->mapped_bytes / total);
}

static void add_mappings(Footprint *f, const Mappings *mappings, bool with_mapped, uint64_t pinned_bytes) {
    Footprint process = { 0 };

    VECTOR_FOREACH(m, *mappings) {
        f->huge_pages |= m->huge;
        VECTOR_FOREACH(on, m->nodes) {
            uint64_t bytes = on->pages * m->page_bytes / m->sharers;

            if (m->huge)
                footprint_share(f, on->node)->fixed_bytes += bytes;
            else
                footprint_share(&process, on->node)->mapped_bytes += bytes;
        }
    }

    add_pinned(f, &process, pinned_bytes);
    if (with_mapped)
        VECTOR_FOREACH(share, process.nodes)
            footprint_share(f, share->node)->mapped_bytes += share->mapped_bytes;
    free(process.nodes.items);
}

/* VFIO counts the pages that it pins for a device in VmLck. So does mlock(), but those pages can move. */
static bool uses_vfio(int root_fd, pid_t pid) {
    _cleanup_free_ char *path = xasprintf("proc/%d/fd", pid);
    _cleanup_(closedirp) DIR *dir = opendir_at(root_fd, path);

    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        char link[32] = "";

        if (readlinkat(dirfd(dir), entry->d_name, link, sizeof(link) - 1) > 0 &&
            (startswith(link, "/dev/vfio/") || startswith(link, "anon_inode:[vfio")))
            return true;
    }
    return false;
}

static int add_process(Operation *op, int root_fd, pid_t pid, bool with_mapped, bool with_policies) {
    _cleanup_free_ char *path = xasprintf("proc/%d/status", pid), *status = NULL;
    _cleanup_(mappings_clear) Mappings mappings = { 0 };
    uint64_t pinned_kib = 0, locked_kib = 0, huge_kib = 0;
    int r;

    if (read_attribute_at(root_fd, path, &status) >= 0) {
        (void) keyed_value(status, "VmPin", &pinned_kib);
        (void) keyed_value(status, "VmLck", &locked_kib);
        (void) keyed_value(status, "HugetlbPages", &huge_kib);
    }
    if (locked_kib > 0 && uses_vfio(root_fd, pid))
        pinned_kib += locked_kib;
    if (!with_policies && !with_mapped && pinned_kib == 0 && huge_kib == 0)
        return 0;

    r = numa_maps_read(root_fd, pid, &mappings);
    if (r < 0)
        return error_set(&op->error, r, "/proc/%d/numa_maps cannot be read: %m", pid);

    op->obstacle = with_policies ? mempolicy_find_in(&mappings, pid) : NULL;
    if (op->obstacle)
        return 0;

    add_mappings(&op->footprint, &mappings, with_mapped, pinned_kib * KIB);
    return 0;
}

int footprint_measure(int root_fd, const Strings *cgroups, bool with_policies, Operation *op) {
    bool counted = add_numa_stat(&op->footprint, root_fd, cgroups->items[0]);
    _cleanup_(tasks_clear) Tasks processes = { 0 };

    VECTOR_FOREACH(cgroup, *cgroups)
        cpuset_tasks(root_fd, *cgroup, "cgroup.procs", &processes);

    VECTOR_FOREACH(pid, processes) {
        int r = op->cancelled ? error_set(&op->error, -ECANCELED, "%m")
                              : add_process(op, root_fd, *pid, !counted, with_policies);

        if (r < 0 || op->obstacle)
            return r;
    }
    return 0;
}
