/* The BPF program of ledger.bpf.c, loaded, and its maps. Functions that can fail return a negative errno. */
#pragma once

#include "base/macro.h"
#include "host/counters/bpf-layout.h"

typedef struct Ledger Ledger;

typedef enum LedgerTrigger {
    LEDGER_ON_SWITCH,
    LEDGER_ON_TIMER,
    N_LEDGER_TRIGGERS,
} LedgerTrigger;

/* `n_cpus` is one more than the highest CPU. The error is a clause. */
int ledger_open(unsigned n_cpus, Ledger **ret, char **ret_error);
void ledger_free(Ledger *l);
DEFINE_CLEANUP(Ledger *, ledger_free)

/* Both take a descriptor of perf_event_open(). */
int ledger_set_counter(Ledger *l, unsigned cpu, unsigned column, int fd);
int ledger_attach(Ledger *l, LedgerTrigger trigger, int fd);

/* Credits a cgroup and all below it to a row, or with row 0 to none. */
int ledger_assign(Ledger *l, uint64_t cgroup_id, uint32_t row);

/* Has every CPU discard what it has counted and not posted. Call it before the triggers are enabled. */
int ledger_restart(Ledger *l);

/* Takes no system call. */
LedgerRow ledger_read(const Ledger *l, uint32_t row);
