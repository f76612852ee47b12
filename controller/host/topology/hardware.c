#include <fcntl.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "base/log.h"
#include "base/text.h"
#include "host/topology/hardware.h"
#include "host/topology/machine.h"

static const char *const files[HARDWARE_N_FILES] = {
    "sys/devices/system/cpu/online",
    "sys/devices/system/cpu/isolated",
    "sys/devices/system/node/online",
    "sys/devices/system/node/has_memory",
};

static uint64_t read_signature(Hardware *h) {
    uint64_t hash = HASH_SEED;

    for (size_t i = 0; i < HARDWARE_N_FILES; i++) {
        Attribute t;

        if (h->fds[i] < 0)
            h->fds[i] = openat(h->root_fd, files[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (read_short(h->fds[i], &t) < 0)
            closep(&h->fds[i]);
        hash = hash_text(hash_text(hash, files[i]), t.text);
    }
    return hash;
}

static void topology_load_clear(TopologyLoad *load) {
    topology_freep(&load->topology);
    free(load->error);
    *load = (TopologyLoad){ 0 };
}

void hardware_open(Hardware *h, sd_event *event, const char *root, int root_fd) {
    *h = (Hardware){ .event = event, .root = root, .root_fd = root_fd, .fds = { -1, -1, -1, -1 } };

    /* The signature is taken first, so that a change during the load is noticed at the next refresh. */
    h->current.signature = read_signature(h);
    (void) machine_load(root, &h->current.topology, &h->current.error);
}

void hardware_close(Hardware *h) {
    if (!h->root)
        return;

    worker_free(h->worker);
    ARRAY_FOREACH(fd, h->fds)
        closep(fd);
    topology_load_clear(&h->current);
    topology_load_clear(&h->next);
    *h = (Hardware){ 0 };
}

static int load_run(void *userdata) {
    Hardware *h = userdata;

    return machine_load(h->root, &h->next.topology, &h->next.error);
}

static void load_finish(void *userdata, _unused_ int result) {
    Hardware *h = userdata;

    h->loading = false;
    h->loaded = true;
}

static void start_load(Hardware *h, uint64_t signature) {
    int r = h->worker ? 0 : worker_new(h->event, "topology", &h->worker);

    if (r < 0) {
        log_debug("Cannot start the thread that loads the topology, and will try again: %s", strerror(-r));
        return;
    }

    h->next.signature = signature;
    h->loading = true;
    worker_submit(h->worker, load_run, load_finish, h);
}

bool hardware_refresh(Hardware *h) {
    bool replaced = h->loaded && (h->next.topology || h->current.topology);
    uint64_t signature;

    if (h->loading)
        return false;

    if (h->loaded) {
        topology_load_clear(&h->current);
        h->current = h->next;
        h->next = (TopologyLoad){ 0 };
        h->loaded = false;
    }

    signature = read_signature(h);
    if (!h->current.topology || signature != h->current.signature)
        start_load(h, signature);
    return replaced;
}

uint64_t hardware_suspended_usec(void) {
    uint64_t awake_usec = clock_usec(CLOCK_MONOTONIC), all_usec = clock_usec(CLOCK_BOOTTIME);

    return all_usec - MIN(awake_usec, all_usec);
}
