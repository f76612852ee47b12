#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/log.h"
#include "base/text.h"
#include "base/vector.h"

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

static int send_to_journal(int level, const char *const *fields, const char *message) {
    _cleanup_(strings_clear) Strings all = { 0 };
    _cleanup_free_ struct iovec *iov = NULL;

    VECTOR_PUSH(all, xasprintf("MESSAGE=%s", message));
    VECTOR_PUSH(all, xasprintf("PRIORITY=%d", level));
    for (; fields && *fields; fields++)
        VECTOR_PUSH(all, text_escape(*fields));

    iov = xcalloc(all.n, sizeof(*iov));
    for (size_t i = 0; i < all.n; i++)
        iov[i] = (struct iovec){ .iov_base = all.items[i], .iov_len = strlen(all.items[i]) };
    return sd_journal_sendv(iov, (int) all.n);
}

int log_full(int level, int error, const char *const *fields, const char *format, ...) {
    _cleanup_free_ char *raw = NULL, *message = NULL;
    va_list args;

    if (level > max_level)
        return error;

    va_start(args, format);
    errno = -error;
    raw = xvasprintf(format, args);
    va_end(args);

    message = text_escape(raw);
    if (!to_journal || send_to_journal(level, fields, message) < 0)
        fprintf(stderr, "%s\n", message);
    return error;
}
