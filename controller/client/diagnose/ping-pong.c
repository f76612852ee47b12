#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "client/diagnose/ping-pong.h"

/* Enough lines that handing over the turn adds only a percent or two, and few enough to stay in a core's own cache. */
#define LINES 128U
#define MAX_ROUNDS 4000U
#define BUDGET_USEC USEC_PER_SEC
#define LIMIT_USEC (4 * USEC_PER_SEC)

/* A line that a prefetcher fetched is not counted. Prefetchers stay within a page, so each line gets its own; the
 * further 128 bytes spread the lines over the cache's sets. */
typedef struct Line {
    volatile uint64_t word;
    char gap[4096 + 128 - sizeof(uint64_t)];
} Line;

typedef enum Turn {
    TURN_PARTNER,
    TURN_OBSERVER,
    TURN_OVER,
} Turn;

typedef struct Arena {
    Line shared[LINES], own[LINES];
    _Atomic Turn turn;
} Arena;

typedef struct Observer {
    Arena *arena;
    const Pmu *pmu;
    Access access;
    PingPong result;
    int error;
} Observer;

/* Cuts `cpus` down to the domain of the given kind that holds `cpu`. A kind that the machine lacks cuts nothing. */
static void keep_domain(const Topology *t, DomainKind kind, unsigned cpu, hwloc_bitmap_t cpus) {
    VECTOR_FOREACH(d, t->domains)
        if (d->kind == kind && hwloc_bitmap_isset(d->cpus, cpu))
            hwloc_bitmap_and(cpus, cpus, d->cpus);
}

static PingPongCpus choose_partners(const Topology *t, DomainKind boundary, hwloc_const_bitmap_t usable, unsigned cpu) {
    static const DomainKind outermost_first[] = { DOMAIN_SOCKET, DOMAIN_NODE, DOMAIN_L3 };
    _cleanup_bitmap_ hwloc_bitmap_t near = bitmap_dup(usable), far = bitmap_new();
    PingPongCpus cpus = { .observer = (int) cpu };

    keep_domain(t, boundary, cpu, near);
    hwloc_bitmap_andnot(far, usable, near);
    VECTOR_FOREACH(core, t->cores)
        if (hwloc_bitmap_isset(*core, cpu))
            hwloc_bitmap_andnot(near, near, *core);

    ARRAY_FOREACH(kind, outermost_first) {
        _cleanup_bitmap_ hwloc_bitmap_t own = bitmap_dup(usable);

        keep_domain(t, *kind, cpu, own);
        if (hwloc_bitmap_intersects(near, own))
            hwloc_bitmap_and(near, near, own);
        if (!hwloc_bitmap_isincluded(far, own))
            hwloc_bitmap_andnot(far, far, own);
    }

    cpus.near = hwloc_bitmap_last(near);
    cpus.far = hwloc_bitmap_last(far);
    return cpus;
}

static int n_partners(const PingPongCpus *cpus) {
    return (cpus->near >= 0) + (cpus->far >= 0);
}

PingPongCpus ping_pong_choose_cpus(const Topology *t, DomainKind boundary, hwloc_const_bitmap_t allowed) {
    _cleanup_bitmap_ hwloc_bitmap_t usable = bitmap_intersection(t->cpus, allowed);
    PingPongCpus best = { -1, -1, -1 };

    /* Among equally good CPUs the last is chosen, since the kernel does most of its own work on the first ones. */
    BITMAP_FOREACH(cpu, usable) {
        PingPongCpus cpus = choose_partners(t, boundary, usable, cpu);

        if (n_partners(&cpus) >= n_partners(&best))
            best = cpus;
    }
    return best;
}

/* Triangular numbers visit every line once, with no stride for a prefetcher to learn. The fence makes each access wait
 * for the one before. An atomic write would do that too, but CPUs count it as a read as well. */
static void touch(Line lines[static LINES], bool write) {
    for (unsigned i = 0; i < LINES; i++) {
        Line *line = &lines[i * (i + 1) / 2 % LINES];

        if (write)
            line->word = i;
        else
            (void) line->word;
        atomic_thread_fence(memory_order_seq_cst);
    }
}

/* The partner touches the shared lines first, so their pages are allocated on the partner's node. Early EPYCs count
 * only lines whose page is on another die. */
static void *partner_main(void *userdata) {
    Arena *arena = userdata;

    for (Turn turn; (turn = atomic_load(&arena->turn)) != TURN_OVER;)
        if (turn == TURN_PARTNER) {
            touch(arena->shared, true);
            (void) atomic_compare_exchange_strong(&arena->turn, &turn, TURN_OBSERVER);
        }
    return NULL;
}

/* Spins, since a core that sleeps may write its cache back. */
static bool await_turn(Arena *arena, uint64_t limit_usec) {
    while (atomic_load(&arena->turn) != TURN_OBSERVER)
        if (clock_usec(CLOCK_MONOTONIC) > limit_usec)
            return false;
    return true;
}

static double play_round(Observer *o) {
    struct timespec start = { 0 }, end = { 0 };

    (void) clock_gettime(CLOCK_MONOTONIC, &start);
    touch(o->access == ACCESS_PRIVATE ? o->arena->own : o->arena->shared, o->access != ACCESS_READ);
    (void) clock_gettime(CLOCK_MONOTONIC, &end);
    atomic_store(&o->arena->turn, TURN_PARTNER);
    return (double) (end.tv_sec - start.tv_sec) * 1e9 + (double) (end.tv_nsec - start.tv_nsec);
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

static void take_counts(const Pmu *pmu, const PerfGroup *group, PingPong *b) {
    PerfReading reading = { 0 };
    double scale = group->n > 0 && perf_group_read(group, &reading) == 0 ? perf_reading_scale(&reading) : (double) NAN;

    for (Event e = 0; e < N_EVENTS; e++)
        b->events[e] =
            pmu->signal.counted[e] ? (double) reading.counts[e] * scale / (double) b->accesses : (double) NAN;
    b->ghz = b->events[EVENT_CYCLES] * (double) b->accesses / (double) MAX(reading.enabled_nsec, 1);
}

static int observe(Observer *o) {
    _cleanup_(perf_group_close) PerfGroup group = { 0 };
    _cleanup_free_ double *round_nsec = xcalloc(MAX_ROUNDS, sizeof(*round_nsec));
    uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    unsigned rounds = 0;
    int r;

    /* The first round pays for the page faults, and is left out. */
    if (!await_turn(o->arena, start_usec + LIMIT_USEC))
        return -ETIMEDOUT;
    (void) play_round(o);

    /* The thread has its CPU to itself. The CPU's events take turns with those of a running huddled, where the thread's
     * own would never get a counter. */
    if (o->pmu->rung != RUNG_NONE) {
        r = perf_group_open(o->pmu->perf, o->pmu->attrs, o->pmu->signal.counted, -1, MAX(sched_getcpu(), 0), &group);
        if (r < 0)
            return r;
    }

    do {
        if (!await_turn(o->arena, start_usec + LIMIT_USEC))
            return -ETIMEDOUT;
        round_nsec[rounds++] = play_round(o);
    } while (rounds < MAX_ROUNDS && clock_usec(CLOCK_MONOTONIC) < start_usec + BUDGET_USEC);

    o->result.accesses = (uint64_t) rounds * LINES;
    take_counts(o->pmu, &group, &o->result);
    qsort(round_nsec, rounds, sizeof(*round_nsec), compare_doubles);
    o->result.access_nsec = round_nsec[rounds / 2] / LINES;
    return 0;
}

static void *observer_main(void *userdata) {
    Observer *o = userdata;

    o->error = observe(o);
    return NULL;
}

static int start_on(int cpu, void *(*function)(void *), void *userdata, pthread_t *ret) {
    size_t size = CPU_ALLOC_SIZE((size_t) cpu + 1);
    _cleanup_free_ cpu_set_t *set = xcalloc(1, size);
    pthread_attr_t attr;
    int r;

    CPU_SET_S((size_t) cpu, size, set);
    r = pthread_attr_init(&attr);
    if (r != 0)
        return -r;

    r = pthread_attr_setaffinity_np(&attr, size, set);
    if (r == 0)
        r = pthread_create(ret, &attr, function, userdata);
    (void) pthread_attr_destroy(&attr);
    return -r;
}

static int run_threads(Observer *o, int observer, int partner) {
    pthread_t observer_thread = 0, partner_thread = 0;
    int r;

    r = start_on(partner, partner_main, o->arena, &partner_thread);
    if (r < 0)
        return r;

    r = start_on(observer, observer_main, o, &observer_thread);
    if (r == 0)
        (void) pthread_join(observer_thread, NULL);
    atomic_store(&o->arena->turn, TURN_OVER);
    (void) pthread_join(partner_thread, NULL);
    return r < 0 ? r : o->error;
}

int ping_pong_run(const Pmu *pmu, int observer, int partner, Access access, PingPong *ret) {
    Observer o = { .pmu = pmu, .access = access };
    int r;

    /* Fresh pages belong to no node until they are first touched. */
    o.arena = mmap(NULL, sizeof(Arena), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (o.arena == MAP_FAILED)
        return -errno;

    r = run_threads(&o, observer, partner);
    (void) munmap(o.arena, sizeof(Arena));
    if (r < 0)
        return r;

    *ret = o.result;
    return 0;
}
