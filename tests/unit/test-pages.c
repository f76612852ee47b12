/* Page moves, against a model of the kernel that stands in for syscall(). One process has two mappings on node 4, which
 * meet in the middle of a transparent huge page, and is moved to node 7. Sizes are in huge pages. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/syscall.h>

#include "base/fileio.h"
#include "host/cgroup/cpuset.h"
#include "host/operations/perform.h"
#include "tests/unit/fixture-host.h"

#define HUGE_PAGES 512 /* base pages in a huge one */
#define SIZE 32
#define PAGES ((size_t) SIZE * HUGE_PAGES)
#define SPLIT (PAGES / 2 + HUGE_PAGES / 2) /* the first page of the second mapping */
#define NODE_SIZE 1000
#define BASE ((uintptr_t) 1 << 30)

typedef struct Case {
    const char *name;
    unsigned free, idle_cache; /* on node 7 */
    unsigned max;              /* 0 for no limit */
    unsigned hidden;           /* so many at the start are not seen by move_pages() */
    bool refaults;             /* what is evicted is read again at once */
    const char *policies[2];   /* NULL for the default */
    const char *own_nodes;     /* NULL for all */

    int result;
    unsigned moved;
    const char *error;
} Case;

static struct {
    Case c;
    const char *root;
    uint64_t page_bytes, refaults_pages;
    bool moved[SIZE];
} kernel;

static void put(const char *path, char *text) {
    scratch_put(kernel.root, path, text);
    free(text);
}

static char *describe_mapping(size_t first, size_t end, const char *policy) {
    size_t moved = 0;

    for (size_t page = first; page < end; page++)
        moved += kernel.moved[page / HUGE_PAGES];
    return xasprintf("%" PRIx64 " %s N4=%zu N7=%zu kernelpagesize_kB=%" PRIu64 "\n", BASE + first * kernel.page_bytes,
                     policy ? policy : "default", end - first - moved, moved, kernel.page_bytes / KIB);
}

static void publish(void) {
    _cleanup_free_ char *first = describe_mapping(0, SPLIT, kernel.c.policies[0]);
    _cleanup_free_ char *second = describe_mapping(SPLIT, PAGES, kernel.c.policies[1]);
    uint64_t kib = HUGE_PAGES * kernel.page_bytes / KIB;

    put("proc/99999999/numa_maps", xasprintf("%s%s", first, second));
    put("proc/vmstat", xasprintf("workingset_refault_file %" PRIu64 "\n", kernel.refaults_pages));
    put("sys/devices/system/node/node7/meminfo",
        xasprintf("Node 7 MemTotal: %" PRIu64 " kB\nNode 7 MemFree: %" PRIu64 " kB\nNode 7 Inactive(file): %" PRIu64
                  " kB\n",
                  NODE_SIZE * kib, kernel.c.free * kib, kernel.c.idle_cache * kib));
}

static void move_huge_page(size_t index) {
    if (kernel.moved[index])
        return;
    kernel.moved[index] = true;
    kernel.refaults_pages += kernel.c.refaults ? HUGE_PAGES : 0;
    if (kernel.c.free > 0)
        kernel.c.free--;
    else
        kernel.c.idle_cache--;
}

static void model_move_pages(size_t n, const uintptr_t *pages, const int *nodes, int *status) {
    for (size_t i = 0; i < n; i++) {
        size_t index = (pages[i] - BASE) / kernel.page_bytes / HUGE_PAGES;

        status[i] = -ENOENT;
        if (index >= SIZE || index < kernel.c.hidden)
            continue;
        if (nodes) {
            assert_int_equal(nodes[i], 7);
            move_huge_page(index);
        }
        status[i] = kernel.moved[index] ? 7 : 4;
    }
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's name is reserved. */
long syscall(long number, ...) {
    va_list args;

    va_start(args, number);
    assert_int_equal(va_arg(args, pid_t), 99999999);
    size_t n = va_arg(args, size_t);
    const void *second = va_arg(args, void *), *third = va_arg(args, void *);

    if (number == SYS_move_pages)
        model_move_pages(n, second, third, va_arg(args, int *));
    else {
        assert_int_equal(number, SYS_migrate_pages);
        assert_int_equal(*(const unsigned long *) second, 1 << 4);
        assert_int_equal(*(const unsigned long *) third, 1 << 7);
        for (size_t i = 0; i < SIZE; i++)
            move_huge_page(i);
    }
    va_end(args);
    publish();
    return 0;
}

static void run_case(const Case *c) {
    _cleanup_(scratch_removep) char *root = fixture_machine();
    _cleanup_close_ int root_fd = open(root, O_PATH | O_CLOEXEC);
    _cleanup_(operation_freep) Operation *op = NULL;
    uint64_t page_bytes = (uint64_t) sysconf(_SC_PAGESIZE), split = BASE + SPLIT * page_bytes;
    char cgroup[] = "/a";
    unsigned moved = 0;

    print_message("%s\n", c->name);
    kernel = (typeof(kernel)){ .c = *c, .root = root, .page_bytes = page_bytes };
    publish();
    put("proc/99999999/maps", xasprintf("%" PRIxPTR "-%" PRIx64 " rw-p\n%" PRIx64 "-%" PRIx64 " r--p\n", BASE, split,
                                        split, BASE + PAGES * page_bytes));
    put("proc/self/status", xasprintf("Mems_allowed_list:\t%s\nother:\t1\n", c->own_nodes ? c->own_nodes : "4,7"));
    fixture_cgroup_put(root, "/a/below", "cgroup.procs", "99999999\n");

    op = operation_new(OPERATION_MOVE_PAGES, &(Target){ .cgroup = cgroup, .id = cpuset_cgroup_id(root_fd, cgroup) });
    op->value = test_bitmap("7");
    if (c->max > 0)
        op->max_bytes = c->max * page_bytes * HUGE_PAGES;
    assert_int_equal(perform_move_pages(&(Lane){ .root_fd = root_fd }, op), c->result);

    ARRAY_FOREACH(page, kernel.moved)
        moved += *page;
    assert_int_equal(moved, c->moved);
    assert_int_equal(op->moved_bytes, moved * page_bytes * HUGE_PAGES);
    if (c->error)
        assert_contains(op->error, c->error);
    else
        assert_null(op->error);
}

static void test_moves(_unused_ void **state) {
    static const Case cases[] = {
        { "all fits exactly", .free = 132, .max = SIZE, .moved = SIZE },
        { "the limit", .free = 500, .max = 11, .result = -EDQUOT, .moved = 10, .error = "MemoryMoveMax=" },
        { "a tenth stays available", .free = 110, .result = -ENOSPC, .moved = 10, .error = "idle page cache" },
        { "over idle cache", .free = 4, .idle_cache = 500, .moved = SIZE },
        { "refaults that are not ours", .free = 500, .refaults = true, .moved = SIZE },
        { "hidden pages", .free = 500, .hidden = 8, .max = SIZE, .moved = SIZE },
        { "hidden pages past the limit", .free = 500, .hidden = 8, .max = 31, .result = -EDQUOT, .moved = 24,
          .error = "MemoryMoveMax=" },
        { "hidden pages without room", .free = 130, .hidden = 8, .result = -ENOSPC, .moved = 24,
          .error = "idle page cache" },
        { "a mapping's policy", .free = 500, .policies = { NULL, "bind:4" }, .moved = 17 },
        { "hidden pages beside a policy", .free = 500, .hidden = 8, .policies = { NULL, "prefer (many):4" },
          .moved = 9 },
        { "a process's policy", .free = 500, .policies = { "interleave:4,7", "interleave:4,7" } },
        { "our own cpuset", .free = 500, .own_nodes = "4", .result = -EACCES, .error = "only node 4; run it" },
    };

    ARRAY_FOREACH(c, cases)
        run_case(c);
}

/* Two batches of two take the free memory. Then the move goes on until more than 4M have been read again. */
static void test_refaults_stop_a_move(_unused_ void **state) {
    run_case(&(Case){ "refaults", .free = 4, .idle_cache = 500, .refaults = true, .result = -EBUSY,
                      .moved = sysconf(_SC_PAGESIZE) == 4096 ? 8 : 6, .error = "read again" });
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_moves),
        cmocka_unit_test(test_refaults_stop_a_move),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
