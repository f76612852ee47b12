/* Notices when somebody else writes a cpuset file after Huddle, even if they write the very same value.
 *
 * `docker update --cpuset-cpus` may name the socket that a container is on, and a release must not take that back. A
 * unit's property tells so, but a cgroup that is no unit has only the file. These functions are safe from any thread.
 */
#pragma once

#include "host/cgroup/cpuset.h"

/* Call the first before writing a file, and the second afterwards. Without inotify, no rewrite is noticed. */
void rewrites_forget(const Target *target, Resource resource);
void rewrites_watch(const char *root, int root_fd, const Target *target, Resource resource);

/* Whether the file has been written since rewrites_watch(). */
bool rewrites_seen(const Target *target, Resource resource);
