/* This machine's CPUs and nodes, as they come and go. */
#pragma once

#include "base/worker.h"
#include "policies/topology.h"

#define HARDWARE_N_FILES 4

/* What one attempt to load the topology gave. */
typedef struct TopologyLoad {
    Topology *topology; /* NULL if the attempt failed */
    char *error;        /* why it failed, as a clause */
    uint64_t signature; /* a hash of the lists of CPUs and nodes, as they were just before */
} TopologyLoad;

/* Must stay at one address between hardware_open() and hardware_close(). */
typedef struct Hardware {
    TopologyLoad current;

    sd_event *event;
    const char *root;
    int root_fd;
    int fds[HARDWARE_N_FILES]; /* of those lists, which are read every interval */
    Worker *worker;            /* started by the first change */
    TopologyLoad next;         /* the worker's while `loading` is set */
    bool loading, loaded;      /* the worker is filling `next`; it has done so */
} Hardware;

/* Loads the topology on the calling thread. `root` and `root_fd` are borrowed. */
void hardware_open(Hardware *h, sd_event *event, const char *root, int root_fd);

/* Does nothing to a zeroed Hardware. */
void hardware_close(Hardware *h);

/* Has a worker load the topology again if CPUs or nodes have changed. A later call takes the result in, and returns
 * true if that replaced `current`. */
bool hardware_refresh(Hardware *h);

/* How long the machine has been suspended since it booted, give or take a scheduling delay. */
uint64_t hardware_suspended_usec(void);
