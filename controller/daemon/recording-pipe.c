#include <fcntl.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/recording-pipe.h"

struct Recorder {
    int fd;
    sd_event_source *source;
    char *backlog;
    size_t size, max_backlog;
    bool overrun;
    RecorderEnded on_end;
    void *userdata;
};

static int recorder_flush(Recorder *recorder) {
    ssize_t n;

    if (recorder->size == 0)
        return 0;

    n = write(recorder->fd, recorder->backlog, recorder->size);
    if (n < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -errno;

    recorder->size -= (size_t) n;
    memmove(recorder->backlog, recorder->backlog + n, recorder->size);
    return 0;
}

static int on_writable(sd_event_source *source, _unused_ int fd, uint32_t events, void *userdata) {
    Recorder *recorder = userdata;

    if (events & (EPOLLERR | EPOLLHUP) || recorder_flush(recorder) < 0 || (recorder->overrun && recorder->size == 0)) {
        recorder->on_end(recorder->userdata, recorder);
        return 0;
    }

    /* Even with no events asked for, epoll reports a reader that leaves. */
    return recorder->size == 0 ? sd_event_source_set_io_events(source, 0) : 0;
}

int recorder_new(sd_event *event, int fd, size_t max_backlog, RecorderEnded on_end, void *userdata, Recorder **ret) {
    _cleanup_(recorder_freep) Recorder *recorder = xcalloc(1, sizeof(*recorder));
    int flags = fcntl(fd, F_GETFL), r;
    struct stat st;

    *recorder = (Recorder){ .fd = -1, .max_backlog = max_backlog, .on_end = on_end, .userdata = userdata };

    if (flags < 0 || fstat(fd, &st) < 0)
        return -errno;
    if ((!S_ISFIFO(st.st_mode) && !S_ISSOCK(st.st_mode)) || (flags & O_ACCMODE) == O_RDONLY)
        return -EBADFD;

    recorder->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (recorder->fd < 0 || fcntl(recorder->fd, F_SETFL, flags | O_NONBLOCK) < 0)
        return -errno;

    r = sd_event_add_io(event, &recorder->source, recorder->fd, 0, on_writable, recorder);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(recorder);
    return 0;
}

void recorder_free(Recorder *recorder) {
    if (!recorder)
        return;

    (void) recorder_flush(recorder);
    sd_event_source_disable_unref(recorder->source);
    closep(&recorder->fd);
    free(recorder->backlog);
    free(recorder);
}

int recorder_add(void *userdata, const char *line) {
    Recorder *recorder = userdata;
    size_t length = strlen(line);
    int r;

    r = sd_event_source_set_io_events(recorder->source, EPOLLOUT);
    if (r < 0)
        return r;

    if (!recorder->overrun && recorder->size + length > recorder->max_backlog) {
        log_warning("Ending a recording, since its reader is %s behind.", format_bytes(recorder->max_backlog).text);
        recorder->overrun = true;
    }
    if (recorder->overrun)
        return -ENOBUFS;

    recorder->backlog = allocated(realloc(recorder->backlog, recorder->size + length + 1));
    memcpy(recorder->backlog + recorder->size, line, length + 1);
    recorder->size += length;
    return 0;
}
