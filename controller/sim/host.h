/* The modelled world behind the engine's Host interface. It shows only what a real host could measure, takes its
 * time over operations, and can be made to fail. */
#pragma once

#include "engine/host.h"
#include "sim/world.h"

/* The engine's clock when the scenario starts. A real one never reads zero either. */
#define SIM_BOOT_USEC USEC_PER_HOUR

typedef enum FaultKind {
    FAULT_FAIL_BEFORE, /* the step has no effect and returns an error */
    FAULT_FAIL_AFTER,  /* it takes effect and still returns an error, as when a reply is lost */
    FAULT_CRASH_BEFORE,
    FAULT_CRASH_AFTER,
    N_FAULT_KINDS,
} FaultKind;

/* Strikes the operation or save with this number. They count from 1, across restarts of the daemon. */
typedef struct Fault {
    uint64_t step;
    FaultKind kind;
} Fault;

typedef struct StoredFile {
    char *name, *text;
} StoredFile;

typedef struct Pending {
    Operation *op;
    uint64_t due_usec;
    bool begun; /* a page move, which goes on from tick to tick */
} Pending;

/* What the host knows about one workload. */
typedef struct Probe {
    Member member; /* first, so that the engine's pointer leads here */
    Leaf leaf;     /* its only one */
    bool listed, confined, counted, sampled;
    uint64_t sampled_usec;
    Usage sampled_total;
    unsigned moves; /* how often the engine has changed the CPUs of its running tasks */
} Probe;

typedef struct SimHost {
    Host host; /* first, likewise */
    World *world;
    uint64_t now_usec; /* the scenario's time; its driver keeps it current */
    char kernel[32];
    Probe *probes;
    uint64_t units_revision;
    Topology *topology;
    double *pinned_load;
    uint64_t pinned_load_usec;

    VECTOR(Pending) pending;
    uint64_t systemd_free_usec; /* it serves one call at a time */
    VECTOR(StoredFile) stores[N_STORES];

    VECTOR(Fault) faults;
    uint64_t steps;
    uint64_t writes; /* operations that change the host */
    bool disk_full;
    bool crashed; /* the daemon is dead: nothing that its engine still does has any effect */
} SimHost;

SimHost *sim_host_new(World *w);
void sim_host_free(SimHost *h);

/* Forgets what a daemon that has ended knew and had asked for. The world and the shelves stay. */
void sim_host_detach(SimHost *h);

/* When the next operation ends; UINT64_MAX if there is none. */
uint64_t sim_host_next_usec(const SimHost *h);

/* Ends the operations that are due and notices units that stop. Calls Host.wake if there were any. */
void sim_host_dispatch(SimHost *h);

/* For sim/host.c and sim/steps.c, which share the table of calls. */
void sim_host_submit(Host *host, Operation *op);
int sim_host_save(Host *host, Store store, const char *name, const char *text);
int sim_host_load(Host *host, Store store, const char *name, char **ret);
int sim_host_list(Host *host, Store store, Strings *ret);
bool sim_host_finish_due(SimHost *h);
