/* This machine's CPUs and nodes, as they come and go. */
#pragma once

#include "policies/topology.h"

/* A zeroed one has loaded nothing. */
typedef struct Hardware {
    Topology *topology; /* NULL with `error` */
    char *error;
    uint64_t signature;
} Hardware;

void hardware_clear(Hardware *h);

/* Loads the topology again if CPUs or nodes have changed, and returns whether it was replaced. Cheap otherwise. */
bool hardware_refresh(Hardware *h, const char *root, int root_fd);

/* How long the machine has been suspended since it booted, give or take a scheduling delay. */
uint64_t hardware_asleep_usec(void);
