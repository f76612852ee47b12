/* Threads for I/O that may never return, as on a hung mount. Nobody joins them, and they take no signals. */
#pragma once

#include <pthread.h>

#include "base/macro.h"

typedef void (*ThreadRun)(void *userdata);

/* `name` is the thread's, of at most 15 bytes. */
int thread_start(const char *name, ThreadRun run, void *userdata);

/* As thread_start(), but the thread gets a descriptor table of its own, with only the standard streams and `keep_fd`,
 * which may be negative. The kernel cannot always kill a thread that waits for a file system. With a shared table, such
 * a thread would keep the daemon's lock, bus name and pipes open after the daemon has ended. */
int thread_start_unshared(const char *name, int keep_fd, ThreadRun run, void *userdata);

/* Whether the caller is such a thread, and so must not use a descriptor that a library keeps. */
bool thread_is_unshared(void);

/* pthread_cond_wait() until a time on CLOCK_MONOTONIC. Returns false once that has passed. */
bool cond_wait_until(pthread_cond_t *cond, pthread_mutex_t *lock, uint64_t deadline_usec);
