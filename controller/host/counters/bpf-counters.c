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

/* The verifier's reasons come this way. */
_printf_(2, 0) static int print_libbpf(enum libbpf_print_level level, const char *format, va_list args) {
    _cleanup_free_ char *text = level == LIBBPF_WARN ? xvasprintf(format, args) : NULL;

    if (text)
        log_debug("%s", text);
    return 0;
}

static int program_fd(const BpfCounters *l, const char *name) {
    return bpf_program__fd(bpf_object__find_program_by_name(l->object, name));
}

int bpf_counters_open(unsigned n_cpus, BpfCounters **ret, char **ret_error) {
    _cleanup_(bpf_counters_freep) BpfCounters *l = xcalloc(1, sizeof(*l));
    struct bpf_object *object;
    void *rows;
    int r;

    (void) libbpf_set_print(print_libbpf);
    object = bpf_object__open_mem(program, sizeof(program), NULL);
    r = (int) libbpf_get_error(object);
    if (r < 0)
        return error_set(ret_error, r, "libbpf cannot open the BPF program: %m");
    l->object = object;

    r = bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "counters"), n_cpus * BPF_COUNTERS_COLUMNS);
    if (r >= 0)
        r = bpf_object__load(object);
    if (r < 0)
        return error_set(ret_error, r, "the kernel refuses the BPF program: %m");

    rows = mmap(NULL, ROWS_SIZE, PROT_READ, MAP_SHARED, bpf_object__find_map_fd_by_name(object, "rows"), 0);
    if (rows == MAP_FAILED)
        return error_set(ret_error, -errno, "the BPF program's rows cannot be mapped: %m");

    l->rows = rows;
    l->counters_fd = bpf_object__find_map_fd_by_name(object, "counters");
    l->row_of_cgroup_fd = bpf_object__find_map_fd_by_name(object, "row_of_cgroup");
    l->epoch_fd = bpf_object__find_map_fd_by_name(object, "epoch");
    l->program_fds[BPF_COUNTERS_ON_SWITCH] = program_fd(l, "on_switch");
    l->program_fds[BPF_COUNTERS_ON_TIMER] = program_fd(l, "on_timer");
    *ret = TAKE_PTR(l);
    return 0;
}

void bpf_counters_free(BpfCounters *l) {
    if (!l)
        return;

    if (l->rows)
        (void) munmap((void *) l->rows, ROWS_SIZE);
    bpf_object__close(l->object);
    free(l);
}

static int update(int map_fd, const void *key, const void *value) {
    return bpf_map_update_elem(map_fd, key, value, BPF_ANY) < 0 ? -errno : 0;
}

int bpf_counters_set_counter(BpfCounters *l, unsigned cpu, unsigned column, int fd) {
    return update(l->counters_fd, &(uint32_t){ cpu * BPF_COUNTERS_COLUMNS + column }, &fd);
}

int bpf_counters_attach(BpfCounters *l, BpfTrigger trigger, int fd) {
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, l->program_fds[trigger]) < 0 ? -errno : 0;
}

int bpf_counters_assign(BpfCounters *l, uint64_t cgroup_id, uint32_t row) {
    if (row > 0)
        return update(l->row_of_cgroup_fd, &cgroup_id, &row);
    return bpf_map_delete_elem(l->row_of_cgroup_fd, &cgroup_id) < 0 ? -errno : 0;
}

int bpf_counters_restart(BpfCounters *l) {
    l->epoch++;
    return update(l->epoch_fd, &(uint32_t){ 0 }, &l->epoch);
}

BpfRow bpf_counters_read(const BpfCounters *l, uint32_t row) {
    BpfRow copy = { 0 };

    for (unsigned i = 0; i < BPF_COUNTERS_COLUMNS; i++)
        copy.columns[i] = l->rows[row].columns[i];
    return copy;
}
