/* The state of a running scenario, with or without Huddle: units start and stop, memory grows, and work gets done.
 * Times count from the scenario's start. */
#pragma once

#include "sim/memory.h"
#include "sim/model.h"
#include "sim/units.h"

/* What a workload got done in one epoch. */
typedef struct Yield {
    double work, cpu_sec; /* thousands of useful instructions, and CPU time */
    double wait_sec;      /* the time in which a task waited for a CPU, apart from throttling */
} Yield;

/* The tasks of one workload. */
typedef struct Process {
    uint64_t run;          /* as from demand_run(); 0 while there are no tasks */
    uint64_t stopped_usec; /* when the tasks last ended */
    bool stopping;         /* the tasks have ended, and the cgroup still exists */
    Pages pages;
    double bytes;           /* the sum of pages.bytes */
    uint64_t mems;          /* the nodes on which the tasks may allocate, a bit for each index */
    uint64_t unit_revision; /* the SimUnit.revision that `mems` and the job's pool reflect */
    double cold;            /* the share of the cache contents that a move has left behind */
    bool moving_pages;
    double moved_bytes; /* by all of Huddle's page moves together */
    Usage total;        /* summed over all runs */

    unsigned oom_kills;       /* kills because cpuset.mems was full while other nodes had room */
    unsigned confined_starts; /* starts with other CPUs than the unit's own properties give */
} Process;

typedef void (*IncidentHandler)(void *userdata, const Incident *incident);

typedef struct World {
    const Scenario *scenario;
    uint64_t now_usec;    /* work is accounted up to here */
    uint64_t memory_usec; /* memory has grown up to here */
    /* now_usec + 1 and SimUnits.revision at the last world_schedule() */
    uint64_t scheduled_usec, scheduled_revision;
    Topology *topology; /* what is online */
    uint64_t topology_revision;
    hwloc_bitmap_t offline;

    SimUnits units;
    Model *model;
    Memory memory;
    Process *processes;
    Yield *yields; /* epoch after epoch, one for each workload */

    uint64_t *incident_usec;     /* when each of the scenario's incidents is next due */
    IncidentHandler on_incident; /* called after each incident; may be NULL */
    void *userdata;
} World;

World *world_new(const Scenario *s);
void world_free(World *w);
DEFINE_CLEANUP(World *, world_free)

/* Runs the workloads, as they are placed now, up to a time no later than the end of the current tick. */
void world_run(World *w, uint64_t until_usec);

/* Has model_schedule() place the threads as they are now, for a look in the middle of a tick. */
void world_schedule(World *w);

/* Lets memory grow up to a time, which may lie beyond now_usec. */
void world_grow(World *w, uint64_t until_usec);

/* Starts and stops workloads, and applies the incidents that are due. Call this at the start of each tick. */
void world_turn(World *w);

/* Applies an incident now. The incident need not be one of the scenario's. */
void world_act(World *w, const Incident *incident);

/* A workload's performance in an epoch, relative to no placement: 1 for no difference. */
double yield_ratio(const Workload *w, const Yield *yield, const Yield *unplaced);
