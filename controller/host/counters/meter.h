/* Decides whose events are counted, and by which means: shared counters where the kernel allows them, else the
 * cgroup's own. When either runs short, cgroups take turns. */
#pragma once

#include "base/vector.h"
#include "host/counters/counters.h"
#include "host/counters/shared-counters.h"

typedef struct Meter Meter;

/* What all meters share. The owner fills in the first five fields, and calls metering_reset() before changing them. */
typedef struct Metering {
    const Pmu *pmu;
    hwloc_const_bitmap_t cpus; /* where to count; NULL for nowhere */
    bool may_share;            /* the configuration allows shared counters */
    uint64_t interval_usec;    /* IntervalSec= */
    size_t fd_budget;          /* how many descriptors all counters together may take */

    VECTOR(Meter *) open;
    size_t n_fds, n_running;  /* descriptors in use; open meters that are not paused */
    uint64_t round, now_usec; /* the number of this round, and its time on CLOCK_MONOTONIC */
    size_t n_opened;          /* events opened in this round */
    uint64_t longest_wait;    /* the earliest Meter.waiting_since of the meters refused in the last round, or 0 */
    uint64_t longest_next;    /* the same for this round so far */

    SharedCounters *shared; /* NULL unless they are in use */
    char *shared_problem;   /* why they are not in use, as a clause */
    uint64_t shared_opened_usec, shared_used_usec, shared_retry_usec;
    bool shared_in_doubt; /* a busy cgroup went uncounted, so a CPU may have lost its events */

    OtherWork rest;             /* in the interval before this round; zero without shared counters */
    bool remote_seen;           /* a remote event has been counted */
    double silent_instructions; /* counted while none has */
} Metering;

/* The counting of one cgroup. A zeroed Meter is closed. An open one must stay at its address. */
struct Meter {
    Counters *counters;     /* the cgroup's own, or NULL */
    SharedRow share;        /* its row in the shared counters, if it has one */
    size_t n_fds;           /* descriptors that `counters` takes */
    bool running;           /* open and not paused */
    uint64_t waiting_since; /* the round in which it was first refused, or 0 */
    uint64_t retry_usec;    /* after a failure to open, the earliest time to try again */
    const char *problem;    /* why the last reading lacks events, as a clause; or NULL */
    int error;              /* the negative errno with which opening failed, or 0 */
};

void metering_next_round(Metering *all, uint64_t now_usec);

/* Closes everything. What is still wanted opens again by itself. */
void metering_reset(Metering *all);

/* What the counters really show. That is the Pmu's signal, less the remote events if those have stayed at zero for so
 * long that they cannot be working. */
Signal metering_signal(const Metering *all);

/* {method, descriptors, running, problem, remote_silent} */
json_t *metering_json(const Metering *all);

static inline bool meter_is_open(const Meter *m) {
    return m->counters || m->share.row > 0;
}

/* Whether a meter may be opened on the mere chance that its cgroup is busy. */
bool metering_has_spare_capacity(const Metering *all);

/* Has the coming interval counted, if it can be. `cgroup` is relative to `root_fd`. */
void meter_run(Metering *all, Meter *m, int root_fd, const char *cgroup, uint64_t cgroup_id);

/* Leaves the coming interval uncounted. The meter remains open, unless another is waiting for a turn. */
void meter_pause(Metering *all, Meter *m);

void meter_close(Metering *all, Meter *m);

/* Fills in the events of a sample whose other figures are known. Call this once a round, before the three functions
 * above. */
void meter_read(Metering *all, Meter *m, Sample *sample);

/* Why the last reading lacks events, as a clause that the caller frees; or NULL. */
char *meter_problem(const Meter *m);
