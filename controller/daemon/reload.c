#include "daemon/reload.h"
#include "base/log.h"
#include "base/worker.h"
#include "host/linux.h"

struct Reloader {
    Host *host;
    char *root, *file;
    ReloadDone done;
    void *userdata;
    Worker *worker;

    uint64_t requested, started, finished; /* serial numbers; the first reload is 1 */
    bool reading, abandoned;

    /* These are the worker's while `reading` is set. */
    Config *config;
    char *error;
};

static void start_if_requested(Reloader *r);

static void on_configured(void *userdata, Config *config, const char *error) {
    Reloader *r = userdata;

    r->finished = r->started;
    r->done(r->userdata, r->finished, config, error);
    start_if_requested(r);
}

static int read_run(void *userdata) {
    Reloader *r = userdata;

    return config_load(r->root, r->file, &r->config, &r->error);
}

static void read_finish(void *userdata, int result) {
    Reloader *r = userdata;
    _cleanup_(config_freep) Config *config = TAKE_PTR(r->config);
    _cleanup_free_ char *error = TAKE_PTR(r->error);

    r->reading = false;
    if (r->abandoned)
        return;

    if (result < 0)
        on_configured(r, NULL, error);
    else
        linux_host_reconfigure(r->host, config, on_configured, r);
}

static void start_if_requested(Reloader *r) {
    if (r->started != r->finished || r->requested == r->started)
        return;

    r->started = r->requested;
    r->reading = true;
    worker_submit(r->worker, read_run, read_finish, r);
}

uint64_t reloader_request(Reloader *r) {
    if (r->started != r->finished)
        log_info("A reload is still under way. The configuration will be read again when it has ended.");

    r->requested = r->started + 1;
    start_if_requested(r);
    return r->requested;
}

int reloader_new(sd_event *event, Host *host, const char *root, const char *file, ReloadDone done, void *userdata,
                 Reloader **ret) {
    Worker *worker = NULL;
    int r;

    r = worker_new(event, "reload", &worker);
    if (r < 0)
        return r;

    *ret = xcalloc(1, sizeof(**ret));
    **ret = (Reloader){ host, xstrdup(root), xstrdup(file), done, userdata, .worker = worker };
    return 0;
}

void reloader_free(Reloader *r) {
    if (!r)
        return;

    /* The read may hang, so a busy worker is not joined. Its memory is left to the end of the process. */
    r->abandoned = true;
    if (r->reading)
        return;

    worker_free(r->worker);
    free(r->root);
    free(r->file);
    free(r);
}
