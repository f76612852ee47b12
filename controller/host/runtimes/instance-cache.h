/* Keeps what the runtimes have said of the instances that discovery needs. A runtime is asked only while there are such
 * instances, and on a thread of its own, so one that hangs delays neither the loop nor the others. */
#pragma once

#include <systemd/sd-event.h>

#include "host/runtimes/listing.h"

typedef struct InstanceCache InstanceCache;

/* `notify` is called from `event` after each answer. `root` must outlive the cache. */
InstanceCache *instance_cache_new(sd_event *event, const char *root, void (*notify)(void *userdata), void *userdata);
void instance_cache_free(InstanceCache *c);

/* Asks again after the next walk, since a container may have been renamed. */
void instance_cache_invalidate(InstanceCache *c);

/* Why a name or label that is needed is missing, as a clause; or NULL. */
const char *instance_cache_problem(const InstanceCache *c);

/* The cache as one walk sees it, and what that walk looked for. Make and free it on the loop's thread. */
typedef struct InstanceSnapshot InstanceSnapshot;

InstanceSnapshot *instance_cache_snapshot(InstanceCache *c);
void instance_snapshot_free(InstanceSnapshot *s);

/* NULL if the runtime has yet to be asked about it. `cgroup_id` tells a restart. The result lasts as long as `s`. */
const Instance *instance_snapshot_get(InstanceSnapshot *s, Runtime runtime, const char *id, uint64_t cgroup_id);

/* Notes that the walk needed a name or labels that the runtime has not given. */
void instance_snapshot_lacks(InstanceSnapshot *s, Runtime runtime);

/* Asks, now or later, for whatever the walk did not find. */
void instance_cache_follow_walk(InstanceCache *c, InstanceSnapshot *s);
