#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "client/connection.h"
#include "client/term/progress.h"
#include "client/verb.h"
#include "config/value.h"

typedef struct Copy {
    int from_fd, to_fd, signal_fd;
    uint64_t for_usec; /* 0 for no end */
    uint64_t lines;    /* copied so far, the header included */
    bool mid_line;     /* the last byte copied was not a newline */
} Copy;

static int open_output(const char *path) {
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0644);
    struct stat st;

    if (fd < 0 || fstat(fd, &st) < 0)
        return log_error_errno(-errno, "Cannot write %s: %m", path);
    if (S_ISREG(st.st_mode) && st.st_size > 0)
        return log_error_errno(-EEXIST, "%s exists. Remove it, or choose another name.", path);
    return TAKE_FD(fd);
}

/* Returns 0 once the daemon has ended the recording. */
static int copy_some(Copy *c) {
    char buffer[64 * KIB];
    ssize_t n = read(c->from_fd, buffer, sizeof(buffer));

    if (n <= 0)
        return n < 0 ? log_error_errno(-errno, "Cannot read from huddled: %m") : 0;

    for (ssize_t done = 0, written; done < n; done += written) {
        written = write(c->to_fd, buffer + done, (size_t) (n - done));
        if (written < 0)
            return log_error_errno(-errno, "Cannot write the recording: %m");
    }
    for (ssize_t i = 0; i < n; i++)
        c->lines += buffer[i] == '\n';
    c->mid_line = buffer[n - 1] != '\n';
    return 1;
}

static int copy(Copy *c) {
    uint64_t start_usec = clock_usec(CLOCK_MONOTONIC);
    bool ending = false;

    /* A line that has begun to arrive is copied to its end, so that the recording is not cut off. */
    while (!ending || c->mid_line) {
        struct pollfd fds[] = { { c->from_fd, POLLIN, 0 }, { ending ? -1 : c->signal_fd, POLLIN, 0 } };
        uint64_t elapsed_usec;
        int r;

        r = poll(fds, ELEMENTSOF(fds), ending ? 5000 : 250);
        if (r < 0)
            return log_error_errno(-errno, "Cannot wait for huddled: %m");
        if (r == 0 && ending)
            break;

        r = fds[0].revents ? copy_some(c) : 1;
        if (r == 0)
            log_warning("huddled has ended the recording, because it is stopping or because the output was not written "
                        "fast enough. See 'journalctl -u huddled'.");
        if (r <= 0)
            return r;

        elapsed_usec = clock_usec(CLOCK_MONOTONIC) - start_usec;
        ending |= fds[1].revents || (c->for_usec > 0 && elapsed_usec >= c->for_usec);
        if (c->for_usec > 0)
            progress_show("Recording", (double) elapsed_usec / (double) c->for_usec);
    }
    return 0;
}

static int catch_signals(void) {
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    (void) sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Returns a descriptor that the recording arrives on. */
static int request(void) {
    _cleanup_close_ int read_fd = -1, write_fd = -1;
    _cleanup_bus_ sd_bus *bus = NULL;
    int fds[2], r;

    if (pipe2(fds, O_CLOEXEC) < 0)
        return log_error_errno(-errno, "Cannot make a pipe: %m");
    read_fd = fds[0];
    write_fd = fds[1];

    r = connection_open(&bus);
    if (r >= 0)
        r = connection_call(bus, HUDDLE_METHOD_RECORD, NULL, "h", write_fd);
    return r < 0 ? r : TAKE_FD(read_fd);
}

static int run(const Invocation *call) {
    const char *duration = invocation_option(call, "for");
    const char *path = call->args.n > 0 && !streq(call->args.items[0], "-") ? call->args.items[0] : NULL;
    _cleanup_close_ int from_fd = -1, file_fd = -1, signal_fd = -1;
    _cleanup_free_ char *error = NULL;
    Copy c = { 0 };
    int r;

    if (duration && value_parse_duration(duration, &c.for_usec, &error) < 0)
        return usage_error(call, "--for: %s", error);
    if (duration && c.for_usec == 0)
        return usage_error(call, "--for must be longer than 0s.");
    if (!path && isatty(STDOUT_FILENO))
        return usage_error(call, "Name a file to record into, or redirect the output.");

    from_fd = request();
    if (from_fd < 0)
        return from_fd;
    file_fd = path ? open_output(path) : -1;
    if (path && file_fd < 0)
        return file_fd;
    signal_fd = catch_signals();

    if (!duration)
        log_info("Recording until Ctrl-C.");
    c = (Copy){ from_fd, path ? file_fd : STDOUT_FILENO, signal_fd, .for_usec = c.for_usec };
    r = copy(&c);
    progress_clear();
    if (r >= 0)
        log_info("Recorded %ju intervals.", (uintmax_t) (MAX(c.lines, 1) - 1));
    return r;
}

const Verb verb_record = {
    .name = "record",
    .arguments = "[FILE]",
    .max_args = 1,
    .summary = "Save what the daemon sees and decides",
    .description = "Save the daemon's samples and decisions, for 'replay' and 'report', to FILE or standard output. A file that is not empty is never overwritten. Recording changes nothing on the host. Needs root.",
    .options = {
        { "for", "TIME", "Stop after TIME, in place of Ctrl-C" },
    },
    .examples = {
        { "record monday.rec --for 1h", "Record an hour" },
        { "record | zstd >week.rec.zst", "Make a long recording, and compress it" },
    },
    .run = run,
};
