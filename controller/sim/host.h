/* Implements the engine's Host interface on the modelled world. This host reports only what a real one could measure.
 * Its operations take time, and tests can make them fail. */
#pragma once

#include "engine/host.h"
#include "host/load/progress.h"
#include "sim/world.h"

/* The engine's clock when the scenario starts. The engine uses a time of zero for "never". */
#define SIM_BOOT_USEC USEC_PER_HOUR

typedef enum FaultKind {
    FAULT_FAIL_BEFORE,  /* the step has no effect and returns an error */
    FAULT_FAIL_AFTER,   /* the step takes effect and still returns an error, as when a reply is lost */
    FAULT_CRASH_BEFORE, /* the daemon dies before the step takes effect */
    FAULT_CRASH_AFTER,  /* the daemon dies just after */
    N_FAULT_KINDS,
} FaultKind;

/* A fault to inject into one step. Steps are operations and saves, and are numbered from 1 across restarts of the
 * daemon. */
typedef struct Fault {
    uint64_t step;
    FaultKind kind;
} Fault;

typedef struct StoredFile {
    char *name, *text;
} StoredFile;

/* An operation that has been submitted and is not done yet. */
typedef struct Pending {
    Operation *op;
    uint64_t due_usec; /* when the operation is next advanced */
    bool begun;        /* a page move has started, and continues with each tick */
} Pending;

/* What the host knows about one workload. */
typedef struct Probe {
    Member member; /* must be first: the engine's Member pointer is cast back to a Probe */
    Leaf leaf;     /* the member's only leaf */
    /* Whether the workload is in Host.members, whether the last SampleRequest had `confined` and `counted`, and whether
     * there is an earlier sample to compare with. */
    bool listed, confined, counted, sampled;
    uint64_t sampled_usec; /* the time of that sample */
    Usage sampled_total;   /* Process.total at that time */
    ProgressReading file;  /* its progress file as last written, under ProgressSec= */
    Progress progress;
    uint64_t look;   /* SimHost.looks at the last brief sample */
    unsigned moves;  /* how often the engine has changed the CPUs of running tasks, other than for spilling */
    unsigned spills; /* how often it has widened them for that */
} Probe;

typedef struct SimHost {
    Host host; /* must be first: the engine's Host pointer is cast back to a SimHost */
    World *world;
    uint64_t now_usec; /* the scenario's time, which the Simulation keeps current */
    char kernel[32];
    Probe *probes;           /* one for each workload */
    uint64_t units_revision; /* SimUnits.revision when the members were last listed */
    Topology *topology;
    double *pinned_load;       /* for each domain, in CPUs */
    uint64_t pinned_load_usec; /* when that was measured */
    OtherWork rest_total;      /* the sums over time of Host.rest, and when they were taken */
    uint64_t rest_usec;

    uint64_t looks;                     /* calls of read_idle() */
    uint64_t look_usec, look_span_usec; /* when the last was, and how long after the one before */

    VECTOR(Pending) pending;
    uint64_t systemd_free_usec; /* when systemd, which serves one call at a time, is next idle */
    VECTOR(StoredFile) stores[N_STORES];

    VECTOR(Fault) faults;
    uint64_t steps;  /* the number of the latest step */
    uint64_t writes; /* the number of operations that change the host */
    bool disk_full;  /* storing a file fails with -ENOSPC */
    bool crashed;    /* the daemon is dead, so calls from its engine have no effect */
} SimHost;

SimHost *sim_host_new(World *w);
void sim_host_free(SimHost *h);

/* Drops the pending operations and the samples of a daemon that has ended. The world and the stored files are kept. */
void sim_host_detach(SimHost *h);

/* When the next operation ends; UINT64_MAX if there is none. */
uint64_t sim_host_next_usec(const SimHost *h);

/* Ends the operations that are due, and notices changes to units. Calls Host.wake if the engine has something to react
 * to. */
void sim_host_dispatch(SimHost *h);

/* For sim/host.c and sim/steps.c, which share the table of calls. */
void sim_host_submit(Host *host, Operation *op);
int sim_host_save(Host *host, Store store, const char *name, const char *text);
int sim_host_load(Host *host, Store store, const char *name, char **ret);
int sim_host_list(Host *host, Store store, Strings *ret);
bool sim_host_finish_due(SimHost *h);
