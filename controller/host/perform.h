/* The operations themselves, as operation.h describes them. They block. Each returns the operation's result, and with a
 * failure fills its `error`. */
#pragma once

#include "engine/operation.h"
#include "host/cgroup/affinity.h"
#include "host/systemd/systemd.h"

/* What one thread works with. */
typedef struct Lane {
    int root_fd;
    Systemd *systemd;
    Affinities *bystanders;
} Lane;

/* control.c */
int perform_read(const Lane *lane, Operation *op);
int perform_set(const Lane *lane, Operation *op);
int perform_put_override(const Lane *lane, Operation *op);
int perform_unbind(const Lane *lane, Operation *op);

/* inspect.c */
int perform_inspect(const Lane *lane, Operation *op);

/* pages.c */
int perform_move_pages(const Lane *lane, Operation *op);
