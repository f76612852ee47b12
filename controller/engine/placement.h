/* Brings one cgroup's cpuset to what is wanted, or back, one operation at a time: look, record, change, look again. */
#pragma once

#include "engine/host.h"
#include "engine/undo.h"

typedef struct Placement {
    Target target;  /* the member's, or else the record's */
    Member *member; /* NULL once that has gone */
    uint64_t revision;

    hwloc_bitmap_t wanted[N_RESOURCES]; /* NULL for free */
    UndoRecord record;
    bool stored; /* there may be a file */

    Operation *op;     /* in flight */
    Operation *unbind; /* in flight beside it */
    Operation *look;   /* the finished OPERATION_READ that the next step goes by */
    bool must_look;
    bool undoing;      /* the latest OPERATION_SET is a step back */
    unsigned steps;    /* since it was last at rest */
    unsigned failures; /* likewise */
    uint64_t retry_usec;

    /* After a conflict or a failure it is freed, and left alone for a time that grows with each. */
    char *trouble;
    uint64_t trouble_until_usec;
    unsigned strikes;
    unsigned displacements; /* recent times that we have had to set our value again */
    uint64_t displaced_usec;

    /* On the way back each value is set once. A unit whose file is broken or gone takes none, and is still let go. */
    bool tried_widest[N_RESOURCES], tried_original[N_RESOURCES];

    bool dead;                   /* its cgroup has gone, though the host has not said so yet */
    hwloc_bitmap_t allowed_mems; /* when its CPUs were placed */
    hwloc_bitmap_t widest_mems;  /* what the guard writes */
    bool unbound;                /* it has done so, behind systemd's back */
} Placement;

Placement *placement_new(const Target *target);
void placement_free(Placement *c);

/* Takes over a record that an earlier run left. */
Placement *placement_from_record(UndoRecord *record);

/* `set` is copied; NULL frees the resource. */
void placement_want(Placement *c, Resource r, hwloc_const_bitmap_t set);

/* Takes in finished operations and starts the next. */
void placement_advance(Placement *c, Host *host, uint64_t now_usec);

/* Widens cpuset.mems at once, and then frees it the orderly way. */
void placement_unbind(Placement *c, Host *host);

/* Whether a resource is as wanted, and that has been read back. */
bool placement_in_force(const Placement *c, Resource r);

/* What Huddle has confined it to, or NULL. */
hwloc_const_bitmap_t placement_confinement(const Placement *c, Resource r);

/* The nodes that it may be bound to at this moment, whatever is wanted; or NULL. */
hwloc_const_bitmap_t placement_binding(const Placement *c);

/* Whether nothing of ours remains, on the host or in flight. */
bool placement_is_clean(const Placement *c);

/* Why the cgroup must be left alone for now, or NULL. */
const char *placement_obstacle(const Placement *c, uint64_t now_usec);

/* What a resource's CpusetState allows a group to be given. The caller frees it. */
hwloc_bitmap_t control_allowed(const CpusetState *c, hwloc_const_bitmap_t restriction);
