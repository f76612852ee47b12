/* Two processes, in two cgroups and on one CPU, pass a byte back and forth through pipes. On each SIGUSR1 the first
 * prints the instructions that the CPU has retired per round trip since the last, the kernel's included. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile sig_atomic_t asked;

static void on_signal(int number) {
    asked = number;
}

static void join(const char *procs_file) {
    int fd = open(procs_file, O_WRONLY | O_CLOEXEC);

    if (fd < 0 || write(fd, "0", 1) < 0)
        err(EXIT_FAILURE, "cannot write to %s", procs_file);
    (void) close(fd);
}

static int open_counter_on_last_cpu(void) {
    struct perf_event_attr attr = { .size = sizeof attr, .config = PERF_COUNT_HW_INSTRUCTIONS };
    size_t cpu = (size_t) sysconf(_SC_NPROCESSORS_ONLN) - 1;
    int fd = (int) syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0);
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (fd < 0 || sched_setaffinity(0, sizeof set, &set) < 0)
        err(EXIT_FAILURE, "cannot count on CPU %zu", cpu);
    return fd;
}

static uint64_t read_counter(int fd) {
    uint64_t count;

    if (read(fd, &count, sizeof count) < 0)
        err(EXIT_FAILURE, "cannot read the counter");
    return count;
}

static void pass(int from, int to) {
    char byte = 0;

    if (write(to, &byte, 1) != 1 || read(from, &byte, 1) != 1)
        err(EXIT_FAILURE, "the pipe broke");
}

int main(int argc, char **argv) {
    int there[2], back[2], counter;
    uint64_t before = 0;
    pid_t pid;

    if (argc != 3)
        errx(2, "Usage: pingpong CGROUP/cgroup.procs CGROUP/cgroup.procs");
    counter = open_counter_on_last_cpu();
    if (pipe(there) < 0 || pipe(back) < 0)
        err(EXIT_FAILURE, "pipe");

    pid = fork();
    if (pid < 0)
        err(EXIT_FAILURE, "fork");
    join(argv[pid == 0 ? 2 : 1]);
    if (pid == 0) {
        char byte;

        (void) close(there[1]);
        while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
            ;
        return 0;
    }

    (void) signal(SIGUSR1, on_signal);
    for (uint64_t trips = 1;; trips++) {
        pass(back[0], there[1]);
        if (asked) {
            uint64_t now = read_counter(counter);

            printf("%" PRIu64 "\n", (now - before) / trips);
            (void) fflush(stdout);
            before = now;
            trips = 0;
            asked = 0;
        }
    }
}
