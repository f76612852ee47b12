/* Reads what one cgroup did, interval by interval. */
#pragma once

#include "engine/operation.h"
#include "host/pmu.h"

/* What all samplers share. Its owner fills it in and keeps it up to date. */
typedef struct Sampling {
    int root_fd, cgroup_fd;
    const Pmu *pmu;
    hwloc_const_bitmap_t cpus; /* where to count; NULL for nowhere */
    uint64_t interval_usec;
    uint64_t era;     /* grows with a suspend: readings from different eras are not compared */
    size_t fd_budget; /* how many descriptors the samplers may keep open between them */

    /* The samplers' own */
    size_t n_file_fds, n_counter_fds;
    size_t n_opened; /* in this round */
    char *parent;    /* the cgroup whose limit was last looked up in this round */
    double parent_limit;
} Sampling;

/* Starts a round of sampler_read(), and frees what the last one left. */
void sampling_next_round(Sampling *all);

typedef struct Sampler Sampler;

/* Opens nothing yet. Both arguments must outlive it. */
Sampler *sampler_new(Sampling *all, const Target *target);
void sampler_free(Sampler *s);
DEFINE_CLEANUP(Sampler *, sampler_free)

/* All unknown if the cgroup is gone or has another id. */
Sample sampler_read(Sampler *s, const Settings *settings, uint64_t now_usec);

/* For when Sampling.pmu or .cpus change. The next read opens them again. */
void sampler_close_counters(Sampler *s);

/* Whether the cgroup's cpuset files, effective ones included, differ from the last call. True for the first. */
bool sampler_cpuset_changed(Sampler *s);

/* Why the last sample lacks events or progress, as a clause; or NULL. */
const char *sampler_counters_problem(const Sampler *s);
const char *sampler_progress_problem(const Sampler *s);
