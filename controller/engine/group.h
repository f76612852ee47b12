/* A group: the cgroups that are measured and placed as one, under a stable name. A group outlives its cgroups, so
 * that its verdict still applies when a unit restarts. */
#pragma once

#include "engine/placement.h"
#include "history/writer.h"
#include "policies/context.h"
#include "policies/saving.h"
#include "policies/spill.h"

typedef enum TaskKind {
    TASK_NONE,
    TASK_INSPECT,
    TASK_MOVE_PAGES,
    TASK_LOCATE_MOVED, /* finds where the pages are after a move */
    TASK_LOCATE_STRAYS /* the same at any other time */
} TaskKind;

/* Slow work on a group's cgroups, which needs no undo. */
typedef struct GroupTask {
    TaskKind kind;
    VECTOR(Operation *) ops;
    size_t n_submitted; /* page moves are submitted one at a time, since they share MemoryMoveMax= */
    bool obsolete;      /* what the operations find is of no use any more */
} GroupTask;

typedef struct Group {
    char *name;
    json_t *key;                    /* the name as json_bytes() spells it */
    VECTOR(Member *) members;       /* ordered by name; none while the group is away */
    VECTOR(Placement *) placements; /* one for each leaf, member by member */
    char *unit;                     /* of its first member, or the last that was; may be NULL */
    char *lasting;                  /* MemberNames.lasting of its only member, or the last that was; may be NULL */
    bool joined;                    /* Together= or GroupBy= has made it, or last did */
    bool may_inherit;               /* it has yet to look for a verdict under its other names */
    uint64_t members_hash;          /* tells when the set of members has changed */
    uint64_t seen_usec;             /* when it last had any */
    unsigned generation;            /* grows when its history is changed other than by the policies */

    Settings settings; /* its first member's, limited by those of the others */
    History history;
    Decision previous; /* the one before history.decision */
    Observation seen;  /* as in the latest snapshot */
    Inspection inspection;
    char *obstacle;       /* found by that inspection, or NULL */
    char *shown_obstacle; /* what seen.obstacle points at */

    bool counted;                    /* its events are being counted in the interval under way */
    bool unread;                     /* the latest attempt to count them gave no reading */
    double events_per_cpu[N_EVENTS]; /* events for each CPU second, at the latest reading */

    GroupTask task;
    bool pages_moved, pages_strayed; /* as in Observation */
    unsigned incomplete_moves;       /* page moves in a row that left many pages behind */
    bool blocked;                    /* the host, a member's problem or a back-off forbids placing it */
    bool inspection_asked;           /* the latest decision wants an inspection, which has not begun */

    hwloc_bitmap_t cpus, mems;   /* what it should be confined to, or NULL */
    bool ever_directed;          /* until then no leaf has a record or an obstacle, and none need be looked at */
    bool directing;              /* some leaf may still be assigned or confined */
    uint64_t aimed_usec;         /* when `cpus` last changed */
    bool was_in_force;           /* group_in_force(), at the end of the last step */
    uint64_t unbound_until_usec; /* memory ran short while it was bound, so it stays unbound until then */

    Saving saved, unstored; /* what its placements have saved: as last stored, and since then */
    Saving saving;          /* in the latest interval */
    HistoryTrack track;

    Spill spill;
    uint64_t full_usec;          /* when a look last found its CPUs full */
    uint64_t spills;             /* how often it has left its home */
    uint64_t spilled_usec;       /* for how long in all */
    uint64_t spill_counted_usec; /* up to when that has been counted */
    bool was_spilling;           /* at that time */
    struct {
        uint64_t at_usec, spilled_usec; /* the time and the total at its start */
        unsigned spill_cpus;            /* as in Observation */
    } interval;

    uint64_t state_usec; /* when its state last changed */
    uint64_t moves;      /* changes of its CPUs */
    uint64_t announced;  /* a hash of the last reason that was logged while it was free */
} Group;

Group *group_new(const char *name);
void group_free(Group *g);

/* Frees the group and forgets its inspection, because its members or the topology have changed. The verdict stays. */
void group_restart(Group *g);

/* Samples the members and fills g->seen. `host_usec` is the same moment on the host's own clock. `counted` has the
 * coming interval counted even if the group has settled. */
void group_observe(Group *g, Host *host, bool held, bool counted, uint64_t host_usec, uint64_t now_usec);

/* Turns its latest decision into g->cpus and g->mems, which must be NULL. */
void group_aim(Group *g, const Snapshot *snapshot);

/* Passes g->cpus and g->mems on to each leaf that is ready and has no obstacle, and frees the others. Returns false if
 * the group is free and its leaves already know that. */
bool group_direct(Group *g, uint64_t now_usec);

/* Whether the leaves have the CPUs that g->cpus gives. Those that became ready later do not count, or a slice in which
 * units keep starting could never be judged. */
bool group_in_force(const Group *g);

/* What Huddle has confined the group to, or NULL. For CPUs this is the home, even while the group spills. */
hwloc_const_bitmap_t group_confinement(const Group *g, Resource r);

/* The CPUs that the group has while it spills; otherwise NULL. */
hwloc_const_bitmap_t group_spill_cpus(const Group *g);

/* Adds the time since the last call to g->spilled_usec, if the group spills. */
void group_count_spilling(Group *g, uint64_t now_usec);

/* Why one leaf of a group that is confined runs free, as a clause; NULL if it is confined too, or is about to be. */
const char *group_why_left_out(const Group *g, const Placement *p, uint64_t now_usec);
