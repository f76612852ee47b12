#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/worker.h"
#include "config/confidential.h"
#include "daemon/reload.h"
#include "host/linux.h"

/* A check costs a system call for each file, so many files are checked less often. */
#define CHECK_USEC (10 * USEC_PER_SEC)
#define CHECK_USEC_PER_FILE (200 * USEC_PER_MSEC)

/* What the worker has found. It is the worker's while any job is under way. */
typedef struct Reading {
    uint64_t fingerprint; /* of the files, when they were last read */
    size_t n_files;
    double consolidate_above, release_below; /* this CPU's defaults, for a check */
    Config *config;
    char *error;
    bool confidential; /* `error` quotes a file that not every user may read */
} Reading;

struct Reloader {
    Host *host;
    char *root, *file;
    ReloadDone done;
    RefusalChanged changed;
    void *userdata;
    Worker *worker;

    uint64_t requested, started, finished; /* serial numbers; the first reload is 1 */
    bool working, abandoned;
    uint64_t check_usec; /* when the next check is due */
    char *refusal;
    Reading reading;
};

/* An error about one line starts with "FILE:LINE: ". */
static bool quotes_confidential_file(const char *error) {
    _cleanup_free_ char *path = allocated(strndup(error, strcspn(error, ":")));

    return access(path, F_OK) >= 0 && file_is_confidential(path);
}

static void set_refusal(Reloader *r, const char *error, bool confidential) {
    string_replace(&r->refusal, xstrdup(error && confidential ? "See 'journalctl -u huddled' for the error." : error));
}

static int load(Reloader *r) {
    Reading *reading = &r->reading;
    int error = config_load(r->root, r->file, &reading->config, &reading->error);

    reading->confidential = error < 0 && quotes_confidential_file(reading->error);
    return error;
}

static void start_if_requested(Reloader *r);

static void end_reload(Reloader *r, Config *config, const char *error, bool confidential) {
    r->finished = r->started;
    set_refusal(r, error, confidential);
    r->done(r->userdata, r->finished, config, error);
    start_if_requested(r);
}

static void on_configured(void *userdata, Config *config, const char *error) {
    end_reload(userdata, config, error, false);
}

static int read_run(void *userdata) {
    Reloader *r = userdata;

    tzset(); /* for TrialWindow= */
    r->reading.fingerprint = config_fingerprint(r->root, r->file, &r->reading.n_files);
    return load(r);
}

static void read_finish(void *userdata, int result) {
    Reloader *r = userdata;
    _cleanup_(config_freep) Config *config = TAKE_PTR(r->reading.config);
    _cleanup_free_ char *error = TAKE_PTR(r->reading.error);

    r->working = false;
    if (r->abandoned)
        return;

    if (result < 0)
        end_reload(r, NULL, error, r->reading.confidential);
    else
        linux_host_reconfigure(r->host, config, on_configured, r);
}

static void start_if_requested(Reloader *r) {
    if (r->working || r->started != r->finished || r->requested == r->started)
        return;

    r->started = r->requested;
    r->working = true;
    worker_submit(r->worker, read_run, read_finish, r);
}

uint64_t reloader_request(Reloader *r) {
    if (r->started != r->finished)
        log_info("A reload is still under way. The configuration will be read again when it has ended.");

    r->requested = r->started + 1;
    start_if_requested(r);
    return r->requested;
}

/* Returns whether the files have changed. */
static int check_run(void *userdata) {
    Reloader *r = userdata;
    Reading *reading = &r->reading;
    uint64_t before = reading->fingerprint;

    reading->fingerprint = config_fingerprint(r->root, r->file, &reading->n_files);
    if (reading->fingerprint == before)
        return false;

    if (load(r) >= 0)
        (void) config_set_cpu(reading->config, reading->consolidate_above, reading->release_below, "this CPU",
                              &reading->error);
    config_free(TAKE_PTR(reading->config));
    return true;
}

static void check_finish(void *userdata, int result) {
    Reloader *r = userdata;
    _cleanup_free_ char *error = TAKE_PTR(r->reading.error);
    bool was_refused = r->refusal;

    r->working = false;
    if (r->abandoned)
        return;

    if (result > 0 && (error || was_refused)) {
        if (error && !streq_ptr(error, r->refusal))
            log_warning("The configuration on disk would be refused. %s", error);
        set_refusal(r, error, r->reading.confidential);
        r->changed(r->userdata);
    }
    start_if_requested(r);
}

void reloader_check(Reloader *r, const Config *running, uint64_t now_usec) {
    if (now_usec < r->check_usec || r->working || r->started != r->finished)
        return;

    r->check_usec = now_usec + MAX(CHECK_USEC, r->reading.n_files * CHECK_USEC_PER_FILE);
    r->reading.consolidate_above = running->defaults.settings.consolidate_above;
    r->reading.release_below = running->defaults.settings.release_below;
    r->working = true;
    worker_submit(r->worker, check_run, check_finish, r);
}

const char *reloader_refusal(const Reloader *r) {
    return r->refusal;
}

int reloader_new(sd_event *event, Host *host, const char *root, const char *file, const char *refusal, ReloadDone done,
                 RefusalChanged changed, void *userdata, Reloader **ret) {
    Worker *worker = NULL;
    int r;

    r = worker_new(event, "reload", &worker);
    if (r < 0)
        return r;

    *ret = xcalloc(1, sizeof(**ret));
    **ret =
        (Reloader){ host,    xstrdup(root), xstrdup(file),    done,
                    changed, userdata,      .worker = worker, .check_usec = clock_usec(CLOCK_MONOTONIC) + CHECK_USEC };
    set_refusal(*ret, refusal, refusal && quotes_confidential_file(refusal));
    return 0;
}

void reloader_free(Reloader *r) {
    if (!r)
        return;

    /* The read may hang, so a busy worker is not joined. Its memory is left to the end of the process. */
    r->abandoned = true;
    if (r->working)
        return;

    worker_free(r->worker);
    free(r->root);
    free(r->file);
    free(r->refusal);
    free(r);
}
