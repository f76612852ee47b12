/* The operations themselves, as operation.h describes them. They block. Each returns the operation's result, and with a
 * failure fills its `error`. */
#pragma once

#include "engine/operation.h"
#include "host/cgroup/affinity.h"
#include "host/systemd/systemd.h"

/* What one thread works with. */
typedef struct Site {
    int root_fd;
    Systemd *systemd;
    Affinities *bystanders;
} Site;

/* control.c */
int perform_read(const Site *site, Operation *op);
int perform_set(const Site *site, Operation *op);
int perform_put_override(const Site *site, Operation *op);
int perform_unbind(const Site *site, Operation *op);

/* inspect.c */
int perform_inspect(const Site *site, Operation *op);

/* pages.c */
int perform_move_pages(const Site *site, Operation *op);
