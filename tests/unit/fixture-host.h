/* Scratch trees that look like /sys on a real machine. */
#pragma once

#include "tests/unit/test.h"

/* Two sockets of two CPUs each, on nodes 4 and 7, and a cgroup v2 tree with the cpuset controller. Declare it
 * _cleanup_(scratch_removep). */
char *fixture_machine(void);

/* Makes or updates a populated cgroup, such as "/a.slice", that has used so much CPU time. */
void fixture_cgroup(const char *root, const char *cgroup, uint64_t usage_usec);

void fixture_cgroup_put(const char *root, const char *cgroup, const char *file, const char *text);

/* Takes a cgroup out of the tree. Its inode number stays in use, as the kernel never gives an id twice. */
void fixture_cgroup_remove(const char *root, const char *cgroup);

/* The caller frees it. */
char *fixture_cgroup_path(const char *root, const char *cgroup);
