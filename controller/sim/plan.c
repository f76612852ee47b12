#include <math.h>

#include "sim/plan.h"

#define FREE 0    /* the index of the option to leave a group unconfined */
#define MOMENTS 4 /* how many points in time represent an epoch */
#define PASSES_MAX 4
#define WORTHWHILE 1e-4 /* the least relative rise in the host's score that justifies a move */

/* Judging a move means solving the whole host, so trying every group in every epoch takes quadratic time. With more
 * groups than EXHAUSTIVE_MAX, similar ones are moved in BUNDLES, and then only that many single ones, in turns. */
#define EXHAUSTIVE_MAX 64U
#define BUNDLES 32U

/* One workload's part in the plan. */
typedef struct Slot {
    size_t option; /* index into Plan.options */
    bool pages_follow;
    const Pool *base; /* the world's pool, from which `pools` were cut */
    Pool **pools;     /* for each option; NULL where it would have no CPU */
    Demand moments[MOMENTS];
    Yield unplaced[MOMENTS];
    double node_bytes[NODES_MAX]; /* its part of Plan.node_bytes */
} Slot;

struct Plan {
    const World *world;
    Model *model;
    uint64_t topology_revision;
    VECTOR(const Domain *) options; /* NULL, then each domain that differs from the machine and from the others */
    uint64_t *option_nodes;
    Slot *slots;
    size_t n;
    bool searched;
    double node_bytes[NODES_MAX]; /* what the jobs' memory takes of each node */
    size_t next_single;           /* the turn of the next group to be moved by itself */
};

/* A group that may be moved, and what sorts it among similar ones. */
typedef struct Movable {
    size_t group, option;
    double gain;
} Movable;

static bool is_new_option(const Plan *p, const Domain *d) {
    VECTOR_FOREACH(option, p->options)
        if (hwloc_bitmap_isequal(*option ? (*option)->cpus : p->world->scenario->topology->cpus, d->cpus))
            return false;
    return true;
}

Plan *plan_new(const World *w) {
    Plan *p = xcalloc(1, sizeof(*p));

    *p = (Plan){ .world = w, .model = model_new(w->scenario), .topology_revision = 1, .n = w->units.n };
    VECTOR_PUSH(p->options, NULL);
    VECTOR_FOREACH(d, w->scenario->topology->domains)
        if (is_new_option(p, d))
            VECTOR_PUSH(p->options, d);

    p->option_nodes = xcalloc(p->options.n, sizeof(uint64_t));
    for (size_t o = 1; o < p->options.n; o++)
        p->option_nodes[o] = layout_node_bits(p->model->layout, p->options.items[o]->mems);
    p->slots = xcalloc(p->n, sizeof(Slot));
    for (size_t i = 0; i < p->n; i++)
        p->slots[i].pools = xcalloc(p->options.n, sizeof(Pool *));
    return p;
}

void plan_free(Plan *p) {
    if (!p)
        return;

    for (size_t i = 0; i < p->n; i++)
        free(p->slots[i].pools);
    free(p->slots);
    free(p->option_nodes);
    free(p->options.items);
    model_free(p->model);
    free(p);
}

static const Workload *workload(const Plan *p, size_t i) {
    return &p->world->scenario->workloads.items[i];
}

static bool is_movable(const Workload *w) {
    return w->settings.policy != POLICY_OFF && !w->problem && !w->obstacle && !w->affinity;
}

static void cut_pools(Plan *p, size_t i) {
    Slot *slot = &p->slots[i];

    slot->base = p->world->model->jobs[i].pool;
    slot->pools[FREE] = scheduler_pool(&p->model->scheduler, slot->base->set);
    for (size_t o = 1; o < p->options.n && is_movable(workload(p, i)); o++) {
        _cleanup_bitmap_ hwloc_bitmap_t cpus = bitmap_intersection(slot->base->set, p->options.items[o]->cpus);

        slot->pools[o] = hwloc_bitmap_iszero(cpus) ? NULL : scheduler_pool(&p->model->scheduler, cpus);
    }
}

/* Gives a job the CPUs and memory that its slot has chosen. */
static void apply_slot(Plan *p, size_t i) {
    Slot *slot = &p->slots[i];
    Job *job = &p->model->jobs[i];
    uint64_t nodes = slot->pages_follow && slot->pools[slot->option] ? p->option_nodes[slot->option] : 0;
    double share = nodes != 0 ? 1.0 / __builtin_popcountll(nodes) : 0;

    job->pool = slot->pools[slot->option] ? slot->pools[slot->option] : slot->pools[FREE];
    for (unsigned n = 0; n < p->model->layout->n_nodes; n++) {
        job->memory[n] = nodes != 0 ? share * node_bit(nodes, n) : p->world->model->jobs[i].memory[n];
        p->node_bytes[n] += p->world->processes[i].bytes * job->memory[n] - slot->node_bytes[n];
        slot->node_bytes[n] = p->world->processes[i].bytes * job->memory[n];
    }
}

static void follow_world(Plan *p) {
    if (p->topology_revision != p->world->topology_revision) {
        p->topology_revision = p->world->topology_revision;
        layout_set_online(p->model->layout, p->world->topology);
        scheduler_recount(&p->model->scheduler);
    }
    for (size_t i = 0; i < p->n; i++) {
        if (p->slots[i].base != p->world->model->jobs[i].pool)
            cut_pools(p, i);
        apply_slot(p, i);
    }
}

static bool pages_may_follow(const Plan *p, size_t i, size_t option) {
    const Workload *w = workload(p, i);
    const Memory *memory = &p->world->memory;
    uint64_t nodes = p->option_nodes[option];
    double bytes = (double) p->slots[i].moments[0].phase->memory_bytes, room = 0, outside = bytes;

    if (w->settings.memory_placement == MEMORY_NONE || w->huge_bytes > 0 || nodes == 0 ||
        (p->world->units.items[i].id != 0 && (nodes & ~p->world->processes[i].mems) != 0))
        return false;

    for (unsigned n = 0; n < p->model->layout->n_nodes; n++) {
        if (!node_bit(nodes, n))
            continue;
        outside -= bytes * p->world->model->jobs[i].memory[n];
        room += memory->total[n] - round(p->node_bytes[n] - p->slots[i].node_bytes[n]);
    }
    return bytes <= room && outside <= (double) w->settings.memory_move_max_bytes;
}

static void choose(Plan *p, size_t group, size_t option) {
    for (size_t i = group; i < p->n; i++) {
        if (workload(p, i)->group == group) {
            p->slots[i].option = option;
            p->slots[i].pages_follow = pages_may_follow(p, i, option);
            apply_slot(p, i);
        }
        if (!workload(p, group)->settings.together[0])
            break;
    }
}

/* Samples the load at a few moments of the coming epoch, which then represent the whole epoch. */
static void forecast_epoch(Plan *p) {
    for (size_t i = 0; i < p->n; i++)
        for (uint64_t k = 0; k < MOMENTS; k++)
            p->slots[i].moments[k] =
                demand_at(p->world->scenario, i, p->world->now_usec + (2 * k + 1) * EPOCH_USEC / MOMENTS / 2);
    follow_world(p);
}

static double nominal_cpus(const Plan *p, size_t group) {
    double cpus = 0;

    for (size_t i = group; i < p->n; i++)
        if (workload(p, i)->group == group) {
            const Phase *phase = workload(p, i)->phases.items;

            cpus += workload(p, i)->kind == WORKLOAD_FIXED_RATE ? phase->load : (double) phase->threads;
        }
    return cpus;
}

static size_t emptiest_option(const Plan *p, size_t group, const double *loads) {
    size_t best = FREE;

    for (DomainKind kind = DOMAIN_SOCKET; kind <= DOMAIN_L3 && best == FREE; kind++)
        for (size_t o = 1; o < p->options.n; o++)
            if (p->options.items[o]->kind == kind && p->slots[group].pools[o] &&
                (best == FREE || loads[o] < loads[best]))
                best = o;
    return best;
}

void plan_pin_everything(Plan *p) {
    _cleanup_free_ double *loads = xcalloc(p->options.n, sizeof(double)), *sizes = xcalloc(p->n, sizeof(double));

    forecast_epoch(p);
    for (size_t i = 0; i < p->n; i++)
        sizes[i] = workload(p, i)->group == i && is_movable(workload(p, i)) ? nominal_cpus(p, i) : -1;

    for (;;) {
        size_t largest = 0, option;

        for (size_t i = 1; i < p->n; i++)
            if (sizes[i] > sizes[largest])
                largest = i;
        if (sizes[largest] < 0)
            return;
        option = emptiest_option(p, largest, loads);
        choose(p, largest, option);
        loads[option] += sizes[largest];
        sizes[largest] = -1;
    }
}

static void try_moment(Plan *p, size_t k) {
    for (size_t i = 0; i < p->n; i++)
        p->model->jobs[i].demand = p->slots[i].moments[k];
    model_solve(p->model);
}

static Yield yield_of(const Plan *p, size_t i) {
    return (Yield){ .work = p->model->jobs[i].rate.work, .cpu_sec = p->model->jobs[i].rate.cpus };
}

static double evaluate_moment(Plan *p, size_t k) {
    double score = 0;

    try_moment(p, k);
    for (size_t i = 0; i < p->n; i++) {
        const Yield *unplaced = &p->slots[i].unplaced[k], placed = yield_of(p, i);

        score += unplaced->cpu_sec * yield_ratio(workload(p, i), &placed, unplaced);
    }
    return score;
}

static double evaluate(Plan *p) {
    double score = 0;

    for (size_t k = 0; k < MOMENTS; k++)
        score += evaluate_moment(p, k);
    return score;
}

static void measure_unplaced(Plan *p) {
    for (size_t i = 0; i < p->n; i++) {
        p->model->jobs[i].pool = p->slots[i].pools[FREE];
        memcpy(p->model->jobs[i].memory, p->world->model->jobs[i].memory, sizeof(p->model->jobs[i].memory));
    }
    for (size_t k = 0; k < MOMENTS; k++) {
        try_moment(p, k);
        for (size_t i = 0; i < p->n; i++)
            p->slots[i].unplaced[k] = yield_of(p, i);
    }
    for (size_t i = 0; i < p->n; i++)
        apply_slot(p, i);
}

/* A moment at which the workload runs, or MOMENTS if there is none. The choice rotates from epoch to epoch. */
static size_t busy_moment(const Plan *p, size_t i) {
    for (size_t step = 0; step < MOMENTS; step++) {
        size_t k = (step + p->world->now_usec / EPOCH_USEC) % MOMENTS;

        if (p->slots[i].unplaced[k].cpu_sec > 0)
            return k;
    }
    return MOMENTS;
}

/* Returns true if the group moved. Most options are already worse at one moment, and are not evaluated at the
 * others. */
static bool improve_group(Plan *p, size_t group, double *score) {
    size_t before = p->slots[group].option, best = before, k = busy_moment(p, group);
    double moment_score;

    if (k == MOMENTS)
        return false;
    moment_score = evaluate_moment(p, k);

    for (size_t o = 0; o < p->options.n; o++) {
        double candidate;

        if (o == before || !p->slots[group].pools[o])
            continue;
        choose(p, group, o);
        if (evaluate_moment(p, k) <= moment_score * (1 + WORTHWHILE))
            continue;
        candidate = evaluate(p);
        if (candidate > *score * (1 + WORTHWHILE)) {
            *score = candidate;
            best = o;
        }
    }
    choose(p, group, best);
    return best != before;
}

/* Gives all of a bundle one option, or with SIZE_MAX each its own again. */
static void choose_bundle(Plan *p, const Movable *bundle, size_t n, size_t option) {
    for (const Movable *m = bundle; m < bundle + n; m++)
        choose(p, m->group, option != SIZE_MAX && p->slots[m->group].pools[option] ? option : m->option);
}

/* As improve_group(). */
static bool improve_bundle(Plan *p, Movable *bundle, size_t n, double *score) {
    size_t best = SIZE_MAX, k = busy_moment(p, bundle->group) % MOMENTS;
    double moment_score = evaluate_moment(p, k);

    for (size_t i = 0; i < n; i++)
        bundle[i].option = p->slots[bundle[i].group].option;

    for (size_t o = 0; o < p->options.n; o++) {
        double candidate;

        choose_bundle(p, bundle, n, o);
        candidate = evaluate_moment(p, k) > moment_score * (1 + WORTHWHILE) ? evaluate(p) : 0;
        if (candidate > *score * (1 + WORTHWHILE)) {
            *score = candidate;
            best = o;
        }
    }
    choose_bundle(p, bundle, n, best);
    return best != SIZE_MAX;
}

static int compare_movables(const void *a, const void *b) {
    const Movable *x = a, *y = b;

    return x->gain != y->gain ? (x->gain > y->gain ? -1 : 1) : (x->group > y->group) - (x->group < y->group);
}

/* By what each gains when all are dealt out to the domains of one kind. */
static void sort_by_gain(Plan *p, Movable *all, size_t n) {
    size_t n_alike = 0;

    while (1 + n_alike < p->options.n && p->options.items[1 + n_alike]->kind == p->options.items[1]->kind)
        n_alike++;
    for (size_t i = 0; i < n && n_alike > 0; i++) {
        all[i].option = p->slots[all[i].group].option;
        choose_bundle(p, &all[i], 1, 1 + i % n_alike);
    }

    try_moment(p, 0);
    for (Movable *m = all; m < all + n; m++) {
        Yield placed = yield_of(p, m->group);

        m->gain = yield_ratio(workload(p, m->group), &placed, &p->slots[m->group].unplaced[0]);
    }
    choose_bundle(p, all, n, SIZE_MAX);
    qsort(all, n, sizeof(*all), compare_movables);
}

static double climb_in_bundles(Plan *p, Movable *all, size_t n) {
    size_t n_unimproved = 0;
    double score;

    sort_by_gain(p, all, n);
    score = evaluate(p);
    for (size_t turn = 0; turn / BUNDLES < PASSES_MAX && n_unimproved < BUNDLES; turn++) {
        size_t first = turn % BUNDLES * n / BUNDLES, end = (turn % BUNDLES + 1) * n / BUNDLES;

        n_unimproved = improve_bundle(p, all + first, end - first, &score) ? 1 : n_unimproved + 1;
    }
    for (size_t turn = 0; turn < EXHAUSTIVE_MAX; turn++)
        (void) improve_group(p, all[p->next_single++ % n].group, &score);
    return score;
}

/* Hill climbing: improves one group after another until none moves, and returns the score. */
static double climb(Plan *p) {
    _cleanup_free_ Movable *movables = xcalloc(p->n, sizeof(*movables));
    size_t n_movables = 0, n_unimproved = 0;
    double score;

    for (size_t i = 0; i < p->n; i++)
        if (workload(p, i)->group == i && is_movable(workload(p, i)))
            movables[n_movables++] = (Movable){ .group = i };
    if (n_movables > EXHAUSTIVE_MAX)
        return climb_in_bundles(p, movables, n_movables);

    score = evaluate(p);
    for (size_t turn = 0; turn < PASSES_MAX * p->n && n_unimproved < p->n; turn++) {
        size_t i = turn % p->n;
        bool candidate = workload(p, i)->group == i && is_movable(workload(p, i));

        n_unimproved = candidate && improve_group(p, i, &score) ? 1 : n_unimproved + 1;
    }
    return score;
}

void plan_search(Plan *p) {
    double score;

    forecast_epoch(p);
    measure_unplaced(p);
    score = climb(p);
    if (p->searched)
        return;

    /* Later epochs start from the previous plan. The first is searched twice, from nothing pinned and from everything
     * pinned, because either search may end in a local maximum. */
    _cleanup_free_ size_t *options = xcalloc(p->n, sizeof(size_t));
    p->searched = true;
    for (size_t i = 0; i < p->n; i++)
        options[i] = p->slots[i].option;
    plan_pin_everything(p);
    if (climb(p) < score)
        for (size_t i = 0; i < p->n; i++)
            if (workload(p, i)->group == i)
                choose(p, i, options[i]);
}

void plan_run(Plan *p, Yield *yields, double seconds) {
    follow_world(p);
    for (size_t i = 0; i < p->n; i++)
        p->model->jobs[i].demand = p->world->model->jobs[i].demand;
    model_solve(p->model);
    model_commit(p->model);
    for (size_t i = 0; i < p->n; i++) {
        yields[i].work += p->model->jobs[i].rate.work * seconds;
        yields[i].cpu_sec += p->model->jobs[i].rate.cpus * seconds;
    }
}
