/* The CPUs of a libvirt guest are written to the cgroups of its threads, and not to the guest's own.
 *
 * `virsh vcpupin` writes such a cgroup and then sets the thread's affinity. Below a narrowed cgroup that would fail for
 * any CPU outside it, whereas here libvirt's value simply replaces ours. The engine sees all these files as one, which
 * holds our value for as long as any of them does. A file is *blank* if it restricts nothing. */
#pragma once

#include "host/operations/perform.h"

/* Makes op->cpusets[RESOURCE_CPUS], which describes the guest's own cgroup, describe those of its threads instead: if
 * op->by_threads says so, or if nothing has been written yet and all of them are blank. */
void thread_cgroups_read(const Lane *lane, Operation *op);

/* Writes op->value to each file that holds op->expected, or is blank if that is empty. `replace` writes one file. */
int thread_cgroups_write(const Lane *lane, Operation *op, int (*replace)(const Lane *lane, Operation *op));

/* Gives a clause with a remedy, which the caller frees, if one of the files does not hold op->value; else NULL. */
char *thread_cgroups_find_change(const Lane *lane, const Operation *op);
