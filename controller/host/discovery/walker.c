#include "host/discovery/walker.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/worker.h"

#define UNWATCHED_WALK_USEC (5 * USEC_PER_SEC)

/* Each round may have one walk. Further walks are allowed while they are cheap, or if the last one had to wait for
 * systemd or a runtime. */
#define MAX_WALKS_PER_ROUND 3U
#define CHEAP_ROUND_USEC (5 * USEC_PER_MSEC)

/* One walk. From submission to finish, the worker owns this job and all of Walker.watches except the descriptor. */
typedef struct WalkJob {
    Discovery discovery;
    Config *config; /* a reference, which keeps alive what `view` points at */
    Config view;    /* a shallow copy with its own defaults, which config_set_cpu() may change meanwhile */
    Findings findings;
    uint64_t cpu_usec; /* that the walk took */
} WalkJob;

struct Walker {
    sd_event *event;
    CgroupTree tree;
    Config *config;
    Units *units;
    void (*notify)(void *userdata);
    void *userdata;

    InstanceCache *instances;
    Worker *worker;
    WalkJob *job; /* NULL between walks */
    atomic_bool canceled;
    Watches watches;
    sd_event_source *watches_source;
    int watch_error; /* Watches.error as of the last walk */

    bool dirty;                     /* something has changed since the last walk began */
    bool closing;                   /* walker_free() has been called */
    unsigned n_walks;               /* in this round */
    uint64_t round_cpu_usec;        /* the CPU time of this round's walks */
    uint64_t untaken_cpu_usec;      /* since the last walker_take_cpu_usec() */
    uint64_t now_usec, walked_usec; /* CLOCK_MONOTONIC, of this round and of the round of the last walk */

    Findings findings; /* of the last walk, if `has_findings` */
    bool has_findings;
    bool waiting;  /* Findings.waiting of the last walk */
    bool complete; /* see walker_is_complete() */
    char *problem;
};

static void walk_job_free(WalkJob *job) {
    unit_snapshot_free(job->discovery.units);
    instance_snapshot_free(job->discovery.instances);
    layer_clear(&job->view.defaults);
    config_free(job->config);
    findings_clear(&job->findings);
    free(job);
}
DEFINE_CLEANUP(WalkJob *, walk_job_free)

static void set_problem(Walker *w, char *problem) {
    if (problem && !streq_ptr(problem, w->problem))
        log_warning("New groups may be found late or not at all: %s.", problem);
    string_replace(&w->problem, problem);
}

static int discard_run(void *userdata) {
    findings_clear(userdata);
    return 0;
}

static void discard_finish(void *userdata, _unused_ int result) {
    findings_clear(userdata);
    free(userdata);
}

void walker_discard(Walker *w, Findings *findings) {
    Findings *discarded = xcalloc(1, sizeof(*discarded));

    *discarded = *findings;
    *findings = (Findings){ 0 };
    worker_submit(w->worker, discard_run, discard_finish, discarded);
}

static void start_if_due(Walker *w);

static int on_tree_changed(sd_event_source *source, _unused_ int fd, _unused_ uint32_t events, void *userdata) {
    Walker *w = userdata;

    if (watches_fired(&w->watches))
        walker_invalidate(w);
    /* Until the next walk begins, further events would tell us nothing. */
    return w->dirty ? sd_event_source_set_enabled(source, SD_EVENT_OFF) : 0;
}

static void listen_to_watches(Walker *w) {
    int r;

    watches_open(&w->watches);
    if (w->watches.fd < 0)
        return;

    (void) watches_fired(&w->watches);
    r = w->watches_source ? sd_event_source_set_enabled(w->watches_source, SD_EVENT_ON)
                          : sd_event_add_io(w->event, &w->watches_source, w->watches.fd, EPOLLIN, on_tree_changed, w);
    if (r < 0)
        w->watches.error = r;
}

static void prepare_job(Walker *w) {
    WalkJob *job = w->job = xcalloc(1, sizeof(*job));

    job->config = config_ref(w->config);
    job->view = *w->config;
    job->view.defaults = (Layer){ .settings = w->config->defaults.settings };
    layer_apply(&job->view.defaults, &w->config->defaults);
    job->discovery = (Discovery){
        .tree = w->tree,
        .config = &job->view,
        .units = w->units ? units_snapshot(w->units) : NULL,
        .instances = instance_cache_snapshot(w->instances),
        .watches = &w->watches,
        .canceled = &w->canceled,
    };

    listen_to_watches(w);
    w->canceled = false;
    w->dirty = false;
    w->n_walks++;
    w->walked_usec = w->now_usec;
}

static int walk_run(void *userdata) {
    WalkJob *job = ((Walker *) userdata)->job;
    uint64_t start_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID);
    int r = discovery_walk(&job->discovery, &job->findings);

    job->cpu_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID) - start_usec;
    return r;
}

static void keep_findings(Walker *w, WalkJob *job) {
    if (!job->findings.problem && w->watch_error < 0)
        job->findings.problem = xasprintf("cannot watch the cgroup tree (%s), so it is read every %.0f s; raise "
                                          "fs.inotify.max_user_watches or max_user_instances",
                                          strerror(-w->watch_error), usec_to_sec(UNWATCHED_WALK_USEC));
    set_problem(w, TAKE_PTR(job->findings.problem));

    if (w->has_findings)
        walker_discard(w, &w->findings);
    w->findings = job->findings;
    job->findings = (Findings){ 0 };
    w->has_findings = true;
    w->waiting = w->findings.waiting;
    instance_cache_follow_walk(w->instances, job->discovery.instances);
    if (w->units)
        units_follow_walk(w->units, job->discovery.units);
}

static void walk_finish(void *userdata, int result) {
    Walker *w = userdata;
    _cleanup_(walk_job_freep) WalkJob *job = TAKE_PTR(w->job);

    if (w->closing)
        return;

    w->watch_error = w->watches.error;
    w->round_cpu_usec += job->cpu_usec;
    w->untaken_cpu_usec += job->cpu_usec;
    if (!w->canceled && result >= 0)
        keep_findings(w, job);
    else if (!w->canceled) {
        set_problem(w, xasprintf("cannot read the cgroup tree: %s", strerror(-result)));
        w->dirty = true;
        w->n_walks = MAX_WALKS_PER_ROUND;
    }

    start_if_due(w);
    w->notify(w->userdata);
}

static void start_if_due(Walker *w) {
    bool allowed =
        w->n_walks == 0 || (w->n_walks < MAX_WALKS_PER_ROUND && (w->waiting || w->round_cpu_usec < CHEAP_ROUND_USEC));

    if (w->job || !w->dirty || !(allowed || w->canceled))
        return;

    prepare_job(w);
    worker_submit(w->worker, walk_run, walk_finish, w);
}

void walker_invalidate(Walker *w) {
    w->dirty = true;
    start_if_due(w);
    if (!w->job)
        w->notify(w->userdata);
}

static void on_runtime_answered(void *userdata) {
    walker_invalidate(userdata);
}

void walker_set_config(Walker *w, Config *config) {
    Config *old = w->config;

    w->config = config_ref(config);
    config_free(old);

    if (w->has_findings)
        walker_discard(w, &w->findings);
    w->has_findings = w->complete = false;
    w->canceled = true;
    instance_cache_invalidate(w->instances);
    walker_invalidate(w);
}

bool walker_take(Walker *w, Findings *ret) {
    if (!w->has_findings)
        return false;

    *ret = w->findings;
    w->findings = (Findings){ 0 };
    w->has_findings = false;
    w->complete = !w->waiting;
    return true;
}

void walker_next_round(Walker *w, uint64_t now_usec) {
    w->now_usec = now_usec;
    w->n_walks = 0;
    w->round_cpu_usec = 0;
    w->dirty |= w->watch_error < 0 && now_usec - w->walked_usec >= UNWATCHED_WALK_USEC;
    start_if_due(w);
}

bool walker_is_complete(const Walker *w) {
    return w->complete;
}

bool walker_is_walking(const Walker *w) {
    return w->job != NULL;
}

bool walker_is_idle(const Walker *w) {
    return w->complete && !w->job && !w->dirty && !w->has_findings && w->watch_error == 0;
}

const char *walker_problem(const Walker *w) {
    return w->problem ?: instance_cache_problem(w->instances);
}

uint64_t walker_take_cpu_usec(Walker *w) {
    uint64_t usec = w->untaken_cpu_usec;

    w->untaken_cpu_usec = 0;
    return usec;
}

int walker_new(sd_event *event, const CgroupTree *tree, Config *config, Units *units, void (*notify)(void *userdata),
               void *userdata, Walker **ret) {
    _cleanup_(walker_freep) Walker *w = xcalloc(1, sizeof(*w));
    int r;

    *w = (Walker){ event, *tree, config_ref(config), units, notify, userdata, .watches = WATCHES_INIT };
    w->instances = instance_cache_new(event, tree->root, on_runtime_answered, w);
    r = worker_new(event, "discovery", &w->worker);
    if (r < 0)
        return r;

    prepare_job(w);
    walk_finish(w, walk_run(w));
    *ret = TAKE_PTR(w);
    return 0;
}

void walker_free(Walker *w) {
    if (!w)
        return;

    w->closing = true;
    w->canceled = true;
    worker_free(w->worker);
    instance_cache_free(w->instances);
    sd_event_source_disable_unref(w->watches_source);
    watches_clear(&w->watches);
    findings_clear(&w->findings);
    config_free(w->config);
    free(w->problem);
    free(w);
}
