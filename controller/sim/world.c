#include <math.h>

#include "sim/world.h"

#define SERVED 0.99            /* the share of its requests that a workload must still serve */
#define COLD_OVERHEAD 0.5      /* the extra time with empty caches */
#define PAGE_MOVE_OVERHEAD 0.1 /* faults and TLB flushes while pages move */
#define TURNOVER_STEP_USEC (10 * TICK_USEC)
#define NEGLIGIBLE 0.005

/* Exponential decay of `value` over `span_usec`, with the given time constant. */
static double fade(double value, uint64_t span_usec, uint64_t constant_usec) {
    if (value <= 0 || constant_usec == 0)
        return 0;
    value *= exp(-(double) span_usec / (double) constant_usec);
    return value < NEGLIGIBLE ? 0 : value;
}

/* The share of a pool's CPUs that another lacks. */
static double left_behind(const Pool *from, const Pool *to) {
    _cleanup_bitmap_ hwloc_bitmap_t common = bitmap_intersection(from->set, to->set);

    return 1 - (double) hwloc_bitmap_weight(common) / hwloc_bitmap_weight(from->set);
}

/* Makes the tasks follow their cpuset. A narrower cpuset moves threads at once, and a wider one moves none. */
static void follow_cpuset(World *w, size_t i) {
    const SimUnit *unit = &w->units.items[i];
    hwloc_const_bitmap_t affinity = w->scenario->workloads.items[i].affinity;
    Process *p = &w->processes[i];
    Job *job = &w->model->jobs[i];
    Pool *pool;

    if (p->unit_revision == unit->revision)
        return;
    p->unit_revision = unit->revision;

    _cleanup_bitmap_ hwloc_bitmap_t cpus =
        bitmap_dup(unit->id != 0 ? unit->cpusets[RESOURCE_CPUS].effective : w->units.inherited[RESOURCE_CPUS]);
    if (affinity && hwloc_bitmap_intersects(cpus, affinity))
        hwloc_bitmap_and(cpus, cpus, affinity);
    p->mems = layout_node_bits(w->model->layout, unit->cpusets[RESOURCE_MEMS].effective);

    pool = scheduler_pool(&w->model->scheduler, cpus);
    if (job->pool && job->pool != pool) {
        double moved = left_behind(job->pool, pool);

        p->cold = MAX(p->cold, moved);
        job->former = moved == 0 ? job->pool : NULL;
        job->lingering = moved == 0;
    }
    job->pool = pool;
}

/* Weights the nodes by where the workload's threads run, since the kernel allocates memory there. */
static void node_weights(const World *w, size_t i, double *ret) {
    const Layout *layout = w->model->layout;
    const Job *job = &w->model->jobs[i];

    for (unsigned n = 0; n < layout->n_nodes; n++)
        ret[n] = job->runnable > 0 ? job->spread->node[n] : 0;
    for (unsigned c = 0; job->runnable <= 0 && c < job->pool->n_cells; c++)
        ret[layout->cells[job->pool->cells[c]].node] += layout->cells[job->pool->cells[c]].cpus;
}

static void recount_memory(World *w, size_t i) {
    w->processes[i].bytes = pages_total(&w->memory, &w->processes[i].pages);
    pages_shares(&w->memory, &w->processes[i].pages, w->model->jobs[i].memory);
}

static uint64_t starting_nodes(const World *w, size_t i) {
    hwloc_const_bitmap_t given = w->scenario->workloads.items[i].starting_nodes;

    return given ? layout_node_bits(w->model->layout, given) : 0;
}

/* A workload that runs when the scenario begins has all its memory already. One that starts later has to grow. */
static void start_process(World *w, size_t i, uint64_t run) {
    SimUnit *unit = &w->units.items[i];
    Process *p = &w->processes[i];
    Job *job = &w->model->jobs[i];
    uint64_t nodes = starting_nodes(w, i);
    double weights[NODES_MAX];

    if (unit->id == 0)
        sim_unit_start(&w->units, unit);
    unit->populated = true;
    p->run = run;
    p->confined_starts += !bitmap_equal(unit->cpusets[RESOURCE_CPUS].file, unit->cpusets[RESOURCE_CPUS].property);
    follow_cpuset(w, i);
    job->former = NULL;
    job->runnable = 0;
    job->demand = demand_at(w->scenario, i, w->now_usec);

    node_weights(w, i, weights);
    for (unsigned n = 0; nodes != 0 && n < w->model->layout->n_nodes; n++)
        weights[n] = node_bit(nodes, n);
    (void) memory_allocate(&w->memory, &p->pages, (double) (w->now_usec == 0 ? job->demand.phase->memory_bytes : MIB),
                           weights, p->mems);
    recount_memory(w, i);
}

/* The cgroup outlasts the tasks by a tick, in which the unit is stopping. */
static void stop_process(World *w, size_t i) {
    Process *p = &w->processes[i];

    if (p->run == 0)
        return;
    p->run = 0;
    p->stopped_usec = w->memory_usec;
    p->stopping = true;
    w->units.items[i].populated = false;
    w->units.items[i].revision++;
    w->units.revision++;
    memory_release(&w->memory, &p->pages, 1);
    p->bytes = 0;
}

static void grow_process(World *w, size_t i, double seconds) {
    const Phase *phase = w->model->jobs[i].demand.phase;
    Process *p = &w->processes[i];
    double wanted = (double) phase->memory_bytes - p->bytes, weights[NODES_MAX], missing;

    if (fabs(wanted) < 65536)
        return;
    if (wanted < 0) {
        memory_release(&w->memory, &p->pages, -wanted / p->bytes);
        recount_memory(w, i);
        return;
    }

    follow_cpuset(w, i);
    node_weights(w, i, weights);
    missing =
        memory_allocate(&w->memory, &p->pages, MIN(wanted, (double) phase->growth_bytes * seconds), weights, p->mems);
    /* Only a lack of memory within cpuset.mems counts as an OOM kill. If the whole host is full, the scenario is at
     * fault, and the workload just stops growing. */
    if (missing > 0 && memory_allocate(&w->memory, &p->pages, missing, weights, UINT64_MAX) < missing) {
        p->oom_kills++;
        stop_process(w, i);
    } else
        recount_memory(w, i);
}

void world_grow(World *w, uint64_t until_usec) {
    double seconds = usec_to_sec(until_usec - w->memory_usec);

    w->memory_usec = until_usec;
    for (size_t i = 0; seconds > 0 && i < w->units.n; i++)
        if (w->processes[i].run != 0)
            grow_process(w, i, seconds);
}

static void account(World *w, size_t i, uint64_t span_usec) {
    const Scenario *s = w->scenario;
    Yield *yield = &w->yields[MIN(w->now_usec / EPOCH_USEC, scenario_epochs(s)) * w->units.n + i];
    Process *p = &w->processes[i];
    Job *job = &w->model->jobs[i];
    double seconds = usec_to_sec(span_usec);

    p->total.cpus += job->rate.cpus * seconds;
    p->total.pressure += job->rate.pressure * seconds;
    p->total.throttled += job->rate.throttled * seconds;
    p->total.work += job->rate.work * seconds;
    for (Event e = 0; e < N_EVENTS; e++)
        p->total.events[e] += job->rate.events[e] * seconds;
    yield->work += job->rate.work * seconds;
    yield->cpu_sec += job->rate.cpus * seconds;
    yield->wait_sec += (job->rate.pressure - job->rate.throttled) * seconds;

    p->cold = fade(p->cold, span_usec, s->warm_up_usec);
    if (job->former) {
        double before = job->lingering;

        /* The threads that the scheduler moves out of the former pool start with cold caches too. */
        job->lingering = fade(before, span_usec, s->spread_usec);
        if (job->stuck > 0)
            p->cold = MIN(p->cold + (before - job->lingering) * (1 - job->former->cpus / job->pool->cpus), 1);
        if (job->lingering == 0)
            job->former = NULL;
    }
}

void world_schedule(World *w) {
    if (w->scheduled_usec == w->now_usec + 1 && w->scheduled_revision == w->units.revision)
        return;
    w->scheduled_usec = w->now_usec + 1;
    w->scheduled_revision = w->units.revision;

    for (size_t i = 0; i < w->units.n; i++) {
        follow_cpuset(w, i);
        if (w->processes[i].run == 0)
            w->model->jobs[i].demand.threads = 0;
    }
    model_schedule(w->model);
}

void world_run(World *w, uint64_t until_usec) {
    uint64_t span_usec = until_usec - w->now_usec, warm_up_usec = w->scenario->warm_up_usec;

    if (span_usec == 0)
        return;
    world_grow(w, until_usec);

    for (size_t i = 0; i < w->units.n; i++) {
        Process *p = &w->processes[i];
        Job *job = &w->model->jobs[i];

        follow_cpuset(w, i);
        if (p->run == 0)
            job->demand.threads = 0;
        job->overhead = p->moving_pages ? PAGE_MOVE_OVERHEAD : 0;
        if (p->cold > 0 && warm_up_usec > 0) {
            double spans = (double) span_usec / (double) warm_up_usec;

            job->overhead += COLD_OVERHEAD * p->cold * -expm1(-spans) / spans;
        }
    }
    model_solve(w->model);
    model_commit(w->model);

    for (size_t i = 0; i < w->units.n; i++)
        account(w, i, span_usec);
    w->now_usec = until_usec;
}

static void turn_process(World *w, size_t i) {
    const Workload *workload = &w->scenario->workloads.items[i];
    uint64_t run = demand_run(workload, w->now_usec);
    Process *p = &w->processes[i];

    if (p->run != run)
        stop_process(w, i);
    if (p->stopping && w->now_usec >= p->stopped_usec + TICK_USEC) {
        p->stopping = false;
        sim_unit_stop(&w->units, &w->units.items[i]);
    }
    if (run != 0 && p->run == 0 && !p->stopping)
        start_process(w, i, run);
    w->model->jobs[i].demand = demand_at(w->scenario, i, w->now_usec);

    if (p->run != 0 && workload->turnover_usec > 0 && w->now_usec % TURNOVER_STEP_USEC == 0 &&
        w->model->jobs[i].runnable > 0) {
        double share = (double) TURNOVER_STEP_USEC / (double) workload->turnover_usec;

        memory_turn_over(&w->memory, &p->pages, MIN(share, 1), w->model->jobs[i].spread->node, p->mems);
        recount_memory(w, i);
    }
}

void world_turn(World *w) {
    for (size_t i = 0; i < w->units.n; i++)
        turn_process(w, i);

    for (size_t i = 0; i < w->scenario->incidents.n; i++) {
        const Incident *incident = &w->scenario->incidents.items[i];

        if (w->incident_usec[i] > w->now_usec)
            continue;
        w->incident_usec[i] = incident->every_usec > 0 ? w->incident_usec[i] + incident->every_usec : UINT64_MAX;
        world_act(w, incident);
    }
}

/* Like the kernel, this refuses to take away the last CPU. */
static void hotplug(World *w, hwloc_const_bitmap_t cpus, bool online) {
    _cleanup_bitmap_ hwloc_bitmap_t offline = bitmap_dup(w->offline), left = NULL;

    (void) (online ? hwloc_bitmap_andnot : hwloc_bitmap_or)(offline, offline, cpus);
    left = bitmap_intersection(w->scenario->topology->cpus, w->units.widest[RESOURCE_CPUS]);
    if (hwloc_bitmap_isincluded(left, offline))
        return;

    bitmap_assign(&w->offline, offline);
    topology_free(w->topology);
    w->topology = topology_without(w->scenario->topology, offline);
    w->topology_revision++;
    layout_set_online(w->model->layout, w->topology);
    scheduler_recount(&w->model->scheduler);
    sim_units_set_online(&w->units, w->topology);
    for (size_t i = 0; i < w->units.n; i++) {
        follow_cpuset(w, i);
        w->model->jobs[i].former = NULL;
        w->model->jobs[i].runnable = 0;
    }
}

static void change_cpuset(World *w, SimUnit *unit, Resource r, Action action, hwloc_const_bitmap_t value) {
    if (action == ACTION_WRITE_CPUSET)
        (void) sim_unit_write_file(&w->units, unit, r, value);
    else if (action == ACTION_EDIT_UNIT)
        bitmap_assign(&unit->cpusets[r].fragment, value);
    else if (action == ACTION_ADD_DROPIN)
        bitmap_assign(&unit->cpusets[r].addition, value);
    else
        sim_unit_set_property(&w->units, unit, r, value, action == ACTION_SET_PERSISTENT);
}

/* An event with neither CPUs= nor MemoryNodes= lifts the restriction on CPUs. */
static void change_unit(World *w, const Incident *incident) {
    _cleanup_bitmap_ hwloc_bitmap_t none = bitmap_new();
    SimUnit *unit = &w->units.items[incident->workload];

    if (incident->cpus || !incident->mems)
        change_cpuset(w, unit, RESOURCE_CPUS, incident->action, incident->cpus ? incident->cpus : none);
    if (incident->mems)
        change_cpuset(w, unit, RESOURCE_MEMS, incident->action, incident->mems);
    if (incident->action == ACTION_EDIT_UNIT || incident->action == ACTION_ADD_DROPIN)
        sim_units_reload(&w->units);
}

void world_act(World *w, const Incident *incident) {
    if (incident->action <= ACTION_WRITE_CPUSET)
        change_unit(w, incident);
    else if (incident->action == ACTION_RESTART_UNIT)
        stop_process(w, incident->workload);
    else if (incident->action == ACTION_RELOAD)
        sim_units_reload(&w->units);
    else if (incident->action == ACTION_OFFLINE || incident->action == ACTION_ONLINE)
        hotplug(w, incident->cpus, incident->action == ACTION_ONLINE);

    if (w->on_incident)
        w->on_incident(w->userdata, incident);
}

/* Huge pages come from a pool on the workload's starting nodes, or on all. */
static void reserve_huge_pages(World *w, size_t i) {
    uint64_t nodes = starting_nodes(w, i);
    double each;

    if (nodes == 0)
        nodes = layout_node_bits(w->model->layout, w->topology->mems);
    each = (double) w->scenario->workloads.items[i].huge_bytes / __builtin_popcountll(nodes);
    for (unsigned n = 0; n < w->model->layout->n_nodes; n++)
        if (node_bit(nodes, n)) {
            double bytes = MIN(each, w->memory.total[n]);

            w->processes[i].pages.huge_bytes[n] = bytes;
            w->memory.huge[n] += bytes;
            w->memory.total[n] -= bytes;
        }
}

World *world_new(const Scenario *s) {
    World *w = xcalloc(1, sizeof(*w));
    size_t n = s->workloads.n;

    *w = (World){
        .scenario = s,
        .topology = topology_without(s->topology, NULL),
        .topology_revision = 1,
        .offline = bitmap_new(),
        .model = model_new(s),
        .processes = xcalloc(n, sizeof(Process)),
        .yields = xcalloc((scenario_epochs(s) + 1) * n, sizeof(Yield)), /* one more epoch for any time after the end */
        .incident_usec = xcalloc(s->incidents.n + 1, sizeof(uint64_t)),
    };
    sim_units_init(&w->units, s);
    w->memory.layout = w->model->layout;
    for (unsigned node = 0; node < w->model->layout->n_nodes; node++)
        w->memory.total[node] = (double) s->node_bytes;
    for (size_t i = 0; i < s->incidents.n; i++)
        w->incident_usec[i] = s->incidents.items[i].at_usec;

    for (size_t i = 0; i < n; i++) {
        for (unsigned node = 0; node < w->model->layout->n_nodes; node++)
            w->model->jobs[i].memory[node] = 1.0 / w->model->layout->n_nodes;
        reserve_huge_pages(w, i);
        follow_cpuset(w, i);
    }
    return w;
}

void world_free(World *w) {
    if (!w)
        return;

    sim_units_clear(&w->units);
    model_free(w->model);
    topology_free(w->topology);
    hwloc_bitmap_free(w->offline);
    free(w->processes);
    free(w->yields);
    free(w->incident_usec);
    free(w);
}

double yield_ratio(const Workload *w, const Yield *yield, const Yield *unplaced) {
    double work;

    if (unplaced->work <= 0)
        return 1;
    work = yield->work / unplaced->work;

    /* Saved CPU time counts only if the workload still serves nearly all of its requests. */
    return workload_has_fixed_rate(w) && work >= SERVED ? work * unplaced->cpu_sec / yield->cpu_sec : work;
}
