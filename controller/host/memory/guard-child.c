#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/fileio.h"
#include "base/libexec.h"
#include "base/log.h"
#include "host/memory/guard-child.h"

#define ANSWER_MSEC 2000
#define REAP_MSEC 500

static char *find_program(void) {
    const char *chosen = secure_getenv("HUDDLE_GUARD");

    return chosen ? xstrdup(chosen) : libexec_path(GUARD_PROGRAM);
}

/* The guard starts with all signals blocked, and in a process group of its own, so that a shell's job control cannot
 * stop it. */
static int spawn(char *program, int socket_fd, pid_t *ret) {
    char *arguments[] = { program, NULL }, *environment[] = { NULL };
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;
    int r;

    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&actions);
    r = posix_spawn_file_actions_adddup2(&actions, socket_fd, STDIN_FILENO);
    if (r == 0)
        r = posix_spawn(ret, program, &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return -r;
}

int guard_child_start(GuardChild *c, char **ret_error) {
    _cleanup_free_ char *program = find_program();
    _cleanup_close_ int ours = -1, theirs = -1;
    int pair[2], r;
    pid_t pid = 0;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_set(ret_error, -errno, "no socket can be made for %s: %m", program);
    ours = pair[0];
    theirs = pair[1];

    r = spawn(program, theirs, &pid);
    if (r < 0)
        return error_set(ret_error, r, "%s cannot be started (%m); check that Huddle is fully installed", program);

    c->pid = pid;
    c->fd = TAKE_FD(ours);
    return 0;
}

static int wait_for_socket(const GuardChild *c, short events) {
    struct pollfd fds[] = { { .fd = c->fd, .events = events }, { .fd = c->quit_fd, .events = POLLIN } };

    if (TEMP_FAILURE_RETRY(poll(fds, ELEMENTSOF(fds), ANSWER_MSEC)) < 0)
        return -errno;
    return fds[0].revents ? 0 : -ETIMEDOUT;
}

int guard_child_send(const GuardChild *c, GuardRequest request, int fd) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
    struct iovec iov = { &request, sizeof(request) };
    struct msghdr message = { .msg_iov = &iov, .msg_iovlen = 1 };
    struct cmsghdr *header = (struct cmsghdr *) control;
    int r;

    request.version = GUARD_VERSION;
    if (fd >= 0) {
        *header =
            (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS };
        memcpy(CMSG_DATA(header), &fd, sizeof(fd));
        message.msg_control = control;
        message.msg_controllen = sizeof(control);
    }

    r = wait_for_socket(c, POLLOUT);
    if (r < 0)
        return r;
    return sendmsg(c->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int guard_child_receive(const GuardChild *c, GuardReply *ret) {
    int r = wait_for_socket(c, POLLIN);

    if (r < 0)
        return r;
    return recv(c->fd, ret, sizeof(*ret), MSG_DONTWAIT) == (ssize_t) sizeof(*ret) ? 0 : -ECONNRESET;
}

void guard_child_kill(GuardChild *c) {
    int waited_msec = 0;

    if (c->pid == 0)
        return;

    /* The signal comes first, because the guard takes a closed socket for huddled's death and would unbind
     * everything. */
    (void) kill(c->pid, SIGKILL);
    while (waitpid(c->pid, NULL, WNOHANG) == 0 && waited_msec++ < REAP_MSEC)
        (void) usleep(USEC_PER_MSEC);
    if (waited_msec > REAP_MSEC)
        log_debug("Process %d (" GUARD_PROGRAM ") has not ended on SIGKILL, and is left behind.", c->pid);

    c->pid = 0;
    closep(&c->fd);
}
