/* The machine that we run on, as a Host. */
#pragma once

#include <systemd/sd-event.h>

#include "config/config.h"
#include "engine/host.h"

/* `root` is "/" except in tests. `config` is completed with config_set_cpu(), and the host takes a reference to it. The
 * host does part of its work from `event`, which must run. Writes nothing. A machine that lacks something is no error,
 * and Host.problem names what is missing.
 *
 * Raises the soft limit on open files to the hard one. `now_usec` in every call is CLOCK_MONOTONIC. */
int linux_host_new(sd_event *event, const char *root, Config *config, Host **ret, char **ret_error);

/* A host that only carries out operations and keeps the stores, for undoing without a daemon. It needs no
 * configuration, and has no members and no counters. */
int linux_host_new_light(sd_event *event, const char *root, Host **ret, char **ret_error);

/* Ends the operations under way, without calling `wake`, and gives up the lock. */
void linux_host_free(Host *host);
DEFINE_CLEANUP(Host *, linux_host_free)

/* Either `config` is now in force; or `config` is NULL, nothing has changed, and `error` says why. */
typedef void (*ReconfigureDone)(void *userdata, Config *config, const char *error);

/* Has a worker choose the counters for `config` and complete it with config_set_cpu(). The host then replaces its
 * configuration by a reference to `config`, and calls `done` from the event loop, unless the host was freed first.
 * Until then, leave `config` alone and make no second call. Members follow at a later refresh, and annotations are read
 * again. */
void linux_host_reconfigure(Host *host, Config *config, ReconfigureDone done, void *userdata);

/* Becomes the one process that may change this machine, until the host is freed or the process ends. Call it before
 * engine_take_charge(). -EBUSY if another holds the lock; the error then names its process id. */
int linux_host_lock(Host *host, char **ret_error);

/* Whether `members` follows the present configuration, and no annotation was missing when they were found. */
bool linux_host_discovered(const Host *host);

/* Whether a worker is walking the cgroup tree, loading the topology or probing the counters. A refresh never waits for
 * them: it takes in what the event loop has received from them by then. */
bool linux_host_is_busy(const Host *host);

/* The CPU time that looking for groups has taken on its worker since the last call. */
uint64_t linux_host_take_discovery_usec(Host *host);

/* Says when the next refresh is due, if not after IntervalSec=, so that a long span is not taken for a stall. */
void linux_host_expect_interval(Host *host, uint64_t interval_usec);

/* Call this right after a refresh. True means that nothing is opted in, and that the host calls `wake` when that may
 * have changed. The counters are then closed. */
bool linux_host_sleep(Host *host);
