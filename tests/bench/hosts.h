/* Seeded hosts with mixed workloads, as scenario files. docs/simulator.md gives the mix. */
#pragma once

#include "sim/scenario.h"

/* A seed gives the same machine and workloads in every set. Each set adds to the one before. */
typedef enum HostSet {
    HOSTS_STANDARD,
    HOSTS_LASTING, /* noise that lasts */
    HOSTS_HARD,    /* cycles, slow progress files, and neighbours that evict each other's cache lines */
    N_HOST_SETS,
} HostSet;

/* The caller frees the text. With 0 for `n_workloads` the seed picks from 3 to 12. */
char *host_generate(HostSet set, uint64_t seed, unsigned n_workloads);

/* The same, parsed. */
Scenario *host_scenario(HostSet set, uint64_t seed, unsigned n_workloads);

/* Whether its load only drifts: no phases, bursts or recurring jobs. */
static inline bool host_is_steady(uint64_t seed) {
    return seed % 2 == 0;
}
