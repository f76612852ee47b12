/* What the members that a walk has found are called. */
#pragma once

#include "host/discovery/discovery.h"

void member_names_clear(MemberNames *names);

/* The name of the group that GroupBy= puts the instance in, or NULL. */
const char *instance_joins(const Instance *instance, GroupBy group_by);

/* Gives a member, which is named after its cgroup so far, the names from its runtime. `whole` is the instance that the
 * member is or lies in; in the second case `own` is the same without its names. */
void member_name_after(Member *m, const Instance *own, const Instance *whole);

/* Two members can have one name, as when a pod's successor starts before its cgroup has gone. The oldest cgroup keeps
 * the name, and the others are named by their paths. Changes the order of the findings. */
void findings_make_names_unique(Findings *f);
