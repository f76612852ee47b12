/* Walks the cgroup tree on a worker whenever the result may have changed, and keeps it for the next refresh. */
#pragma once

#include "host/discovery/discovery.h"

typedef struct Walker Walker;

/* Walks once before returning. `units` may be NULL; it must outlive the walker, as must what `tree` points at. `notify`
 * is called from `event` when there are findings to take, or when a walk must wait for the next round. */
int walker_new(sd_event *event, const CgroupTree *tree, Config *config, Units *units, void (*notify)(void *userdata),
               void *userdata, Walker **ret);
void walker_free(Walker *w);
DEFINE_CLEANUP(Walker *, walker_free)

/* Takes a reference to `config`, and walks again at once. */
void walker_set_config(Walker *w, Config *config);

/* Asks for a walk, because of a change that inotify does not report. */
void walker_invalidate(Walker *w);

/* Hands over the findings of the latest walk, unless they have been taken already. The caller discards them. */
bool walker_take(Walker *w, Findings *ret);

/* Takes `findings` over and clears them on the worker, since freeing thousands would delay the event loop. */
void walker_discard(Walker *w, Findings *findings);

/* Call it once an interval. A round has only a few walks, however often the tree changes. */
void walker_next_round(Walker *w, uint64_t now_usec);

/* Whether the findings last taken follow the present configuration, and no annotation or name was awaited. */
bool walker_is_complete(const Walker *w);

bool walker_is_walking(const Walker *w);

/* Whether nothing is left to do, and the next change of the tree is sure to be followed by a call of `notify`. */
bool walker_is_idle(const Walker *w);

/* Why groups may be missing or late, as a clause; or NULL. */
const char *walker_problem(const Walker *w);

/* The CPU time that the worker has spent on walks since the last call. */
uint64_t walker_take_cpu_usec(Walker *w);
