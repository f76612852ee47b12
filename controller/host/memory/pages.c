/* Moving a group's pages. Writing cpuset.mems would do it too, but in one go, and with every fork on the host waiting.
 */
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "host/cgroup/cpuset.h"
#include "host/memory/numa-maps.h"
#include "host/perform.h"

/* A thread that touches a page waits while its batch moves: with 4K pages, a few milliseconds. */
#define BATCH_PAGES 1024
/* After this much work, rest as long. That leaves the group its locks, and the socket link, half of the time. */
#define STINT_USEC (20 * USEC_PER_MSEC)
#define NODE_WORDS (1024 / (8 * sizeof(unsigned long))) /* the kernel's limit */

typedef struct Move {
    const Lane *lane;
    Operation *op;
    hwloc_bitmap_t from;
    int node; /* where the last batch went */
    size_t page_bytes;
    uint64_t rested_usec;
} Move;

static void pace(Move *m) {
    uint64_t worked_usec = clock_usec(CLOCK_MONOTONIC) - m->rested_usec;

    if (worked_usec < STINT_USEC)
        return;

    (void) usleep((useconds_t) MIN(worked_usec, 10 * STINT_USEC));
    m->rested_usec = clock_usec(CLOCK_MONOTONIC);
}

/* Several nodes take turns, so that they fill evenly. */
static int next_node(Move *m) {
    m->node = hwloc_bitmap_next(m->op->value, m->node);
    if (m->node < 0)
        m->node = hwloc_bitmap_first(m->op->value);
    return m->node;
}

/* Returns how many of the pages were on a wrong node. One that is busy or pinned stays there. */
static int move_batch(Move *m, pid_t pid, uintptr_t start, size_t n) {
    uintptr_t pages[BATCH_PAGES];
    int nodes[BATCH_PAGES], status[BATCH_PAGES], node;
    size_t wrong = 0;

    for (size_t i = 0; i < n; i++)
        pages[i] = start + i * m->page_bytes;
    if (syscall(SYS_move_pages, pid, n, pages, NULL, status, 0) < 0)
        return -errno;

    for (size_t i = 0; i < n; i++)
        if (status[i] >= 0 && hwloc_bitmap_isset(m->from, (unsigned) status[i]))
            pages[wrong++] = pages[i];
    if (wrong == 0)
        return 0;

    node = next_node(m);
    for (size_t i = 0; i < wrong; i++)
        nodes[i] = node;
    if (syscall(SYS_move_pages, pid, wrong, pages, nodes, status, MPOL_MF_MOVE_ALL) < 0)
        return -errno;
    return (int) wrong;
}

/* Counts *wrong down, so as to stop at the last wrong page of what may be terabytes of reserved addresses. */
static int move_range(Move *m, pid_t pid, uintptr_t start, uintptr_t end, uint64_t *wrong) {
    while (start<end && * wrong> 0) {
        /* Aligned, so that a transparent huge page is counted in the batch that moves it. */
        size_t n = MIN((end - start) / m->page_bytes, BATCH_PAGES - start / m->page_bytes % BATCH_PAGES);
        int r = m->op->cancelled ? -ECANCELED : move_batch(m, pid, start, n);

        if (r < 0)
            return r;

        *wrong -= MIN(*wrong, (uint64_t) r);
        start += n * m->page_bytes;
        pace(m);
    }
    return 0;
}

/* Some kernels hide from move_pages() the pages that NUMA balancing has marked. This call sees them. */
static int move_rest(const Move *m, pid_t pid) {
    unsigned long from[NODE_WORDS], to[NODE_WORDS];

    hwloc_bitmap_to_ulongs(m->from, NODE_WORDS, from);
    hwloc_bitmap_to_ulongs(m->op->value, NODE_WORDS, to);
    return syscall(SYS_migrate_pages, pid, 8 * sizeof(from) + 1, from, to) < 0 ? -errno : 0;
}

static uint64_t count_wrong(const Move *m, const Mapping *mapping) {
    uint64_t wrong = 0;

    VECTOR_FOREACH(share, mapping->nodes)
        if (hwloc_bitmap_isset(m->from, share->node))
            wrong += share->pages;
    return wrong;
}

/* numa_maps does not say where a mapping ends. Reads on in /proc/PID/maps; 0 if it has gone since. */
static uintptr_t find_end(const char **maps, uintptr_t start) {
    for (; **maps; *maps += strcspn(*maps, "\n"), *maps += **maps == '\n') {
        char *dash;
        uintptr_t first = (uintptr_t) strtoull(*maps, &dash, 16), end = (uintptr_t) strtoull(dash + 1, NULL, 16);

        if (end > start)
            return first <= start ? end : 0;
    }
    return 0;
}

static int move_process(Move *m, pid_t pid) {
    _cleanup_free_ char *path = xasprintf("proc/%d/maps", pid), *maps = NULL;
    _cleanup_(mappings_clear) Mappings mappings = { 0 };
    bool hidden = false, huge = false;
    const char *line;
    int r;

    r = numa_maps_read(m->lane->root_fd, pid, &mappings);
    if (r >= 0)
        r = read_file_at(m->lane->root_fd, path, GIB, &maps, NULL);
    if (r < 0)
        return r;

    line = maps;
    VECTOR_FOREACH(mapping, mappings) {
        uint64_t wrong = count_wrong(m, mapping);

        if (mapping->huge) {
            huge |= wrong > 0;
            continue;
        }

        r = move_range(m, pid, mapping->start, find_end(&line, mapping->start), &wrong);
        if (r < 0)
            return r;
        hidden |= wrong > 0;
    }
    return hidden && !huge && !m->op->cancelled ? move_rest(m, pid) : 0;
}

static int move_cgroup(Move *m, const char *cgroup) {
    _cleanup_(tasks_clear) Tasks processes = { 0 };

    cpuset_tasks(m->lane->root_fd, cgroup, "cgroup.procs", &processes);
    VECTOR_FOREACH(pid, processes) {
        int r = m->op->cancelled ? -ECANCELED : move_process(m, *pid);

        /* It has ended, or is about to and has no memory any more. */
        if (r == -ENOENT || r == -ESRCH || r == -EINVAL)
            continue;
        if (r < 0)
            return error_set(&m->op->error, r, "the pages of process %d cannot be moved: %m", *pid);
    }
    return 0;
}

int perform_move_pages(const Lane *lane, Operation *op) {
    _cleanup_bitmap_ hwloc_bitmap_t from = cpuset_system_list(lane->root_fd, "node/has_cpu");
    _cleanup_(strings_clear) Strings cgroups = { 0 };
    Move m = { lane, op, from, -1, (size_t) sysconf(_SC_PAGESIZE), clock_usec(CLOCK_MONOTONIC) };

    if (hwloc_bitmap_iszero(op->value) || cpuset_cgroup_id(lane->root_fd, op->target.cgroup) != op->target.id)
        return 0;

    hwloc_bitmap_andnot(from, from, op->value);
    (void) cpuset_subtree(lane->root_fd, op->target.cgroup, &cgroups);
    VECTOR_FOREACH(cgroup, cgroups) {
        int r = move_cgroup(&m, *cgroup);

        if (r < 0)
            return r;
    }
    return 0;
}
