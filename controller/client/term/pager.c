#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/fileio.h"
#include "base/log.h"
#include "client/term/pager.h"

static pid_t pager_pid;
static int saved_stdout = -1, saved_stderr = -1;

/* Under sudo, a pager that can start a shell would hand out more than the one command that was granted. */
static bool must_be_secure(void) {
    static const char *const no[] = { "0", "no", "false", "off" };
    const char *setting = getenv("SYSTEMD_PAGERSECURE");

    if (!setting)
        return getenv("SUDO_UID") || getenv("PKEXEC_UID") || getenv("DOAS_USER");
    ARRAY_FOREACH(word, no)
        if (streq(setting, *word))
            return false;
    return true;
}

/* `command` is a program with any arguments, separated by blanks. */
static bool spawn(const char *command, int input_fd) {
    _cleanup_free_ char *words = xstrdup(command);
    _cleanup_free_ char **argv = xcalloc(strlen(command) + 1, sizeof(*argv));
    posix_spawn_file_actions_t actions;
    char *state = NULL;
    size_t n = 0;
    int r;

    for (char *word = strtok_r(words, " \t", &state); word; word = strtok_r(NULL, " \t", &state))
        argv[n++] = word;
    if (n == 0)
        return false;

    (void) posix_spawn_file_actions_init(&actions);
    (void) posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    r = posix_spawnp(&pager_pid, argv[0], &actions, NULL, argv, environ);
    (void) posix_spawn_file_actions_destroy(&actions);
    if (r != 0) {
        (void) log_debug_errno(-r, "Cannot start the pager %s, ignoring: %m", argv[0]);
        pager_pid = 0;
    }
    return r == 0;
}

static bool spawn_pager(int input_fd) {
    const char *chosen = getenv("SYSTEMD_PAGER") ? getenv("SYSTEMD_PAGER") : getenv("PAGER");
    const char *options = getenv("SYSTEMD_LESS");

    if (chosen && (chosen[0] == '\0' || streq(chosen, "cat")))
        return false;

    (void) setenv("LESS", options ? options : "FRSXMK", 1);
    if (must_be_secure()) {
        (void) setenv("LESSSECURE", "1", 1);
        return spawn("less", input_fd);
    }
    return (chosen && spawn(chosen, input_fd)) || spawn("less", input_fd) || spawn("more", input_fd);
}

void pager_open(void) {
    _cleanup_close_ int read_fd = -1, write_fd = -1;
    int fds[2];

    if (pager_pid > 0 || pipe2(fds, O_CLOEXEC) < 0)
        return;
    read_fd = fds[0];
    write_fd = fds[1];

    (void) fflush(stdout);
    if (!spawn_pager(read_fd))
        return;

    /* If either signal killed huddlectl, that would hand the terminal back to the shell while the pager still uses it.
     */
    (void) signal(SIGPIPE, SIG_IGN);
    (void) signal(SIGINT, SIG_IGN);

    saved_stdout = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    (void) dup2(write_fd, STDOUT_FILENO);
    (void) setvbuf(stdout, NULL, _IOLBF, 0);
    if (isatty(STDERR_FILENO)) {
        saved_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3);
        (void) dup2(write_fd, STDERR_FILENO);
    }
}

static void put_back(int *saved_fd, int fd) {
    if (*saved_fd >= 0)
        (void) dup2(*saved_fd, fd);
    closep(saved_fd);
}

bool pager_close(void) {
    if (pager_pid == 0)
        return false;

    put_back(&saved_stdout, STDOUT_FILENO);
    put_back(&saved_stderr, STDERR_FILENO);
    (void) TEMP_FAILURE_RETRY(waitpid(pager_pid, NULL, 0));
    pager_pid = 0;
    return true;
}
