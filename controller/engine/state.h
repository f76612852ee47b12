/* The inside of an Engine, and the parts that work on it. Not for use outside this directory. */
#pragma once

#include "engine/document.h"
#include "engine/engine.h"
#include "engine/group.h"
#include "policies/decide.h"

/* How often a step of undoing may fail before a stopping engine leaves it to the next run. */
#define STOP_ATTEMPTS 3U

/* The state of OPERATION_PRUNE. */
typedef struct Pruning {
    Operation *op;       /* in flight, or NULL */
    bool due;            /* some anchor may no longer be needed */
    bool upgraded;       /* one has succeeded in this run */
    unsigned failures;   /* in a row */
    uint64_t retry_usec; /* the earliest time for the next attempt */
} Pruning;

struct Engine {
    Host *host;
    Limits limits;
    ChangeHandler on_change;
    void *userdata;
    bool in_charge; /* engine_take_charge() has been called, so it may change the host */
    bool stopping;  /* engine_stop() has been called */

    uint64_t epoch_usec; /* added to the driver's time, so that verdicts and holds keep their dates over a restart */
    uint64_t now_usec;   /* includes epoch_usec, like every time that the engine keeps */
    uint64_t steps;      /* calls of engine_step() */
    bool refreshed;      /* engine_refresh() has been called for the coming step */

    VECTOR(Placement *) placements; /* ordered by the path of their cgroup */
    VECTOR(Placement *) active;     /* those of them that have anything to do, which are usually few */
    VECTOR(Group *) groups;         /* ordered by name, present or not */
    VECTOR(Group *) present;        /* those of them that have members */
    VECTOR(Group *) away;           /* the others */
    VECTOR(Group *) awake;          /* those present that are not dormant, or that had their turn in the latest step */
    VECTOR(uint64_t) due_steps;     /* for each that is present: the next step in which it takes part, or the latest */
    bool table_known;               /* the lists above have been made from the host's members */
    uint64_t members_revision;      /* the host's, at that time */
    Pruning pruning;

    bool topology_known;        /* the host has had a topology */
    uint64_t topology_revision; /* the host's, when the engine last read the topology */
    uint64_t fingerprint;       /* of that topology; verdicts lapse when it changes */

    Snapshot snapshot;           /* the latest; its groups match `awake` only during a step */
    VECTOR(History *) histories; /* one for each group of the snapshot */
    Workspace workspace;
    HostMemory memory;     /* the latest reading; empty if that failed or was not needed */
    HostMemory guarded;    /* the guard's previous reading, from which it finds the speed of growth */
    uint64_t guarded_usec; /* when that was */

    uint64_t look_period_usec; /* between calls of engine_look(); 0 while no group is confined */
    VECTOR(double) idle;       /* during a look: the idle CPUs of each domain and then of all, or -1 until needed */

    json_t *holds;            /* from a name, or "" for all, to the end of its hold */
    uint64_t verdicts_digest; /* of the verdicts that were last stored */
    DocumentWriter holds_file, verdicts_file, savings_file;

    Saving saved;          /* on this host, as last stored; includes groups that have been forgotten */
    uint64_t savings_usec; /* when that was */
    bool savings_due;      /* more has been saved since */

    VECTOR(RecordingWriter) writers;
    HistoryWriter *history; /* or NULL */
};

/* group-table.c: matches placements and groups to the host's members and topology, if those have changed. */
void group_table_update(Engine *e);
void group_table_prune(Engine *e);
Group *group_table_ensure(Engine *e, const char *name);    /* made if need be */
Group *group_table_get(const Engine *e, const char *name); /* present or not; NULL if there is none */
void group_table_add_placement(Engine *e, Placement *p);
void group_table_activate(Engine *e, Placement *p); /* puts it on e->active, if it is not there yet */

/* dormancy.c: keeps e->awake. A group that is not on that list is idle and free, and has no verdict and no task. */
void dormancy_choose_awake(Engine *e); /* for the step that has begun */
void dormancy_end(Engine *e);          /* all take part in the next step, since something has changed for them */

/* names.c: a present group, by any name of its own or of a member. NULL if there is none, or if that is ambiguous. */
Group *group_table_find(const Engine *e, const char *name);

/* anchors.c: lets go of the cpuset controller where no placement needs it. */
void anchors_advance(Engine *e);

/* guard.c: tells groups that a leaf of theirs had to be unbound. Returns whether there was any. */
bool guard_take_reports(Engine *e);

/* Reads the nodes' memory, and starts to unbind each cgroup whose nodes are running out. Returns whether it did. */
bool guard_check(Engine *e);

/* spilling.c: takes one look at the confined groups, and returns whether any should have other CPUs now. */
bool spilling_look(Engine *e);
void spilling_follow(Engine *e, Group *g); /* after each decision about the group */

/* verdicts.c: verdicts across restarts. */
void verdicts_load(Engine *e);
void verdicts_save(Engine *e);    /* if any has changed */
void verdicts_inherit(Engine *e); /* a group that is new takes the verdict that its other names have */

/* savings.c: the CPU time that placements have saved. */
void savings_load(Engine *e);
void savings_count(Engine *e, Group *g); /* after its sample, and before the next decision */
void savings_save(Engine *e);            /* if that is due */
json_t *saving_to_json(const Saving *s);

/* holds.c: the holds that `huddlectl release` sets. */
void holds_load(Engine *e);
void holds_save(Engine *e);
void holds_start(Engine *e, const Group *g, uint64_t for_usec); /* with NULL: for all groups */
/* Ends the hold on `name`, whose group `g` may be NULL, or with a NULL name all holds. False if `name` had none. */
bool holds_end(Engine *e, const Group *g, const char *name);
void holds_follow_members(Engine *e);              /* after the members have changed */
bool holds_cover(const Engine *e, const Group *g); /* with NULL: whether all groups are held */

/* announce.c: the log. Both are called after the change; `before` is the decision from before it. */
void announce_decision(Engine *e, Group *g, const Decision *before, hwloc_const_bitmap_t old_cpus,
                       hwloc_const_bitmap_t old_mems);
void announce_release(Engine *e, Group *g, State state, const char *why); /* also clears g->cpus and g->mems */
void announce_unbinding(Engine *e, Group *g, const char *why);

/* recordings.c: a frame holds the snapshot as the policies got it, and then their decisions. */
void recordings_begin_frame(Engine *e);
void recordings_end_frame(Engine *e);
void recordings_add_to_history(Engine *e);

/* engine.c: brings the groups up to date with the host's members and topology. */
void engine_follow_host(Engine *e);

static inline GroupContext engine_context(const Engine *e, Group *g) {
    return context_of(&e->snapshot, &g->seen, &g->history);
}
