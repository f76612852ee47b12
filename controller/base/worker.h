/* A thread that runs blocking jobs one after another, so that they read as plain code and the event loop never stalls.
 * It takes no signals. Call these functions from the loop's thread only. */
#pragma once

#include <limits.h>
#include <systemd/sd-event.h>

#include "base/macro.h"

typedef struct Worker Worker;

/* Runs on the worker's thread, and has `userdata` to itself until the matching JobFinish. A job that has no news
 * returns JOB_NO_NEWS. The loop is then not woken for it while other jobs wait, and JobFinish gets 0. */
#define JOB_NO_NEWS INT_MAX
typedef int (*JobRun)(void *userdata);

/* Runs on the loop's thread, exactly once for each job and in their order, with what JobRun returned. It may submit
 * jobs, but must not free the worker. */
typedef void (*JobFinish)(void *userdata, int result);

/* `name` is the thread's, of at most 15 bytes. */
int worker_new(sd_event *event, const char *name, Worker **ret);

/* Waits for the job that is running, then finishes all that remain: with -ECANCELED if they never ran. */
void worker_free(Worker *w);
DEFINE_CLEANUP(Worker *, worker_free)

void worker_submit(Worker *w, JobRun run, JobFinish finish, void *userdata);
