/* Walks the cgroup tree on a worker whenever the outcome may have changed, and keeps the findings for the next refresh.
 */
#pragma once

#include "host/discovery/discovery.h"

typedef struct Walker Walker;

/* Walks once before it returns. What `tree` points at and `units`, which may be NULL, must outlive the walker. `news`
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

/* Takes `findings` over and has the worker clear them, since that takes a while with thousands. */
void walker_discard(Walker *w, Findings *findings);

/* Call it once an interval. A round has only a few walks, however often the tree changes. */
void walker_next_round(Walker *w, uint64_t now_usec);

/* Whether the findings last taken are those of the present configuration, and lacked no unit's facts. */
bool walker_is_complete(const Walker *w);

bool walker_is_walking(const Walker *w);

/* Whether nothing is left to do, and `news` is sure to follow the next change of the tree. */
bool walker_is_idle(const Walker *w);

/* Why groups may be missing or late, as a clause; or NULL. */
const char *walker_problem(const Walker *w);

/* The CPU time that the worker has spent on walks since the last call. */
uint64_t walker_take_cpu_usec(Walker *w);
