/* Reads what one cgroup did, interval by interval. */
#pragma once

#include "engine/host.h"
#include "host/counters/meter.h"
#include "host/load/progress-reader.h"
#include "host/load/quota.h"

/* What all samplers share. The owner fills in the first part and keeps that up to date. */
typedef struct Sampling {
    int root_fd, cgroup_fd; /* the root directory and the cgroup mount */
    Metering metering;
    uint64_t interval_usec;       /* between this round and the last, as planned */
    uint64_t n_suspends;          /* readings from either side of a suspend are not compared */
    size_t file_budget;           /* how many files the samplers may keep open between them */
    ProgressFetch fetch_progress; /* NULL for progress_fetch() */

    /* Only the samplers use these. */
    size_t n_samplers, n_made, n_files; /* samplers at present; samplers ever made; open files */
    uint64_t last_round_usec;           /* when the round before this one began */
    QuotaCache quota_cache;
} Sampling;

/* Starts a round of sampler_read(). */
void sampling_next_round(Sampling *all, uint64_t now_usec);

typedef struct Sampler Sampler;

/* Opens nothing yet. Both arguments must outlive the sampler. */
Sampler *sampler_new(Sampling *all, const Target *target);
void sampler_free(Sampler *s);
DEFINE_CLEANUP(Sampler *, sampler_free)

/* Every figure is unknown if the cgroup is gone or has another id. A ProgressFile= is read in the background, shortly
 * before the next round is due. */
Sample sampler_read(Sampler *s, const Settings *settings, SampleRequest request, uint64_t now_usec);

/* For how many rounds, starting with this one, sampler_read() would only repeat its last sample, unless the request is
 * `close` or `confined`. It need not be called in those. */
unsigned sampler_dormant_rounds(const Sampler *s);

/* CPU use and throttling since the last call, if that had the `look` before this one. With `waiting` in both calls, the
 * pressure too. */
Sample sampler_read_briefly(Sampler *s, uint64_t look, bool waiting, uint64_t now_usec);

/* Why the last sample lacks events, progress or latency, as a clause; or NULL. The caller frees the first. */
char *sampler_counters_problem(const Sampler *s);
const char *sampler_progress_problem(const Sampler *s);
const char *sampler_latency_problem(const Sampler *s);
