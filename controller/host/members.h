/* Keeps Host.members in step with what discovery finds. */
#pragma once

#include "host/cgroup/cpuset-watch.h"
#include "host/discovery/discovery.h"
#include "host/load/sampler.h"

/* What the host keeps beside each Leaf. */
typedef struct LeafTracking {
    CpusetWatch *watch; /* NULL unless its member is confined */
    bool interrupted;   /* the leaf has stopped being active since the last refresh */
} LeafTracking;

/* A Layer is large, and the members that one section opts in all have the same. */
typedef struct SharedLayer {
    Layer layer;
    unsigned n_refs;
} SharedLayer;

/* Each Member of the real host is the first field of one of these. */
typedef struct LinuxMember {
    Member member;
    SharedLayer *shared;    /* the member's settings, and where each comes from */
    Sampler *sampler;       /* NULL while the member has a problem */
    LeafTracking *tracking; /* one for each of member.leaves */
    bool confined;          /* as in the latest SampleRequest */
} LinuxMember;

static inline LinuxMember *linux_member(Member *member) {
    return (LinuxMember *) member;
}

/* Moves data out of `findings`, which are then fit only to be cleared. A cgroup with the same path and id remains the
 * same member. */
void members_update(Host *host, Findings *findings, Sampling *sampling);
void members_clear(Host *host);

/* Sets the state of every leaf. Call this in any refresh that calls members_update(), and in the first after
 * members_set_phase(). Returns whether the next refresh must make the call as well. `units` may be NULL. */
bool members_refresh_states(Host *host, const Units *units);

/* Passes a unit's new phase on to its leaf. Returns whether the engine must react at once. */
bool members_set_phase(Host *host, const char *unit, UnitPhase phase);

/* Watches the cpusets of a member's leaves for as long as it is confined. Call it once a round. */
void member_watch_cpusets(LinuxMember *m, CpusetWatches *watches, SampleRequest request);

/* Further keys for a member's status. */
json_t *member_describe(const Member *member, bool detailed);
