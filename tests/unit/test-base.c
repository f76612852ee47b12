#include <fcntl.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/fileio.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "test.h"

static void test_bitmap_parse(_unused_ void **state) {
    static const struct {
        const char *text, *parsed;
    } cases[] = {
        { "", "" },     { "\n", "" },   { "0-3,8\n", "0-3,8" }, { "0-3 8", "0-3,8" }, { "010", "10" },
        { "3-", NULL }, { "-3", NULL }, { "4-2", NULL },        { "1x", NULL },       { "99999999999", NULL },
    };

    ARRAY_FOREACH(c, cases) {
        _cleanup_bitmap_ hwloc_bitmap_t set = NULL;

        assert_int_equal(bitmap_parse(c->text, &set), c->parsed ? 0 : -EINVAL);
        if (c->parsed)
            assert_bitmap(set, c->parsed);
    }
}

static void test_long_list_survives_a_file(_unused_ void **state) {
    _cleanup_(scratch_removep) char *dir = scratch_new();
    _cleanup_close_ int dir_fd = open(dir, O_DIRECTORY | O_CLOEXEC);
    _cleanup_bitmap_ hwloc_bitmap_t even = bitmap_new(), back = NULL;
    _cleanup_free_ char *text = NULL;

    for (unsigned cpu = 0; cpu < 1920; cpu += 2)
        hwloc_bitmap_set(even, cpu);
    text = bitmap_format(even);
    assert_true(strlen(text) > 4096);

    assert_int_equal(write_file_atomic_at(dir_fd, "list", text), 0);
    assert_int_equal(read_bitmap_at(dir_fd, "list", &back), 0);
    assert_true(bitmap_equal(even, back));
}

static void test_read_file_refusals(_unused_ void **state) {
    _cleanup_(scratch_removep) char *dir = scratch_new();
    _cleanup_close_ int dir_fd = open(dir, O_DIRECTORY | O_CLOEXEC);
    char *text = NULL;

    scratch_put(dir, "big", "12345");
    assert_int_equal(mkfifoat(dir_fd, "fifo", 0600), 0);

    assert_int_equal(read_file_at(dir_fd, "big", 4, &text, NULL), -EFBIG);
    assert_int_equal(read_file_at(dir_fd, "fifo", 4, &text, NULL), -EBADFD);
    assert_int_equal(read_file_at(dir_fd, ".", 4, &text, NULL), -EISDIR);
    assert_int_equal(read_file_at(dir_fd, "missing", 4, &text, NULL), -ENOENT);
    assert_null(text);
}

static void test_keyed_value(_unused_ void **state) {
    uint64_t value = 0;

    assert_int_equal(keyed_value("anon_thp 1\nanon 2\n", "anon", &value), 0);
    assert_int_equal(value, 2);
    assert_int_equal(keyed_value("VmPin:\t  12 kB", "VmPin", &value), 0);
    assert_int_equal(value, 12);
    assert_int_equal(keyed_value("anon 2\n", "file", &value), -ENODATA);
}

static void test_formats(_unused_ void **state) {
    _cleanup_free_ char *escaped = text_escape("a\\x2d \"b\"\n\xff\x1b");

    assert_string_equal(escaped, "a\\x2d \"b\"\\x0a\\xff\\x1b");
    assert_string_equal(format_duration(0).text, "0s");
    assert_string_equal(format_duration(90500 * USEC_PER_MSEC).text, "1min 30s 500ms");
    assert_string_equal(format_duration(UINT64_MAX).text, "213503982d 8h 1min 49s 551ms 615us");
    assert_string_equal(format_bytes(32 * GIB).text, "32G");
    assert_string_equal(format_bytes(1536 * KIB).text, "1.5M");
    assert_string_equal(format_bytes(0).text, "0B");
}

static void test_any_name_survives_json(_unused_ void **state) {
    uint64_t seed = 1;

    for (int round = 0; round < 1000; round++) {
        _cleanup_free_ char *back = NULL;
        _cleanup_json_ json_t *value = NULL;
        char raw[16] = "";

        for (size_t i = test_random(&seed, sizeof(raw)); i > 0; i--)
            raw[i - 1] = (char) (1 + test_random(&seed, 255));
        value = json_bytes(raw);
        assert_int_equal(json_to_bytes(value, &back), 0);
        assert_string_equal(back, raw);
    }
}

#define N_MESSAGES 100000U

/* Logs far more than a pipe and the queue hold, and then closes `done_fd`. The alarm ends a child that blocks. */
static pid_t fork_logger(int log_fd, int done_fd, uint64_t flush_usec) {
    pid_t pid;

    (void) fflush(NULL);
    pid = fork();
    assert_true(pid >= 0);
    if (pid > 0)
        return pid;

    (void) alarm(300);
    (void) dup2(log_fd, STDERR_FILENO);
    log_start_queue();
    for (unsigned i = 0; i < N_MESSAGES; i++)
        log_info("%u", i);
    (void) close(done_fd);
    (void) log_flush(flush_usec);
    exit(EXIT_SUCCESS);
}

static void assert_succeeds(pid_t pid) {
    int status;

    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
}

static void test_stalled_log_counts_what_it_drops(_unused_ void **state) {
    _cleanup_(fclosep) FILE *log = NULL;
    unsigned long next = 0, dropped = 0;
    int log_fds[2], done_fds[2];
    char line[128];
    pid_t pid;

    assert_int_equal(pipe2(log_fds, O_CLOEXEC), 0);
    assert_int_equal(pipe2(done_fds, O_CLOEXEC), 0);
    pid = fork_logger(log_fds[1], done_fds[1], USEC_PER_HOUR);
    closep(&log_fds[1]);
    closep(&done_fds[1]);
    assert_int_equal(read(done_fds[0], line, 1), 0);
    closep(&done_fds[0]);

    log = fdopen(log_fds[0], "r");
    while (fgets(line, sizeof(line), log)) {
        const char *notice = startswith(line, "Dropped ");
        unsigned long number = strtoul(notice ? notice : line, NULL, 10);

        if (!notice)
            assert_int_equal(number, next);
        next += notice ? number : 1;
        dropped += notice ? number : 0;
    }
    assert_int_equal(next, N_MESSAGES);
    assert_in_range(dropped, 1, N_MESSAGES - 1);
    assert_succeeds(pid);
}

static void test_stalled_log_does_not_prevent_exit(_unused_ void **state) {
    int fds[2];

    assert_int_equal(pipe2(fds, O_CLOEXEC), 0);
    assert_succeeds(fork_logger(fds[1], -1, 0));
    closep(&fds[0]);
    closep(&fds[1]);
}

static void wait_for_semaphore(void *semaphore) {
    (void) sem_wait(semaphore);
}

static void test_unshared_thread_keeps_one_descriptor(_unused_ void **state) {
    static sem_t end;
    int pipes[3][2];
    char byte;

    ARRAY_FOREACH(fds, pipes)
        assert_int_equal(pipe2(*fds, O_CLOEXEC | O_NONBLOCK), 0);
    assert_int_equal(sem_init(&end, 0, 0), 0);
    assert_int_equal(thread_start_unshared("test", pipes[1][1], wait_for_semaphore, &end), 0);

    /* A pipe reads as ended once nobody has its writing end. */
    ARRAY_FOREACH(fds, pipes) {
        closep(&(*fds)[1]);
        assert_int_equal(read((*fds)[0], &byte, 1), fds == &pipes[1] ? -1 : 0);
        closep(&(*fds)[0]);
    }
    assert_int_equal(sem_post(&end), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bitmap_parse),
        cmocka_unit_test(test_long_list_survives_a_file),
        cmocka_unit_test(test_read_file_refusals),
        cmocka_unit_test(test_keyed_value),
        cmocka_unit_test(test_formats),
        cmocka_unit_test(test_any_name_survives_json),
        cmocka_unit_test(test_stalled_log_counts_what_it_drops),
        cmocka_unit_test(test_stalled_log_does_not_prevent_exit),
        cmocka_unit_test(test_unshared_thread_keeps_one_descriptor),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
