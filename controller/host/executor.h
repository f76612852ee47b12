/* Carries out Operations on the real machine, off the event loop. Call these functions from the loop's thread only.
 *
 * Operations run in lanes. Each lane is a thread that takes its operations in order. Whatever can take long has a lane
 * to itself, and so delays neither a release nor an unbinding. Target.id is the inode number of the cgroup's
 * directory. */
#pragma once

#include <systemd/sd-event.h>

#include "engine/operation.h"

typedef struct Executor Executor;

/* Called from the loop, never from executor_submit(), after `done` has been set. */
typedef void (*OperationHandler)(void *userdata, Operation *op);

/* `root` is "/" except in tests. Succeeds on a host without cgroups or systemd too. */
int executor_new(sd_event *event, const char *root, OperationHandler on_done, void *userdata, Executor **ret);

/* Cancels the running operations and waits for them. Every operation is then `done`, some with -ECANCELED, without a
 * call of the handler. */
void executor_free(Executor *e);
DEFINE_CLEANUP(Executor *, executor_free)

/* `op` must stay alive until it is `done`, and only its `cancelled` may be changed until then. */
void executor_submit(Executor *e, Operation *op);
