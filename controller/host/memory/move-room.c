#include "host/memory/move-room.h"
#include "base/clock.h"
#include "base/fileio.h"
#include "base/text.h"
#include "policies/memory.h"

/* Any host has a few refaults. They are blamed on the move once they exceed both this floor and this share of what the
 * move has evicted. */
#define REFAULT_FLOOR_BYTES (4 * MIB)
#define REFAULT_SHARE 0.02

void move_room_clear(MoveRoom *room) {
    hwloc_bitmap_free(room->reachable);
    meminfo_clear(&room->meminfo);
    free(room->memory.items);
}

/* The kernel allocates the new pages under the cpuset of the process that moves them. */
static int find_reachable(MoveRoom *room, char **ret_error) {
    static const char key[] = "Mems_allowed_list:\t";
    _cleanup_free_ char *status = NULL, *nodes = NULL;
    _cleanup_bitmap_ hwloc_bitmap_t allowed = NULL;
    char *rest = NULL, *list;

    if (read_attribute_at(room->root_fd, "proc/self/status", &status) >= 0)
        rest = strstr(status, key);
    list = rest ? strsep(&rest, "\n") + strlen(key) : NULL;

    /* A kernel without cpusets has no such line. */
    if (!list || bitmap_parse(list, &allowed) < 0)
        allowed = bitmap_dup(room->nodes);
    if (hwloc_bitmap_intersects(allowed, room->nodes)) {
        room->reachable = bitmap_intersection(allowed, room->nodes);
        return 0;
    }

    nodes = bitmap_format(room->nodes);
    return error_set(ret_error, -EACCES,
                     "huddled cannot move pages to node %s, because its own cpuset allows only node %s; run it as "
                     "huddled.service with Slice=-.slice and without AllowedMemoryNodes=",
                     nodes, list);
}

/* Gives the count for the whole host, since a page that was evicted from one node may be read back into any. */
static int read_refaults(int root_fd, uint64_t *ret_pages) {
    _cleanup_free_ char *text = NULL;
    int r = read_attribute_at(root_fd, "proc/vmstat", &text);

    return r < 0 ? r : keyed_value(text, "workingset_refault_file", ret_pages);
}

/* Refaults are not held against a move that has so far taken only free memory. */
static int check_refaults(MoveRoom *room, uint64_t evicting_bytes, char **ret_error) {
    uint64_t pages = 0, bytes;
    int r;

    if (evicting_bytes == 0)
        return 0;

    r = read_refaults(room->root_fd, &pages);
    if (r < 0)
        return error_set(ret_error, r,
                         "the page move stopped short of evicting page cache, because refaults cannot be read from "
                         "/proc/vmstat: %m");
    if (room->evicted_bytes == 0)
        room->refaults_pages = pages;

    bytes = less_or_zero(pages, room->refaults_pages) * (uint64_t) sysconf(_SC_PAGESIZE);
    if (bytes > REFAULT_FLOOR_BYTES && (double) bytes > REFAULT_SHARE * (double) room->evicted_bytes)
        return error_set(
            ret_error, -EBUSY,
            "the page move stopped after %s, because it was evicting page cache and %s of that had to be read again",
            format_bytes(room->moved_bytes).text, format_bytes(bytes).text);

    room->evicted_bytes += evicting_bytes;
    return 0;
}

static int read_nodes(MoveRoom *room, char **ret_error) {
    uint64_t now_usec = clock_usec(CLOCK_MONOTONIC);
    int r;

    if (now_usec - room->looked_up_usec >= USEC_PER_SEC) {
        meminfo_clear(&room->meminfo);
        room->looked_up_usec = now_usec;
    }
    r = meminfo_read(&room->meminfo, room->root_fd, room->reachable, &room->memory);
    return r < 0 ? error_set(ret_error, r,
                             "the page move stopped, because the free memory of its nodes cannot be read: %m")
                 : 0;
}

/* Prefers a node with enough free memory to one that would have to evict page cache. NULL if no node has room. */
static const NodeMemory *next_node(MoveRoom *room, uint64_t bytes) {
    const NodeMemory *over_cache = NULL;

    for (size_t i = 0; i < room->memory.n; i++) {
        const NodeMemory *node = &room->memory.items[room->turn++ % room->memory.n];

        if (node->free_bytes >= bytes)
            return node;
        if (node->available_bytes >= bytes && (!over_cache || node->available_bytes > over_cache->available_bytes))
            over_cache = node;
    }
    return over_cache;
}

int move_room_choose(MoveRoom *room, uint64_t bytes, char **ret_error) {
    const NodeMemory *node;
    NodeMemory all;
    int r;

    if (bytes > less_or_zero(room->max_bytes, room->moved_bytes))
        return error_set(ret_error, -EDQUOT,
                         "the page move stopped after %s, because MemoryMoveMax= leaves only %s for it; raise that "
                         "setting to move the rest",
                         format_bytes(room->moved_bytes).text, format_bytes(room->max_bytes).text);

    r = room->reachable ? 0 : find_reachable(room, ret_error);
    if (r >= 0)
        r = read_nodes(room, ret_error);
    if (r < 0)
        return r;

    all = memory_of_nodes(&room->memory, room->reachable);
    node = next_node(room, bytes);
    if (!node || (double) less_or_zero(all.available_bytes, bytes) < MEMORY_ROOM_TO_MOVE * (double) all.total_bytes)
        return error_set(
            ret_error, -ENOSPC,
            "the page move stopped after %s, because only %s of the %s of its nodes is free or idle page cache",
            format_bytes(room->moved_bytes).text, format_bytes(all.available_bytes).text,
            format_bytes(all.total_bytes).text);

    r = check_refaults(room, less_or_zero(bytes, node->free_bytes), ret_error);
    return r < 0 ? r : (int) node->node;
}
