/* Linked into huddled in place of the PMU and the BPF program, so that it can be measured on a tree of plain files.
 * Each call makes as many system calls as the real one, though cheaper ones, and the maps take as much memory. Every
 * cgroup that is counted seems to keep one CPU busy, and to share almost only with its own socket. */
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/counters/bpf-counters.h"
#include "host/counters/perf.h"
#include "host/load/idle.h"

#define MAX_FDS 65536

/* What the kernel keeps for an entry of the hash map, and for each CPU's tabs and counters. */
#define HASH_ENTRY_BYTES 96U
#define CPU_BYTES 4096U

static unsigned char group_sizes[MAX_FDS];

static int poke(int fd) {
    return ioctl(fd, FIOCLEX) < 0 ? -errno : 0;
}

static int stand_in_open(_unused_ const struct perf_event_attr *attr, _unused_ int pid, _unused_ int cpu, int group_fd,
                         _unused_ unsigned long flags) {
    int fd = eventfd(0, EFD_CLOEXEC);

    if (fd < 0)
        return -errno;
    assert(fd < MAX_FDS);
    group_sizes[fd] = 0;
    group_sizes[group_fd < 0 ? fd : group_fd]++;
    return fd;
}

static int stand_in_enable(int fd, _unused_ bool enabled) {
    return poke(fd);
}

static ssize_t stand_in_read(int fd, void *buffer, size_t size) {
    uint64_t *words = buffer, nsec = clock_usec(CLOCK_MONOTONIC) * 1000;

    (void) poke(fd);
    for (size_t i = 0; i < size / sizeof(*words); i++)
        words[i] = i == 0 ? group_sizes[fd] : nsec;
    return (ssize_t) size;
}

static void stand_in_close(int fd) {
    (void) close(fd);
}

/* See --wrap in ld(1). */
const PerfCalls __wrap_perf_kernel = { stand_in_open, stand_in_enable, stand_in_read, stand_in_close };

struct BpfCounters {
    char *maps;
    int fd;
};

int bpf_counters_open(unsigned n_cpus, BpfCounters **ret, _unused_ char **ret_error) {
    size_t size = BPF_COUNTERS_ROWS * (sizeof(BpfRow) + HASH_ENTRY_BYTES) + (size_t) n_cpus * CPU_BYTES;

    *ret = xcalloc(1, sizeof(**ret));
    **ret = (BpfCounters){ memset(xcalloc(size, 1), 1, size), eventfd(0, EFD_CLOEXEC) };
    return 0;
}

void bpf_counters_free(BpfCounters *c) {
    if (!c)
        return;

    (void) close(c->fd);
    free(c->maps);
    free(c);
}

int bpf_counters_set_counter(BpfCounters *c, _unused_ unsigned cpu, _unused_ unsigned column, _unused_ int fd) {
    return poke(c->fd);
}

int bpf_counters_attach(BpfCounters *c, _unused_ BpfTrigger trigger, _unused_ int fd) {
    return poke(c->fd);
}

int bpf_counters_assign(BpfCounters *c, _unused_ uint64_t cgroup_id, _unused_ uint32_t row) {
    return poke(c->fd);
}

int bpf_counters_restart(BpfCounters *c) {
    return poke(c->fd);
}

BpfRow bpf_counters_read(_unused_ const BpfCounters *c, _unused_ uint32_t row) {
    uint64_t usec = clock_usec(CLOCK_MONOTONIC), nsec = usec * 1000;

    return (BpfRow){
        .columns = { [EVENT_INSTRUCTIONS] = nsec,
                     [EVENT_CYCLES] = nsec,
                     [EVENT_REMOTE_RFO] = usec / 100,
                     [EVENT_LOCAL] = usec,
                     [BPF_COUNTERS_CLOCK] = nsec },
    };
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
void __real_idle_times_read(IdleTimes *t, int root_fd, uint64_t now_usec);
void __wrap_idle_times_read(IdleTimes *t, int root_fd, uint64_t now_usec);

/* A plain /proc/stat cannot be kept up to date to the tick, so it is read and its figures are then replaced. With
 * $BENCH_FULL both sockets are full, and the second has a few idle CPUs that groups on the first could spill onto. */
void __wrap_idle_times_read(IdleTimes *t, int root_fd, uint64_t now_usec) {
    bool full = getenv("BENCH_FULL");

    __real_idle_times_read(t, root_fd, now_usec);
    for (size_t i = 0; i < t->cpus.n; i++)
        t->cpus.items[i].share = !full ? 0.8 : i < t->cpus.n / 2 ? 0 : 0.15;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
