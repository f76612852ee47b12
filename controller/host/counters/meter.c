#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "base/log.h"
#include "host/counters/meter.h"

/* Opening an event takes some tens of microseconds, so a round opens no more than about this many. */
#define OPENINGS_PER_ROUND 8192

#define RETRY_USEC (10 * USEC_PER_SEC)
#define SHARED_RETRY_USEC (10 * USEC_PER_MINUTE)

/* Shared counters are closed after this long without use. If they seem to have lost a CPU, they are reopened at most
 * this often. */
#define SHARED_LINGER_USEC USEC_PER_MINUTE

/* A cgroup that keeps this many CPUs busy must have been counted between two flushes. */
#define SURELY_SEEN_CPUS 0.5

/* Some half a minute of one CPU's work. Even a program that shares nothing causes remote events in the kernel. */
#define SILENT_INSTRUCTIONS 1e11

static size_t own_cost(const Metering *all) {
    return pmu_n_events(all->pmu) * (size_t) hwloc_bitmap_weight(all->cpus) + 1;
}

static void set_running(Metering *all, Meter *m, bool running) {
    if (m->running == running)
        return;

    m->running = running;
    all->n_running = running ? all->n_running + 1 : all->n_running - 1;
    if (m->counters)
        counters_run(m->counters, running);
    else
        shared_counters_run(all->shared, all->n_running > 0);
}

void meter_close(Metering *all, Meter *m) {
    m->waiting_since = 0;
    if (!meter_is_open(m))
        return;

    if (m->counters) {
        all->n_running -= m->running;
        counters_free(m->counters);
    } else {
        set_running(all, m, false);
        shared_counters_leave(all->shared, &m->share);
    }
    all->n_fds -= m->n_fds;
    *m = (Meter){ .problem = m->problem };

    for (size_t i = all->open.n; i-- > 0;)
        if (all->open.items[i] == m) {
            all->open.items[i] = all->open.items[--all->open.n];
            break;
        }
}

static void close_all(Metering *all) {
    while (all->open.n > 0)
        meter_close(all, all->open.items[all->open.n - 1]);
    shared_counters_free(TAKE_PTR(all->shared));
    all->n_fds = 0;
    all->shared_in_doubt = false;
}

void metering_reset(Metering *all) {
    close_all(all);
    free(TAKE_PTR(all->open.items));
    all->open.allocated = 0;
    string_replace(&all->shared_problem, NULL);
    all->shared_retry_usec = 0;
    all->remote_seen = false;
    all->silent_instructions = 0;
}

void metering_next_round(Metering *all, uint64_t now_usec) {
    all->rest = all->shared ? shared_counters_read_rest(all->shared, now_usec - all->now_usec) : (OtherWork){ 0 };
    all->round++;
    all->now_usec = now_usec;
    all->n_opened = 0;
    all->longest_wait = all->longest_next;
    all->longest_next = 0;

    if (all->open.n > 0)
        all->shared_used_usec = now_usec;
    if (all->shared && (now_usec > all->shared_used_usec + SHARED_LINGER_USEC ||
                        (all->shared_in_doubt && now_usec > all->shared_opened_usec + SHARED_LINGER_USEC)))
        close_all(all);
}

bool metering_has_spare_capacity(const Metering *all) {
    return all->shared ? all->open.n < BPF_COUNTERS_ROWS / 2 : all->n_fds + own_cost(all) <= all->fd_budget / 2;
}

static int open_cgroup(int root_fd, const char *cgroup, uint64_t id) {
    _cleanup_close_ int fd = openat(root_fd, cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0)
        return -errno;
    return st.st_ino == id ? TAKE_FD(fd) : -ESTALE;
}

/* Opens the shared counters if they are allowed. They are never open together with a cgroup's own, since the two would
 * compete for the hardware. */
static void try_sharing(Metering *all, int root_fd) {
    _cleanup_free_ char *problem = NULL;
    _cleanup_close_ int fd = -1;
    size_t cost;

    if (!all->may_share || all->shared || all->open.n > 0 || all->now_usec < all->shared_retry_usec)
        return;

    cost = shared_counters_cost(all->pmu, all->cpus);
    fd = openat(root_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cost > all->fd_budget)
        problem = xstrdup("LimitNOFILE= of huddled.service is too low");
    else if (shared_counters_open(all->pmu, all->cpus, fd, all->interval_usec, &all->shared, &problem) >= 0) {
        all->n_fds = cost;
        all->shared_opened_usec = all->shared_used_usec = all->now_usec;
    }

    if (problem && !streq_ptr(problem, all->shared_problem))
        log_info("Giving each group counters of its own, which costs more CPU time than one set for all groups: %s.",
                 problem);
    all->shared_retry_usec = problem ? all->now_usec + SHARED_RETRY_USEC : 0;
    string_replace(&all->shared_problem, TAKE_PTR(problem));
}

/* Whether the meter may be opened now. The meters that have waited longest go first. */
static bool has_turn(Metering *all, Meter *m) {
    bool room = all->shared ? !shared_counters_full(all->shared) : all->n_fds + own_cost(all) <= all->fd_budget;

    if (m->waiting_since == 0)
        m->waiting_since = all->round;
    if (room && (all->longest_wait == 0 || m->waiting_since <= all->longest_wait))
        return true;

    if (all->longest_next == 0 || m->waiting_since < all->longest_next)
        all->longest_next = m->waiting_since;
    return false;
}

static int open_own(Metering *all, Meter *m, int root_fd, const char *cgroup, uint64_t cgroup_id) {
    _cleanup_close_ int fd = open_cgroup(root_fd, cgroup, cgroup_id);
    int r;

    r = fd < 0 ? fd : counters_open(all->pmu, fd, all->cpus, &m->counters);
    if (r < 0)
        return r;

    m->n_fds = own_cost(all);
    m->running = true;
    all->n_running++;
    all->n_fds += m->n_fds;
    all->n_opened += m->n_fds;
    return 0;
}

static void meter_open(Metering *all, Meter *m, int root_fd, const char *cgroup, uint64_t cgroup_id) {
    if (all->now_usec < m->retry_usec)
        return;

    try_sharing(all, root_fd);
    m->error = 0;
    if (!has_turn(all, m)) {
        m->problem = all->shared ? "it is waiting for its turn at the counters"
                                 : "it is waiting for its turn at the counters; raise LimitNOFILE= of huddled.service";
        return;
    }

    m->problem = "its counters are being opened, and give a reading after the next interval";
    if (all->n_opened >= OPENINGS_PER_ROUND)
        return;

    m->waiting_since = 0;
    m->error = all->shared ? shared_counters_join(all->shared, cgroup_id, &m->share)
                           : open_own(all, m, root_fd, cgroup, cgroup_id);
    if (m->error < 0) {
        m->problem = "its counters cannot be opened";
        m->retry_usec = all->now_usec + RETRY_USEC;
        return;
    }
    VECTOR_PUSH(all->open, m);
}

void meter_run(Metering *all, Meter *m, int root_fd, const char *cgroup, uint64_t cgroup_id) {
    if (!meter_is_open(m))
        meter_open(all, m, root_fd, cgroup, cgroup_id);
    if (meter_is_open(m))
        set_running(all, m, true);
}

void meter_pause(Metering *all, Meter *m) {
    if (!meter_is_open(m))
        return;
    if (all->longest_wait > 0)
        meter_close(all, m);
    else
        set_running(all, m, false);
}

static bool remote_is_silent(const Metering *all) {
    return !all->remote_seen && all->silent_instructions >= SILENT_INSTRUCTIONS;
}

/* A hypervisor may offer an event that never moves, and a wrong code counts nothing. No group would ever be tried. */
static void check_remote_events(Metering *all, const Sample *sample) {
    bool was_silent = remote_is_silent(all);

    if (all->remote_seen || !signal_sees_remote(&all->pmu->signal) || !(sample->events[EVENT_INSTRUCTIONS] > 0))
        return;

    all->remote_seen = sample->events[EVENT_REMOTE_RFO] > 0 || sample->events[EVENT_REMOTE_READ] > 0;
    all->silent_instructions += sample->events[EVENT_INSTRUCTIONS] * usec_to_sec(sample->span_usec);
    if (remote_is_silent(all) && !was_silent)
        log_warning("The counters have never shown a remote cache line transfer, so every busy group now qualifies for "
                    "a trial. Run 'huddlectl calibrate' to check the events.");
    else if (was_silent && all->remote_seen)
        log_info("The counters do show remote cache line transfers, so those decide again which groups get a trial.");
}

Signal metering_signal(const Metering *all) {
    Signal signal = all->pmu->signal;

    if (remote_is_silent(all))
        signal.counted[EVENT_REMOTE_RFO] = signal.counted[EVENT_REMOTE_READ] = false;
    return signal;
}

void meter_read(Metering *all, Meter *m, Sample *sample) {
    bool complete = true;

    /* A paused meter is still credited while other meters keep the shared counters running, so it is read to discard
     * that. */
    if (m->share.row > 0)
        shared_counters_read(all->shared, &m->share, sample->span_usec, sample->cpus, sample->events);
    else if (m->running)
        counters_read(m->counters, sample->span_usec, sample->events);
    if (!m->running)
        return;

    check_remote_events(all, sample);
    for (Event e = 0; e < N_EVENTS; e++)
        complete &= !all->pmu->signal.counted[e] || !isnan(sample->events[e]);

    if (sample->span_usec == 0)
        m->problem = "the last interval was discarded, since the host was suspended or huddled was stalled";
    else
        m->problem = complete ? NULL : "its counters ran too little to be trusted; another program may be using them";

    /* A CPU that was offline for a moment has lost its events for good, and nothing else shows that. */
    all->shared_in_doubt |= all->shared && !complete && sample->cpus >= SURELY_SEEN_CPUS;
}

char *meter_problem(const Meter *m) {
    return m->error < 0 ? xasprintf("%s: %s", m->problem, strerror(-m->error)) : xstrdup(m->problem);
}

json_t *metering_json(const Metering *all) {
    const char *method = all->shared ? "shared" : all->open.n > 0 ? "per-cgroup" : NULL;

    return json_pack("{s:o, s:I, s:b, s:o, s:b}", "method", json_text(method), "descriptors", (json_int_t) all->n_fds,
                     "running", all->n_running > 0, "problem", json_text(all->shared_problem), "remote_silent",
                     remote_is_silent(all));
}
