/* Drives the real engine over a modelled host in virtual time, as huddled does over a real one. */
#pragma once

#include "engine/engine.h"
#include "sim/host.h"

/* Huddle's decisions about one workload so far. */
typedef struct Track {
    State state;
    uint64_t verdict_usec;     /* when the workload was first placed or rejected; UINT64_MAX until then */
    unsigned moves_to_verdict; /* Probe.moves, up to and including the move that carried out that verdict */
} Track;

typedef struct Simulation {
    const Scenario *scenario;
    World *world;
    SimHost *host;
    Engine *engine; /* NULL while the daemon is down */
    Track *tracks;  /* one for each workload */
    uint64_t now_usec;
    unsigned crashes;

    /* Set any of these before the first run. Change.now_usec counts from the scenario's start. A recording covers only
     * the first run of the daemon. */
    ChangeHandler on_change;
    IncidentHandler on_incident;
    RecordHandler on_record;
    ChunkHandler on_history; /* covers every run */
    void *userdata;
    uint64_t restart_usec; /* how long the daemon stays down after a crash */

    /* Private. The times say when the next tick, engine step, look, guard check and daemon start are due, and for how
     * long a stopping daemon will be down. */
    uint64_t tick_usec, step_usec, look_usec, guard_usec, start_usec, down_usec;
    HistoryWriter *history;
    unsigned kernel_changes;
    bool started, stopping, awake;
} Simulation;

/* The scenario must outlast the simulation. */
Simulation *simulation_new(const Scenario *s);
void simulation_free(Simulation *sim);
DEFINE_CLEANUP(Simulation *, simulation_free)

/* Runs up to a time, including whatever is due at that time. */
void simulation_run(Simulation *sim, uint64_t until_usec);

/* Stops the daemon for good, and does what `huddlectl restore` does. Returns true if no undo record and no anchor is
 * left. */
bool simulation_shut_down(Simulation *sim);

/* How often a workload has been moved since its first verdict; 0 without a verdict. */
unsigned simulation_later_moves(const Simulation *sim, size_t workload);
