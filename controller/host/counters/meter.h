/* Decides whose events are counted, and by which means: shared counters where the kernel allows them, else the
 * cgroup's own. When either runs short, cgroups take turns. */
#pragma once

#include "base/vector.h"
#include "host/counters/counters.h"
#include "host/counters/shared-counters.h"

typedef struct Meter Meter;

/* What all meters share. Its owner fills in the first part, and calls metering_reset() before changing it. */
typedef struct Metering {
    const Pmu *pmu;
    hwloc_const_bitmap_t cpus; /* where to count; NULL for nowhere */
    bool may_share;
    uint64_t interval_usec;
    size_t fd_budget;

    VECTOR(Meter *) open;
    size_t n_fds, n_running;
    uint64_t round, now_usec;
    size_t n_opened;                     /* events, in this round */
    uint64_t longest_wait, longest_next; /* the round since which a meter has been refused, or 0; so far in this one */

    SharedCounters *shared;
    char *shared_problem; /* why they are not in use, as a clause */
    uint64_t shared_opened_usec, shared_used_usec, shared_retry_usec;
    bool shared_in_doubt;
} Metering;

/* A zeroed one is closed. It must not move while it is open. */
struct Meter {
    Counters *counters;
    SharedRow share;
    size_t n_fds;
    bool running;
    uint64_t waiting_since, retry_usec;
    const char *problem; /* why the last reading lacks events, as a clause; or NULL */
    int error;           /* of opening it, which completes the clause */
};

void metering_next_round(Metering *all, uint64_t now_usec);

/* Closes everything. What is still wanted opens again by itself. */
void metering_reset(Metering *all);

/* {method, descriptors, problem} */
json_t *metering_json(const Metering *all);

static inline bool meter_is_open(const Meter *m) {
    return m->counters || m->share.row > 0;
}

/* Whether a meter may be opened on the mere chance that its cgroup is busy. */
bool metering_has_spare_capacity(const Metering *all);

/* Has the coming interval counted, if it can be. `cgroup` is relative to `root_fd`. */
void meter_run(Metering *all, Meter *m, int root_fd, const char *cgroup, uint64_t cgroup_id);

/* Has it go uncounted. The meter stays open, unless another waits for its place. */
void meter_pause(Metering *all, Meter *m);

void meter_close(Metering *all, Meter *m);

/* Fills in the events of a sample whose other figures are known. Call it once a round, before the three above. */
void meter_read(Metering *all, Meter *m, Sample *sample);

/* The caller frees it. */
char *meter_problem(const Meter *m);
