/* Passes a recording to a reader, and never waits for that reader. */
#pragma once

#include <systemd/sd-event.h>

#include "base/macro.h"

typedef struct RecordingPipe RecordingPipe;

/* Called from the event loop once the recording is over. The callee frees `recording`. */
typedef void (*RecordingPipeEnded)(void *userdata, RecordingPipe *recording);

/* Duplicates `fd` and makes it non-blocking. -EBADFD for anything but a pipe or socket that is open for writing, since
 * a write to a file can wait for the disk whatever its flags. The caller must ignore SIGPIPE. */
int recording_pipe_new(sd_event *event, int fd, size_t max_backlog, RecordingPipeEnded on_end, void *userdata,
                       RecordingPipe **ret);

/* Passes on what the reader can take at once, and closes the descriptor. */
void recording_pipe_free(RecordingPipe *recording);
DEFINE_CLEANUP(RecordingPipe *, recording_pipe_free)

/* A RecordHandler, whose `userdata` is the RecordingPipe. -ENOBUFS once the reader is `max_backlog` bytes behind. The
 * reader then still gets every earlier line whole, and no later one. */
int recording_pipe_add(void *userdata, const char *line);
