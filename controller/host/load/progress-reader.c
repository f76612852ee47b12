#include <sys/queue.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/thread.h"
#include "host/load/progress-reader.h"

#define NEVER UINT64_MAX

struct ProgressReader {
    char *path;
    int root_fd;       /* the thread has its own copy under this number */
    dev_t root_device; /* these two identify that directory */
    ino_t root_inode;
    ProgressFetch fetch;

    /* `lock` guards the rest. */
    pthread_cond_t changed;
    size_t n_references;
    uint64_t due_usec; /* of the next read, on CLOCK_MONOTONIC; or NEVER */
    uint64_t n_readings;
    ProgressReading latest;
    LIST_ENTRY(ProgressReader) link;
};

/* A reader remains listed until its thread ends. A service that keeps restarting thus reuses a hung thread, and does
 * not add more. */
static LIST_HEAD(, ProgressReader) readers = LIST_HEAD_INITIALIZER(readers);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void reader_free(ProgressReader *r) {
    pthread_cond_destroy(&r->changed);
    free(r->path);
    free(r);
}

static void reader_run(void *userdata) {
    ProgressReader *r = userdata;

    pthread_mutex_lock(&lock);
    while (r->n_references > 0)
        if (r->due_usec == NEVER)
            pthread_cond_wait(&r->changed, &lock);
        else if (!cond_wait_until(&r->changed, &lock, r->due_usec)) {
            ProgressReading reading;

            r->due_usec = NEVER;
            pthread_mutex_unlock(&lock);
            reading = r->fetch(r->root_fd, r->path);
            pthread_mutex_lock(&lock);
            r->latest = reading;
            r->n_readings++;
        }

    LIST_REMOVE(r, link);
    reader_free(r);
    pthread_mutex_unlock(&lock);
}

static int find_or_start(const ProgressReader *wanted, const char *path, ProgressReader **ret) {
    ProgressReader *r;
    int error;

    LIST_FOREACH(r, &readers, link)
        if (r->root_device == wanted->root_device && r->root_inode == wanted->root_inode && streq(r->path, path)) {
            r->n_references++;
            *ret = r;
            return 0;
        }

    r = xcalloc(1, sizeof(*r));
    *r = *wanted;
    r->path = xstrdup(path);
    pthread_cond_init(&r->changed, NULL);

    error = thread_start_unshared("huddle-progress", r->root_fd, reader_run, r);
    if (error < 0) {
        reader_free(r);
        return error;
    }

    LIST_INSERT_HEAD(&readers, r, link);
    *ret = r;
    return 0;
}

int progress_reader_open(int root_fd, const char *path, ProgressFetch fetch, ProgressReader **ret) {
    ProgressReader wanted = { .root_fd = root_fd, .fetch = fetch, .n_references = 1, .due_usec = NEVER };
    struct stat root;
    int r;

    if (fstat(root_fd, &root) < 0)
        return -errno;
    wanted.root_device = root.st_dev;
    wanted.root_inode = root.st_ino;

    pthread_mutex_lock(&lock);
    r = find_or_start(&wanted, path, ret);
    pthread_mutex_unlock(&lock);
    return r;
}

void progress_reader_close(ProgressReader *r) {
    if (!r)
        return;

    pthread_mutex_lock(&lock);
    r->n_references--;
    pthread_cond_signal(&r->changed);
    pthread_mutex_unlock(&lock);
}

void progress_reader_request(ProgressReader *r, uint64_t delay_usec) {
    uint64_t due_usec = clock_usec(CLOCK_MONOTONIC) + delay_usec;

    pthread_mutex_lock(&lock);
    r->due_usec = MIN(r->due_usec, due_usec);
    pthread_cond_signal(&r->changed);
    pthread_mutex_unlock(&lock);
}

uint64_t progress_reader_latest(ProgressReader *r, ProgressReading *ret) {
    uint64_t n;

    pthread_mutex_lock(&lock);
    *ret = r->latest;
    n = r->n_readings;
    pthread_mutex_unlock(&lock);
    return n;
}
