/* Replaces bpf-counters.c in a build without BPF. Opening always fails, so only the first two functions are ever
 * called. */
#include "host/counters/bpf-counters.h"

int bpf_counters_open(_unused_ unsigned n_cpus, _unused_ BpfCounters **ret, char **ret_error) {
    return error_set(ret_error, -EOPNOTSUPP, "Huddle was built without BPF");
}

void bpf_counters_free(_unused_ BpfCounters *c) {
}

int bpf_counters_set_counter(_unused_ BpfCounters *c, _unused_ unsigned cpu, _unused_ unsigned column,
                             _unused_ int fd) {
    abort();
}

int bpf_counters_attach(_unused_ BpfCounters *c, _unused_ BpfTrigger trigger, _unused_ int fd) {
    abort();
}

int bpf_counters_assign(_unused_ BpfCounters *c, _unused_ uint64_t cgroup_id, _unused_ uint32_t row) {
    abort();
}

int bpf_counters_restart(_unused_ BpfCounters *c) {
    abort();
}

BpfRow bpf_counters_read(_unused_ const BpfCounters *c, _unused_ uint32_t row) {
    abort();
}
