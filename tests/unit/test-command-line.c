/* The huddlectl program: words in, status and text out. A socket of our own stands in for the bus and all behind it. */
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/fileio.h"
#include "client/connection.h"
#include "test.h"

#define GROUP "{\"name\": \"app.service\", \"state\": \"placed\", \"members\": [{\"cgroup\": \"/app\"}]}"

typedef enum Daemon {
    DAEMON_RUNNING,
    DAEMON_ABSENT,
    DAEMON_FORBIDDEN,
    DAEMON_GARBLED,
    DAEMON_NO_BUS,
} Daemon;

typedef struct Case {
    const char *command; /* for sh, in which `huddlectl` is the one just built */
    Daemon daemon;
    int status;
    const char *present, *absent; /* in what it prints */
} Case;

static int answer_for_systemd(sd_bus_message *call) {
    const char *path = sd_bus_message_get_path(call), *interface, *property;

    (void) sd_bus_message_read(call, "ss", &interface, &property);
    if (streq(property, "LoadState"))
        return sd_bus_reply_method_return(call, "v", "s", strstr(path, "typo") ? "not-found" : "loaded");
    return sd_bus_reply_method_return(call, "v", "s", strstr(path, "inner") ? "/app/inner" : "/other");
}

static int answer(sd_bus_message *call, void *userdata, sd_bus_error *error) {
    const char *name = "app.service";
    Daemon daemon = *(const Daemon *) userdata;

    if (sd_bus_message_is_method_call(call, NULL, "Hello"))
        return sd_bus_reply_method_return(call, "s", ":1.1");
    if (sd_bus_message_is_method_call(call, NULL, "Get"))
        return answer_for_systemd(call);
    if (daemon == DAEMON_ABSENT || daemon == DAEMON_FORBIDDEN)
        return sd_bus_error_set(
            error, daemon == DAEMON_ABSENT ? SD_BUS_ERROR_SERVICE_UNKNOWN : SD_BUS_ERROR_ACCESS_DENIED, "No");
    if (daemon == DAEMON_GARBLED)
        return sd_bus_reply_method_return(call, "s", "{");

    (void) sd_bus_message_read(call, "s", &name);
    return sd_bus_reply_method_return(call, "s",
                                      streq(name, "app.service") ? "{\"groups\": [" GROUP "]}" : "{\"groups\": []}");
}

/* Serves one connection from a child process. */
static pid_t start_bus(const char *dir, Daemon daemon) {
    _cleanup_close_ int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    _cleanup_free_ char *variable = xasprintf("unix:path=%s/bus", dir);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    sd_bus *bus;
    pid_t pid;
    int fd;

    assert_int_equal(setenv("DBUS_SYSTEM_BUS_ADDRESS", variable, 1), 0);
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", dir, daemon == DAEMON_NO_BUS ? "elsewhere" : "bus");
    assert_int_equal(bind(listener, (struct sockaddr *) &address, sizeof(address)), 0);
    assert_int_equal(listen(listener, 1), 0);
    pid = fork();
    assert_true(pid >= 0);
    if (pid > 0)
        return pid;

    (void) prctl(PR_SET_PDEATHSIG, SIGKILL);
    fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (sd_bus_new(&bus) < 0 || sd_bus_set_fd(bus, fd, fd) < 0 ||
        sd_bus_set_server(bus, true, (sd_id128_t){ .bytes = { 1 } }) < 0 ||
        sd_bus_add_filter(bus, NULL, answer, &daemon) < 0 || sd_bus_start(bus) < 0)
        _exit(EXIT_FAILURE);
    for (int r = 0; r >= 0;)
        if ((r = sd_bus_process(bus, NULL)) == 0)
            r = sd_bus_wait(bus, UINT64_MAX);
    _exit(EXIT_SUCCESS);
}

/* Starts a command on a terminal or a pipe, and gives the other end. */
static pid_t start_command(const char *command, bool terminal, int *ret_fd) {
    _cleanup_free_ char *script =
        xasprintf("PATH=${top_builddir:-.}:$PATH; export TERM=xterm PAGER=cat; unset NO_COLOR COLUMNS "
                  "SYSTEMD_PAGER SYSTEMD_PAGERSECURE SYSTEMD_LESS SUDO_UID PKEXEC_UID DOAS_USER; %s",
                  command);
    int fds[2] = { -1, -1 };
    pid_t pid;

    assert_true(terminal || pipe2(fds, O_CLOEXEC) == 0);
    pid = terminal ? forkpty(&fds[0], NULL, NULL, NULL) : fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        if (!terminal && (dup2(fds[1], STDOUT_FILENO) < 0 || dup2(fds[1], STDERR_FILENO) < 0))
            _exit(127);
        execlp("sh", "sh", "-c", script, NULL);
        _exit(127);
    }
    closep(&fds[1]);
    *ret_fd = fds[0];
    return pid;
}

/* `keys` are typed once a live view is up. With NULL there is no terminal. */
static void check(const Case *c, const char *keys) {
    _cleanup_(scratch_removep) char *dir = scratch_new();
    _cleanup_free_ char *text = xstrdup("");
    _cleanup_close_ int fd = -1;
    pid_t bus = start_bus(dir, c->daemon), command = start_command(c->command, keys != NULL, &fd);
    char buffer[4096];
    int status;

    (void) alarm(120); /* A hang ends the test. */
    for (ssize_t n; (n = read(fd, buffer, sizeof(buffer))) > 0;) {
        string_replace(&text, xasprintf("%s%.*s", text, (int) n, buffer));
        if (keys && strstr(text, "q quits")) {
            assert_true(write(fd, keys, strlen(keys)) >= 0);
            keys = NULL;
        }
    }
    (void) kill(bus, SIGKILL);
    assert_int_equal(waitpid(bus, NULL, 0), bus);
    assert_int_equal(waitpid(command, &status, 0), command);
    (void) alarm(0);

    if (!WIFEXITED(status) || WEXITSTATUS(status) != c->status || !strstr(text, c->present) ||
        (c->absent && strstr(text, c->absent)))
        fail_msg("'%s' ended with %#x and printed:\n%s", c->command, (unsigned) status, text);
}

static void test_without_terminal(_unused_ void **state) {
    static const Case cases[] = {
        { "huddlectl --version", DAEMON_NO_BUS, 0, "huddlectl " PACKAGE_VERSION "\n", NULL },
        { "huddlectl explain --version", DAEMON_NO_BUS, 0, PACKAGE_VERSION, NULL },
        { "huddlectl -h", DAEMON_NO_BUS, 0, "Commands for", "\033" },
        { "huddlectl --help topology", DAEMON_NO_BUS, 0, "--input MACHINE", "Commands for" },
        { "huddlectl help explain", DAEMON_NO_BUS, 0, "explain UNIT", "Commands for" },
        { "huddlectl stat", DAEMON_NO_BUS, 2, "Unknown command 'stat'", NULL },
        { "huddlectl --frob top", DAEMON_NO_BUS, 2, "Unknown option '--frob'.\nTry 'huddlectl top --help'", NULL },
        { "huddlectl -x 2>/dev/null", DAEMON_NO_BUS, 2, "", "x" },
        { "huddlectl --json=yes", DAEMON_NO_BUS, 2, "--json takes no value", NULL },
        { "huddlectl topology --input", DAEMON_NO_BUS, 2, "--input needs a value", NULL },
        { "huddlectl topology --input=", DAEMON_NO_BUS, 2, "--input needs a value", NULL },
        { "huddlectl topology --input a --input b", DAEMON_NO_BUS, 2, "given twice", NULL },
        { "huddlectl status --input a", DAEMON_NO_BUS, 2, "has no option --input", NULL },
        { "huddlectl explain", DAEMON_NO_BUS, 2, "Too few arguments", NULL },
        { "huddlectl explain a b", DAEMON_NO_BUS, 2, "Unexpected argument 'b'", NULL },
        { "huddlectl explain ''", DAEMON_NO_BUS, 2, "empty", NULL },
        { "huddlectl --input 'pack:2 pu:2' --json topology", DAEMON_NO_BUS, 0, "\"cpus\": \"2-3\"", "DOMAIN" },
        { "POSIXLY_CORRECT=1 huddlectl topology --input pu:2", DAEMON_NO_BUS, 0, "single domain", NULL },
        { "huddlectl topology --input absent.xml", DAEMON_NO_BUS, 1, "absent.xml: No such file", NULL },
        { "huddlectl topology --input nonsense", DAEMON_NO_BUS, 1, "neither a file nor", NULL },
        { "huddlectl report /", DAEMON_NO_BUS, 1, "Is a directory", "<html" },
        { "huddlectl report /dev/null", DAEMON_NO_BUS, 1, "it is empty", "<html" },
        { "echo '{}' | huddlectl report -", DAEMON_NO_BUS, 1, "not a recording", "<html" },
        { "huddlectl --version >/dev/full", DAEMON_NO_BUS, 1, "No space left", NULL },
        { "huddlectl --json >/dev/full", DAEMON_RUNNING, 1, "Cannot write to standard output", NULL },
        { "huddlectl", DAEMON_NO_BUS, 3, "system bus is not running", NULL },
        { "huddlectl", DAEMON_ABSENT, 3, "systemctl start huddled", NULL },
        { "huddlectl top", DAEMON_ABSENT, 3, "not running", NULL },
        { "huddlectl explain app", DAEMON_ABSENT, 3, "not running", NULL },
        { "huddlectl", DAEMON_FORBIDDEN, 1, "as root", NULL },
        { "huddlectl", DAEMON_GARBLED, 1, "Cannot understand huddled's answer", NULL },
        { "huddlectl", DAEMON_RUNNING, 0, "app.service  placed", "\033" },
        { "huddlectl status --json", DAEMON_RUNNING, 0, "\"state\": \"placed\"", "GROUP" },
        { "huddlectl top", DAEMON_RUNNING, 0, "app.service  placed", "\033" },
        { "huddlectl top --json", DAEMON_RUNNING, 0, "\"groups\"", "GROUP" },
        { "huddlectl explain app", DAEMON_RUNNING, 0, "app.service: placed", "part of" },
        { "huddlectl explain inner", DAEMON_RUNNING, 0, "inner.service is part of the group app.service", NULL },
        { "huddlectl explain other", DAEMON_RUNNING, 0, "huddlectl manage other.service", NULL },
        { "huddlectl explain other --json", DAEMON_RUNNING, 0, "\"groups\": []", "opted" },
        { "huddlectl explain -- -.slice", DAEMON_RUNNING, 0, "-.slice is not opted in", NULL },
        { "huddlectl explain typo", DAEMON_RUNNING, 1, "no group, unit or cgroup named 'typo'", NULL },
        { "huddlectl explain \"$(printf 'typo\\377')\"", DAEMON_RUNNING, 1, "'typo\\xff'", NULL },
    };

    ARRAY_FOREACH(c, cases)
        check(c, NULL);
}

static void test_on_terminal(_unused_ void **state) {
    static const Case cases[] = {
        { "huddlectl", DAEMON_RUNNING, 0, "\033[32mplaced", NULL },
        { "NO_COLOR=1 huddlectl", DAEMON_RUNNING, 0, "placed", "\033" },
        { "TERM=dumb PAGER=true huddlectl", DAEMON_RUNNING, 0, "placed", "\033" },
        { "PAGER='sed s/placed/paged/' huddlectl", DAEMON_RUNNING, 0, "\033[32mpaged", NULL },
        { "PAGER=true SYSTEMD_PAGER= huddlectl", DAEMON_RUNNING, 0, "placed", NULL },
        { "huddlectl report a.rec", DAEMON_NO_BUS, 2, ">report.html", NULL },
        { "PAGER=true huddlectl --no-pager", DAEMON_RUNNING, 0, "placed", NULL },
        { "PAGER=true huddlectl --json", DAEMON_RUNNING, 0, "placed", "\033" },
        { "PAGER=true huddlectl", DAEMON_RUNNING, 0, "", "Cannot write" },
    };

    ARRAY_FOREACH(c, cases)
        check(c, "");
}

static void test_top_restores_the_terminal(_unused_ void **state) {
    static const Case c = {
        "trap : INT; before=$(stty -g); huddlectl top && [ \"$(stty -g)\" = \"$before\" ]",
        DAEMON_RUNNING,
        0,
        "\033[?25h\033[?1049l",
        NULL,
    };

    check(&c, "jk\033[Bq");
    check(&c, "\003");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_without_terminal),
        cmocka_unit_test(test_on_terminal),
        cmocka_unit_test(test_top_restores_the_terminal),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
