/* The layout of the maps that bpf-counters.bpf.c and the daemon share. */
#pragma once

#include <linux/types.h>

/* A row has a column for each event, and one for the nanoseconds in which the events were on the hardware counters. */
#define BPF_COUNTERS_COLUMNS 6U
#define BPF_COUNTERS_CLOCK (BPF_COUNTERS_COLUMNS - 1)

/* Row 0 is for all the cgroups that have none of their own. */
#define BPF_COUNTERS_ROWS 8192U

/* Totals that only grow. The padding gives each row a cache line of its own. */
typedef struct BpfRow {
    __u64 columns[BPF_COUNTERS_COLUMNS];
    __u64 padding[2];
} BpfRow;
