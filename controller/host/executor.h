/* Carries out Operations on the real machine, off the event loop. Call these functions from the loop's thread only.
 *
 * Operations run in lanes, each a thread that takes its own in order. Whatever can take long has a lane to itself, so
 * that it delays neither a release nor an unbinding. Target.id is the inode number of the cgroup's directory. */
#pragma once

#include <systemd/sd-event.h>

#include "engine/operation.h"

typedef struct Executor Executor;

/* Called from the loop, never from executor_submit(), after `done` has been set. */
typedef void (*OperationHandler)(void *userdata, Operation *op);

/* `root` is "/" but in tests. Needs neither cgroups nor systemd to be there. */
int executor_new(sd_event *event, const char *root, OperationHandler on_done, void *userdata, Executor **ret);

/* Cuts short what runs and waits for it. Every operation is then `done`, some with -ECANCELED, without a call of the
 * handler. */
void executor_free(Executor *e);
DEFINE_CLEANUP(Executor *, executor_free)

void executor_submit(Executor *e, Operation *op);
