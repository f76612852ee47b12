/* What a group did during one interval. A figure that could not be read is NaN, never zero. */
#pragma once

#include "policies/settings.h"

typedef enum Event {
    EVENT_INSTRUCTIONS,
    EVENT_CYCLES,
    EVENT_REMOTE_RFO,  /* a write found its cache line modified beyond Signal.boundary, or a proxy for that */
    EVENT_REMOTE_READ, /* the same for a read */
    EVENT_LOCAL,       /* a read or write found its line modified by another core within the boundary */
    N_EVENTS,
} Event;

/* What this host's counters can measure. All groups share one event set. */
typedef struct Signal {
    bool counted[N_EVENTS]; /* which events have a counter */
    DomainKind boundary;    /* what the remote events cross: DOMAIN_SOCKET, or DOMAIN_L3 on EPYC */
    bool follows_memory;    /* transfers pass the line's home node, so a gain may need the pages moved too */
    bool needs_remote_home; /* a transfer is counted only if the line's home node is not the receiver's */
    double event_cycles;    /* the cost of one remote event, in CPU cycles */
} Signal;

typedef struct Sample {
    uint64_t span_usec;      /* the length of the interval; 0 without an earlier reading */
    double cpus;             /* CPU time over wall time */
    double pressure;         /* the share of the span in which a task waited for a CPU; includes throttling */
    double throttled;        /* the part of `pressure` that a cpu.max explains */
    double cpu_limit;        /* the lowest cpu.max on the way to the root, in CPUs; INFINITY if none */
    double events[N_EVENTS]; /* per second, scaled for multiplexing */
    double progress;         /* ProgressFile= or ProgressMetric=, per second */
    /* `progress` is the rate between the source's last two updates: the time between those, and since the first. Both
     * are 0 if the rate is that of this very interval. */
    uint64_t progress_period_usec, progress_lag_usec;
    double latency;            /* the 99th percentile of LatencyMetric= between its last two updates, in its own unit */
    uint64_t latency_lag_usec; /* the time since the first of those */
    bool populated;            /* the cgroup holds a process */
    bool frozen;               /* by the cgroup freezer */
    bool carried;              /* the events are extrapolated by CPU use from the last interval that was counted */
} Sample;

/* Events per 1,000 instructions. */
typedef struct Rates {
    double rfo_pki;     /* remote reads for ownership (RFOs), that is, writes alone */
    double remote_pki;  /* writes, and reads under CountReads=; compared with ConsolidateAbove= */
    double sharing_pki; /* remote_pki plus local transfers; compared with ReleaseBelow= */
} Rates;

/* A sample in which every figure is unknown. */
Sample sample_unknown(void);

/* Adds a member's sample to that of its group. `progress` is not summed, because members may count different things. */
void sample_add(Sample *total, const Sample *part);

/* These copy what one member reports of itself to the sample of its group. */
void sample_take_progress(Sample *total, const Sample *part);
void sample_take_latency(Sample *total, const Sample *part);

Rates sample_rates(const Sample *s, const Signal *signal, bool count_reads);

/* The share of the span in which a task waited for a CPU for a reason other than cpu.max. NaN if unknown. */
double sample_waiting(const Sample *s);

/* The logarithm of the instructions per CPU second. NaN unless they were counted in this very interval. */
double sample_speed(const Sample *s);

/* An estimate of the share of the group's cycles that go to remote transfers. */
double sample_cycles_lost(const Sample *s, const Signal *signal, bool count_reads);

/* Whether the progress comes from a source that is updated less often than once in a period of a trial. */
static inline bool sample_progress_is_slow(const Sample *s) {
    return s->progress_period_usec > s->span_usec + 4 * USEC_PER_SEC;
}

/* Whether the counters show traffic between domains at all. */
static inline bool signal_sees_remote(const Signal *signal) {
    return signal->counted[EVENT_REMOTE_RFO] || signal->counted[EVENT_REMOTE_READ];
}
