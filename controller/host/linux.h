/* The machine that we run on, as a Host. */
#pragma once

#include <systemd/sd-event.h>

#include "config/config.h"
#include "engine/host.h"

/* `root` is "/" but in tests. `config` is taken as by linux_host_set_config(). The host does part of its work from
 * `event`, which must run. Writes nothing. What the machine lacks is no error: Host.problem names it.
 *
 * Raises the soft limit on open files to the hard one. `now_usec` in every call is CLOCK_MONOTONIC. */
int linux_host_new(sd_event *event, const char *root, Config *config, Host **ret, char **ret_error);

/* A host that only carries out operations and keeps the shelves, for undoing with no daemon. It needs no
 * configuration, and has no members and no counters. */
int linux_host_new_light(sd_event *event, const char *root, Host **ret, char **ret_error);

/* Ends the operations under way, without calling `wake`, and gives up the lock. */
void linux_host_free(Host *host);
DEFINE_CLEANUP(Host *, linux_host_free)

/* Chooses the counters for `config`, completes it with config_set_cpu(), and borrows it in place of the old one, which
 * may then be freed. Members follow with the next refresh, and annotations are read anew. A failure changes nothing. */
int linux_host_set_config(Host *host, Config *config, char **ret_error);

/* Becomes the one process that may change this machine, until the host is freed or the process ends. Call it before
 * engine_take_charge(). -EBUSY if another holds the lock; the error then names its process id. */
int linux_host_lock(Host *host, char **ret_error);

/* Whether the last refresh knew every annotation that it needed, so that `members` is complete. */
bool linux_host_discovered(const Host *host);

/* Says when the next refresh is due, if not after IntervalSec=, so that a long span is not taken for a stall. */
void linux_host_expect_interval(Host *host, uint64_t interval_usec);

/* Call it right after a refresh. If it returns true, nothing is opted in, and the host calls `wake` when that may have
 * changed. */
bool linux_host_sleep(Host *host);
