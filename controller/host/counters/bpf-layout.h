/* The maps that ledger.bpf.c and the daemon share. */
#pragma once

#include <linux/types.h>

/* A column for each event, and one for the nanoseconds in which they had the counters. */
#define LEDGER_COLUMNS 6U
#define LEDGER_CLOCK (LEDGER_COLUMNS - 1)

/* Row 0 stands for none. */
#define LEDGER_ROWS 8192U

/* Totals that only grow. The padding gives each row a cache line of its own. */
typedef struct LedgerRow {
    __u64 columns[LEDGER_COLUMNS];
    __u64 padding[2];
} LedgerRow;
