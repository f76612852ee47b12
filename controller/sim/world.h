/* A scenario as it unfolds, with or without Huddle: units start and stop, memory grows, and work gets done. Times
 * count from the scenario's start. */
#pragma once

#include "sim/memory.h"
#include "sim/model.h"
#include "sim/units.h"

/* What a workload got done in one epoch. */
typedef struct Yield {
    double work, cpu_sec;
} Yield;

/* The tasks of one workload. */
typedef struct Process {
    uint64_t run; /* as demand_run(); 0 while there are none */
    uint64_t stopped_usec;
    bool stopping;
    Pages pages;
    double bytes;
    uint64_t mems;          /* where it may allocate */
    uint64_t unit_revision; /* the one that `mems` and its job's pool follow */
    double cold;            /* the share of its cache contents that a move has left behind */
    bool moving_pages;
    double moved_bytes; /* by all of Huddle's page moves together */
    Usage total;

    unsigned oom_kills;       /* for want of room in cpuset.mems, while other nodes had some */
    unsigned confined_starts; /* how often it started with other CPUs than its unit gives it */
} Process;

typedef void (*IncidentHandler)(void *userdata, const Incident *incident);

typedef struct World {
    const Scenario *scenario;
    uint64_t now_usec;    /* work is accounted up to here */
    uint64_t memory_usec; /* and memory has grown up to here */
    Topology *topology;   /* what is online */
    uint64_t topology_revision;
    hwloc_bitmap_t offline;

    SimUnits units;
    Model *model;
    Memory memory;
    Process *processes;
    Yield *yields; /* epoch after epoch, one for each workload */

    uint64_t *incident_usec;     /* when each is next due */
    IncidentHandler on_incident; /* told of each after it has happened; may be NULL */
    void *userdata;
} World;

World *world_new(const Scenario *s);
void world_free(World *w);
DEFINE_CLEANUP(World *, world_free)

/* Runs the workloads, as they are placed now, up to a time no later than the end of the current tick. */
void world_run(World *w, uint64_t until_usec);

/* Lets memory grow up to a time, which may lie beyond now_usec. */
void world_grow(World *w, uint64_t until_usec);

/* Starts and stops workloads, and lets the incidents happen that are due. Call it at the start of each tick. */
void world_turn(World *w);

/* Lets an incident happen now. It need not be one of the scenario's. */
void world_act(World *w, const Incident *incident);

/* How well a workload did in an epoch, against no placement: 1 for no difference. */
double yield_ratio(const Workload *w, const Yield *yield, const Yield *unplaced);
