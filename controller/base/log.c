#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/vector.h"

#define QUEUE_LIMIT_BYTES MIB
#define EXIT_FLUSH_USEC (2 * USEC_PER_SEC)

typedef struct Message {
    char *line;       /* for standard error, with its newline */
    Strings fields;   /* "KEY=value" for the journal; empty if that is not the target */
    size_t bytes;     /* the memory that it takes, roughly */
    size_t n_dropped; /* messages that came after this one and found the queue full */
    STAILQ_ENTRY(Message) link;
} Message;

static struct {
    atomic_bool started;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    STAILQ_HEAD(, Message) messages; /* the first stays here while it is written */
    Message *last;                   /* valid unless `messages` is empty */
    size_t bytes;                    /* of all messages */
} queue = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .changed = PTHREAD_COND_INITIALIZER,
    .messages = STAILQ_HEAD_INITIALIZER(queue.messages),
};

static atomic_int max_level = LOG_INFO;
static atomic_bool to_journal;

void log_open(void) {
    _cleanup_free_ char *stream = NULL;
    struct stat st;

    if (fstat(STDERR_FILENO, &st) < 0)
        return;
    stream = xasprintf("%ju:%ju", (uintmax_t) st.st_dev, (uintmax_t) st.st_ino);
    to_journal = streq_ptr(getenv("JOURNAL_STREAM"), stream);
}

int log_get_level(void) {
    return max_level;
}

void log_set_level(int level) {
    max_level = level;
}

bool log_get_journal(void) {
    return to_journal;
}

void log_set_journal(bool journal) {
    to_journal = journal;
}

static Message *message_new(int level, const char *const *fields, const char *raw) {
    _cleanup_free_ char *text = text_escape(raw);
    Message *m = xcalloc(1, sizeof(*m));

    m->line = xasprintf("%s\n", text);
    if (to_journal) {
        VECTOR_PUSH(m->fields, xasprintf("MESSAGE=%s", text));
        VECTOR_PUSH(m->fields, xasprintf("PRIORITY=%d", level));
        for (; fields && *fields; fields++)
            VECTOR_PUSH(m->fields, text_escape(*fields));
    }

    m->bytes = sizeof(*m) + strlen(m->line);
    VECTOR_FOREACH(field, m->fields)
        m->bytes += strlen(*field);
    return m;
}

static void message_free(Message *m) {
    strings_clear(&m->fields);
    free(m->line);
    free(m);
}

static int send_to_journal(const Strings *fields) {
    _cleanup_free_ struct iovec *iov = xcalloc(fields->n, sizeof(*iov));

    for (size_t i = 0; i < fields->n; i++)
        iov[i] = (struct iovec){ .iov_base = fields->items[i], .iov_len = strlen(fields->items[i]) };
    return sd_journal_sendv(iov, (int) fields->n);
}

static void message_write(const Message *m) {
    if (m->fields.n > 0 && !thread_is_unshared() && send_to_journal(&m->fields) >= 0)
        return;

    /* With stdio, a stalled write would hold a lock that exit() needs. */
    for (const char *rest = m->line; *rest;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(STDERR_FILENO, rest, strlen(rest)));

        if (n <= 0)
            return;
        rest += n;
    }
}

/* The notice takes the place of the dropped messages, which is the head of the queue. */
static void queue_drop_notice(size_t n_dropped) {
    _cleanup_free_ char *text = xasprintf("Dropped %zu log messages, because the log did not keep up.", n_dropped);
    Message *m = message_new(LOG_WARNING, NULL, text);

    if (STAILQ_EMPTY(&queue.messages))
        queue.last = m;
    STAILQ_INSERT_HEAD(&queue.messages, m, link);
    queue.bytes += m->bytes;
}

static void queue_run(_unused_ void *userdata) {
    pthread_mutex_lock(&queue.lock);
    for (;;) {
        Message *m = STAILQ_FIRST(&queue.messages);

        if (!m) {
            pthread_cond_wait(&queue.changed, &queue.lock);
            continue;
        }

        pthread_mutex_unlock(&queue.lock);
        message_write(m);
        pthread_mutex_lock(&queue.lock);

        STAILQ_REMOVE_HEAD(&queue.messages, link);
        queue.bytes -= m->bytes;
        if (m->n_dropped > 0)
            queue_drop_notice(m->n_dropped);
        message_free(m);
        pthread_cond_broadcast(&queue.changed);
    }
}

/* Takes over `m`. */
static void queue_push(Message *m) {
    pthread_mutex_lock(&queue.lock);
    if (queue.bytes >= QUEUE_LIMIT_BYTES) {
        queue.last->n_dropped++;
        message_free(m);
    } else {
        STAILQ_INSERT_TAIL(&queue.messages, m, link);
        queue.last = m;
        queue.bytes += m->bytes;
        pthread_cond_broadcast(&queue.changed);
    }
    pthread_mutex_unlock(&queue.lock);
}

bool log_flush(uint64_t timeout_usec) {
    uint64_t deadline_usec = clock_usec(CLOCK_MONOTONIC) + timeout_usec;
    bool flushed;

    if (!queue.started)
        return true;

    pthread_mutex_lock(&queue.lock);
    while (!STAILQ_EMPTY(&queue.messages) && cond_wait_until(&queue.changed, &queue.lock, deadline_usec))
        ;
    flushed = STAILQ_EMPTY(&queue.messages);
    pthread_mutex_unlock(&queue.lock);
    return flushed;
}

static void flush_at_exit(void) {
    (void) log_flush(EXIT_FLUSH_USEC);
}

static void bypass_queue(void) {
    queue.started = false;
}

void log_start_queue(void) {
    int r = thread_start("huddle-log", queue_run, NULL);

    if (r < 0) {
        (void) log_warning_errno(r, "Cannot start a thread for logging, so a stalled log will stall huddled: %m");
        return;
    }

    queue.started = true;
    (void) pthread_atfork(NULL, NULL, bypass_queue);
    (void) atexit(flush_at_exit);
}

int log_full(int level, int error, const char *const *fields, const char *format, ...) {
    _cleanup_free_ char *raw = NULL;
    Message *m;
    va_list args;

    if (level > max_level)
        return error;

    va_start(args, format);
    errno = -error;
    raw = xvasprintf(format, args);
    va_end(args);

    m = message_new(level, fields, raw);
    if (queue.started)
        queue_push(m);
    else {
        message_write(m);
        message_free(m);
    }
    return error;
}
