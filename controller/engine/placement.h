/* Brings the cpuset of one leaf cgroup to what is wanted, or back, one operation at a time: read the files, store the
 * undo record, write one file, read again. Freeing a cgroup never waits for systemd. */
#pragma once

#include "engine/host.h"
#include "engine/undo.h"

/* How far one entry of the undo record has come. It is cleared with the entry, and a new process starts from zero. */
typedef struct ResourceProgress {
    bool in_force;           /* the latest reading showed our value, in the file and in effect */
    bool undoing;            /* the entry is on its way back, whatever is wanted by now */
    bool refused_empty;      /* the kernel would not empty the file */
    bool cleaned_up;         /* the file no longer holds our value, and OPERATION_CLEAN_UP is done */
    bool pending_cleaned_up; /* the same for the entry's pending value */
    bool asked;              /* systemd has been asked for `property` since, with or without success */
    hwloc_bitmap_t property; /* the unit's AllowedCPUs= or AllowedMemoryNodes=; or NULL */
} ResourceProgress;

/* After a conflict or a failure the cgroup is freed, and left alone for a time that grows with each. */
typedef struct Backoff {
    char *reason;         /* the latest, as a clause; NULL once the cgroup has been placed since */
    uint64_t until_usec;  /* the end of the pause */
    unsigned n_conflicts; /* in a row; the next pause grows with it */
} Backoff;

typedef struct Placement {
    Target target; /* the leaf's, or else the record's */
    Leaf *leaf;    /* NULL once that has gone */
    bool active;   /* it is on the engine's list of placements that have something to do */

    /* Set by its group */
    const Member *member;                 /* the one that the leaf belongs to, or NULL */
    hwloc_bitmap_t wanted[N_RESOURCES];   /* NULL for free */
    hwloc_bitmap_t spill;                 /* more CPUs to have for now than the wanted ones; or NULL */
    hwloc_bitmap_t required[N_RESOURCES]; /* what the decision took it to be allowed; NULL unless CPUs are wanted */
    bool assigned;                        /* its group has a domain, even if a trial has freed it for a moment */
    bool populated;                       /* its member has processes */
    uint64_t active_usec;                 /* since when its unit has been active and populated; or 0 */
    bool located;                         /* the group's footprint includes it */
    bool bindable;                        /* so few of its pages lie elsewhere that binding may move them */

    /* Set for its group, which clears them */
    bool was_reset;      /* systemd has overwritten its CPUs, so it ran free for part of the interval */
    char *unbind_reason; /* why its memory is not bound although that was wanted; or NULL */

    UndoRecord record;
    bool stored; /* the record may have a file */
    ResourceProgress progress[N_RESOURCES];
    hwloc_bitmap_t wide_mems; /* what unbinding writes */

    /* In flight. Each kind has a slot of its own, so that no slow operation holds up a release. */
    Operation *op;     /* on the cpuset files */
    Operation *call;   /* to systemd */
    Operation *check;  /* OPERATION_CHECK */
    Operation *unbind; /* OPERATION_UNBIND */

    bool must_read;    /* the cpuset files may have changed since the latest reading */
    uint64_t revision; /* the leaf's, at the latest reading */
    bool dead;         /* its cgroup has gone, though the host has not said so yet */
    bool enabling;     /* OPERATION_ENABLE has been submitted, so OPERATION_PRUNE must spare the cgroup */
    bool enabled;      /* and has succeeded */
    hwloc_bitmap_t properties[N_RESOURCES]; /* of its unit at that time, which a reset brings back; or NULL */
    bool property_due;                      /* its unit's AllowedCPUs= may have changed since systemd was last asked */
    bool asking_property;                   /* `call` asks for that */

    uint64_t confined_usec; /* when its CPUs were last confined */
    bool checked;           /* a check has just found no obstacle, and nothing has been written since */
    bool may_narrow;        /* one has found no obstacle since fewer CPUs were wanted */
    bool unconfirmed;       /* the latest check of the confined cgroup was the first to find an obstacle */
    uint64_t check_usec;    /* when to check the confined cgroup again */
    uint64_t thorough_usec; /* the earliest time for another thorough check */

    Backoff backoff;
    unsigned steps;      /* operations since it was last at rest */
    unsigned failures;   /* failed attempts in a row to free it */
    uint64_t retry_usec; /* the earliest time for the next attempt */
    bool unbind_failed;  /* the latest OPERATION_UNBIND failed, and that has been logged */
} Placement;

Placement *placement_new(const Target *target);
void placement_free(Placement *p);

/* Takes over a record that an earlier run left. */
Placement *placement_from_record(UndoRecord *record);

/* Its leaf has gone, or is no longer opted in: frees the cgroup, and forgets what its group knew of it. */
void placement_abandon(Placement *p);

/* Its leaf is now another cgroup at the same path. */
void placement_retarget(Placement *p, const Target *target);

/* `set` is copied; NULL frees the resource. */
void placement_want(Placement *p, Resource r, hwloc_const_bitmap_t set);

/* Gives a cgroup whose CPUs are wanted a superset of them for now, or with NULL only them again. Its cpuset stays in
 * force meanwhile, and its memory stays bound. */
void placement_spill(Placement *p, hwloc_const_bitmap_t cpus);

/* The CPUs that it has while they are more than the wanted ones; otherwise NULL. */
hwloc_const_bitmap_t placement_spill_cpus(const Placement *p);

/* Takes in finished operations and starts the next. `n_confined` cgroups share the time for thorough checks. */
void placement_advance(Placement *p, Host *host, size_t n_confined, uint64_t now_usec);

/* Widens cpuset.mems at once, and then frees it the orderly way. Call it again while the cgroup may be bound. */
void placement_unbind(Placement *p, Host *host);

/* Whether a resource is as wanted, and that has been read back. */
bool placement_in_force(const Placement *p, Resource r);

/* What Huddle has confined it to, or NULL. */
hwloc_const_bitmap_t placement_confinement(const Placement *p, Resource r);

/* What it may be confined to at this moment, whatever is wanted; or NULL. */
hwloc_const_bitmap_t placement_possible_confinement(const Placement *p, Resource r);

/* Whether nothing of ours remains in the cgroup, and nothing is in flight. */
bool placement_is_clean(const Placement *p);

/* Whether it is clean, and nothing is wanted of it either. */
bool placement_is_idle(const Placement *p);

/* When placement_advance() must be called for the next check of a confined cgroup; UINT64_MAX if none is waiting. */
uint64_t placement_next_check_usec(const Placement *p);

/* Why the cgroup must be left alone for now, or NULL. */
const char *placement_obstacle(const Placement *p, uint64_t now_usec);
