#include "host/topology/hardware.h"
#include "base/clock.h"
#include "base/fileio.h"
#include "base/text.h"
#include "host/topology/machine.h"

static uint64_t read_signature(int root_fd) {
    static const char *const files[] = {
        "sys/devices/system/cpu/online",
        "sys/devices/system/cpu/isolated",
        "sys/devices/system/node/online",
        "sys/devices/system/node/has_memory",
    };
    uint64_t hash = HASH_SEED;

    ARRAY_FOREACH(file, files) {
        Attribute t;

        (void) read_short_at(root_fd, *file, &t);
        hash = hash_text(hash_text(hash, *file), t.text);
    }
    return hash;
}

void hardware_clear(Hardware *h) {
    topology_freep(&h->topology);
    free(h->error);
    *h = (Hardware){ 0 };
}

bool hardware_refresh(Hardware *h, const char *root, int root_fd) {
    /* Taken first, so that a change during the load is seen next time. */
    uint64_t signature = read_signature(root_fd);
    bool had_topology = h->topology;

    if (had_topology && signature == h->signature)
        return false;

    hardware_clear(h);
    h->signature = signature;
    return machine_load(root, &h->topology, &h->error) >= 0 || had_topology;
}

uint64_t hardware_asleep_usec(void) {
    uint64_t awake_usec = clock_usec(CLOCK_MONOTONIC), all_usec = clock_usec(CLOCK_BOOTTIME);

    return all_usec - MIN(awake_usec, all_usec);
}
