/* Carries a recording to a reader without ever waiting for it. */
#pragma once

#include <systemd/sd-event.h>

#include "base/macro.h"

typedef struct Recorder Recorder;

/* Called from the event loop once the recording is over, to free the recorder. */
typedef void (*RecorderEnded)(void *userdata, Recorder *recorder);

/* Duplicates `fd` and makes it non-blocking. -EBADFD unless it is a pipe or socket open for writing: a write to a file
 * can wait for the disk, whatever its flags. The caller must ignore SIGPIPE. */
int recorder_new(sd_event *event, int fd, size_t max_backlog, RecorderEnded on_end, void *userdata, Recorder **ret);

/* Passes on what the reader can take at once, and closes the descriptor. */
void recorder_free(Recorder *recorder);
DEFINE_CLEANUP(Recorder *, recorder_free)

/* A RecordHandler, whose `userdata` is the recorder.
 * -ENOBUFS once the reader is `max_backlog` bytes behind: it then still gets every earlier line,
 * whole, and no later one. */
int recorder_add(void *userdata, const char *line);
