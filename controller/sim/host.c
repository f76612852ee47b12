#include <math.h>

#include "sim/host.h"

#define PINNED_LOAD_AGE_USEC (5 * USEC_PER_SEC)
#define WALL_CLOCK_USEC (20000 * USEC_PER_DAY)

static uint64_t member_id(const SimUnit *u) {
    return u->kind == UNIT_SLICE ? u->slice_id : u->id;
}

static bool is_member(const SimHost *h, size_t i) {
    const Workload *w = &h->world->scenario->workloads.items[i];

    return member_id(&h->world->units.items[i]) != 0 && (w->settings.policy != POLICY_OFF || w->problem);
}

static uint32_t annotated_keys(const Workload *w) {
    uint32_t keys = 0;

    for (Setting k = 0; k < N_SETTINGS; k++)
        if (w->layer.origins[k])
            keys |= UINT32_C(1) << k;
    return keys;
}

/* Updates a workload's member and leaf, and returns whether either was replaced. A cgroup that is created again is a
 * new member. */
static bool follow_unit(SimHost *h, size_t i) {
    const Workload *w = &h->world->scenario->workloads.items[i];
    const SimUnit *u = &h->world->units.items[i];
    Probe *probe = &h->probes[i];
    bool changed = probe->listed != is_member(h, i) || (probe->listed && probe->member.target.id != member_id(u));

    if (changed) {
        probe->listed = is_member(h, i);
        probe->sampled = probe->confined = false;
        probe->member = (Member){
            .target = { .cgroup = w->cgroup, .unit = u->kind == UNIT_NONE ? NULL : w->name, .id = member_id(u) },
            .name = w->name,
            .settings = w->settings,
            .problem = w->problem,
            .annotated = annotated_keys(w),
        };
    }
    changed |= probe->listed && probe->leaf.target.id != u->id;
    probe->leaf = (Leaf){
        .target = { u->cgroup, u->kind == UNIT_SLICE ? basename(u->cgroup) : probe->member.target.unit, u->id },
        .state = h->world->processes[i].stopping ? LEAF_STOPPING : LEAF_ACTIVE,
        .revision = u->revision,
    };
    probe->member.leaves.items = &probe->leaf;
    probe->member.leaves.n = u->id != 0 && !w->problem;
    return changed;
}

static void refresh_members(SimHost *h) {
    bool changed = false;

    if (h->units_revision == h->world->units.revision)
        return;
    h->units_revision = h->world->units.revision;

    h->host.members.n = 0;
    for (size_t i = 0; i < h->world->units.n; i++) {
        changed |= follow_unit(h, i);
        if (h->probes[i].listed)
            VECTOR_PUSH(h->host.members, &h->probes[i].member);
    }
    h->host.members_revision += changed;
}

static void refresh_pinned_load(SimHost *h) {
    if (!h->host.pinned_load_wanted) {
        h->host.pinned_load = NULL;
        return;
    }
    if (h->host.pinned_load && h->now_usec < h->pinned_load_usec + PINNED_LOAD_AGE_USEC)
        return;

    memset(h->pinned_load, 0, h->topology->domains.n * sizeof(double));
    for (size_t i = 0; i < h->world->units.n; i++) {
        const Job *job = &h->world->model->jobs[i];

        if ((h->probes[i].listed && h->probes[i].confined) || hwloc_bitmap_isequal(job->pool->set, h->topology->cpus))
            continue;
        for (size_t d = 0; d < h->topology->domains.n; d++)
            if (hwloc_bitmap_isincluded(job->pool->set, h->topology->domains.items[d].cpus))
                h->pinned_load[d] += job->rate.cpus;
    }
    h->host.pinned_load = h->pinned_load;
    h->pinned_load_usec = h->now_usec;
}

static void refresh_rest(SimHost *h) {
    OtherWork total = { 0 };
    double seconds = usec_to_sec(h->now_usec - h->rest_usec);

    for (size_t i = 0; h->host.rest_wanted && i < h->world->units.n; i++)
        if (h->world->scenario->workloads.items[i].settings.policy == POLICY_OFF) {
            total.instructions += h->world->processes[i].total.events[EVENT_INSTRUCTIONS];
            total.cpus += h->world->processes[i].total.cpus;
        }

    h->host.rest = (OtherWork){ 0 };
    if (total.cpus > 0 && h->rest_total.cpus > 0 && seconds > 0 && h->world->scenario->counters)
        h->host.rest = (OtherWork){ (total.instructions - h->rest_total.instructions) / seconds,
                                    (total.cpus - h->rest_total.cpus) / seconds };
    h->rest_total = total;
    h->rest_usec = h->now_usec;
}

static void refresh_topology(SimHost *h) {
    if (h->host.topology_revision == h->world->topology_revision)
        return;
    topology_free(h->topology);
    h->host.topology = h->topology = topology_without(h->world->topology, NULL);
    h->host.topology_revision = h->world->topology_revision;
    h->host.pinned_load = NULL;
}

static void refresh(Host *host, _unused_ uint64_t now_usec) {
    SimHost *h = (SimHost *) host;

    refresh_topology(h);
    refresh_members(h);
    refresh_pinned_load(h);
    refresh_rest(h);
}

/* The error of a multiplexed counter, as a factor. A counter that ran for only the share `counted` of the time is
 * scaled up, which adds noise. */
static double counter_error(const SimHost *h, size_t i, double counted) {
    double factor;

    if (counted >= 1)
        return 1;
    if (counted <= 0)
        return NAN;
    factor = 1 + h->world->scenario->noise * sqrt(1 - counted) *
                     demand_noise(h->world->scenario, i, STREAM_MULTIPLEXING, h->now_usec);
    return MAX(factor, 0.1);
}

/* Reads a progress file that is written only now and then, as the real host would. */
static void read_slow_progress(const SimHost *h, size_t i, Sample *s) {
    uint64_t period_usec = h->world->scenario->workloads.items[i].progress_usec;
    uint64_t offset_usec = demand_offset_usec(h->world->scenario, i, period_usec);
    Probe *probe = &h->probes[i];

    if (probe->file.mtime_usec == 0 ||
        (h->now_usec + offset_usec) / period_usec != (probe->file.mtime_usec + offset_usec) / period_usec) {
        probe->file.count = (uint64_t) h->world->processes[i].total.work;
        probe->file.mtime_usec = h->now_usec;
    }
    probe->file.at_usec = h->now_usec;
    s->progress = progress_update(&probe->progress, &probe->file);
    s->progress_period_usec = probe->progress.period_usec;
    s->progress_lag_usec = progress_lag_usec(&probe->progress, h->now_usec);
}

static Sample sample(Host *host, Member *member, SampleRequest request, _unused_ uint64_t now_usec) {
    SimHost *h = (SimHost *) host;
    Probe *probe = (Probe *) member;
    size_t i = (size_t) (probe - h->probes);
    const Phase *phase = h->world->model->jobs[i].demand.phase;
    const Usage *now = &h->world->processes[i].total, *then = &probe->sampled_total;
    bool reports_work = member->settings.progress_file[0] != '\0' || member->settings.progress_metric;
    Sample s = sample_unknown();

    s.populated = h->world->units.items[i].populated;
    s.frozen = phase->frozen;
    if (phase->cpu_quota > 0)
        s.cpu_limit = phase->cpu_quota;

    if (probe->sampled && h->now_usec > probe->sampled_usec) {
        double per_sec = 1 / usec_to_sec(h->now_usec - probe->sampled_usec),
               error = counter_error(h, i, phase->counted);

        s.span_usec = h->now_usec - probe->sampled_usec;
        s.cpus = (now->cpus - then->cpus) * per_sec;
        s.pressure = (now->pressure - then->pressure) * per_sec;
        s.throttled = (now->throttled - then->throttled) * per_sec;
        for (Event e = 0; e < N_EVENTS; e++)
            if (host->signal.counted[e] && probe->counted)
                s.events[e] = (now->events[e] - then->events[e]) * per_sec * error;
        if (reports_work && h->world->scenario->workloads.items[i].progress_usec > 0)
            read_slow_progress(h, i, &s);
        else if (reports_work)
            s.progress = (now->work - then->work) * per_sec;
        if (member->settings.latency_metric && h->world->model->jobs[i].runnable > 0)
            s.latency = model_latency(&h->world->model->jobs[i]);
    } else if (!probe->sampled)
        probe->progress = (Progress){ 0 };

    probe->confined = request.confined;
    probe->counted = request.counted;
    probe->sampled = true;
    probe->sampled_usec = h->now_usec;
    probe->sampled_total = *now;
    return s;
}

static void read_idle(Host *host, _unused_ uint64_t now_usec) {
    SimHost *h = (SimHost *) host;

    world_schedule(h->world);
    h->looks++;
    h->look_span_usec = h->now_usec - h->look_usec;
    h->look_usec = h->now_usec;
}

static double idle_cpus(Host *host, hwloc_const_bitmap_t cpus) {
    return model_idle_cpus(((SimHost *) host)->world->model, cpus);
}

/* The load is constant within a tick. As on a real host, the first of a series of brief samples has no figures. */
static Sample sample_briefly(Host *host, Member *member, bool waiting, _unused_ uint64_t now_usec) {
    SimHost *h = (SimHost *) host;
    Probe *probe = (Probe *) member;
    size_t i = (size_t) (probe - h->probes);
    double quota = h->world->model->jobs[i].demand.phase->cpu_quota;
    Sample s = sample_unknown();

    s.populated = h->world->units.items[i].populated;
    if (quota > 0)
        s.cpu_limit = quota;
    if (probe->look + 1 == h->looks) {
        Usage rate = model_brief_usage(h->world->model, i);

        s.span_usec = h->look_span_usec;
        s.cpus = rate.cpus;
        s.throttled = rate.throttled;
        s.pressure = waiting ? rate.pressure : (double) NAN;
    }
    probe->look = h->looks;
    return s;
}

static int read_memory(Host *host, HostMemory *memory) {
    const Memory *m = &((SimHost *) host)->world->memory;

    memory->n = 0;
    for (unsigned n = 0; n < m->layout->n_nodes; n++) {
        /* The model has no page cache, so available memory equals free memory. */
        uint64_t free_bytes = (uint64_t) CLAMP(m->total[n] - m->used[n], 0, m->total[n]);

        VECTOR_PUSH(*memory, (NodeMemory){ .node = m->layout->nodes[n].id,
                                           .total_bytes = (uint64_t) m->total[n],
                                           .free_bytes = free_bytes,
                                           .available_bytes = free_bytes,
                                           .huge_bytes = (uint64_t) m->huge[n] });
    }
    return 0;
}

static const HostCalls calls = {
    .refresh = refresh,
    .sample = sample,
    .read_idle = read_idle,
    .idle_cpus = idle_cpus,
    .sample_briefly = sample_briefly,
    .read_memory = read_memory,
    .submit = sim_host_submit,
    .save = sim_host_save,
    .load = sim_host_load,
    .list = sim_host_list,
};

SimHost *sim_host_new(World *w) {
    SimHost *h = xcalloc(1, sizeof(*h));

    *h = (SimHost){
        .host = { .calls = &calls,
                  .kernel = h->kernel,
                  .simulated = true,
                  .epoch_usec = WALL_CLOCK_USEC,
                  .signal = model_signal(w->scenario) },
        .world = w,
        .kernel = "simulated",
        .probes = xcalloc(w->units.n, sizeof(Probe)),
        .pinned_load = xcalloc(w->topology->domains.n + 1, sizeof(double)),
    };
    refresh_topology(h);
    return h;
}

void sim_host_free(SimHost *h) {
    if (!h)
        return;

    ARRAY_FOREACH(store, h->stores) {
        VECTOR_FOREACH(file, *store) {
            free(file->name);
            free(file->text);
        }
        free(store->items);
    }
    topology_free(h->topology);
    free(h->host.members.items);
    free(h->probes);
    free(h->pinned_load);
    free(h->pending.items);
    free(h->faults.items);
    free(h);
}

void sim_host_detach(SimHost *h) {
    h->pending.n = 0;
    h->crashed = false;
    h->host.pinned_load_wanted = h->host.rest_wanted = false;
    for (size_t i = 0; i < h->world->units.n; i++) {
        h->probes[i].sampled = h->probes[i].confined = false;
        h->world->processes[i].moving_pages = false;
    }
}

void sim_host_dispatch(SimHost *h) {
    bool wake = h->pending.n > 0 && sim_host_finish_due(h);

    /* A real host is notified at once when a unit stops, or when another program writes a confined cgroup's cpuset. */
    for (size_t i = 0; h->units_revision != h->world->units.revision && i < h->world->units.n; i++) {
        Probe *probe = &h->probes[i];

        if (!probe->listed || probe->leaf.revision == h->world->units.items[i].revision)
            continue;
        probe->leaf.revision = h->world->units.items[i].revision;
        if (h->world->processes[i].stopping)
            probe->leaf.state = LEAF_STOPPING;
        wake |= probe->confined;
    }
    if (wake && h->host.wake)
        h->host.wake(h->host.userdata);
}
