/* The cgroup of a QEMU guest, as libvirt arranges it. Other cgroups cost these functions no system call. */
#pragma once

#include "host/cgroup/cpuset.h"

/* Appends the cgroups below a guest's that hold its threads: emulator, vcpu0, iothread1 and so on. Appends none if the
 * cgroup is no guest's, or they lack the cpuset controller. */
void libvirt_thread_cgroups(int root_fd, const char *cgroup, Strings *cgroups);

/* The CPUs that the cgroup's threads get, which for a guest are those of its emulator. The caller frees them. */
hwloc_bitmap_t libvirt_effective_cpus(int root_fd, const char *cgroup);

/* libvirt makes a guest's cgroup first, and applies <vcpupin> and <numatune> only once QEMU answers, which can take
 * minutes. Inside a narrowed cpuset it could not, and the start would fail.
 *
 * Gives a clause, which the caller frees, if libvirt has not finished starting a guest whose process is among these
 * tasks of the cgroup; else NULL. */
char *libvirt_find_starting(int root_fd, const char *cgroup, const Tasks *tasks);
