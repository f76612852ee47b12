#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#include "base/thread.h"

/* There may be hundreds of these threads, and none recurses. */
#define STACK_BYTES (512 * KIB)

/* Lives on the stack of the starting thread, until `ready` is posted. */
typedef struct Start {
    const char *name;
    bool unshare;
    int keep_fd;
    ThreadRun run;
    void *userdata;
    sem_t ready;
} Start;

static _Thread_local bool unshared;

/* Where a seccomp filter forbids close_range(), the thread still works, with the shared table. */
static void unshare_descriptors(int keep_fd) {
    unsigned last = (unsigned) MAX(keep_fd, STDERR_FILENO);

    unshared = close_range(last + 1, UINT_MAX, CLOSE_RANGE_UNSHARE) == 0;
    if (unshared && last > STDERR_FILENO + 1)
        (void) close_range(STDERR_FILENO + 1, last - 1, 0);
}

static void *thread_main(void *argument) {
    Start *start = argument;
    ThreadRun run = start->run;
    void *userdata = start->userdata;

    (void) pthread_setname_np(pthread_self(), start->name);
    if (start->unshare)
        unshare_descriptors(start->keep_fd);
    (void) sem_post(&start->ready);

    run(userdata);
    return NULL;
}

static int start_detached(Start *start) {
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all;
    int r;

    sigfillset(&all);
    (void) sem_init(&start->ready, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);

    r = -pthread_attr_setsigmask_np(&attributes, &all);
    if (r >= 0)
        r = -pthread_create(&thread, &attributes, thread_main, start);
    if (r >= 0)
        (void) TEMP_FAILURE_RETRY(sem_wait(&start->ready));

    pthread_attr_destroy(&attributes);
    (void) sem_destroy(&start->ready);
    return r;
}

int thread_start(const char *name, ThreadRun run, void *userdata) {
    return start_detached(&(Start){ .name = name, .run = run, .userdata = userdata });
}

int thread_start_unshared(const char *name, int keep_fd, ThreadRun run, void *userdata) {
    return start_detached(
        &(Start){ .name = name, .unshare = true, .keep_fd = keep_fd, .run = run, .userdata = userdata });
}

bool thread_is_unshared(void) {
    return unshared;
}

bool cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline_usec) {
    const struct timespec deadline = { .tv_sec = (time_t) (deadline_usec / USEC_PER_SEC),
                                       .tv_nsec = (long) (deadline_usec % USEC_PER_SEC * 1000) };

    return pthread_cond_clockwait(cond, lock, CLOCK_MONOTONIC, &deadline) != ETIMEDOUT;
}
