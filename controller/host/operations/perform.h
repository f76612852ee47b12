/* The operations that operation.h describes. These functions block. Each returns the operation's result, and after a
 * failure fills Operation.error. */
#pragma once

#include "engine/operation.h"
#include "host/cgroup/affinity.h"
#include "host/cgroup/rivals.h"
#include "host/memory/guard-process.h"
#include "host/systemd/systemd.h"

/* What one of the executor's threads works with. */
typedef struct Lane {
    const char *root;       /* the root directory, which is "/" except in tests */
    int root_fd;            /* of that directory */
    GuardProcess *guard;    /* shared by all lanes */
    Systemd *systemd;       /* the lane's own connection */
    Affinities *bystanders; /* recorded before the cpuset controller is switched on or off */
    RivalCache *rivals;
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
