#include "sim/scheduler.h"

void scheduler_clear(Scheduler *s) {
    VECTOR_FOREACH(pool, s->pools) {
        hwloc_bitmap_free((*pool)->set);
        free(*pool);
    }
    free(s->pools.items);
}

static int compare_pools(const void *a, const void *b) {
    const Pool *x = *(Pool *const *) a, *y = *(Pool *const *) b;

    return x->cpus != y->cpus ? (x->cpus < y->cpus ? -1 : 1) : hwloc_bitmap_compare(x->set, y->set);
}

static void count_pool(const Layout *layout, Pool *pool) {
    pool->n_cells = 0;
    pool->cpus = pool->cores = 0;
    pool->spread = (Spread){ 0 };
    for (unsigned c = 0; c < layout->n_cells; c++)
        if (layout->cells[c].cpus > 0 && hwloc_bitmap_intersects(layout->cells[c].set, pool->set)) {
            pool->cells[pool->n_cells++] = c;
            pool->cpus += layout->cells[c].cpus;
            pool->cores += layout->cells[c].cores;
        }
}

void scheduler_recount(Scheduler *s) {
    VECTOR_FOREACH(pool, s->pools)
        count_pool(s->layout, *pool);
    VECTOR_SORT(s->pools, compare_pools);
}

Pool *scheduler_pool(Scheduler *s, hwloc_const_bitmap_t cpus) {
    Pool *added;

    VECTOR_FOREACH(pool, s->pools)
        if (hwloc_bitmap_isequal((*pool)->set, cpus))
            return *pool;

    added = xcalloc(1, sizeof(*added));
    added->set = bitmap_dup(cpus);
    count_pool(s->layout, added);
    VECTOR_PUSH(s->pools, added);
    VECTOR_SORT(s->pools, compare_pools);
    return added;
}

/* Adds up to `amount` threads to a pool's cells, in proportion to what each cell lacks of the given load per core and
 * per CPU. Returns the threads that did not fit. */
static double distribute(Scheduler *s, Pool *pool, double amount, double per_core, double per_cpu) {
    double room[CELLS_MAX], total = 0, taken;

    for (unsigned i = 0; i < pool->n_cells; i++) {
        const Cell *cell = &s->layout->cells[pool->cells[i]];

        room[i] = MAX(cell->cores * per_core + cell->cpus * per_cpu - s->load[pool->cells[i]], 0);
        total += room[i];
    }
    if (total <= 0)
        return amount;

    taken = MIN(amount, total);
    for (unsigned i = 0; i < pool->n_cells; i++) {
        s->load[pool->cells[i]] += room[i] * (taken / total);
        pool->spread.cell[pool->cells[i]] += room[i] * (taken / total / pool->runnable);
    }
    return amount - taken;
}

static void fill(Scheduler *s, Pool *pool) {
    double left, load = 0;

    for (unsigned i = 0; i < pool->n_cells; i++)
        pool->spread.cell[pool->cells[i]] = 0;

    left = distribute(s, pool, pool->runnable, 1, 0);
    if (left > 0)
        left = distribute(s, pool, left, 0, 1);
    if (left <= 0)
        return;
    for (unsigned i = 0; i < pool->n_cells; i++)
        load += s->load[pool->cells[i]];
    (void) distribute(s, pool, left, 0, (load + left) / pool->cpus);
}

static void rate_cell(Scheduler *s, unsigned c) {
    const Cell *cell = &s->layout->cells[c];
    double load = s->load[c], busy = MIN(load, cell->cpus), crowding = busy > 0 ? busy / cell->cpus : 0;

    s->served[c] = load > cell->cpus ? cell->cpus / load : 1;
    s->speed[c] = busy > cell->cores ? (cell->cores + (busy - cell->cores) * s->smt_yield) / busy : 1;

    /* Waits are rare until nearly every CPU is busy, which the eighth power of the busy share models. */
    for (int i = 0; i < 3; i++)
        crowding *= crowding;
    s->queueing[c] = 0.1 * crowding;
}

/* Derives the rest of a spread from its cells. */
static void summarise(const Scheduler *s, Spread *spread) {
    const Layout *layout = s->layout;
    double served = 0, speed = 0, queueing = 0;

    memset(spread->node, 0, layout->n_nodes * sizeof(double));
    memset(spread->l3, 0, layout->n_l3s * sizeof(double));
    for (unsigned k = 0; k < layout->n_sockets; k++)
        spread->socket[k] = spread->same_l3_on[k] = 0;

    for (unsigned c = 0; c < layout->n_cells; c++) {
        double share = spread->cell[c];

        if (share <= 0)
            continue;
        spread->node[layout->cells[c].node] += share;
        spread->socket[layout->cells[c].socket] += share;
        spread->l3[layout->cells[c].l3] += share;
        served += share * s->served[c];
        speed += share * s->served[c] * s->speed[c];
        queueing += share * s->queueing[c];
    }
    spread->served = served;
    spread->speed = speed / served;
    spread->queueing = queueing;

    spread->same_l3 = spread->same_socket = 0;
    for (unsigned l = 0; l < layout->n_l3s; l++)
        spread->same_l3_on[layout->l3_socket[l]] += spread->l3[l] * spread->l3[l];
    for (unsigned k = 0; k < layout->n_sockets; k++) {
        spread->same_l3 += spread->same_l3_on[k];
        spread->same_socket += spread->socket[k] * spread->socket[k];
    }
}

void scheduler_balance(Scheduler *s) {
    memset(s->load, 0, s->layout->n_cells * sizeof(double));

    /* The smallest pools are filled first, so unconfined threads take the CPUs that confined ones leave. */
    VECTOR_FOREACH(pool, s->pools)
        if ((*pool)->runnable > 0)
            fill(s, *pool);
    for (unsigned c = 0; c < s->layout->n_cells; c++)
        rate_cell(s, c);
    VECTOR_FOREACH(pool, s->pools)
        if ((*pool)->runnable > 0)
            summarise(s, &(*pool)->spread);
}

void scheduler_blend(const Scheduler *s, const Spread *a, const Spread *b, double share, Spread *ret) {
    for (unsigned c = 0; c < s->layout->n_cells; c++)
        ret->cell[c] = share * a->cell[c] + (1 - share) * b->cell[c];
    summarise(s, ret);
}
