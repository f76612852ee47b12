#include "host/counters/bpf-counters.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/log.h"

#define ROWS_SIZE (BPF_COUNTERS_ROWS * sizeof(BpfRow))

static _Alignas(uint64_t) const unsigned char program[] = {
#include "controller/host/counters/bpf-counters.bpf.inc"
};

struct BpfCounters {
    struct bpf_object *object;
    int counters_fd, row_of_cgroup_fd, epoch_fd, program_fds[N_BPF_TRIGGERS];
    const volatile BpfRow *rows;
    uint64_t epoch;
};

/* libbpf reports the verifier's log as warnings. */
_printf_(2, 0) static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args) {
    _cleanup_free_ char *text = level == LIBBPF_WARN ? xvasprintf(format, args) : NULL;

    if (text)
        log_debug("%s", text);
    return 0;
}

static int program_fd(const BpfCounters *c, const char *name) {
    return bpf_program__fd(bpf_object__find_program_by_name(c->object, name));
}

int bpf_counters_open(unsigned n_cpus, BpfCounters **ret, char **ret_error) {
    _cleanup_(bpf_counters_freep) BpfCounters *c = xcalloc(1, sizeof(*c));
    struct bpf_object *object;
    void *rows;
    int r;

    (void) libbpf_set_print(print_libbpf);
    object = bpf_object__open_mem(program, sizeof(program), NULL);
    r = (int) libbpf_get_error(object);
    if (r < 0)
        return error_set(ret_error, r, "libbpf cannot open the BPF program: %m");
    c->object = object;

    r = bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "counters"), n_cpus * BPF_COUNTERS_COLUMNS);
    if (r >= 0)
        r = bpf_object__load(object);
    if (r < 0)
        return error_set(ret_error, r, "the kernel refuses the BPF program: %m");

    rows = mmap(NULL, ROWS_SIZE, PROT_READ, MAP_SHARED, bpf_object__find_map_fd_by_name(object, "rows"), 0);
    if (rows == MAP_FAILED)
        return error_set(ret_error, -errno, "the BPF program's rows cannot be mapped: %m");

    c->rows = rows;
    c->counters_fd = bpf_object__find_map_fd_by_name(object, "counters");
    c->row_of_cgroup_fd = bpf_object__find_map_fd_by_name(object, "row_of_cgroup");
    c->epoch_fd = bpf_object__find_map_fd_by_name(object, "epoch");
    c->program_fds[BPF_COUNTERS_ON_SWITCH] = program_fd(c, "on_switch");
    c->program_fds[BPF_COUNTERS_ON_TIMER] = program_fd(c, "on_timer");
    *ret = TAKE_PTR(c);
    return 0;
}

void bpf_counters_free(BpfCounters *c) {
    if (!c)
        return;

    if (c->rows)
        (void) munmap((void *) c->rows, ROWS_SIZE);
    bpf_object__close(c->object);
    free(c);
}

static int update(int map_fd, const void *key, const void *value) {
    return bpf_map_update_elem(map_fd, key, value, BPF_ANY) < 0 ? -errno : 0;
}

int bpf_counters_set_counter(BpfCounters *c, unsigned cpu, unsigned column, int fd) {
    return update(c->counters_fd, &(uint32_t){ cpu * BPF_COUNTERS_COLUMNS + column }, &fd);
}

int bpf_counters_attach(BpfCounters *c, BpfTrigger trigger, int fd) {
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, c->program_fds[trigger]) < 0 ? -errno : 0;
}

int bpf_counters_assign(BpfCounters *c, uint64_t cgroup_id, uint32_t row) {
    if (row > 0)
        return update(c->row_of_cgroup_fd, &cgroup_id, &row);
    return bpf_map_delete_elem(c->row_of_cgroup_fd, &cgroup_id) < 0 ? -errno : 0;
}

int bpf_counters_restart(BpfCounters *c) {
    c->epoch++;
    return update(c->epoch_fd, &(uint32_t){ 0 }, &c->epoch);
}

BpfRow bpf_counters_read(const BpfCounters *c, uint32_t row) {
    BpfRow copy = { 0 };

    for (unsigned i = 0; i < BPF_COUNTERS_COLUMNS; i++)
        copy.columns[i] = c->rows[row].columns[i];
    return copy;
}
