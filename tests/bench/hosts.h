/* Seeded hosts with mixed workloads, as scenario files. docs/simulator.md gives the mix. */
#pragma once

#include "sim/scenario.h"

/* The caller frees the text. With 0 for `n_workloads` the seed picks from 3 to 12. */
char *host_generate(uint64_t seed, unsigned n_workloads);

/* The same, parsed. */
Scenario *host_scenario(uint64_t seed, unsigned n_workloads);

/* Whether its load only drifts: no phases, bursts or recurring jobs. */
static inline bool host_is_steady(uint64_t seed) {
    return seed % 2 == 0;
}
