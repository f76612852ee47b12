#include "host/pmu-probe.h"
#include "base/worker.h"

struct PmuProbe {
    char *root;
    Worker *worker; /* the only thread that calls libpfm after start-up */
    unsigned n_jobs;
    bool abandoned;
};

typedef struct ProbeJob {
    PmuProbe *probe;
    Config *config; /* a reference */
    PmuProbeDone done;
    void *userdata;
    bool completes_config;

    /* What config_set_cpu() needs to know of the event set that is kept. If none is kept, `cpu` is NULL. */
    char *cpu;
    double consolidate_above, release_below;

    Pmu *fresh;
    char *error;
} ProbeJob;

Pmu *pmu_probe_now(const char *root, const Config *config) {
    PmuOptions options = { .root = root };

    for (Event e = 0; e < N_EVENTS; e++)
        options.overrides[e] = config->events[e];
    return pmu_open(&options);
}

static void note_defaults(ProbeJob *job, const Pmu *pmu) {
    job->cpu = xstrdup(pmu->cpu);
    job->consolidate_above = pmu->consolidate_above;
    job->release_below = pmu->release_below;
}

static int probe_run(void *userdata) {
    ProbeJob *job = userdata;

    if (!job->cpu) {
        job->fresh = pmu_probe_now(job->probe->root, job->config);
        note_defaults(job, job->fresh);
    }
    if (!job->completes_config)
        return 0;
    return config_set_cpu(job->config, job->consolidate_above, job->release_below, job->cpu, &job->error);
}

static void probe_finish(void *userdata, int result) {
    _cleanup_free_ ProbeJob *job = userdata;

    job->probe->n_jobs--;
    if (!job->probe->abandoned)
        job->done(job->userdata, result, job->error, job->config, TAKE_PTR(job->fresh));

    pmu_freep(&job->fresh);
    config_free(job->config);
    free(job->cpu);
    free(job->error);
}

static ProbeJob *job_new(PmuProbe *p, Config *config, PmuProbeDone done, void *userdata) {
    ProbeJob *job = xcalloc(1, sizeof(*job));

    *job = (ProbeJob){ .probe = p, .config = config_ref(config), .done = done, .userdata = userdata };
    p->n_jobs++;
    return job;
}

void pmu_probe_configure(PmuProbe *p, Config *config, const Pmu *keep, PmuProbeDone done, void *userdata) {
    ProbeJob *job = job_new(p, config, done, userdata);

    job->completes_config = true;
    if (keep)
        note_defaults(job, keep);
    worker_submit(p->worker, probe_run, probe_finish, job);
}

void pmu_probe_retry(PmuProbe *p, Config *config, PmuProbeDone done, void *userdata) {
    worker_submit(p->worker, probe_run, probe_finish, job_new(p, config, done, userdata));
}

bool pmu_probe_is_busy(const PmuProbe *p) {
    return p->n_jobs > 0;
}

int pmu_probe_new(sd_event *event, const char *root, PmuProbe **ret) {
    Worker *worker = NULL;
    int r;

    r = worker_new(event, "pmu-probe", &worker);
    if (r < 0)
        return r;

    *ret = xcalloc(1, sizeof(**ret));
    **ret = (PmuProbe){ .root = xstrdup(root), .worker = worker };
    return 0;
}

void pmu_probe_free(PmuProbe *p) {
    if (!p)
        return;

    /* The probe may hang, so a busy worker is not joined. Its memory is left to the end of the process. */
    p->abandoned = true;
    if (pmu_probe_is_busy(p))
        return;

    worker_free(p->worker);
    free(p->root);
    free(p);
}
