#include <math.h>

#include "sim/model.h"

#define CYCLES_PER_NSEC 2.5
#define CORE_NSEC 333.0 /* for 1,000 instructions that never miss: 1.2 a cycle */
#define SPIN_NSEC 300.0 /* for 1,000 instructions of a wait loop */

/* The time to move a cache line between cores, from published ping-pong latencies of Cascade Lake and Zen 3. */
#define INTEL_LOCAL_NSEC 47.0
#define INTEL_REMOTE_NSEC 134.0
#define EPYC_L3_NSEC 23.0
#define EPYC_NEAR_NSEC 108.0 /* another L3, with both caches and the line's home on one socket */
#define EPYC_FAR_NSEC 200.0

#define DRAM_NODE_NSEC 90.0
#define DRAM_SOCKET_NSEC 100.0
#define DRAM_REMOTE_NSEC 145.0
#define LINE_BYTES 64.0

/* Remote transfers per 1,000 instructions that even a confined group causes, in the kernel. */
#define BACKGROUND_TRANSFERS 0.005

/* How many cache misses are served at once, in general and in a prefetched stream. Then the misses of such a stream per
 * 1,000 instructions. */
#define OVERLAP 3.0
#define STREAM_OVERLAP 16.0
#define STREAM_MISSES 40.0

/* A streaming thread evicts as much of an L3 as this many others. */
#define STREAM_EVICTION 4.0

Model *model_new(const Scenario *s) {
    Model *m = xcalloc(1, sizeof(*m));

    m->scenario = s;
    m->layout = allocated(layout_new(s));
    m->scheduler = (Scheduler){ .layout = m->layout, .smt_yield = s->smt_yield };
    m->jobs = xcalloc(s->workloads.n, sizeof(*m->jobs));
    for (size_t i = 0; i < s->workloads.n; i++)
        m->jobs[i] = (Job){ .threads_per_load = 1, .next_threads_per_load = 1, .blend = xcalloc(1, sizeof(Spread)) };
    VECTOR_FOREACH(w, s->workloads)
        VECTOR_FOREACH(phase, w->phases)
            m->caches_are_shared |= phase->evicted_misses > 0;
    return m;
}

void model_free(Model *m) {
    if (!m)
        return;

    for (size_t i = 0; i < m->scenario->workloads.n; i++)
        free(m->jobs[i].blend);
    free(m->jobs);
    scheduler_clear(&m->scheduler);
    layout_free(m->layout);
    free(m);
}

Signal model_signal(const Scenario *s) {
    static const double event_cycles[N_PROCESSORS] = {
        [PROCESSOR_INTEL] = 275, [PROCESSOR_EPYC] = 270, [PROCESSOR_ZEN2] = 665, [PROCESSOR_NEOVERSE] = 275
    };
    bool intel = s->processor == PROCESSOR_INTEL;

    return (Signal){
        .counted = { [EVENT_INSTRUCTIONS] = s->counters,
                     [EVENT_CYCLES] = s->counters,
                     [EVENT_REMOTE_RFO] = s->counters,
                     [EVENT_REMOTE_READ] = s->counters && intel,
                     [EVENT_LOCAL] = s->counters && intel },
        .boundary = scenario_is_epyc(s) ? DOMAIN_L3 : DOMAIN_SOCKET,
        .follows_memory = !intel,
        .needs_remote_home = s->processor == PROCESSOR_ZEN2,
        .event_cycles = event_cycles[s->processor],
    };
}

static double quota(const Job *job) {
    return job->demand.phase->cpu_quota > 0 ? job->demand.phase->cpu_quota : (double) INFINITY;
}

static double wanted_threads(const Workload *w, const Job *job) {
    double threads = job->demand.threads;

    return w->kind == WORKLOAD_FIXED_RATE ? MIN(threads, job->demand.load * job->threads_per_load / job->demand.speed)
                                          : threads;
}

void model_schedule(Model *m) {
    const Workload *workloads = m->scenario->workloads.items;
    Job *end = m->jobs + m->scenario->workloads.n;

    VECTOR_FOREACH(pool, m->scheduler.pools)
        (*pool)->runnable = 0;
    for (Job *job = m->jobs; job < end; job++) {
        double wanted = wanted_threads(&workloads[job - m->jobs], job);

        job->runnable = MIN(wanted, quota(job));
        job->pool->runnable += job->runnable;
    }

    /* Threads remain in their former pool only while each has a core to itself, because the load balancer quickly moves
     * a thread that has to wait. */
    for (Job *job = m->jobs; job < end; job++) {
        job->stuck = 0;
        if (!job->former)
            continue;
        job->stuck = MAX(MIN(job->runnable * job->lingering, job->former->cores - job->former->runnable), 0);
        job->former->runnable += job->stuck;
        job->pool->runnable -= job->stuck;
    }

    scheduler_balance(&m->scheduler);

    for (Job *job = m->jobs; job < end; job++) {
        job->spread = &job->pool->spread;
        if (job->former && job->stuck > 0) {
            scheduler_blend(&m->scheduler, &job->former->spread, job->spread, job->stuck / job->runnable, job->blend);
            job->spread = job->blend;
        }
    }
}

/* Transfers per 1,000 instructions, by how far they go. */
typedef struct Transfers {
    double all, same_l3, same_socket;
    double near; /* between L3s of the socket that holds the line's home */
} Transfers;

static void add_partner(const Model *m, const Job *job, const Job *partner, const double *home, double rate,
                        Transfers *t) {
    const Layout *layout = m->layout;

    t->all += rate;
    for (unsigned k = 0; k < layout->n_sockets; k++) {
        double both = rate * job->spread->socket[k] * partner->spread->socket[k];

        t->same_socket += both;
        t->near += both * home[k];
    }
    for (unsigned l = 0; l < layout->n_l3s; l++) {
        double both = rate * job->spread->l3[l] * partner->spread->l3[l];

        t->same_l3 += both;
        t->near -= both * home[layout->l3_socket[l]];
    }
}

static void add_partners(const Model *m, size_t i, const double *home, Transfers *t) {
    const Workload *workloads = m->scenario->workloads.items;
    const Job *job = &m->jobs[i];
    size_t first = workloads[i].first_partner;
    double total = 0, rate = job->demand.phase->partner_sharing * job->demand.sharing;

    for (size_t j = first; j < m->scenario->workloads.n; j++)
        if (j != i && workloads[j].first_partner == first)
            total += m->jobs[j].runnable;
    for (size_t j = first; j < m->scenario->workloads.n; j++)
        if (j != i && workloads[j].first_partner == first && m->jobs[j].runnable > 0)
            add_partner(m, job, &m->jobs[j], home, rate * m->jobs[j].runnable / total, t);
}

static Transfers count_transfers(const Model *m, size_t i, const double *home) {
    const Job *job = &m->jobs[i];
    const Spread *spread = job->spread;
    double rate = job->demand.phase->threads > 1 ? job->demand.phase->sharing * job->demand.sharing : 0;
    Transfers t = { .all = rate, .same_l3 = rate * spread->same_l3, .same_socket = rate * spread->same_socket };

    for (unsigned k = 0; k < m->layout->n_sockets; k++)
        t.near += rate * (spread->socket[k] * spread->socket[k] - spread->same_l3_on[k]) * home[k];
    if (job->demand.phase->partner_sharing > 0)
        add_partners(m, i, home, &t);
    return t;
}

/* The share of memory accesses that are local. A private page is local to its thread as far as the distributions of
 * threads and memory overlap. A shared page is local only by chance. */
static double locality(const double *threads, const double *memory, unsigned n, double private_share) {
    double matched = 0, chance = 0;

    for (unsigned i = 0; i < n; i++) {
        matched += MIN(threads[i], memory[i]);
        chance += threads[i] * memory[i];
    }
    return private_share * matched + (1 - private_share) * chance;
}

static double stream_misses(const Workload *w) {
    return w->kind == WORKLOAD_BANDWIDTH_BOUND ? STREAM_MISSES : 0;
}

static double evicting_threads(const Model *m, size_t i) {
    return m->jobs[i].runnable * m->jobs[i].spread->served *
           (m->scenario->workloads.items[i].kind == WORKLOAD_BANDWIDTH_BOUND ? STREAM_EVICTION : 1);
}

static void load_caches(Model *m) {
    const Layout *layout = m->layout;

    for (unsigned l = 0; l < layout->n_l3s; l++)
        m->cache_load[l] = m->cache_cores[l] = 0;
    for (unsigned c = 0; c < layout->n_cells; c++)
        m->cache_cores[layout->cells[c].l3] += layout->cells[c].cores;
    for (size_t i = 0; i < m->scenario->workloads.n; i++)
        for (unsigned l = 0; m->jobs[i].runnable > 0 && l < layout->n_l3s; l++)
            m->cache_load[l] += evicting_threads(m, i) * m->jobs[i].spread->l3[l];
}

/* The threads of other workloads for each core of the L3 caches in which a workload runs. */
static double cache_rivals(const Model *m, size_t i) {
    const double *shares = m->jobs[i].spread->l3;
    double rivals = 0;

    for (unsigned l = 0; l < m->layout->n_l3s; l++)
        if (shares[l] > 0)
            rivals += shares[l] * (m->cache_load[l] - evicting_threads(m, i) * shares[l]) / m->cache_cores[l];
    return MAX(rivals, 0);
}

/* Zen 1 and 2 count a transfer between L3s only if the line's home is another socket than the receiver's. Arm counts
 * all data from another socket, whether a cache or memory supplies it. */
static double count_remote(const Model *m, const Job *job, const double *home, double crossing) {
    const double *threads = job->spread->socket;
    unsigned n = m->layout->n_sockets;

    if (m->scenario->processor == PROCESSOR_ZEN2)
        return crossing * MAX(1 - locality(threads, home, n, 0), 0);
    if (m->scenario->processor == PROCESSOR_NEOVERSE)
        return crossing + job->misses * MAX(1 - locality(threads, home, n, job->demand.phase->private_share), 0);
    return crossing;
}

/* Computes the time for 1,000 instructions, on the assumption that memory bandwidth is ample. */
static void cost_job(const Model *m, size_t i) {
    const Workload *w = &m->scenario->workloads.items[i];
    const Layout *layout = m->layout;
    Job *job = &m->jobs[i];
    const Phase *phase = job->demand.phase;
    double home[SOCKETS_MAX + 1], crossing, transfer_nsec, dram_nsec, misses, scale;
    Transfers t;

    for (unsigned k = 0; k < layout->n_sockets; k++)
        home[k] = 0;
    home[SOCKETS_MAX] = 0;
    for (unsigned n = 0; n < layout->n_nodes; n++)
        home[layout->nodes[n].socket] += job->memory[n];

    t = count_transfers(m, i, home);
    if (scenario_is_epyc(m->scenario)) {
        crossing = MAX(t.all - t.same_l3, 0);
        transfer_nsec = t.same_l3 * EPYC_L3_NSEC + t.near * EPYC_NEAR_NSEC + (crossing - t.near) * EPYC_FAR_NSEC;
    } else {
        crossing = MAX(t.all - t.same_socket, 0);
        transfer_nsec = t.same_socket * INTEL_LOCAL_NSEC + crossing * INTEL_REMOTE_NSEC;
    }
    job->rate.events[EVENT_LOCAL] = MAX(t.all - crossing, 0);

    dram_nsec = DRAM_REMOTE_NSEC -
                (DRAM_REMOTE_NSEC - DRAM_SOCKET_NSEC) *
                    locality(job->spread->socket, home, layout->n_sockets, phase->private_share) -
                (DRAM_SOCKET_NSEC - DRAM_NODE_NSEC) *
                    locality(job->spread->node, job->memory, layout->n_nodes, phase->private_share);
    misses = phase->misses + phase->crowded_misses * job->spread->same_l3;
    if (phase->evicted_misses > 0)
        misses += phase->evicted_misses * cache_rivals(m, i);

    scale = (1 + job->overhead) / (job->spread->speed * job->demand.speed);
    job->misses = misses + stream_misses(w);
    job->counted_remote = count_remote(m, job, home, crossing);
    job->core_nsec = scale * (CORE_NSEC + phase->stall * transfer_nsec);
    job->memory_nsec = scale * dram_nsec * (misses * (1 / OVERLAP) + stream_misses(w) * (1 / STREAM_OVERLAP));
}

/* The time for 1,000 instructions at which Load= is stated: within one L3 and one node. */
static double reference_nsec(const Model *m, const Phase *phase) {
    double transfer_nsec = scenario_is_epyc(m->scenario) ? EPYC_L3_NSEC : INTEL_LOCAL_NSEC;

    return CORE_NSEC + phase->stall * (phase->sharing + phase->partner_sharing) * transfer_nsec +
           phase->misses * (DRAM_NODE_NSEC / OVERLAP);
}

/* Fills in CPU time and work. */
static void run_job(const Model *m, const Workload *w, Job *job) {
    double served = job->spread->served, cost = job->core_nsec + job->memory_nsec;
    double available = MIN(job->demand.threads * served, quota(job)), useful = available;

    job->rate.cpus = available;
    if (workload_has_fixed_rate(w)) {
        double stretch = cost / reference_nsec(m, job->demand.phase);

        useful = MIN(available, job->demand.load * stretch);
        job->next_threads_per_load = stretch * job->demand.speed / served;
        if (w->kind == WORKLOAD_FIXED_RATE)
            job->rate.cpus = useful;
    } else if (w->kind == WORKLOAD_SPINNING)
        /* A preempted lock holder stops the other threads. The exponent fits a measurement in which three threads on
         * two CPUs did a quarter of the work. */
        useful *= served * served * sqrt(served);

    job->useful = useful;
    job->rate.work = useful * 1e9 / cost;
}

/* The memory traffic of a node or a socket, in bytes per second. `stalled_bytes` weights each workload's traffic by the
 * share of its time that goes to waiting for memory. */
typedef struct Channel {
    double bytes, stalled_bytes;
} Channel;

/* The factor by which a miss must take longer for the traffic to fit the bandwidth. */
static double congestion(const Channel *channel, double bandwidth) {
    if (channel->bytes <= bandwidth)
        return 1;
    return 1 + (channel->bytes / bandwidth - 1) * channel->bytes / channel->stalled_bytes;
}

static void share_bandwidth(Model *m) {
    const Layout *layout = m->layout;
    Channel nodes[NODES_MAX], sockets[SOCKETS_MAX];
    Job *end = m->jobs + m->scenario->workloads.n;

    memset(nodes, 0, layout->n_nodes * sizeof(*nodes));
    memset(sockets, 0, layout->n_sockets * sizeof(*sockets));
    for (Job *job = m->jobs; job < end; job++) {
        double bytes = job->rate.work * job->misses * LINE_BYTES, stalled;

        if (job->runnable <= 0)
            continue;
        stalled = bytes * job->memory_nsec / (job->core_nsec + job->memory_nsec);
        for (unsigned n = 0; n < layout->n_nodes; n++) {
            nodes[n].bytes += bytes * job->memory[n];
            nodes[n].stalled_bytes += stalled * job->memory[n];
        }
        for (unsigned k = 0; k < layout->n_sockets; k++) {
            sockets[k].bytes += bytes * job->spread->socket[k];
            sockets[k].stalled_bytes += stalled * job->spread->socket[k];
        }
    }

    for (Job *job = m->jobs; job < end; job++) {
        double by_node = 0, by_socket = 0;

        if (job->runnable <= 0)
            continue;
        for (unsigned n = 0; n < layout->n_nodes; n++)
            by_node += job->memory[n] * congestion(&nodes[n], layout->nodes[n].bandwidth);
        for (unsigned k = 0; k < layout->n_sockets; k++)
            by_socket += job->spread->socket[k] * congestion(&sockets[k], (double) m->scenario->bandwidth_bytes);
        job->memory_nsec *= MAX(by_node, by_socket);
        run_job(m, &m->scenario->workloads.items[job - m->jobs], job);
    }
}

/* Fills in `pressure` and `throttled`. */
static void rate_waiting(const Workload *w, const Job *job, Usage *rate) {
    double wanted = wanted_threads(w, job);
    double waiting = job->runnable * (1 - job->spread->served) / MIN(job->runnable, job->pool->cpus);

    if (w->kind == WORKLOAD_FIXED_RATE)
        waiting += job->spread->queueing;
    rate->throttled = wanted > quota(job) ? 1 - quota(job) / wanted : 0;
    rate->pressure = CLAMP(waiting + rate->throttled, 0, 1);
}

double model_idle_cpus(const Model *m, hwloc_const_bitmap_t cpus) {
    double idle = 0;

    for (unsigned c = 0; c < m->layout->n_cells; c++)
        if (hwloc_bitmap_intersects(m->layout->cells[c].set, cpus))
            idle += MAX(m->layout->cells[c].cpus - m->scheduler.load[c], 0);
    return idle;
}

Usage model_brief_usage(const Model *m, size_t workload) {
    const Job *job = &m->jobs[workload];
    Usage rate = { 0 };

    if (job->runnable > 0) {
        rate.cpus = job->runnable * job->spread->served;
        rate_waiting(&m->scenario->workloads.items[workload], job, &rate);
    }
    return rate;
}

static void finish_job(const Model *m, const Workload *w, Job *job) {
    Usage *rate = &job->rate;
    double remote = rate->work * (job->counted_remote + BACKGROUND_TRANSFERS);
    double reads = m->scenario->processor == PROCESSOR_INTEL ? job->demand.phase->read_share : 0;

    rate_waiting(w, job, rate);
    rate->events[EVENT_INSTRUCTIONS] =
        1000 * (rate->work + (rate->cpus - job->useful) * job->spread->speed * job->demand.speed * (1e9 / SPIN_NSEC));
    rate->events[EVENT_CYCLES] = rate->cpus * 1e9 * CYCLES_PER_NSEC;
    rate->events[EVENT_REMOTE_RFO] = remote * (1 - reads);
    rate->events[EVENT_REMOTE_READ] = remote * reads;
    rate->events[EVENT_LOCAL] *= rate->work;
}

void model_solve(Model *m) {
    const Workload *workloads = m->scenario->workloads.items;
    size_t n = m->scenario->workloads.n;
    double bytes = 0, narrowest = (double) m->scenario->bandwidth_bytes;

    model_schedule(m);
    if (m->caches_are_shared)
        load_caches(m);
    for (size_t i = 0; i < n; i++) {
        Job *job = &m->jobs[i];

        if (job->runnable <= 0) {
            job->rate = (Usage){ 0 };
            continue;
        }
        cost_job(m, i);
        run_job(m, &workloads[i], job);
        bytes += job->rate.work * job->misses * LINE_BYTES;
    }

    for (unsigned node = 0; node < m->layout->n_nodes; node++)
        narrowest = MIN(narrowest, m->layout->nodes[node].bandwidth);
    if (bytes > narrowest)
        share_bandwidth(m);

    for (size_t i = 0; i < n; i++)
        if (m->jobs[i].runnable > 0)
            finish_job(m, &workloads[i], &m->jobs[i]);
}

double model_latency(const Job *job) {
    return (job->core_nsec + job->memory_nsec) / job->spread->served *
           (1 + job->demand.phase->crowded_latency * job->spread->same_l3);
}

void model_commit(Model *m) {
    for (size_t i = 0; i < m->scenario->workloads.n; i++)
        m->jobs[i].threads_per_load = m->jobs[i].next_threads_per_load;
}
