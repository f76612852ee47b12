#include <fcntl.h>
#include <sys/stat.h>

#include "base/fileio.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/recording-pipe.h"

struct RecordingPipe {
    int fd;
    sd_event_source *source;
    char *backlog;            /* what the reader has yet to take */
    size_t size, max_backlog; /* in bytes */
    bool overrun;             /* the limit was reached, so the recording ends once the backlog is written */
    RecordingPipeEnded on_end;
    void *userdata;
};

static int recording_pipe_flush(RecordingPipe *recording) {
    ssize_t n;

    if (recording->size == 0)
        return 0;

    n = write(recording->fd, recording->backlog, recording->size);
    if (n < 0)
        return errno == EAGAIN || errno == EINTR ? 0 : -errno;

    recording->size -= (size_t) n;
    memmove(recording->backlog, recording->backlog + n, recording->size);
    return 0;
}

static int on_writable(sd_event_source *source, _unused_ int fd, uint32_t events, void *userdata) {
    RecordingPipe *recording = userdata;

    if (events & (EPOLLERR | EPOLLHUP) || recording_pipe_flush(recording) < 0 ||
        (recording->overrun && recording->size == 0)) {
        recording->on_end(recording->userdata, recording);
        return 0;
    }

    /* Even with no events asked for, epoll reports a reader that leaves. */
    return recording->size == 0 ? sd_event_source_set_io_events(source, 0) : 0;
}

int recording_pipe_new(sd_event *event, int fd, size_t max_backlog, RecordingPipeEnded on_end, void *userdata,
                       RecordingPipe **ret) {
    _cleanup_(recording_pipe_freep) RecordingPipe *recording = xcalloc(1, sizeof(*recording));
    int flags = fcntl(fd, F_GETFL), r;
    struct stat st;

    *recording = (RecordingPipe){ .fd = -1, .max_backlog = max_backlog, .on_end = on_end, .userdata = userdata };

    if (flags < 0 || fstat(fd, &st) < 0)
        return -errno;
    if ((!S_ISFIFO(st.st_mode) && !S_ISSOCK(st.st_mode)) || (flags & O_ACCMODE) == O_RDONLY)
        return -EBADFD;

    recording->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (recording->fd < 0 || fcntl(recording->fd, F_SETFL, flags | O_NONBLOCK) < 0)
        return -errno;

    r = sd_event_add_io(event, &recording->source, recording->fd, 0, on_writable, recording);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(recording);
    return 0;
}

void recording_pipe_free(RecordingPipe *recording) {
    if (!recording)
        return;

    (void) recording_pipe_flush(recording);
    sd_event_source_disable_unref(recording->source);
    closep(&recording->fd);
    free(recording->backlog);
    free(recording);
}

int recording_pipe_add(void *userdata, const char *line) {
    RecordingPipe *recording = userdata;
    size_t length = strlen(line);
    int r;

    r = sd_event_source_set_io_events(recording->source, EPOLLOUT);
    if (r < 0)
        return r;

    if (!recording->overrun && recording->size + length > recording->max_backlog) {
        log_warning("Ending a recording, since its reader is %s behind. Record to a faster disk or pipe.",
                    format_bytes(recording->max_backlog).text);
        recording->overrun = true;
    }
    if (recording->overrun)
        return -ENOBUFS;

    recording->backlog = allocated(realloc(recording->backlog, recording->size + length + 1));
    memcpy(recording->backlog + recording->size, line, length + 1);
    recording->size += length;
    return 0;
}
