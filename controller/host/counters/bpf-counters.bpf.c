/* Credits what each CPU's counters have counted to the cgroup that ran there.
 *
 * A switch of cgroups only adds to totals that belong to the CPU. A timer flushes those to the shared rows. So a switch
 * moves no cache line between CPUs, and the daemon reads one line for a group however many CPUs there are. Both
 * programs run with interrupts off, so neither interrupts the other. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "host/counters/bpf-layout.h"

#define TOTALS_BITS 5
#define N_TOTALS (1U << TOTALS_BITS)

/* Deeper than any cgroup that the daemon looks for, even from inside a container. */
#define DEPTH_LIMIT 48

/* Reading the counters is most of what a switch costs. If a CPU has switched more than BUSY_SWITCHES times between two
 * flushes, it samples until the next flush: of every STRIDE runs of RUN time slices one is counted, with a weight of
 * STRIDE. RUN is odd, so that cgroups that alternate take turns at starting a run. */
#define BUSY_SWITCHES 512U
#define STRIDE 8U
#define RUN 15U

/* Holds the idle task and the kernel's threads, whose time is credited to no row. */
#define ROOT_CGROUP 1

typedef struct PerCpuTotals {
    __u64 cgroup; /* the cgroup's id, or 0 while unused */
    __u32 row;    /* to which the totals are flushed; 0 if the cgroup is in no group */
    __u64 columns[BPF_COUNTERS_COLUMNS];
} PerCpuTotals;

typedef struct Cpu {
    __u64 epoch;                      /* the value of the map `epoch` that `last` belongs to */
    __u32 slices, slices_at_flush;    /* time slices begun so far, and as of the last flush */
    __u32 busy;                       /* the CPU is sampling */
    __u32 weight;                     /* of the time slice under way; 0 if it is not counted */
    __u64 last[BPF_COUNTERS_COLUMNS]; /* the counters as last read */
    PerCpuTotals totals[N_TOTALS];    /* indexed by a hash of the cgroup's id */
} Cpu;

/* By CPU, then column. The daemon sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} counters SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, BPF_COUNTERS_ROWS);
    __type(key, __u64);
    __type(value, __u32);
} row_of_cgroup SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, BPF_COUNTERS_ROWS);
    __type(key, __u32);
    __type(value, BpfRow);
} rows SEC(".maps");

/* Changes when the programs have been paused, during which the counters ran on. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} epoch SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, Cpu);
} cpus SEC(".maps");

/* Groups do not nest, so the first ancestor with a row is the only one. */
static __noinline __u32 find_row(void) {
    for (int level = 0; level < DEPTH_LIMIT; level++) {
        __u64 id = bpf_get_current_ancestor_cgroup_id(level);
        const __u32 *row;

        if (id == 0)
            break;
        row = bpf_map_lookup_elem(&row_of_cgroup, &id);
        if (row)
            return *row;
    }
    return 0;
}

static __always_inline void flush(PerCpuTotals *total) {
    __u32 index = total->row;
    BpfRow *row = index || total->cgroup > ROOT_CGROUP ? bpf_map_lookup_elem(&rows, &index) : NULL;

    if (row)
#pragma unroll
        for (__u32 i = 0; i < BPF_COUNTERS_COLUMNS; i++)
            __sync_fetch_and_add(&row->columns[i], total->columns[i]);
    *total = (PerCpuTotals){ 0 };
}

/* A column without a counter reads as the same error every time, and so adds nothing. */
static __always_inline void charge(Cpu *cpu, PerCpuTotals *total) {
    __u32 first = bpf_get_smp_processor_id() * BPF_COUNTERS_COLUMNS;

#pragma unroll
    for (__u32 i = 0; i < BPF_COUNTERS_COLUMNS; i++) {
        __u64 now = bpf_perf_event_read(&counters, first + i);

        total->columns[i] += (now - cpu->last[i]) * cpu->weight;
        cpu->last[i] = now;
    }
}

static __always_inline void charge_current(Cpu *cpu) {
    const __u32 zero = 0;
    const __u64 *current_epoch = bpf_map_lookup_elem(&epoch, &zero);
    __u64 cgroup = bpf_get_current_cgroup_id();
    PerCpuTotals *total = &cpu->totals[(cgroup * 0x9e3779b97f4a7c15) >> (64 - TOTALS_BITS)];

    if (current_epoch && cpu->epoch != *current_epoch) {
        cpu->epoch = *current_epoch;
        cpu->weight = 0;
        for (__u32 i = 0; i < N_TOTALS; i++)
            cpu->totals[i].cgroup = cpu->totals[i].row = 0;
    }

    if (total->cgroup != cgroup) {
        flush(total);
        total->cgroup = cgroup;
        total->row = find_row();
    }
    charge(cpu, total);
}

/* Returns the weight of the time slice that begins. */
static __always_inline __u32 begin_slice(Cpu *cpu) {
    cpu->slices++;
    return !cpu->busy ? 1 : cpu->slices % (STRIDE * RUN) < RUN ? STRIDE : 0;
}

static __always_inline Cpu *this_cpu(void) {
    const __u32 zero = 0;

    return bpf_map_lookup_elem(&cpus, &zero);
}

int on_switch(void *context);
int on_timer(void *context);

/* The current task is the one that leaves. Returning 0 spares the kernel from recording a sample. */
SEC("perf_event") int on_switch(void *context __attribute__((unused))) {
    Cpu *cpu = this_cpu();
    __u32 weight;

    if (!cpu)
        return 0;

    weight = begin_slice(cpu);
    if (cpu->weight > 0 || weight > 0)
        charge_current(cpu);
    cpu->weight = weight;
    return 0;
}

SEC("perf_event") int on_timer(void *context __attribute__((unused))) {
    Cpu *cpu = this_cpu();

    if (!cpu)
        return 0;

    charge_current(cpu);
    for (__u32 i = 0; i < N_TOTALS; i++)
        flush(&cpu->totals[i]);

    cpu->busy = cpu->slices - cpu->slices_at_flush > BUSY_SWITCHES;
    cpu->slices_at_flush = cpu->slices;
    cpu->weight = begin_slice(cpu);
    return 0;
}

/* The kernel lets only GPL-compatible programs read counters. */
char licence[] SEC("license") = "Dual MIT/GPL";
