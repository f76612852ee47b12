/* The real huddle-guard, on a fixture tree. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fileio.h"
#include "host/memory/guard-child.h"
#include "host/memory/guard-process.h"
#include "tests/unit/fixture-host.h"

#define WIDE "4,7"
#define TRIES 30000 /* of a millisecond each; only a failing test uses them up */

typedef struct Fixture {
    char *root;
    GuardProcess *guard;
} Fixture;

/* Overwrites the file in place with text of the same length, so that the guard never sees it empty. */
static void set_free(const Fixture *f, unsigned node, unsigned mib) {
    _cleanup_free_ char *path = xasprintf("%s/sys/devices/system/node/node%u/meminfo", f->root, node);
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CLOEXEC);

    assert_true(dprintf(fd,
                        "Node %u MemTotal: 8388608 kB\nNode %u MemFree: %8u kB\nNode %u Inactive(file): 4194304 kB\n",
                        node, node, mib * 1024, node) > 0);
}

static uint64_t id_of(const Fixture *f, const char *cgroup) {
    _cleanup_free_ char *path = fixture_cgroup_path(f->root, cgroup);
    struct stat st;

    assert_int_equal(stat(path, &st), 0);
    return st.st_ino;
}

static int add(const Fixture *f, const char *cgroup, const char *nodes) {
    _cleanup_bitmap_ hwloc_bitmap_t bound = test_bitmap(nodes), wide = test_bitmap(WIDE);
    _cleanup_free_ char *error = NULL, *name = xstrdup(cgroup);
    int r = guard_process_add(f->guard, &(Target){ .cgroup = name, .id = id_of(f, cgroup) }, bound, wide, &error);

    assert_true((r < 0) == (error != NULL));
    return r;
}

static void put_mems(const Fixture *f, const char *cgroup, const char *nodes) {
    fixture_cgroup_put(f->root, cgroup, "cpuset.mems", nodes);
}

static void bind_new(const Fixture *f, const char *cgroup, const char *nodes) {
    put_mems(f, cgroup, "\n");
    assert_int_equal(add(f, cgroup, nodes), 0);
    put_mems(f, cgroup, nodes);
}

static bool has_mems(const Fixture *f, const char *cgroup, const char *nodes) {
    _cleanup_free_ char *path = xasprintf("%s/sys/fs/cgroup%s/cpuset.mems", f->root, cgroup), *text = NULL;

    assert_int_equal(read_attribute_at(AT_FDCWD, path, &text), 0);
    return streq(text, nodes);
}

static void await_unbound(const Fixture *f, const char *cgroup) {
    for (int i = 0; i < TRIES && !has_mems(f, cgroup, WIDE); i++)
        (void) usleep(1000);
    assert_true(has_mems(f, cgroup, WIDE));
}

/* Our only child, or 0. */
static pid_t guard_pid(void) {
    _cleanup_(closedirp) DIR *dir = opendir("/proc");

    assert_non_null(dir);
    for (const struct dirent *entry; (entry = readdir(dir));) {
        pid_t pid = (pid_t) strtol(entry->d_name, NULL, 10);
        siginfo_t info;

        if (pid > 0 && waitid(P_PID, (id_t) pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0)
            return pid;
    }
    return 0;
}

static pid_t signal_guard(int number) {
    pid_t pid = guard_pid();

    assert_true(pid > 0);
    assert_int_equal(kill(pid, number), 0);
    return pid;
}

static int set_up(void **state) {
    Fixture *f = *state = xcalloc(1, sizeof(*f));

    f->root = fixture_machine();
    f->guard = guard_process_new(f->root);
    set_free(f, 4, 6000);
    set_free(f, 7, 6000);
    return unsetenv("HUDDLE_GUARD");
}

static int tear_down(void **state) {
    _cleanup_free_ Fixture *f = *state;

    guard_process_free(f->guard);
    scratch_removep(&f->root);
    return 0;
}

/* The guard goes through the cgroups in the order of their adding, so the last one shows that the others were seen. */
static void test_unbinds_only_what_is_ours_and_in_danger(void **state) {
    Fixture *f = *state;

    assert_int_equal(guard_pid(), 0);
    bind_new(f, "/elsewhere", "4");
    bind_new(f, "/changed", "7");
    bind_new(f, "/removed", "7");
    guard_process_remove(f->guard, id_of(f, "/removed"));
    guard_process_remove(f->guard, 1);
    bind_new(f, "/a", "7");
    put_mems(f, "/changed", "4");

    set_free(f, 7, 2000);
    await_unbound(f, "/a");
    assert_true(has_mems(f, "/elsewhere", "4"));
    assert_true(has_mems(f, "/changed", "4"));
    assert_true(has_mems(f, "/removed", "7"));

    set_free(f, 7, 6000);
    assert_int_equal(add(f, "/a", "7"), -ENOMEM);
    guard_process_remove(f->guard, id_of(f, "/a"));
    assert_int_equal(add(f, "/a", "7"), 0);
}

static void test_room_to_stay_bound(void **state) {
    Fixture *f = *state;

    put_mems(f, "/a", "\n");
    set_free(f, 7, 2047);
    assert_int_equal(add(f, "/a", "7"), -ENOMEM);
    set_free(f, 7, 2048);
    assert_int_equal(add(f, "/a", "7"), 0);

    /* Node 4 has room, but counts only while it has CPUs. */
    set_free(f, 7, 2047);
    assert_int_equal(add(f, "/a", "4,7"), 0);
    scratch_put(f->root, "sys/devices/system/node/has_cpu", "7\n");
    assert_int_equal(add(f, "/a", "4,7"), -ENOMEM);
}

static void test_huge_pages_are_no_part_of_the_node(void **state) {
    Fixture *f = *state;

    scratch_put(f->root, "sys/devices/system/node/node7/hugepages/hugepages-1048576kB/nr_hugepages", "4\n");
    set_free(f, 7, 1024);
    bind_new(f, "/a", "7");
}

static void test_fast_growth(void **state) {
    Fixture *f = *state;

    bind_new(f, "/a", "7");
    for (unsigned i = 0; i < TRIES / 150 && !has_mems(f, "/a", WIDE); i++) {
        set_free(f, 7, i % 2 ? 2100 : 8000);
        (void) usleep(150000);
    }
    assert_true(has_mems(f, "/a", WIDE));
}

static void test_unreadable_node(void **state) {
    Fixture *f = *state;

    bind_new(f, "/a", "7");
    scratch_put(f->root, "sys/devices/system/node/node7/meminfo", "");
    await_unbound(f, "/a");
}

static void test_write_after_the_danger_began(void **state) {
    Fixture *f = *state;

    put_mems(f, "/late", "\n");
    assert_int_equal(add(f, "/late", "7"), 0);
    bind_new(f, "/a", "7");
    set_free(f, 7, 100);
    await_unbound(f, "/a");
    put_mems(f, "/late", "7");
    await_unbound(f, "/late");
}

static void test_old_binding_is_guarded_until_replaced(void **state) {
    Fixture *f = *state;

    bind_new(f, "/a", "7");
    assert_int_equal(add(f, "/a", "4"), 0);
    set_free(f, 7, 100);
    await_unbound(f, "/a");
}

static void test_killed_guard_is_replaced(void **state) {
    struct rlimit files, few;
    Fixture *f = *state;
    pid_t killed;

    /* There are more cgroups than huddled may have descriptors. */
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    few = (struct rlimit){ 256, files.rlim_max };
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &few), 0);
    bind_new(f, "/elsewhere", "4");
    for (int i = 0; i < 2000; i++) {
        _cleanup_free_ char *cgroup = xasprintf("/many/%d", i);

        bind_new(f, cgroup, "7");
    }

    killed = signal_guard(SIGKILL);
    set_free(f, 7, 100);
    for (int i = 0; i < 2000; i++) {
        _cleanup_free_ char *cgroup = xasprintf("/many/%d", i);

        await_unbound(f, cgroup);
    }
    assert_int_not_equal(guard_pid(), killed);
    assert_true(has_mems(f, "/elsewhere", "4"));
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
}

static void send_file(const Fixture *f, const GuardChild *child, GuardRequest request, const char *path) {
    _cleanup_free_ char *whole = xasprintf("%s/%s", f->root, path);
    _cleanup_close_ int fd = open(whole, O_RDWR | O_CLOEXEC);

    assert_true(fd >= 0);
    assert_int_equal(guard_child_send(child, request, fd), 0);
}

/* Asks the guard to watch /KEY, which is bound to node 7, and leaves the answer unread. */
static void send_cgroup(const Fixture *f, const GuardChild *child, uint64_t key) {
    _cleanup_free_ char *path = xasprintf("sys/fs/cgroup/%u/cpuset.mems", (unsigned) key);
    GuardRequest request = { .kind = GUARD_ADD, .binding = { .key = key, .wide = WIDE } };

    node_mask_set(&request.binding.bound, 7);
    scratch_put(f->root, path, "7");
    send_file(f, child, request, path);
}

static GuardReply next_reply(const GuardChild *child) {
    GuardReply reply = { 0 };

    /* One receive gives up after two seconds, which a loaded machine may need. */
    for (int i = 0; i < 30; i++)
        if (guard_child_receive(child, &reply) == 0 && reply.kind != GUARD_UNLOCKED)
            return reply;
    fail_msg("huddle-guard has not replied");
    return reply;
}

/* The socket holds a few hundred replies. A lost answer would make huddled give up on a guard that works. */
static void test_no_reply_is_lost_while_huddled_does_not_read(void **state) {
    _cleanup_(guard_child_kill) GuardChild child = { .fd = -1, .quit_fd = -1 };
    unsigned counts[GUARD_UNLOCKED] = { 0 };
    _cleanup_free_ char *error = NULL;
    Fixture *f = *state;

    assert_int_equal(guard_child_start(&child, &error), 0);
    send_file(f, &child, (GuardRequest){ .kind = GUARD_HAS_CPU }, "sys/devices/system/node/has_cpu");
    send_file(f, &child, (GuardRequest){ .kind = GUARD_NODE, .node = 7 }, "sys/devices/system/node/node7/meminfo");
    for (uint64_t key = 1; key <= 900; key++) {
        send_cgroup(f, &child, key);
        assert_int_equal(next_reply(&child).kind, GUARD_ADDED);
    }

    set_free(f, 7, 100);
    await_unbound(f, "/900");
    send_cgroup(f, &child, 901);
    await_unbound(f, "/901");

    for (int i = 0; i < 901 + 1; i++)
        counts[next_reply(&child).kind]++;
    assert_int_equal(counts[GUARD_UNBOUND], 901);
    assert_int_equal(counts[GUARD_ADDED], 1);
}

static void test_stopped_guard(void **state) {
    Fixture *f = *state;
    pid_t stopped;

    bind_new(f, "/a", "7");
    stopped = signal_guard(SIGSTOP);
    bind_new(f, "/b", "7");
    assert_int_not_equal(signal_guard(SIGSTOP), stopped);
    assert_true(has_mems(f, "/a", "7"));

    guard_process_free(TAKE_PTR(f->guard));
    assert_true(has_mems(f, "/a", WIDE));
    assert_true(has_mems(f, "/b", WIDE));
}

static void test_no_guard_to_be_had(void **state) {
    static const char *const programs[] = { "/nonexistent", "/bin/false" };
    Fixture *f = *state;

    ARRAY_FOREACH(program, programs) {
        assert_int_equal(unsetenv("HUDDLE_GUARD"), 0);
        bind_new(f, "/a", "7");
        assert_int_equal(setenv("HUDDLE_GUARD", *program, 1), 0);
        signal_guard(SIGKILL);
        await_unbound(f, "/a");
        put_mems(f, "/b", "\n");
        assert_int_equal(add(f, "/b", "7"), -ECHILD);

        guard_process_free(f->guard);
        f->guard = guard_process_new(f->root);
    }
}

/* A child stands in for huddled, and its guard becomes our child when it dies. */
static void test_daemon_stops_and_dies(void **state) {
    Fixture *f = *state;
    int status = 0;
    pid_t daemon;

    assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    daemon = fork();
    assert_true(daemon >= 0);
    if (daemon == 0) {
        (void) prctl(PR_SET_PDEATHSIG, SIGKILL);
        bind_new(f, "/a", "7");
        bind_new(f, "/b", "4");
        signal_guard(SIGTERM);
        (void) raise(SIGSTOP);
        _exit(EXIT_FAILURE);
    }
    assert_int_equal(waitpid(daemon, &status, WUNTRACED), daemon);
    assert_true(WIFSTOPPED(status));

    set_free(f, 7, 100);
    await_unbound(f, "/a");
    assert_true(has_mems(f, "/b", "4"));

    assert_int_equal(kill(daemon, SIGKILL), 0);
    assert_int_equal(waitpid(daemon, NULL, 0), daemon);
    assert_true(wait(&status) > 0);
    assert_int_equal(status, 0);
    assert_true(has_mems(f, "/b", WIDE));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_unbinds_only_what_is_ours_and_in_danger),
        TEST(test_room_to_stay_bound),
        TEST(test_huge_pages_are_no_part_of_the_node),
        TEST(test_fast_growth),
        TEST(test_unreadable_node),
        TEST(test_write_after_the_danger_began),
        TEST(test_old_binding_is_guarded_until_replaced),
        TEST(test_killed_guard_is_replaced),
        TEST(test_no_reply_is_lost_while_huddled_does_not_read),
        TEST(test_stopped_guard),
        TEST(test_no_guard_to_be_had),
        TEST(test_daemon_stops_and_dies),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
