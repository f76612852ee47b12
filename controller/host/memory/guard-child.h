/* One run of huddle-guard, as its parent sees it. For use by one thread. */
#pragma once

#include <sys/types.h>

#include "host/memory/guard-protocol.h"

typedef struct GuardChild {
    pid_t pid;   /* 0 if none runs */
    int fd;      /* our end of its socket, or -1 */
    int quit_fd; /* not owned; once this is readable, sending and receiving no longer wait */
} GuardChild;

/* Starts $HUDDLE_GUARD if that is set, or else the program of this build tree, or else the installed one. */
int guard_child_start(GuardChild *c, char **ret_error);

/* `fd` goes with the request, unless it is negative. -ETIMEDOUT if the process does not take requests. */
int guard_child_send(const GuardChild *c, GuardRequest request, int fd);

/* -ETIMEDOUT if nothing comes for two seconds, and -ECONNRESET if the process has ended. */
int guard_child_receive(const GuardChild *c, GuardReply *ret);

/* Ends the process before it can unbind anything. Waits half a second at most. */
void guard_child_kill(GuardChild *c);
