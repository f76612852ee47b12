/* Loads the program of bpf-counters.bpf.c, and gives access to its maps. Functions that can fail return a negative
 * errno. */
#pragma once

#include "base/macro.h"
#include "host/counters/bpf-layout.h"

typedef struct BpfCounters BpfCounters;

typedef enum BpfTrigger {
    BPF_COUNTERS_ON_SWITCH,
    BPF_COUNTERS_ON_TIMER,
    N_BPF_TRIGGERS,
} BpfTrigger;

/* `n_cpus` is one more than the highest CPU. The error is a clause. */
int bpf_counters_open(unsigned n_cpus, BpfCounters **ret, char **ret_error);
void bpf_counters_free(BpfCounters *c);
DEFINE_CLEANUP(BpfCounters *, bpf_counters_free)

/* Both take a descriptor of perf_event_open(). */
int bpf_counters_set_counter(BpfCounters *c, unsigned cpu, unsigned column, int fd);
int bpf_counters_attach(BpfCounters *c, BpfTrigger trigger, int fd);

/* Credits the counts of a cgroup and its descendants to a row. Row 0 ends that. */
int bpf_counters_assign(BpfCounters *c, uint64_t cgroup_id, uint32_t row);

/* Has every CPU discard what it has counted and not yet flushed. Call this before the triggers are enabled. */
int bpf_counters_restart(BpfCounters *c);

/* Copies a row from shared memory, without a system call. */
BpfRow bpf_counters_read(const BpfCounters *c, uint32_t row);
