/* Moves a group's pages in batches. A write to cpuset.mems would move them too, but all at once, while every fork on
 * the host waits. */
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "host/cgroup/cpuset.h"
#include "host/memory/move-room.h"
#include "host/memory/numa-maps.h"
#include "host/operations/perform.h"

/* A thread that touches a page waits while its batch moves: with 4K pages, a few milliseconds. */
#define BATCH_PAGES 1024
/* After working this long, the move pauses for as long. That leaves the group's locks and the link between the sockets
 * free half of the time. */
#define WORK_PERIOD_USEC (20 * USEC_PER_MSEC)
#define NODE_WORDS (1024 / (8 * sizeof(unsigned long))) /* the kernel's limit */

typedef struct Move {
    const Lane *lane;
    Operation *op;
    hwloc_bitmap_t from; /* the "wrong" nodes: those that have CPUs and are not the target */
    MoveRoom room;
    size_t page_bytes;
    uint64_t rested_usec; /* when the last pause ended, on CLOCK_MONOTONIC */

    /* A batch consists of the pages on wrong nodes within one window of addresses. A window is aligned, and holds whole
     * transparent huge pages. The arrays are those of move_pages(), with an element for each page of a window. */
    size_t window_pages;
    uintptr_t *pages;
    int *nodes, *status;
} Move;

static void pace(Move *m) {
    uint64_t worked_usec = clock_usec(CLOCK_MONOTONIC) - m->rested_usec;

    if (worked_usec < WORK_PERIOD_USEC)
        return;

    (void) usleep((useconds_t) MIN(worked_usec, 10 * WORK_PERIOD_USEC));
    m->rested_usec = clock_usec(CLOCK_MONOTONIC);
}

/* Returns how many pages of a window are on a wrong node, and leaves their addresses in m->pages. */
static int find_wrong(const Move *m, pid_t pid, uintptr_t window) {
    int wrong = 0;

    for (size_t i = 0; i < m->window_pages; i++)
        m->pages[i] = window + i * m->page_bytes;
    if (syscall(SYS_move_pages, pid, m->window_pages, m->pages, NULL, m->status, 0) < 0)
        return -errno;

    for (size_t i = 0; i < m->window_pages; i++)
        if (m->status[i] >= 0 && hwloc_bitmap_isset(m->from, (unsigned) m->status[i]))
            m->pages[wrong++] = m->pages[i];
    return wrong;
}

/* Returns how many pages from `start` to `end` were on a wrong node. A page that is busy or pinned remains there.
 *
 * A huge page moves as a whole, even if only a part of it lies in the range. So there must be room for the whole
 * window, and the whole window is counted afterwards. */
static int move_batch(Move *m, pid_t pid, uintptr_t window, uintptr_t start, uintptr_t end) {
    int before = find_wrong(m, pid, window), after, node, r;
    size_t n = 0;

    for (int i = 0; i < before; i++)
        if (m->pages[i] >= start && m->pages[i] < end)
            m->pages[n++] = m->pages[i];
    if (n == 0)
        return MIN(before, 0);

    node = move_room_choose(&m->room, (uint64_t) before * m->page_bytes, &m->op->error);
    if (node < 0)
        return node;

    for (size_t i = 0; i < n; i++)
        m->nodes[i] = node;
    r = syscall(SYS_move_pages, pid, n, m->pages, m->nodes, m->status, MPOL_MF_MOVE_ALL) < 0 ? -errno : (int) n;

    /* If the process has ended meanwhile, all the pages are counted as moved, since they may have been. */
    after = find_wrong(m, pid, window);
    m->room.moved_bytes += less_or_zero((uint64_t) before, (uint64_t) MAX(after, 0)) * m->page_bytes;
    return r;
}

/* Subtracts the pages that were found from *wrong. That ends the scan at the last such page, in what may be terabytes
 * of reserved addresses. */
static int move_range(Move *m, pid_t pid, uintptr_t start, uintptr_t end, uint64_t *wrong) {
    size_t window_bytes = m->window_pages * m->page_bytes;

    for (uintptr_t window = start - start % window_bytes; *wrong > 0 && window < end; window += window_bytes) {
        int r = m->op->cancelled ? -ECANCELED : move_batch(m, pid, window, start, end);

        if (r < 0)
            return r;

        *wrong -= MIN(*wrong, (uint64_t) r);
        pace(m);
    }
    return 0;
}

static uint64_t count_wrong(const Move *m, const Mapping *mapping) {
    uint64_t wrong = 0;

    VECTOR_FOREACH(share, mapping->nodes)
        if (hwloc_bitmap_isset(m->from, share->node))
            wrong += share->pages;
    return wrong;
}

/* numa_maps shows the policy of the process for each mapping that has none of its own. */
static bool is_immovable(const Mapping *mapping) {
    return mapping->huge || !(streq(mapping->policy, "default") || streq(mapping->policy, "local"));
}

/* Gives the bytes that a process has on wrong nodes. Returns 1 if all of them may move, and 0 if not. */
static int measure_rest(const Move *m, pid_t pid, uint64_t *ret_bytes) {
    _cleanup_(mappings_clear) Mappings mappings = { 0 };
    bool movable = true;
    int r;

    r = numa_maps_read(m->lane->root_fd, pid, &mappings);
    if (r < 0)
        return r;

    *ret_bytes = 0;
    VECTOR_FOREACH(mapping, mappings) {
        uint64_t wrong = count_wrong(m, mapping);

        *ret_bytes += wrong * mapping->page_bytes;
        movable &= wrong == 0 || !is_immovable(mapping);
    }
    return movable;
}

/* Some kernels hide from move_pages() the pages that NUMA balancing has marked. migrate_pages() finds those, but moves
 * everything that the process has on the wrong nodes. So all of that must be movable, and must have room. */
static int move_rest(Move *m, pid_t pid) {
    unsigned long from[NODE_WORDS], to[NODE_WORDS] = { 0 };
    uint64_t before_bytes = 0, after_bytes = 0;
    int node, r;

    r = measure_rest(m, pid, &before_bytes);
    if (r <= 0 || before_bytes == 0)
        return MIN(r, 0);

    node = move_room_choose(&m->room, before_bytes, &m->op->error);
    if (node < 0)
        return node;

    hwloc_bitmap_to_ulongs(m->from, NODE_WORDS, from);
    to[node / LONG_WIDTH] = 1UL << node % LONG_WIDTH;
    r = syscall(SYS_migrate_pages, pid, 8 * sizeof(from) + 1, from, to) < 0 ? -errno : 0;

    /* If the pages cannot be counted again, all of them are counted as moved. */
    (void) measure_rest(m, pid, &after_bytes);
    m->room.moved_bytes += less_or_zero(before_bytes, after_bytes);
    return r;
}

/* numa_maps does not say where a mapping ends, so this advances through /proc/PID/maps to find out. Returns 0 if the
 * mapping has gone. */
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
    bool hidden = false;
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

        if (is_immovable(mapping))
            continue;

        r = move_range(m, pid, mapping->start, find_end(&line, mapping->start), &wrong);
        if (r < 0)
            return r;
        hidden |= wrong > 0;
    }
    return hidden && !m->op->cancelled ? move_rest(m, pid) : 0;
}

static bool is_listed(const Tasks *processes, pid_t pid) {
    VECTOR_FOREACH(listed, *processes)
        if (*listed == pid)
            return true;
    return false;
}

static int move_cgroup(Move *m, const char *cgroup) {
    _cleanup_(tasks_clear) Tasks processes = { 0 }, current = { 0 };
    uint64_t listed_usec = 0;

    cpuset_tasks(m->lane->root_fd, cgroup, "cgroup.procs", &processes);
    VECTOR_FOREACH(pid, processes) {
        int r;

        /* A move can take minutes. By then a process may have left the cgroup, or its id may be another's. */
        if (clock_usec(CLOCK_MONOTONIC) >= listed_usec + USEC_PER_SEC) {
            listed_usec = clock_usec(CLOCK_MONOTONIC);
            current.n = 0;
            cpuset_tasks(m->lane->root_fd, cgroup, "cgroup.procs", &current);
        }
        if (!is_listed(&current, *pid))
            continue;

        r = m->op->cancelled ? -ECANCELED : move_process(m, *pid);

        /* move_room_choose() has ended the move, and has said why. */
        if (r < 0 && m->op->error)
            return r;
        /* The process has ended, or is exiting and has no memory any more. */
        if (r == -ENOENT || r == -ESRCH || r == -EINVAL)
            continue;
        if (r < 0)
            return error_set(&m->op->error, r, "the pages of process %d cannot be moved: %m", *pid);
    }
    return 0;
}

/* With 64K pages, a transparent huge page is larger than a batch. */
static size_t find_window_pages(int root_fd, size_t page_bytes) {
    Attribute size;

    (void) read_short_at(root_fd, "sys/kernel/mm/transparent_hugepage/hpage_pmd_size", &size);
    return MAX(BATCH_PAGES, strtoul(size.text, NULL, 10) / page_bytes);
}

static void move_clear(Move *m) {
    hwloc_bitmap_free(m->from);
    move_room_clear(&m->room);
    free(m->pages);
    free(m->nodes);
    free(m->status);
}

int perform_move_pages(const Lane *lane, Operation *op) {
    _cleanup_(strings_clear) Strings cgroups = { 0 };
    _cleanup_(move_clear) Move m = {
        .lane = lane,
        .op = op,
        .from = cpuset_system_list(lane->root_fd, "node/has_cpu"),
        .room = { .root_fd = lane->root_fd, .nodes = op->value, .max_bytes = op->max_bytes },
        .page_bytes = (size_t) sysconf(_SC_PAGESIZE),
        .rested_usec = clock_usec(CLOCK_MONOTONIC),
    };
    int r = 0;

    if (hwloc_bitmap_iszero(op->value) || cpuset_cgroup_id(lane->root_fd, op->target.cgroup) != op->target.id)
        return 0;

    hwloc_bitmap_andnot(m.from, m.from, op->value);
    m.window_pages = find_window_pages(lane->root_fd, m.page_bytes);
    m.pages = xcalloc(m.window_pages, sizeof(*m.pages));
    m.nodes = xcalloc(m.window_pages, sizeof(*m.nodes));
    m.status = xcalloc(m.window_pages, sizeof(*m.status));

    (void) cpuset_subtree(lane->root_fd, op->target.cgroup, &cgroups);
    for (size_t i = 0; r >= 0 && i < cgroups.n; i++)
        r = move_cgroup(&m, cgroups.items[i]);
    op->moved_bytes = m.room.moved_bytes;
    return r;
}
