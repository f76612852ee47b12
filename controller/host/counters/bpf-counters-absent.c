/* Takes the place of ledger.c in a build without BPF. No Ledger can exist, so only the first two are ever called. */
#include "host/counters/bpf-counters.h"

int ledger_open(_unused_ unsigned n_cpus, _unused_ Ledger **ret, char **ret_error) {
    return error_set(ret_error, -EOPNOTSUPP, "Huddle was built without BPF");
}

void ledger_free(_unused_ Ledger *l) {
}

int ledger_set_counter(_unused_ Ledger *l, _unused_ unsigned cpu, _unused_ unsigned column, _unused_ int fd) {
    abort();
}

int ledger_attach(_unused_ Ledger *l, _unused_ LedgerTrigger trigger, _unused_ int fd) {
    abort();
}

int ledger_assign(_unused_ Ledger *l, _unused_ uint64_t cgroup_id, _unused_ uint32_t row) {
    abort();
}

int ledger_restart(_unused_ Ledger *l) {
    abort();
}

LedgerRow ledger_read(_unused_ const Ledger *l, _unused_ uint32_t row) {
    abort();
}
