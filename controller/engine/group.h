/* A group: the cgroups that are measured and placed as one, under a stable name. It outlives them, for its verdict. */
#pragma once

#include "engine/placement.h"
#include "policies/context.h"

typedef enum GroupTask {
    TASK_NONE,
    TASK_INSPECT,
    TASK_MOVE_PAGES,
    TASK_LOCATE_PAGES
} GroupTask;

typedef struct Group {
    char *name;
    json_t *key;                    /* the name as json_bytes() spells it */
    VECTOR(Placement *) placements; /* of its members, ordered by name; none while it is away */
    char *unit;                     /* of its first member, or the last that was; may be NULL */
    uint64_t members_hash;          /* sums up who its members are */
    uint64_t seen_usec;             /* when it last had any */
    unsigned generation;            /* grows when its history is changed other than by the policies */

    Settings settings;
    History history;
    Decision previous; /* the one before history.decision */
    Observation seen;  /* as in the latest snapshot */
    Inspection inspection;
    char *obstacle;       /* found along with the facts */
    char *shown_obstacle; /* what seen.obstacle points at */

    bool counted;                    /* its events were asked for, for the interval under way */
    bool unread;                     /* they were last time, and did not come */
    double events_per_cpu[N_EVENTS]; /* when they last came */

    GroupTask task;
    VECTOR(Operation *) task_ops;
    bool task_void; /* what they find is of no use any more */
    bool pages_moved;
    bool blocked;          /* by something that no inspection would show */
    bool inspection_asked; /* by the latest decision, and not begun yet */

    hwloc_bitmap_t cpus, mems; /* what it should be confined to, or NULL */
    bool was_in_force;         /* `cpus` were, at the end of the last step */
    uint64_t unbound_until_usec;

    uint64_t state_usec; /* when its state last changed */
    uint64_t moves;
    uint64_t announced; /* sums up the last thing said of it while it was free */
} Group;

Group *group_new(const char *name);
void group_free(Group *g);

/* Its members have changed, or the topology has: whatever it had, it starts out free. */
void group_restart(Group *g);

/* Samples the members and fills g->seen. `host_usec` is the same moment on the host's own clock. `beat` has the
 * coming interval counted even if the group has settled. */
void group_observe(Group *g, Host *host, bool held, bool beat, uint64_t host_usec, uint64_t now_usec);

/* Turns its latest decision into g->cpus and g->mems, which must be NULL. */
void group_aim(Group *g, const Topology *t);

/* Passes those on to its claims, or frees them all if any must be left alone. */
void group_direct(Group *g, uint64_t now_usec);

/* Whether every member has that resource as it should be. */
bool group_in_force(const Group *g, Resource r);
