/* Drives the real engine over a modelled host in virtual time, as huddled does over a real one. */
#pragma once

#include "engine/engine.h"
#include "sim/host.h"

/* What Huddle has made of one workload so far. */
typedef struct Track {
    State state;
    uint64_t verdict_usec;     /* when it was first placed or rejected; UINT64_MAX before that */
    unsigned moves_to_verdict; /* Probe.moves up to and including that verdict's own */
} Track;

typedef struct Simulation {
    const Scenario *scenario;
    World *world;
    SimHost *host;
    Engine *engine; /* NULL while the daemon is down */
    Track *tracks;  /* one for each workload */
    uint64_t now_usec;
    unsigned crashes;

    /* Set any of these before the first run. Change.now_usec counts from the scenario's start. A recording ends with
     * the daemon that began it. */
    ChangeHandler on_change;
    IncidentHandler on_incident;
    RecordHandler on_record;
    void *userdata;
    uint64_t restart_usec; /* how long the daemon stays down after a crash */

    /* Its own */
    uint64_t tick_usec, step_usec, guard_usec, start_usec, down_usec;
    unsigned kernel_changes;
    bool started, stopping, awake;
} Simulation;

/* The scenario must outlast it. */
Simulation *simulation_new(const Scenario *s);
void simulation_free(Simulation *sim);
DEFINE_CLEANUP(Simulation *, simulation_free)

/* Runs up to a time, and through whatever is due just then. */
void simulation_run(Simulation *sim, uint64_t until_usec);

/* Stops the daemon for good and runs `huddlectl restore`. True if that left nothing to undo. */
bool simulation_shut_down(Simulation *sim);

/* Moves since its first verdict; 0 without one. */
unsigned simulation_later_moves(const Simulation *sim, size_t workload);
