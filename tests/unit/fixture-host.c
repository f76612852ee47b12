#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tests/unit/fixture-host.h"

static void put(const char *root, char *path, char *text) {
    scratch_put(root, path, text);
    free(path);
    free(text);
}

char *fixture_machine(void) {
    static const unsigned nodes[] = { 4, 7 };
    char *root = scratch_new();

    /* Discovery keeps out of directories that others can write to. */
    (void) umask(022);

    for (unsigned cpu = 0; cpu < 4; cpu++) {
        _cleanup_free_ char *dir = xasprintf("sys/devices/system/cpu/cpu%u/topology", cpu);

        put(root, xasprintf("%s/physical_package_id", dir), xasprintf("%u\n", cpu / 2));
        put(root, xasprintf("%s/core_id", dir), xasprintf("%u\n", cpu % 2));
        put(root, xasprintf("%s/thread_siblings", dir), xasprintf("%x\n", 1U << cpu));
        put(root, xasprintf("%s/core_siblings", dir), xasprintf("%x\n", 3U << (cpu & 2)));
    }
    for (unsigned i = 0; i < ELEMENTSOF(nodes); i++) {
        unsigned n = nodes[i];

        put(root, xasprintf("sys/devices/system/node/node%u/cpumap", n), xasprintf("%x\n", 3U << (2 * i)));
        put(root, xasprintf("sys/devices/system/node/node%u/meminfo", n),
            xasprintf("Node %u MemTotal:  8388608 kB\nNode %u MemFree:  1024 kB\nNode %u Active(file):  2048 kB\n"
                      "Node %u Inactive(file): 4096 kB\nNode %u Shmem:  999999 kB\nNode %u SReclaimable:  8192 kB\n",
                      n, n, n, n, n, n));
    }

    scratch_put(root, "sys/devices/system/cpu/online", "0-3\n");
    scratch_put(root, "sys/devices/system/node/online", "4,7\n");
    scratch_put(root, "sys/devices/system/node/has_cpu", "4,7\n");
    scratch_put(root, "sys/fs/cgroup/cgroup.controllers", "cpuset cpu memory\n");
    scratch_put(root, "proc", NULL);
    return root;
}

char *fixture_cgroup_path(const char *root, const char *cgroup) {
    return xasprintf("%s/sys/fs/cgroup%s", root, cgroup);
}

void fixture_cgroup_put(const char *root, const char *cgroup, const char *file, const char *text) {
    put(root, xasprintf("sys/fs/cgroup%s/%s", cgroup, file), xstrdup(text));
}

void fixture_cgroup(const char *root, const char *cgroup, uint64_t usage_usec) {
    _cleanup_free_ char *stat = xasprintf("usage_usec %" PRIu64 "\nuser_usec 0\n", usage_usec);

    fixture_cgroup_put(root, cgroup, "cpu.stat", stat);
    fixture_cgroup_put(root, cgroup, "cgroup.events", "populated 1\nfrozen 0\n");
}

void fixture_cgroup_remove(const char *root, const char *cgroup) {
    static unsigned n_removed;
    _cleanup_free_ char *from = fixture_cgroup_path(root, cgroup), *to = xasprintf("%s/gone%u", root, n_removed++);

    assert_int_equal(rename(from, to), 0);
}
