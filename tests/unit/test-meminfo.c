/* What counts as a node's free and available memory. */
#include <fcntl.h>

#include "base/fileio.h"
#include "host/memory/meminfo.h"
#include "tests/unit/fixture-host.h"

#define NODE7 "sys/devices/system/node/node7/"
#define SIZES "Node 7 MemTotal: 8388608 kB\nNode 7 MemFree: 1048576 kB\nNode 7 Inactive(file): 2097152 kB\n"
#define ZONE(node, name, high, managed)                                                                      \
    "Node " #node ", zone  " name "\n  pages free 5\n        high     " #high "\n        managed  " #managed \
    "\n  pagesets\n    cpu: 0\n              high:  999\n"

static NodeMemory read_node7(Meminfo *m, const char *root) {
    _cleanup_close_ int root_fd = open(root, O_PATH | O_CLOEXEC);
    _cleanup_bitmap_ hwloc_bitmap_t nodes = test_bitmap("7");
    HostMemory memory = { 0 };
    NodeMemory node;

    assert_int_equal(meminfo_read(m, root_fd, nodes, &memory), 0);
    assert_int_equal(memory.n, 1);
    node = memory.items[0];
    free(memory.items);
    return node;
}

static NodeMemory read_after_settings_changed(Meminfo *m, const char *root) {
    NodeMemory node;

    for (unsigned i = 0; i < MEMINFO_SETTINGS_EVERY; i++) {
        m->pools_known = false;
        node = read_node7(m, root);
    }
    return node;
}

static void test_available(_unused_ void **state) {
    static const struct {
        const char *path, *text;
        uint64_t available_mib;
    } cases[] = {
        { NODE7 "meminfo", SIZES "Node 7 Active(file): 999999 kB\nNode 7 SReclaimable: 999999 kB\n", 3072 },
        { NODE7 "meminfo", SIZES "Node 7 Dirty: 1024 kB\nNode 7 Writeback: 2048 kB\nNode 7 Mapped: 4096 kB\n", 3065 },
        { NODE7 "meminfo", SIZES "Node 7 Mapped: 4194304 kB\n", 1024 },
        { "sys/fs/cgroup/db.slice/memory.min", "104857600\n", 2972 },
        { "sys/fs/cgroup/db.slice/memory.low", "max\n", 2560 },
        { "sys/kernel/mm/lru_gen/enabled", "0x0007\n", 1024 },
        { "sys/kernel/mm/lru_gen/enabled", "0x0006\n", 3072 },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_(scratch_removep) char *root = fixture_machine();
        _cleanup_(meminfo_clear) Meminfo m = { 0 };
        NodeMemory node;

        scratch_put(root, NODE7 "meminfo", SIZES);
        scratch_put(root, "sys/fs/cgroup/db.slice/memory.current", "536870912\n");
        scratch_put(root, c->path, c->text);
        node = read_node7(&m, root);
        assert_int_equal(node.free_bytes, GIB);
        assert_int_equal(node.available_bytes, c->available_mib * MIB);
    }
}

static void test_too_many_cgroups_to_read(_unused_ void **state) {
    _cleanup_(scratch_removep) char *root = fixture_machine();
    _cleanup_(meminfo_clear) Meminfo m = { 0 };

    scratch_put(root, NODE7 "meminfo", SIZES);
    assert_int_equal(read_node7(&m, root).available_bytes, 3 * GIB);
    for (int i = 0; i < 100; i++) {
        _cleanup_free_ char *path = xasprintf("sys/fs/cgroup/%d", i);

        scratch_put(root, path, NULL);
    }
    assert_int_equal(read_node7(&m, root).available_bytes, 3 * GIB);
    assert_int_equal(read_after_settings_changed(&m, root).available_bytes, GIB);
}

static void test_zones(_unused_ void **state) {
    static const struct {
        const char *zoneinfo, *has_normal_memory;
        uint64_t reserved_pages;
        bool movable;
    } cases[] = {
        { ZONE(4, "Movable", 50, 900) ZONE(7, "Normal", 100, 900) ZONE(7, "Movable", 32, 0), "4,7\n", 100, false },
        { ZONE(7, "Normal", 100, 900) ZONE(7, "Movable", 32, 900), "4,7\n", 132, true },
        { "", "4\n", 0, true },
    };
    _cleanup_(scratch_removep) char *root = fixture_machine();
    _cleanup_(meminfo_clear) Meminfo m = { 0 };

    scratch_put(root, NODE7 "meminfo", SIZES);
    ARRAY_FOREACH(c, cases) {
        _cleanup_free_ char *sysctl = xasprintf("%td\n", c - cases);
        uint64_t reserved_bytes = c->reserved_pages * (uint64_t) sysconf(_SC_PAGESIZE);
        NodeMemory node;

        scratch_put(root, "proc/sys/vm/min_free_kbytes", sysctl);
        scratch_put(root, "proc/zoneinfo", c->zoneinfo);
        scratch_put(root, "sys/devices/system/node/has_normal_memory", c->has_normal_memory);
        node = read_after_settings_changed(&m, root);
        assert_int_equal(node.free_bytes, GIB - reserved_bytes);
        assert_int_equal(node.available_bytes, 3 * GIB - reserved_bytes);
        assert_int_equal(node.movable, c->movable);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_available),
        cmocka_unit_test(test_too_many_cgroups_to_read),
        cmocka_unit_test(test_zones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
