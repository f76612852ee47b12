#include <stdio.h>

#include "sim/simulation.h"

#define NEVER UINT64_MAX
#define STOP_TIMEOUT_USEC (90 * USEC_PER_SEC) /* systemd's default */
#define VERDICT_MOVE_USEC (2 * USEC_PER_SEC)  /* a move this soon after a verdict belongs to the trial */

static uint64_t engine_time(const Simulation *sim) {
    return SIM_BOOT_USEC + sim->now_usec;
}

static void on_wake(void *userdata) {
    ((Simulation *) userdata)->awake = true;
}

static void on_change(void *userdata, const Change *change) {
    Simulation *sim = userdata;
    Change shown = *change;

    if (sim->host->crashed)
        return;

    for (size_t i = 0; change->name && i < sim->scenario->workloads.n; i++) {
        const Workload *w = &sim->scenario->workloads.items[i];
        Track *track = &sim->tracks[i];

        if (!streq(change->name, w->settings.together[0] ? w->settings.together : w->name))
            continue;
        track->state = change->state;
        if (track->verdict_usec == NEVER && (change->state == STATE_PLACED || change->state == STATE_REJECTED))
            track->verdict_usec = sim->now_usec;
    }

    shown.now_usec = sim->now_usec;
    if (sim->on_change)
        sim->on_change(sim->userdata, &shown);
}

static void start_daemon(Simulation *sim) {
    if (sim->kernel_changes > 0)
        (void) snprintf(sim->host->kernel, sizeof(sim->host->kernel), "simulated-%u", sim->kernel_changes);
    sim->engine = engine_new(&sim->host->host, &sim->scenario->config->limits, on_change, sim);
    sim->start_usec = NEVER;
    sim->step_usec = sim->now_usec;
    if (sim->on_record && !sim->started)
        engine_record(sim->engine, sim->on_record, sim->userdata);
    if (sim->on_history) {
        sim->history = history_writer_new(sim->on_history, sim->userdata);
        engine_keep_history(sim->engine, sim->history);
    }
    sim->started = true;
    (void) engine_take_charge(sim->engine);
}

static void end_daemon(Simulation *sim, uint64_t down_usec) {
    engine_free(TAKE_PTR(sim->engine));
    history_writer_free(TAKE_PTR(sim->history));
    sim_host_detach(sim->host);
    sim->stopping = sim->awake = false;
    sim->step_usec = sim->look_usec = sim->guard_usec = NEVER;
    sim->start_usec = down_usec == NEVER ? NEVER : sim->now_usec + down_usec;
}

static void stop_daemon(Simulation *sim, uint64_t down_usec) {
    sim->down_usec = down_usec;
    if (!sim->engine || sim->stopping)
        return;
    sim->stopping = true;
    sim->step_usec = sim->look_usec = sim->guard_usec = NEVER;
    engine_stop(sim->engine, engine_time(sim));
}

static void on_incident(void *userdata, const Incident *incident) {
    Simulation *sim = userdata;
    const char *name = incident->workload == SIZE_MAX ? NULL : sim->scenario->workloads.items[incident->workload].name;

    if (sim->on_incident)
        sim->on_incident(sim->userdata, incident);
    sim->kernel_changes += incident->action == ACTION_CHANGE_KERNEL;
    if (!sim->engine)
        return;

    if (incident->action == ACTION_KILL_DAEMON)
        end_daemon(sim, incident->for_usec);
    else if (incident->action == ACTION_RESTART_DAEMON || incident->action == ACTION_CHANGE_KERNEL)
        stop_daemon(sim, incident->for_usec);
    else if (incident->action == ACTION_RELEASE && !sim->stopping)
        (void) engine_hold(sim->engine, name, incident->for_usec > 0 ? incident->for_usec : NEVER, engine_time(sim));
    else if (incident->action == ACTION_RESUME && !sim->stopping)
        (void) engine_resume(sim->engine, name);
}

Simulation *simulation_new(const Scenario *s) {
    Simulation *sim = xcalloc(1, sizeof(*sim));

    *sim = (Simulation){
        .scenario = s,
        .world = world_new(s),
        .tracks = xcalloc(s->workloads.n, sizeof(Track)),
        .restart_usec = USEC_PER_SEC,
        .step_usec = NEVER,
        .look_usec = NEVER,
        .guard_usec = NEVER,
    };
    sim->world->on_incident = on_incident;
    sim->world->userdata = sim;
    sim->host = sim_host_new(sim->world);
    sim->host->host.wake = on_wake;
    sim->host->host.userdata = sim;
    for (size_t i = 0; i < s->workloads.n; i++)
        sim->tracks[i].verdict_usec = NEVER;
    return sim;
}

void simulation_free(Simulation *sim) {
    if (!sim)
        return;

    engine_free(sim->engine);
    history_writer_free(sim->history);
    sim_host_free(sim->host);
    world_free(sim->world);
    free(sim->tracks);
    free(sim);
}

static void begin_tick(Simulation *sim) {
    sim->tick_usec += TICK_USEC;
    world_turn(sim->world);
    for (size_t i = 0; i < sim->scenario->workloads.n; i++) {
        Track *track = &sim->tracks[i];

        if (track->verdict_usec == NEVER || sim->now_usec <= track->verdict_usec + VERDICT_MOVE_USEC)
            track->moves_to_verdict = sim->host->probes[i].moves;
    }
}

unsigned simulation_later_moves(const Simulation *sim, size_t workload) {
    const Track *track = &sim->tracks[workload];

    if (track->verdict_usec == NEVER || sim->now_usec <= track->verdict_usec + VERDICT_MOVE_USEC)
        return 0;
    return sim->host->probes[workload].moves - track->moves_to_verdict;
}

/* A look just after a tick has begun would see more of that tick's load than a real one, which covers a span. */
#define EARLIEST_LOOK_USEC (100 * USEC_PER_MSEC)

static void serve_looks(Simulation *sim) {
    uint64_t period_usec;

    if (sim->look_usec <= sim->now_usec) {
        sim->look_usec = NEVER;
        /* The time up to here is accounted with the cpusets from before the change. */
        if (engine_look(sim->engine, engine_time(sim)))
            world_run(sim->world, sim->now_usec);
    }

    period_usec = engine_look_period_usec(sim->engine);
    if (sim->look_usec == NEVER && period_usec > 0) {
        sim->look_usec = sim->now_usec + period_usec;
        if (sim->look_usec % TICK_USEC < EARLIEST_LOOK_USEC)
            sim->look_usec += EARLIEST_LOOK_USEC - sim->look_usec % TICK_USEC;
    }
}

static void serve_daemon(Simulation *sim) {
    sim_host_dispatch(sim->host);
    if (sim->awake && !sim->host->crashed) {
        sim->awake = false;
        engine_react(sim->engine, engine_time(sim));
    }
    if (sim->step_usec <= sim->now_usec) {
        sim->step_usec = sim->now_usec + sim->scenario->config->limits.interval_usec;
        engine_step(sim->engine, engine_time(sim));
    }
    serve_looks(sim);
    if (sim->guard_usec <= sim->now_usec) {
        sim->guard_usec = NEVER;
        if (engine_needs_guard(sim->engine))
            engine_guard(sim->engine, engine_time(sim));
    }
    if (sim->guard_usec == NEVER && !sim->stopping && engine_needs_guard(sim->engine))
        sim->guard_usec = sim->now_usec + engine_guard_period_usec(sim->engine);

    if (sim->host->crashed) {
        sim->crashes++;
        end_daemon(sim, sim->stopping ? sim->down_usec : sim->restart_usec);
    } else if (sim->stopping && engine_stopped(sim->engine) != 0)
        end_daemon(sim, sim->down_usec);
}

static uint64_t next_usec(const Simulation *sim) {
    uint64_t next = sim_host_next_usec(sim->host);

    next = MIN(next, MIN(sim->tick_usec, sim->step_usec));
    next = MIN(next, MIN(sim->guard_usec, sim->start_usec));
    next = MIN(next, sim->look_usec);
    return MAX(next, sim->now_usec);
}

static void advance(Simulation *sim, uint64_t now_usec) {
    sim->now_usec = sim->host->now_usec = now_usec;

    /* The model is expensive, so it is solved only at a tick or before the engine samples, with the cpusets in force at
     * that time. */
    if (now_usec == sim->tick_usec || now_usec == sim->step_usec || now_usec == sim->start_usec)
        world_run(sim->world, now_usec);
    else
        world_grow(sim->world, now_usec);
    if (now_usec == sim->tick_usec)
        begin_tick(sim);

    if (!sim->engine && sim->start_usec <= now_usec)
        start_daemon(sim);
    if (sim->engine)
        serve_daemon(sim);
}

void simulation_run(Simulation *sim, uint64_t until_usec) {
    for (uint64_t next = next_usec(sim); next <= until_usec; next = next_usec(sim))
        advance(sim, next);
}

/* A daemon that takes too long to stop is killed, as systemd would do. */
static void stop_and_wait(Simulation *sim) {
    uint64_t deadline_usec = sim->now_usec + STOP_TIMEOUT_USEC + 64 * sim->scenario->latency_usec * sim->world->units.n;

    stop_daemon(sim, NEVER);
    if (sim->engine)
        serve_daemon(sim);
    while (sim->engine && sim->now_usec < deadline_usec)
        advance(sim, next_usec(sim));
    end_daemon(sim, NEVER);
}

bool simulation_shut_down(Simulation *sim) {
    stop_and_wait(sim);
    start_daemon(sim);
    stop_and_wait(sim);
    return sim->host->stores[STORE_RUNTIME].n == 0 && !sim->world->units.anchored;
}
