/* Other programs that set cpusets or affinities by themselves. These functions block, and are safe from any thread.
 * Each gives a clause that names the program and the remedy, which the caller frees; or NULL. */
#pragma once

/* Finds a program that places this cgroup. Outside Kubernetes' pods that takes one system call, unless numad has a PID
 * file. For a pod, kubelet's state is read each time, but /proc is scanned only now and then. */
char *rival_find(int root_fd, const char *cgroup);

/* Finds a program that places any cgroup of the host, by scanning all of /proc. */
char *rival_find_any(int root_fd);
