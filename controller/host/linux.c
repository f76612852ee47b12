#include <fcntl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/cgroup-path.h"
#include "base/clock.h"
#include "base/fileio.h"
#include "base/log.h"
#include "host/cgroup/cgroup-name.h"
#include "host/discovery/walker.h"
#include "host/executor.h"
#include "host/linux.h"
#include "host/load/idle.h"
#include "host/load/pinned-load.h"
#include "host/members.h"
#include "host/memory/meminfo.h"
#include "host/pmu-probe.h"
#include "host/store.h"
#include "host/systemd/systemd.h"
#include "host/topology/hardware.h"

/* Descriptors that sampling may not use, so that some remain for undoing, the bus and discovery. */
#define FD_RESERVE 256U

#define PMU_RETRY_USEC (5 * USEC_PER_MINUTE)
#define HUGE_POOLS_USEC (5 * USEC_PER_SEC)
#define SUSPEND_MIN_USEC (500 * USEC_PER_MSEC)

typedef struct LinuxHost {
    Host host;
    char *root;
    int root_fd, cgroup_fd, lock_fd;
    struct utsname system;
    Executor *executor;
    Hardware hardware;
    Meminfo meminfo;
    IdleTimes idle;
    uint64_t pools_due_usec; /* when the huge page pools are next looked up */
    char *problem;

    /* A host from linux_host_new_light() has none of the remaining fields. */
    Config *config;
    Pmu *pmu;
    PmuProbe *probe;
    uint64_t pmu_opened_usec; /* when the counters were last probed, on CLOCK_MONOTONIC */
    ReconfigureDone reconfigured;
    void *reconfigured_userdata;
    Sampling sampling;
    uint64_t refreshed_usec, suspended_usec; /* CLOCK_MONOTONIC and hardware_suspended_usec() at the last refresh */

    char *own_cgroup;
    Units *units;    /* NULL without systemd, or if annotations are ignored */
    Walker *walker;  /* NULL without cgroup v2 */
    bool states_due; /* the next refresh must call members_refresh_states() */
    CpusetWatches *cpuset_watches;

    PinnedLoad *pinned_load;
    sd_event_source *after_events;
    bool sleeping; /* no refresh comes until Host.wake is called */
} LinuxHost;

static LinuxHost *linux_host(Host *host) {
    return (LinuxHost *) host;
}

static void wake(const LinuxHost *h) {
    if (h->host.wake)
        h->host.wake(h->host.userdata);
}

static void invalidate_leaves(LinuxHost *h) {
    if (h->cpuset_watches)
        (void) cpuset_watches_invalidate(h->cpuset_watches);
}

static void close_counters(LinuxHost *h) {
    metering_reset(&h->sampling.metering);
}

static bool has_cpuset_controller(int cgroup_fd) {
    _cleanup_free_ char *text = NULL;
    char *rest = NULL;

    if (read_attribute_at(cgroup_fd, "cgroup.controllers", &text) < 0)
        return false;

    for (const char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        if (streq(word, "cpuset"))
            return true;
    return false;
}

static char *find_problem(const LinuxHost *h) {
    if (h->cgroup_fd < 0)
        return xstrdup("This host has no cgroup v2 at /" CGROUP_MOUNT ". Boot it with "
                       "systemd.unified_cgroup_hierarchy=1.");
    if (!h->hardware.current.topology)
        return xasprintf(
            "Nothing can be placed, since the topology is unknown: %s. Check that /sys is mounted, and try 'lstopo'.",
            h->hardware.current.error);
    if (!has_cpuset_controller(h->cgroup_fd))
        return xstrdup("This host's cgroup v2 has no cpuset controller. The kernel needs CONFIG_CPUSETS, and no "
                       "cgroup v1 hierarchy may hold the controller.");
    if (!topology_has_choice(h->hardware.current.topology))
        return xstrdup("This host has a single domain: one socket, one node and one L3 cache. There is nowhere to move "
                       "a group, so huddled.service can be disabled.");
    return NULL;
}

static void adopt_topology(LinuxHost *h) {
    h->host.topology = h->hardware.current.topology;
    h->host.topology_revision++;
    string_replace(&h->problem, find_problem(h));
    h->host.problem = h->problem;
    close_counters(h);
    /* Isolated CPUs are not counted: the timer would disturb them, and nothing that runs there can be moved. */
    h->sampling.metering.cpus = h->host.topology ? h->host.topology->cpus : NULL;
    meminfo_clear(&h->meminfo);
    invalidate_leaves(h);
}

static void refresh_clocks(LinuxHost *h) {
    uint64_t suspended_usec = hardware_suspended_usec();

    /* A suspend takes CPUs offline, and their counters do not come back with them. */
    if (suspended_usec > h->suspended_usec + SUSPEND_MIN_USEC) {
        h->sampling.n_suspends++;
        close_counters(h);
    }
    h->suspended_usec = suspended_usec;
    h->refreshed_usec = clock_usec(CLOCK_MONOTONIC);
    h->host.epoch_usec = clock_usec(CLOCK_REALTIME) - h->refreshed_usec;
}

static void refresh_members(LinuxHost *h, uint64_t now_usec) {
    Findings findings;

    if (!h->walker)
        return;

    if (walker_take(h->walker, &findings)) {
        members_update(&h->host, &findings, &h->sampling);
        walker_discard(h->walker, &findings);
        h->states_due = true;
    }
    if (h->states_due)
        h->states_due = members_refresh_states(&h->host, h->units);
    walker_next_round(h->walker, now_usec);
    if (h->units)
        units_next_round(h->units, now_usec);
}

static bool same_overrides(const Config *a, const Config *b) {
    for (Event e = 0; e < N_EVENTS; e++)
        if (!streq_ptr(a->events[e], b->events[e]))
            return false;
    return true;
}

static void adopt_pmu(LinuxHost *h, Pmu *fresh) {
    if (h->pmu && !pmu_equal(h->pmu, fresh))
        close_counters(h);
    pmu_freep(&h->pmu);
    h->sampling.metering.pmu = h->pmu = fresh;
    h->host.signal = h->pmu->signal;
    h->pmu_opened_usec = clock_usec(CLOCK_MONOTONIC);
}

/* Takes `pmu` over, and makes its thresholds the defaults of the configuration in force. */
static int adopt_pmu_and_defaults(LinuxHost *h, Pmu *pmu, char **ret_error) {
    int r = config_set_cpu(h->config, pmu->consolidate_above, pmu->release_below, pmu->cpu, ret_error);

    if (r < 0)
        pmu_free(pmu);
    else
        adopt_pmu(h, pmu);
    return r;
}

static void on_pmu_retried(void *userdata, _unused_ int result, _unused_ const char *unused_error,
                           _unused_ Config *config, Pmu *fresh) {
    _cleanup_free_ char *error = NULL;
    LinuxHost *h = userdata;

    if (adopt_pmu_and_defaults(h, fresh, &error) < 0)
        log_warning("The counters are free again, but the configuration does not suit them: %s", error);
    if (h->walker)
        walker_invalidate(h->walker);
}

/* Another program held the counters during the last probe, and may be done by now. */
static void refresh_pmu(LinuxHost *h, uint64_t now_usec) {
    if (h->pmu->error != -EBUSY || now_usec < h->pmu_opened_usec + PMU_RETRY_USEC || pmu_probe_is_busy(h->probe))
        return;

    h->pmu_opened_usec = now_usec;
    pmu_probe_retry(h->probe, h->config, on_pmu_retried, h);
}

static void adopt_config(LinuxHost *h, Config *config) {
    Metering *metering = &h->sampling.metering;
    Config *old = h->config;

    if (config->shared_counters != metering->may_share || config->limits.interval_usec != metering->interval_usec)
        close_counters(h);
    metering->may_share = config->shared_counters;
    h->sampling.interval_usec = metering->interval_usec = config->limits.interval_usec;
    h->config = config_ref(config);
    config_free(old);

    invalidate_leaves(h);
    if (h->units)
        units_invalidate(h->units);
    if (h->walker)
        walker_set_config(h->walker, config);
}

/* The host learns of a placement an interval late, by when a scan may have taken the member's threads for pinned. The
 * figures are corrected in place, since the engine may already point at them. */
static void correct_pinned_load(LinuxHost *h, const Member *confined) {
    pinned_load_exclude(h->pinned_load, confined->target.cgroup);
    if (h->host.pinned_load)
        (void) pinned_load_get(h->pinned_load, h->host.topology, h->host.topology_revision);
}

static void refresh(Host *host, uint64_t now_usec) {
    LinuxHost *h = linux_host(host);

    refresh_clocks(h);
    if (hardware_refresh(&h->hardware))
        adopt_topology(h);
    if (now_usec >= h->pools_due_usec) {
        h->meminfo.pools_known = false;
        h->pools_due_usec = now_usec + HUGE_POOLS_USEC;
    }
    if (!h->config)
        return;

    h->sleeping = false;
    refresh_pmu(h, now_usec);
    refresh_members(h, now_usec);
    sampling_next_round(&h->sampling, now_usec);
    host->signal = metering_signal(&h->sampling.metering);
    host->rest = host->rest_wanted ? h->sampling.metering.rest : (OtherWork){ 0 };
    cpuset_watches_next_round(h->cpuset_watches, host->members.n);
    host->pinned_load =
        host->topology ? pinned_load_get(h->pinned_load, host->topology, host->topology_revision) : NULL;
}

static Sample sample(Host *host, Member *member, SampleRequest request, uint64_t now_usec) {
    LinuxHost *h = linux_host(host);
    LinuxMember *m = linux_member(member);

    if (!m->sampler)
        return sample_unknown();

    if (request.confined && !m->confined)
        correct_pinned_load(h, member);
    member_watch_cpusets(m, h->cpuset_watches, request);

    /* A walk, or the members before this one, may have taken a good part of the interval. */
    now_usec += clock_usec(CLOCK_MONOTONIC) - h->refreshed_usec;
    return sampler_read(m->sampler, &member->settings, request, now_usec);
}

static unsigned dormant_intervals(_unused_ Host *host, Member *member) {
    const LinuxMember *m = linux_member(member);

    return m->sampler && !m->confined ? sampler_dormant_rounds(m->sampler) : 0;
}

static void read_idle(Host *host, uint64_t now_usec) {
    LinuxHost *h = linux_host(host);

    idle_times_read(&h->idle, h->root_fd, now_usec);
}

static double idle_cpus(Host *host, hwloc_const_bitmap_t cpus) {
    return idle_times_sum(&linux_host(host)->idle, cpus);
}

static Sample sample_briefly(Host *host, Member *member, bool waiting, _unused_ uint64_t now_usec) {
    LinuxMember *m = linux_member(member);

    /* The span is short, so the time that the members before this one took would distort it. */
    return m->sampler ? sampler_read_briefly(m->sampler, linux_host(host)->idle.n_readings, waiting,
                                             clock_usec(CLOCK_MONOTONIC))
                      : sample_unknown();
}

static int read_memory(Host *host, HostMemory *memory) {
    LinuxHost *h = linux_host(host);

    return host->topology ? meminfo_read(&h->meminfo, h->root_fd, host->topology->mems, memory) : -ENODATA;
}

static void submit(Host *host, Operation *op) {
    executor_submit(linux_host(host)->executor, op);
}

static int save(Host *host, Store store, const char *name, const char *text) {
    return store_save(linux_host(host)->root, store, name, text);
}

static int load(Host *host, Store store, const char *name, char **ret) {
    return store_load(linux_host(host)->root, store, name, ret);
}

static int list(Host *host, Store store, Strings *ret) {
    return store_list(linux_host(host)->root, store, ret);
}

static json_t *describe(Host *host, const Member *member, bool detailed) {
    const LinuxHost *h = linux_host(host);
    const char *problem = h->units ? units_problem(h->units) : NULL;

    if (!problem && h->walker)
        problem = walker_problem(h->walker);
    if (member)
        return member_describe(member, detailed);
    return json_pack("{s:o, s:o, s:o, s:o}", "host", json_text(h->system.nodename), "counters",
                     h->pmu ? pmu_json(h->pmu) : json_null(), "counting", metering_json(&h->sampling.metering),
                     "discovery_problem", json_text(problem));
}

static const HostCalls calls = {
    .refresh = refresh,
    .sample = sample,
    .dormant_intervals = dormant_intervals,
    .read_idle = read_idle,
    .idle_cpus = idle_cpus,
    .sample_briefly = sample_briefly,
    .read_memory = read_memory,
    .submit = submit,
    .save = save,
    .load = load,
    .list = list,
    .describe = describe,
};

static void on_operation_done(void *userdata, _unused_ Operation *op) {
    wake(userdata);
}

static void on_walker_update(void *userdata) {
    const LinuxHost *h = userdata;

    if (h->sleeping)
        wake(h);
}

static void on_units_fetched(void *userdata, bool reloaded) {
    LinuxHost *h = userdata;

    if (reloaded)
        invalidate_leaves(h);
    h->states_due = true;
    walker_invalidate(h->walker);
}

/* systemd writes the cpuset of every unit again when it has reloaded. */
static void on_systemd_reloaded(void *userdata) {
    LinuxHost *h = userdata;

    if (cpuset_watches_invalidate(h->cpuset_watches))
        wake(h);
}

static void on_cpuset_written(void *userdata) {
    wake(userdata);
}

static void on_unit_phase(void *userdata, const char *unit, UnitPhase before, UnitPhase phase) {
    LinuxHost *h = userdata;

    /* A walk leaves stopped units out, and treats all others alike. */
    if (before == UNIT_STOPPED || phase == UNIT_STOPPED)
        walker_invalidate(h->walker);
    h->states_due = true;
    if (members_set_phase(&h->host, unit, phase))
        wake(h);
}

/* The engine asks for the pinned load only after the refresh. A scan that starts here is ready for the next one. */
static int on_after_events(_unused_ sd_event_source *source, void *userdata) {
    LinuxHost *h = userdata;

    if (!h->host.pinned_load_wanted || h->host.problem || !pinned_load_due(h->pinned_load))
        return 0;

    pinned_load_start(h->pinned_load, h->host.topology);
    VECTOR_FOREACH(member, h->host.members)
        if (linux_member(*member)->confined)
            pinned_load_exclude(h->pinned_load, (*member)->target.cgroup);
    return 0;
}

static size_t raise_fd_budget(void) {
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return 0;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) == 0)
        limit.rlim_cur = limit.rlim_max;
    else
        (void) log_debug_errno(-errno, "Cannot raise the limit on open files, ignoring: %m");
    return (size_t) (limit.rlim_cur - MIN(limit.rlim_cur, FD_RESERVE));
}

int linux_host_new_light(sd_event *event, const char *root, Host **ret, char **ret_error) {
    LinuxHost *h = xcalloc(1, sizeof(*h));
    _cleanup_(linux_host_freep) Host *host = &h->host;
    int r;

    *h = (LinuxHost){
        .host = { .calls = &calls, .kernel = h->system.release },
        .root = xstrdup(root),
        .cgroup_fd = -1,
        .lock_fd = -1,
        .idle = IDLE_TIMES_NEW,
    };
    (void) uname(&h->system);

    h->root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (h->root_fd < 0)
        return error_set(ret_error, -errno, "cannot open %s: %m", root);

    if (faccessat(h->root_fd, CGROUP_MOUNT "/cgroup.controllers", F_OK, 0) == 0) {
        h->cgroup_fd = openat(h->root_fd, CGROUP_MOUNT, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (h->cgroup_fd < 0)
            return error_set(ret_error, -errno, "cannot open /" CGROUP_MOUNT ": %m");
    }

    r = executor_new(event, root, on_operation_done, h, &h->executor);
    if (r < 0)
        return error_set(ret_error, r, "cannot start the threads that change cgroups: %m");

    refresh_clocks(h);
    hardware_open(&h->hardware, event, h->root, h->root_fd);
    adopt_topology(h);
    *ret = TAKE_PTR(host);
    return 0;
}

static int start_discovery(LinuxHost *h, sd_event *event) {
    static const UnitHandlers handlers = { on_units_fetched, on_systemd_reloaded, on_unit_phase };
    CgroupTree tree = { .root = h->root, .cgroup_fd = h->cgroup_fd, .systemd = systemd_is_running(h->root_fd) };
    int r;

    if (h->cgroup_fd < 0)
        return 0;

    if (tree.systemd && !h->config->ignore_annotations) {
        r = units_new(event, h->root, &handlers, h, &h->units);
        if (r < 0)
            return r;
    }

    tree.own_cgroup = h->own_cgroup = cgroup_of_task(h->root_fd, "proc/self");
    return walker_new(event, &tree, h->config, h->units, on_walker_update, h, &h->walker);
}

static int start_watching(LinuxHost *h, sd_event *event) {
    size_t fd_budget = raise_fd_budget(), cpuset_budget = fd_budget / 32;
    int r;

    h->sampling.root_fd = h->root_fd;
    h->sampling.cgroup_fd = h->cgroup_fd;
    /* An open file merely saves time, so counters get most of the budget. */
    h->sampling.file_budget = fd_budget / 4;
    h->sampling.metering.fd_budget = fd_budget - h->sampling.file_budget - cpuset_budget;
    h->cpuset_watches = cpuset_watches_new(event, h->root, h->cgroup_fd, cpuset_budget, on_cpuset_written, h);

    r = pmu_probe_new(event, h->root, &h->probe);
    if (r < 0)
        return r;

    r = start_discovery(h, event);
    if (r < 0)
        return r;

    r = pinned_load_new(event, h->root_fd, &h->pinned_load);
    if (r < 0)
        return r;

    /* This asks for the annotations, so that they may be there by the first refresh. */
    refresh_members(h, h->refreshed_usec);
    return sd_event_add_post(event, &h->after_events, on_after_events, h);
}

int linux_host_new(sd_event *event, const char *root, Config *config, Host **ret, char **ret_error) {
    _cleanup_(linux_host_freep) Host *host = NULL;
    int r;

    r = linux_host_new_light(event, root, &host, ret_error);
    if (r < 0)
        return r;

    adopt_config(linux_host(host), config);
    r = adopt_pmu_and_defaults(linux_host(host), pmu_probe_now(root, config), ret_error);
    if (r < 0)
        return r;

    r = start_watching(linux_host(host), event);
    if (r < 0)
        return error_set(ret_error, r, "cannot start to watch cgroups: %m");

    *ret = TAKE_PTR(host);
    return 0;
}

void linux_host_free(Host *host) {
    LinuxHost *h = linux_host(host);

    if (!h)
        return;

    executor_freep(&h->executor);
    sd_event_source_disable_unref(h->after_events);
    pmu_probe_free(h->probe);
    walker_free(h->walker);
    pinned_load_free(h->pinned_load);
    units_free(h->units);
    members_clear(host);
    cpuset_watches_free(h->cpuset_watches);
    close_counters(h);
    meminfo_clear(&h->meminfo);
    idle_times_clear(&h->idle);
    config_free(h->config);
    hardware_close(&h->hardware);
    pmu_freep(&h->pmu);
    closep(&h->cgroup_fd);
    closep(&h->root_fd);
    closep(&h->lock_fd);
    free(h->own_cgroup);
    free(h->problem);
    free(h->root);
    free(h);
}

static void on_pmu_chosen(void *userdata, int result, const char *error, Config *config, Pmu *fresh) {
    LinuxHost *h = userdata;

    if (result < 0) {
        pmu_freep(&fresh);
        h->reconfigured(h->reconfigured_userdata, NULL, error);
        return;
    }

    if (fresh)
        adopt_pmu(h, fresh);
    adopt_config(h, config);
    h->reconfigured(h->reconfigured_userdata, config, NULL);
}

void linux_host_reconfigure(Host *host, Config *config, ReconfigureDone done, void *userdata) {
    LinuxHost *h = linux_host(host);
    /* An event set that works is not probed again, since our own counters could crowd the probe out. */
    bool keep = h->pmu->error >= 0 && same_overrides(h->config, config);

    h->reconfigured = done;
    h->reconfigured_userdata = userdata;
    pmu_probe_configure(h->probe, config, keep ? h->pmu : NULL, on_pmu_chosen, h);
}

int linux_host_lock(Host *host, char **ret_error) {
    LinuxHost *h = linux_host(host);

    if (h->lock_fd < 0)
        h->lock_fd = store_lock(h->root, ret_error);
    return MIN(h->lock_fd, 0);
}

bool linux_host_discovered(const Host *host) {
    const LinuxHost *h = (const LinuxHost *) host;

    return !h->walker || walker_is_complete(h->walker);
}

bool linux_host_is_busy(const Host *host) {
    const LinuxHost *h = (const LinuxHost *) host;

    return h->hardware.loading || (h->walker && walker_is_walking(h->walker)) ||
           (h->probe && pmu_probe_is_busy(h->probe));
}

uint64_t linux_host_take_discovery_usec(Host *host) {
    LinuxHost *h = linux_host(host);

    return h->walker ? walker_take_cpu_usec(h->walker) : 0;
}

void linux_host_expect_interval(Host *host, uint64_t interval_usec) {
    linux_host(host)->sampling.interval_usec = interval_usec;
}

bool linux_host_sleep(Host *host) {
    LinuxHost *h = linux_host(host);

    if (host->members.n > 0 || !h->walker || !walker_is_idle(h->walker) || (h->hardware.loading && host->topology) ||
        (h->units && units_problem(h->units)))
        return false;

    close_counters(h);
    h->sleeping = true;
    return true;
}
