/* Raises Leaf.revision whenever somebody may have changed the cpuset of a confined leaf. */
#pragma once

#include <systemd/sd-event.h>

#include "engine/host.h"

/* What the watches of one host share. */
typedef struct CpusetWatches CpusetWatches;

/* `root` must outlive the result, and `cgroup_fd` is its cgroup mount. `changed` is called from `event` when a write
 * has raised a revision. At most `file_budget` files stay open between polls. Free every CpusetWatch before the set. */
CpusetWatches *cpuset_watches_new(sd_event *event, const char *root, int cgroup_fd, size_t file_budget,
                                  void (*changed)(void *userdata), void *userdata);
void cpuset_watches_free(CpusetWatches *all);

/* Starts a round of cpuset_watch_poll(). The more members or watches there are, the more rarely each has its turn. */
void cpuset_watches_next_round(CpusetWatches *all, size_t n_members);

/* Raises the revision of every watched leaf. Returns whether there is any. */
bool cpuset_watches_invalidate(CpusetWatches *all);

typedef struct CpusetWatch CpusetWatch;

/* Watching starts with the first poll, which raises the revision, since anything may have happened until then. */
CpusetWatch *cpuset_watch_new(CpusetWatches *all, Leaf *leaf);
void cpuset_watch_free(CpusetWatch *w);

/* Call this when the Leaf has moved to another address. */
void cpuset_watch_move(CpusetWatch *w, Leaf *leaf);

/* Checks for what inotify does not report: changes of the effective sets, and of files that could not be watched. Call
 * this once a round. Unless `urgent` is set, nothing is read until the leaf has its turn. Allocates nothing. */
void cpuset_watch_poll(CpusetWatch *w, bool urgent);
