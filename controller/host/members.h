/* Keeps Host.members in step with what discovery finds. */
#pragma once

#include "host/cgroup/discovery.h"
#include "host/load/sampler.h"

/* What each Member of the real host really is. */
typedef struct LinuxMember {
    Member member;
    Layer layer;
    Sampler *sampler; /* NULL while it has a problem */
    bool confined;
} LinuxMember;

static inline LinuxMember *linux_member(Member *member) {
    return (LinuxMember *) member;
}

/* Takes over what it needs from `findings`. A cgroup with the same path and id remains the same member. */
void members_update(Host *host, Findings *findings, Sampling *sampling);
void members_clear(Host *host);

/* Further keys for a member's status. */
json_t *member_describe(const Member *member, bool detailed);
