/* The cgroup tree, as operations see it. `root_fd` is the root directory, and a `cgroup` a path such as "/app.slice".
 * Cgroups come and go at any moment, so one that is missing reads as an empty one. No returned set is NULL. */
#pragma once

#include "engine/operation.h"

/* Where a cgroup's file is, relative to the root directory. The caller frees it. */
char *cpuset_path(const char *cgroup, const char *file);

/* Any of a cgroup's files without its last newline, which the caller frees. NULL if it cannot be read. */
char *cpuset_attribute(int root_fd, const char *cgroup, const char *file);

/* Whether cgroup.controllers or cgroup.subtree_control names the cpuset controller. */
bool cpuset_listed(int root_fd, const char *cgroup, const char *file);

/* The kernel's id of a cgroup; 0 if there is none. */
uint64_t cpuset_cgroup_id(int root_fd, const char *cgroup);

/* Whether the target's cgroup still exists, and has not been replaced by another at the same path. */
static inline bool cpuset_is_alive(int root_fd, const Target *t) {
    return cpuset_cgroup_id(root_fd, t->cgroup) == t->id;
}

/* A list below /sys/devices/system, such as "cpu/isolated". Empty if it is missing. */
hwloc_bitmap_t cpuset_system_list(int root_fd, const char *file);

/* Each gives the field of CpusetState that has the same name. The caller frees the set. */
hwloc_bitmap_t cpuset_file(int root_fd, const char *cgroup, Resource resource);
hwloc_bitmap_t cpuset_effective(int root_fd, const char *cgroup, Resource resource);
hwloc_bitmap_t cpuset_inherited(int root_fd, const char *cgroup, Resource resource);
hwloc_bitmap_t cpuset_widest(int root_fd, const char *cgroup, Resource resource);

/* Whether the cgroup is configured as a partition, valid or not. */
bool cpuset_is_partition(int root_fd, const char *cgroup);

/* Writes cpuset.cpus or cpuset.mems. -ENOENT if there is no such file. */
int cpuset_write(int root_fd, const char *cgroup, Resource resource, hwloc_const_bitmap_t set);

/* Appends the paths of the cgroups directly below one. */
void cpuset_children(int root_fd, const char *cgroup, Strings *children);

/* Appends the paths of a cgroup and all its descendants, parents first. Returns -E2BIG for a tree that is far deeper or
 * larger than any in real use, and the list is then incomplete. */
int cpuset_subtree(int root_fd, const char *cgroup, Strings *cgroups);

typedef VECTOR(pid_t) Tasks;

/* Appends the ids in cgroup.procs or cgroup.threads. */
void cpuset_tasks(int root_fd, const char *cgroup, const char *file, Tasks *tasks);

static inline void tasks_clear(Tasks *tasks) {
    free(tasks->items);
}

/* Like cpuset_file(), but fails if the file cannot be read. Leaves *ret unchanged if there is no such file. */
int cpuset_read(int root_fd, const char *cgroup, Resource resource, hwloc_bitmap_t *ret);
