#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "base/fileio.h"
#include "base/worker.h"

typedef struct Job {
    JobRun run;
    JobFinish finish;
    void *userdata;
    int result;
    STAILQ_ENTRY(Job) link;
} Job;

typedef STAILQ_HEAD(Jobs, Job) Jobs;

struct Worker {
    pthread_t thread;
    bool started;
    int bell_fd; /* rung by the thread when a job is over */
    sd_event_source *bell;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    Jobs waiting, over;
    bool quitting;
};

static Job *jobs_pop(Jobs *jobs) {
    Job *job = STAILQ_FIRST(jobs);

    if (job)
        STAILQ_REMOVE_HEAD(jobs, link);
    return job;
}

static void *worker_thread(void *userdata) {
    Worker *w = userdata;

    pthread_mutex_lock(&w->lock);
    while (!w->quitting) {
        Job *job = jobs_pop(&w->waiting);

        if (!job) {
            pthread_cond_wait(&w->changed, &w->lock);
            continue;
        }

        pthread_mutex_unlock(&w->lock);
        job->result = job->run(job->userdata);
        pthread_mutex_lock(&w->lock);

        STAILQ_INSERT_TAIL(&w->over, job, link);
        if (job->result != JOB_NO_NEWS || STAILQ_EMPTY(&w->waiting))
            (void) eventfd_write(w->bell_fd, 1);
    }
    pthread_mutex_unlock(&w->lock);
    return NULL;
}

static void worker_finish_jobs(Worker *w, Jobs *jobs) {
    for (;;) {
        _cleanup_free_ Job *job = NULL;

        pthread_mutex_lock(&w->lock);
        job = jobs_pop(jobs);
        pthread_mutex_unlock(&w->lock);
        if (!job)
            return;

        job->finish(job->userdata, job->result == JOB_NO_NEWS ? 0 : job->result);
    }
}

static int on_bell(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata) {
    Worker *w = userdata;
    eventfd_t rings;

    (void) eventfd_read(fd, &rings);
    worker_finish_jobs(w, &w->over);
    return 0;
}

/* A thread inherits its signal mask. One that took SIGTERM would keep it from the loop's signalfd. */
static int worker_start(Worker *w) {
    sigset_t all, before;
    int r;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    r = -pthread_create(&w->thread, NULL, worker_thread, w);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    w->started = r >= 0;
    return r;
}

int worker_new(sd_event *event, const char *name, Worker **ret) {
    _cleanup_(worker_freep) Worker *w = xcalloc(1, sizeof(*w));
    int r;

    pthread_mutex_init(&w->lock, NULL);
    pthread_cond_init(&w->changed, NULL);
    STAILQ_INIT(&w->waiting);
    STAILQ_INIT(&w->over);

    w->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (w->bell_fd < 0)
        return -errno;

    r = sd_event_add_io(event, &w->bell, w->bell_fd, EPOLLIN, on_bell, w);
    if (r < 0)
        return r;

    r = worker_start(w);
    if (r < 0)
        return r;
    (void) pthread_setname_np(w->thread, name);

    *ret = TAKE_PTR(w);
    return 0;
}

void worker_free(Worker *w) {
    if (!w)
        return;

    if (w->started) {
        pthread_mutex_lock(&w->lock);
        w->quitting = true;
        pthread_cond_signal(&w->changed);
        pthread_mutex_unlock(&w->lock);
        pthread_join(w->thread, NULL);
    }
    worker_finish_jobs(w, &w->over);
    worker_finish_jobs(w, &w->waiting);

    sd_event_source_disable_unref(w->bell);
    closep(&w->bell_fd);
    pthread_cond_destroy(&w->changed);
    pthread_mutex_destroy(&w->lock);
    free(w);
}

void worker_submit(Worker *w, JobRun run, JobFinish finish, void *userdata) {
    Job *job = xcalloc(1, sizeof(*job));

    *job = (Job){ .run = run, .finish = finish, .userdata = userdata, .result = -ECANCELED };

    pthread_mutex_lock(&w->lock);
    STAILQ_INSERT_TAIL(&w->waiting, job, link);
    pthread_cond_signal(&w->changed);
    pthread_mutex_unlock(&w->lock);
}
