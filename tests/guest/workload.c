/* Workers that share memory, or do not. Prints the operations done, once a second. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LINES 512
#define MAX_WORKERS 4096
#define ROUND 256 /* operations */
#define THINK 16  /* with less work per access, a worker that runs alone outruns the whole group */
#define NSEC_PER_SEC UINT64_C(1000000000)
#define NSEC_PER_MSEC UINT64_C(1000000)
#define REQUEST_NSEC (20 * NSEC_PER_MSEC)
#define REQUEST_GAP_NSEC (40 * NSEC_PER_MSEC)
#define LATENCY_LIMIT_MSEC 20000
#define BURSTS_PER_SEC 50   /* of a fixed-rate server */
#define PROGRESS_PER_SEC 20 /* often enough for a reader that samples once a second */

static const char usage[] =
    "Usage: workload shared|private|readers|spin WORKERS [OPTION...]\n"
    "  shared             every worker writes random lines of one table\n"
    "  private            every worker writes its own table\n"
    "  readers            one worker writes the table, the others read it\n"
    "  spin               workers meet at a spinning barrier, which too few CPUs ruin\n"
    "  --threads          make the workers threads of one process\n"
    "  --homes=MASK       send each worker to one of these CPUs whenever it is free to go\n"
    "  --rate=N           do N operations a second in all, and sleep when ahead\n"
    "  --progress=FILE    keep the total of operations in FILE\n"
    "  --hold=MB          fill this much memory first\n"
    "  --hold-nodes=MASK  spread it over these nodes (3 is 0 and 1), leaving no policy\n"
    "  --huge             take it from the pool of huge pages\n"
    "  --twice            share it with a second process\n"
    "  --grow-workers=N   on SIGUSR2, grow to N workers\n"
    "  --grow-memory=MB   on SIGUSR2, grow to this much memory, as fast as memset can\n"
    "  --grow-rate=MB     or by about this much a second\n"
    "  --burst-workers=N  have N workers during a burst\n"
    "  --burst-sec=S      which lasts this long,\n"
    "  --burst-every=S    starts whenever the seconds since 1970 are a multiple of this,\n"
    "  --burst-offset=S   or this much later\n"
    "  --serve            have each worker serve 25 requests a second, of 20 ms of CPU time;\n"
    "                     SIGUSR2 prints two percentiles of their latency in ms, and starts anew\n"
    "  --free-msec=N      make a request take N ms while the worker may use all CPUs\n"
    "SIGUSR1 switches between the shared table and private ones.";

typedef struct {
    _Alignas(64) volatile uint64_t word;
} Line;

typedef struct {
    Line table[MAX_WORKERS][LINES], done[MAX_WORKERS], private_tables;
    atomic_ulong arrived;
    atomic_ulong latencies[LATENCY_LIMIT_MSEC]; /* how many requests took that many ms */
} Shared;

typedef struct {
    const char *mode, *progress;
    unsigned long workers, homes, rate, hold_mb, hold_nodes, grow_workers, grow_mb, grow_mb_per_sec;
    unsigned long burst_workers, burst_sec, burst_every_sec, burst_offset_sec, free_msec;
    bool huge, twice, threads, serve;
} Options;

typedef struct {
    Shared *shared;
    Options options;
    unsigned long index;
} Worker;

static uint64_t clock_nsec(clockid_t clock) {
    struct timespec t;

    (void) clock_gettime(clock, &t);
    return (uint64_t) t.tv_sec * NSEC_PER_SEC + (uint64_t) t.tv_nsec;
}

static uint64_t now_nsec(void) {
    return clock_nsec(CLOCK_MONOTONIC);
}

static struct timespec to_timespec(uint64_t nsec) {
    return (struct timespec){ .tv_sec = (time_t) (nsec / NSEC_PER_SEC), .tv_nsec = (long) (nsec % NSEC_PER_SEC) };
}

/* All workers wake at the same instants, as they would for a burst of requests, and so really contend. */
static void pace(uint64_t start_nsec, uint64_t done, unsigned long rate) {
    const uint64_t period = NSEC_PER_SEC / BURSTS_PER_SEC;
    uint64_t burst = done * BURSTS_PER_SEC / rate;

    if (burst != (done - ROUND) * BURSTS_PER_SEC / rate) {
        struct timespec due = to_timespec((start_nsec / period + burst) * period);
        (void) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}

static int nth_cpu(unsigned long cpus, unsigned long n) {
    for (unsigned long skip = n % (unsigned long) __builtin_popcountl(cpus); skip > 0; skip--)
        cpus &= cpus - 1;
    return __builtin_ctzl(cpus);
}

static bool is_free(cpu_set_t *ret_cpus) {
    return sched_getaffinity(0, sizeof *ret_cpus, ret_cpus) == 0 &&
           CPU_COUNT(ret_cpus) >= sysconf(_SC_NPROCESSORS_ONLN);
}

/* Stands in for a scheduler that spreads. It leaves no pin behind, and gives way to any cpuset. */
static void go_home(int cpu, uint64_t *next_nsec) {
    cpu_set_t all, one;

    if (sched_getcpu() == cpu || now_nsec() < *next_nsec)
        return;
    *next_nsec = now_nsec() + NSEC_PER_SEC;
    if (!is_free(&all))
        return;
    CPU_ZERO(&one);
    CPU_SET((size_t) cpu, &one);
    if (sched_setaffinity(0, sizeof one, &one) == 0 && sched_setaffinity(0, sizeof all, &all) < 0)
        err(EXIT_FAILURE, "cannot unpin from CPU %d", cpu);
}

static void sleep_until(uint64_t wall_nsec) {
    struct timespec due = to_timespec(wall_nsec);

    (void) clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &due, NULL);
}

/* The first time from `wall_nsec` on at which a worker has work. */
static uint64_t next_active_nsec(const Options *o, unsigned long me, uint64_t wall_nsec) {
    uint64_t period = o->burst_every_sec * NSEC_PER_SEC, phase;

    if (me < o->workers || period == 0)
        return wall_nsec;
    phase = (wall_nsec - o->burst_offset_sec * NSEC_PER_SEC) % period;
    return phase < o->burst_sec * NSEC_PER_SEC ? wall_nsec : wall_nsec - phase + period;
}

static inline __attribute__((always_inline)) void do_round(Shared *s, unsigned long me, bool reader, uint64_t *state) {
    Line *table = s->table[s->private_tables.word ? me : 0];
    uint64_t x = *state;

    for (int op = 0; op < ROUND; op++) {
        for (int i = 0; i < THINK; i++)
            x ^= x << 13, x ^= x >> 7, x ^= x << 17;
        if (reader)
            (void) table[x % LINES].word;
        else
            table[x % LINES].word = x;
    }
    *state = x;
}

/* Requests are due on a fixed schedule, so one that is late makes the next wait. Each takes a fixed CPU time, so
 * that the load is the same on any machine. */
static _Noreturn void serve(Shared *s, const Options *o, unsigned long me) {
    const uint64_t stagger_nsec = me * 17 * NSEC_PER_MSEC % REQUEST_GAP_NSEC;
    uint64_t x = me * 7919 + 1, slot_nsec = (clock_nsec(CLOCK_REALTIME) / REQUEST_GAP_NSEC + 1) * REQUEST_GAP_NSEC;

    for (;; slot_nsec += REQUEST_GAP_NSEC) {
        uint64_t end_nsec, msec;
        cpu_set_t cpus;

        slot_nsec = next_active_nsec(o, me, slot_nsec);
        sleep_until(slot_nsec + stagger_nsec);
        end_nsec = clock_nsec(CLOCK_THREAD_CPUTIME_ID);
        end_nsec += o->free_msec && is_free(&cpus) ? o->free_msec * NSEC_PER_MSEC : REQUEST_NSEC;
        while (clock_nsec(CLOCK_THREAD_CPUTIME_ID) < end_nsec)
            do_round(s, me, false, &x);
        s->done[me].word++;
        msec = (clock_nsec(CLOCK_REALTIME) - slot_nsec - stagger_nsec) / NSEC_PER_MSEC;
        s->latencies[msec < LATENCY_LIMIT_MSEC ? msec : LATENCY_LIMIT_MSEC - 1]++;
    }
}

static void report_latencies(Shared *s) {
    static unsigned long counts[LATENCY_LIMIT_MSEC];
    unsigned long all = 0, below = 0, median = 0, high = 0;

    for (unsigned long msec = 0; msec < LATENCY_LIMIT_MSEC; msec++)
        all += counts[msec] = atomic_exchange(&s->latencies[msec], 0);
    for (; high < LATENCY_LIMIT_MSEC && 100 * (below += counts[high]) < 99 * all; high++)
        median += 2 * below < all;
    printf("latency: p50 %lu p99 %lu\n", median, high);
    (void) fflush(stdout);
}

static _Noreturn void work(Shared *s, const Options *o, unsigned long me) {
    const bool reader = strcmp(o->mode, "readers") == 0 && me > 0, spin = strcmp(o->mode, "spin") == 0;
    const unsigned long n = o->workers, rate = o->rate / n;
    const uint64_t start_nsec = now_nsec();
    uint64_t x = me * 7919 + 1, next_trip_nsec = 0;

    if (o->serve)
        serve(s, o, me);
    for (unsigned long round = 1;; round++) {
        /* Reading the clock costs the emulator as much as a round. */
        if (me >= n && o->burst_workers && round % 16 == 1) {
            uint64_t wall_nsec = clock_nsec(CLOCK_REALTIME), active_nsec = next_active_nsec(o, me, wall_nsec);

            if (active_nsec > wall_nsec)
                sleep_until(active_nsec);
        }
        do_round(s, me, reader, &x);
        s->done[me].word += ROUND;
        if (spin)
            for (s->arrived++; s->arrived < round * n;)
                ;
        if (o->homes)
            go_home(nth_cpu(o->homes, me), &next_trip_nsec);
        if (rate > 0)
            pace(start_nsec, round * ROUND, rate);
    }
}

static void *work_as_thread(void *argument) {
    const Worker *w = argument;

    work(w->shared, &w->options, w->index);
}

static void start_thread(Worker worker) {
    Worker *w = malloc(sizeof *w);
    pthread_t thread;

    if (!w)
        err(EXIT_FAILURE, "malloc");
    *w = worker;
    if (pthread_create(&thread, NULL, work_as_thread, w) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
}

static void start_process(Worker worker) {
    pid_t pid = fork();

    if (pid < 0)
        err(EXIT_FAILURE, "fork");
    if (pid == 0) {
        (void) prctl(PR_SET_PDEATHSIG, SIGKILL);
        work(worker.shared, &worker.options, worker.index);
    }
}

static void start_workers(Shared *s, const Options *o, unsigned long first, unsigned long end) {
    for (unsigned long i = first; i < end; i++)
        (o->threads ? start_thread : start_process)((Worker){ s, *o, i });
}

static char *map_memory(unsigned long mb, int flags) {
    char *p = mmap(NULL, mb << 20, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);

    if (p == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map %lu MB", mb);
    return p;
}

/* The kernel fills it, because the model makes user space slow at that. */
static void hold_memory(const Options *o) {
    if (o->hold_nodes && syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &o->hold_nodes, sizeof(long) * CHAR_BIT) < 0)
        err(EXIT_FAILURE, "cannot use the nodes of mask %lu", o->hold_nodes);
    char *held =
        map_memory(o->hold_mb, MAP_POPULATE | (o->huge ? MAP_HUGETLB : 0) | (o->twice ? MAP_SHARED : MAP_PRIVATE));
    if (o->hold_nodes)
        (void) syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0);

    if (o->twice && fork() == 0) {
        (void) prctl(PR_SET_PDEATHSIG, SIGKILL);
        (void) mlock(held, o->hold_mb << 20); /* which maps it here too */
        for (;;)
            (void) pause();
    }
}

static void write_progress(const char *path, uint64_t total) {
    char next[PATH_MAX];

    (void) snprintf(next, sizeof next, "%s.new", path);
    FILE *f = fopen(next, "we");
    if (!f || fprintf(f, "%" PRIu64 "\n", total) < 0 || fclose(f) != 0 || rename(next, path) < 0)
        err(EXIT_FAILURE, "cannot write %s", path);
}

static void fill_memory(unsigned long mb, unsigned long mb_per_sec) {
    const struct timespec rest = to_timespec(mb_per_sec ? NSEC_PER_SEC / mb_per_sec : 0);
    char *memory = map_memory(mb, MAP_PRIVATE);

    for (unsigned long i = 0; i < mb; i++) {
        memset(memory + (i << 20), 1, 1 << 20);
        if (mb_per_sec)
            (void) nanosleep(&rest, NULL);
    }
}

static void grow(Shared *s, Options *o) {
    start_workers(s, o, o->workers, o->grow_workers);
    if (o->grow_workers > o->workers)
        o->workers = o->grow_workers;
    if (o->grow_mb > o->hold_mb) {
        fill_memory(o->grow_mb - o->hold_mb, o->grow_mb_per_sec);
        o->hold_mb = o->grow_mb;
        warnx("grown to %lu MB", o->hold_mb);
    }
}

static _Noreturn void supervise(Shared *s, Options *o, const sigset_t *signals) {
    const struct timespec period = to_timespec(NSEC_PER_SEC / (o->progress ? PROGRESS_PER_SEC : 1));
    uint64_t printed = 0, printed_nsec = now_nsec();

    for (;;) {
        int received = sigtimedwait(signals, NULL, &period);

        if (received == SIGUSR1)
            s->private_tables.word ^= 1;
        else if (received == SIGUSR2 && o->serve)
            report_latencies(s);
        else if (received == SIGUSR2)
            grow(s, o);

        uint64_t total = 0, now = now_nsec();
        for (unsigned long i = 0; i < o->workers || i < o->burst_workers; i++)
            total += s->done[i].word;
        if (o->progress)
            write_progress(o->progress, total);
        if (now - printed_nsec >= NSEC_PER_SEC) {
            printf("%" PRIu64 "\n", (total - printed) * NSEC_PER_SEC / (now - printed_nsec));
            (void) fflush(stdout);
            printed = total;
            printed_nsec = now;
        }
    }
}

static unsigned long number(const char *text, unsigned long max) {
    char *end;
    unsigned long n = strtoul(text, &end, 10);

    if (*end || n < 1 || n > max)
        errx(2, "expected a number from 1 to %lu, not '%s'", max, text);
    return n;
}

static Options parse_arguments(int argc, char **argv) {
    static const struct option options[] = {
        { "rate", required_argument, NULL, 'r' },
        { "homes", required_argument, NULL, 's' },
        { "progress", required_argument, NULL, 'p' },
        { "hold", required_argument, NULL, 'm' },
        { "hold-nodes", required_argument, NULL, 'n' },
        { "huge", no_argument, NULL, 'h' },
        { "threads", no_argument, NULL, 'T' },
        { "twice", no_argument, NULL, 't' },
        { "grow-workers", required_argument, NULL, 'W' },
        { "grow-memory", required_argument, NULL, 'M' },
        { "grow-rate", required_argument, NULL, 'R' },
        { "burst-workers", required_argument, NULL, 'B' },
        { "burst-sec", required_argument, NULL, 'S' },
        { "burst-every", required_argument, NULL, 'E' },
        { "burst-offset", required_argument, NULL, 'O' },
        { "free-msec", required_argument, NULL, 'F' },
        { "serve", no_argument, NULL, 'v' },
        { 0 },
    };
    Options o = { 0 };

    for (int c; (c = getopt_long(argc, argv, "", options, NULL)) >= 0;)
        if (c == 'r')
            o.rate = number(optarg, INT_MAX);
        else if (c == 's')
            o.homes = number(optarg, INT_MAX);
        else if (c == 'p')
            o.progress = optarg;
        else if (c == 'm')
            o.hold_mb = number(optarg, INT_MAX);
        else if (c == 'n')
            o.hold_nodes = number(optarg, INT_MAX);
        else if (c == 'h')
            o.huge = true;
        else if (c == 't')
            o.twice = true;
        else if (c == 'T')
            o.threads = true;
        else if (c == 'W')
            o.grow_workers = number(optarg, MAX_WORKERS);
        else if (c == 'M')
            o.grow_mb = number(optarg, INT_MAX);
        else if (c == 'R')
            o.grow_mb_per_sec = number(optarg, INT_MAX);
        else if (c == 'B')
            o.burst_workers = number(optarg, MAX_WORKERS);
        else if (c == 'S')
            o.burst_sec = number(optarg, INT_MAX);
        else if (c == 'E')
            o.burst_every_sec = number(optarg, INT_MAX);
        else if (c == 'O')
            o.burst_offset_sec = number(optarg, INT_MAX);
        else if (c == 'F')
            o.free_msec = number(optarg, INT_MAX);
        else if (c == 'v')
            o.serve = true;
        else
            errx(2, "%s", usage);
    if (argc - optind != 2)
        errx(2, "%s", usage);

    o.mode = argv[optind];
    o.workers = number(argv[optind + 1], MAX_WORKERS);
    if (strcmp(o.mode, "shared") != 0 && strcmp(o.mode, "private") != 0 && strcmp(o.mode, "readers") != 0 &&
        strcmp(o.mode, "spin") != 0)
        errx(2, "%s", usage);
    if (o.burst_workers && (o.grow_workers || !o.burst_sec || !o.burst_every_sec))
        errx(2, "--burst-workers needs --burst-sec and --burst-every, and excludes --grow-workers");
    if ((o.grow_workers || o.burst_workers) && strcmp(o.mode, "spin") == 0)
        errx(2, "a barrier cannot take more workers");
    return o;
}

int main(int argc, char **argv) {
    Options o = parse_arguments(argc, argv);
    sigset_t signals;

    (void) sigemptyset(&signals);
    (void) sigaddset(&signals, SIGUSR1);
    (void) sigaddset(&signals, SIGUSR2);
    (void) sigprocmask(SIG_BLOCK, &signals, NULL);

    Shared *s = mmap(NULL, sizeof *s, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (s == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    s->private_tables.word = strcmp(o.mode, "private") == 0;

    start_workers(s, &o, 0, o.burst_workers > o.workers ? o.burst_workers : o.workers);
    if (o.hold_mb)
        hold_memory(&o);
    supervise(s, &o, &signals);
}
