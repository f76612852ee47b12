/* The operations themselves, as operation.h describes them. They block. Each returns the operation's result, and with a
 * failure fills its `error`. */
#pragma once

#include "engine/operation.h"
#include "host/cgroup/affinity.h"
#include "host/memory/guard-process.h"
#include "host/systemd/systemd.h"

/* What one of the executor's threads works with. */
typedef struct Lane {
    const char *root; /* "/" but in tests */
    int root_fd;
    GuardProcess *guard;    /* shared by all lanes */
    Systemd *systemd;       /* its own connection */
    Affinities *bystanders; /* noted before the cpuset controller is switched */
} Lane;

/* writer.c */
int perform_read(const Lane *lane, Operation *op);
int perform_write(const Lane *lane, Operation *op);
int perform_unbind(const Lane *lane, Operation *op);
int perform_clean_up(const Lane *lane, Operation *op);

/* controller.c */
int perform_enable(const Lane *lane, Operation *op);
int perform_prune(const Lane *lane, Operation *op);

/* unit-check.c */
int perform_read_unit(const Lane *lane, Operation *op);

/* inspect.c */
int perform_inspect(const Lane *lane, Operation *op);
int perform_check(const Lane *lane, Operation *op);
int perform_locate_pages(const Lane *lane, Operation *op);

/* pages.c */
int perform_move_pages(const Lane *lane, Operation *op);
