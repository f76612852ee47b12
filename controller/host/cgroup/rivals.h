/* Other programs that set cpusets or affinities by themselves. These functions block, and are safe from any thread.
 * Each gives a clause that names the program and the remedy, which the caller frees; or NULL. */
#pragma once

/* A program that places this cgroup. Outside Kubernetes' pods this costs one system call, unless numad has a PID file.
 * For pods it reads kubelet's state each time, but looks for new processes only now and then. */
char *rival_find(int root_fd, const char *cgroup);

/* A program that places any cgroup of the host. This looks at every process. */
char *rival_find_any(int root_fd);
