#include "history/queue.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "history/directory.h"

#define BACKLOG_LIMIT (8 * MIB)
#define EXIT_WAIT_USEC (2 * USEC_PER_SEC)

typedef VECTOR(Chunk) Chunks;

struct HistoryQueue {
    char *path;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    Chunks waiting; /* they own their bytes */
    size_t backlog_bytes;
    uint64_t max_bytes;
    bool new_limit, quitting, done;
    uint64_t failed_usec; /* the latest segment that has lost a chunk */
    bool overflowing;     /* that has been logged */
};

static void log_failure(const char *path, int error) {
    if (error == -EFBIG)
        log_warning("The history has a gap, since HistoryMax= is too small for this many groups. Raise that setting.");
    else
        (void) log_warning_errno(error, "The history has a gap until %s can be written again: %m", path);
}

/* What only the thread uses. */
typedef struct Progress {
    HistoryDirectory *directory;
    uint64_t failed_usec;
    int error; /* the latest, until an hour has passed without one */
} Progress;

/* Frees the chunks, and returns their size. */
static size_t write_chunks(Progress *p, const char *path, Chunks *chunks) {
    size_t size = 0;

    VECTOR_FOREACH(chunk, *chunks) {
        if (chunk->segment_usec != p->failed_usec) {
            int r = history_directory_append(p->directory, chunk);

            if (r < 0 && r != p->error)
                log_failure(path, r);
            if (r < 0)
                p->failed_usec = chunk->segment_usec;
            if (r < 0 || chunk->segment_usec > p->failed_usec + HISTORY_SEGMENT_USEC)
                p->error = r;
        }
        size += chunk->size;
        free((void *) chunk->bytes);
    }
    free(chunks->items);
    return size;
}

static void run(void *userdata) {
    HistoryQueue *q = userdata;
    Progress p = { .directory = history_directory_new(q->path) };

    pthread_mutex_lock(&q->lock);
    while (!q->quitting || q->waiting.n > 0) {
        Chunks chunks = q->waiting;
        uint64_t max_bytes = q->max_bytes, failed_usec = p.failed_usec;
        bool new_limit = q->new_limit;
        size_t size;

        if (chunks.n == 0 && !new_limit) {
            pthread_cond_wait(&q->changed, &q->lock);
            continue;
        }
        q->waiting = (Chunks){ 0 };
        q->new_limit = false;

        pthread_mutex_unlock(&q->lock);
        if (new_limit)
            history_directory_set_limit(p.directory, max_bytes);
        size = write_chunks(&p, q->path, &chunks);
        pthread_mutex_lock(&q->lock);

        q->backlog_bytes -= size;
        if (p.failed_usec != failed_usec)
            q->failed_usec = p.failed_usec;
    }
    history_directory_free(p.directory);
    q->done = true;
    pthread_cond_broadcast(&q->changed);
    pthread_mutex_unlock(&q->lock);
}

static void destroy(HistoryQueue *q) {
    pthread_cond_destroy(&q->changed);
    pthread_mutex_destroy(&q->lock);
    free(q->path);
    free(q);
}

int history_queue_new(const char *path, uint64_t max_bytes, HistoryQueue **ret) {
    HistoryQueue *q = xcalloc(1, sizeof(*q));
    int r;

    *q = (HistoryQueue){ .path = xstrdup(path), .max_bytes = max_bytes, .new_limit = true };
    pthread_mutex_init(&q->lock, NULL);
    pthread_cond_init(&q->changed, NULL);

    r = thread_start_unshared("huddle-history", -1, run, q);
    if (r < 0)
        destroy(q);
    else
        *ret = q;
    return r;
}

void history_queue_free(HistoryQueue *q) {
    uint64_t deadline_usec = clock_usec(CLOCK_MONOTONIC) + EXIT_WAIT_USEC;
    bool done;

    if (!q)
        return;

    pthread_mutex_lock(&q->lock);
    q->quitting = true;
    pthread_cond_broadcast(&q->changed);
    while (!q->done && cond_wait_until(&q->changed, &q->lock, deadline_usec))
        ;
    done = q->done;
    pthread_mutex_unlock(&q->lock);

    /* A thread that hangs keeps the queue until the process ends. */
    if (done)
        destroy(q);
}

void history_queue_set_limit(HistoryQueue *q, uint64_t max_bytes) {
    pthread_mutex_lock(&q->lock);
    q->new_limit |= max_bytes != q->max_bytes;
    q->max_bytes = max_bytes;
    pthread_cond_broadcast(&q->changed);
    pthread_mutex_unlock(&q->lock);
}

int history_queue_put(void *queue, const Chunk *chunk) {
    HistoryQueue *q = queue;
    int r = 0;

    pthread_mutex_lock(&q->lock);
    if (q->failed_usec == chunk->segment_usec)
        r = -EIO;
    else if (q->backlog_bytes + chunk->size > BACKLOG_LIMIT) {
        if (!q->overflowing)
            log_warning("The history has a gap, since the disk under %s does not answer.", q->path);
        q->overflowing = true;
        r = -ENOBUFS;
    } else {
        VECTOR_PUSH(q->waiting, *chunk)->bytes = memcpy(xcalloc(1, chunk->size), chunk->bytes, chunk->size);
        q->overflowing &= q->backlog_bytes > 0;
        q->backlog_bytes += chunk->size;
        pthread_cond_broadcast(&q->changed);
    }
    pthread_mutex_unlock(&q->lock);
    return r;
}
