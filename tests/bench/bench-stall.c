/* Runs the daemon on the tree that tests/bench/stall makes, and times every turn of its event loop while nothing
 * happens, while a cgroup appears and during a reload. Prints a line for each trial: what happened; the longest turn by
 * the clock and in CPU time; the longest refresh of the host, which is part of a turn, in CPU time; and how long the
 * change took to show. All are in milliseconds. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/manager.h"
#include "host/linux.h"

#define N_TRIALS 5U

/* Not a multiple of the interval, so that the trials start at different points in it. */
#define TRIAL_USEC (3200 * USEC_PER_MSEC)

typedef struct Longest {
    uint64_t turn_usec, turn_cpu_usec, refresh_cpu_usec;
} Longest;

static Longest longest;
static const HostCalls *real_calls;

static void timed_refresh(Host *host, uint64_t now_usec) {
    uint64_t start_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID), spent_usec;

    real_calls->refresh(host, now_usec);
    spent_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID) - start_usec;
    longest.refresh_cpu_usec = MAX(longest.refresh_cpu_usec, spent_usec);
}

static void turn(sd_event *event) {
    uint64_t usec, cpu_usec;

    if (sd_event_prepare(event) <= 0 && sd_event_wait(event, 10 * USEC_PER_MSEC) <= 0)
        return;

    usec = clock_usec(CLOCK_MONOTONIC);
    cpu_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID);
    (void) sd_event_dispatch(event);
    cpu_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID) - cpu_usec;
    usec = clock_usec(CLOCK_MONOTONIC) - usec;
    longest.turn_usec = MAX(longest.turn_usec, usec);
    longest.turn_cpu_usec = MAX(longest.turn_cpu_usec, cpu_usec);
}

static double msec(uint64_t usec) {
    return (double) usec / (double) USEC_PER_MSEC;
}

/* Runs until the host has that many members and a configuration other than `outdated`, and for TRIAL_USEC at least. */
static void observe(const Manager *m, const char *label, size_t n_members, const Config *outdated) {
    uint64_t start_usec = clock_usec(CLOCK_MONOTONIC), shown_usec;

    longest = (Longest){ 0 };
    while (m->host->members.n != n_members || m->config == outdated || !linux_host_discovered(m->host))
        turn(m->event);
    shown_usec = clock_usec(CLOCK_MONOTONIC);
    while (clock_usec(CLOCK_MONOTONIC) < start_usec + TRIAL_USEC)
        turn(m->event);

    printf("%s %.1f %.1f %.1f %.0f\n", label, msec(longest.turn_usec), msec(longest.turn_cpu_usec),
           msec(longest.refresh_cpu_usec), msec(shown_usec - start_usec));
}

static void reload(const Manager *m, const char *label) {
    (void) kill(getpid(), SIGHUP);
    observe(m, label, m->host->members.n, m->config);
}

int main(void) {
    ManagerOptions options = { .root = getenv("HUDDLE_ROOT"), .dry_run = true };
    _cleanup_(manager_freep) Manager *m = NULL;
    static HostCalls timed_calls;

    manager_block_signals();
    if (!options.root || manager_new(&options, &m) < 0) {
        log_error("Cannot start on the tree of tests/bench/stall.");
        return EXIT_FAILURE;
    }

    real_calls = m->host->calls;
    timed_calls = *real_calls;
    timed_calls.refresh = timed_refresh;
    m->host->calls = &timed_calls;

    /* A reload sets the steps going, as manager_run() would. */
    reload(m, "start");
    for (unsigned i = 0; i < N_TRIALS; i++) {
        _cleanup_free_ char *path = xasprintf("%s/sys/fs/cgroup/apps/app%u-new", options.root, 3 * i + 1);

        observe(m, "nothing", m->host->members.n, NULL);
        if (mkdir(path, 0755) < 0) {
            log_error("Cannot make %s: %s.", path, strerror(errno));
            return EXIT_FAILURE;
        }
        observe(m, "cgroup", m->host->members.n + 1, NULL);
        reload(m, "reload");
    }
    return EXIT_SUCCESS;
}
