#include <fcntl.h>
#include <sys/queue.h>

#include "base/fileio.h"
#include "base/worker.h"
#include "host/executor.h"
#include "host/perform.h"

typedef enum LaneKind {
    LANE_CONTROL,
    LANE_INSPECT,
    LANE_PAGES,
    LANE_URGENT,
    N_LANES,
} LaneKind;

static const char *const lane_names[N_LANES] = { "control", "inspect", "pages", "urgent" };

static const struct {
    LaneKind lane;
    int (*perform)(const Site *site, Operation *op);
} kinds[N_OPERATION_KINDS] = {
    [OPERATION_READ] = { LANE_CONTROL, perform_read },
    [OPERATION_SET] = { LANE_CONTROL, perform_set },
    [OPERATION_PUT_OVERRIDE] = { LANE_CONTROL, perform_put_override },
    [OPERATION_INSPECT] = { LANE_INSPECT, perform_inspect },
    [OPERATION_MOVE_PAGES] = { LANE_PAGES, perform_move_pages },
    [OPERATION_UNBIND] = { LANE_URGENT, perform_unbind },
};

typedef struct Lane {
    Worker *worker;
    Site site;
} Lane;

typedef struct Errand {
    Executor *executor;
    Operation *op;
    LIST_ENTRY(Errand) link;
} Errand;

struct Executor {
    int root_fd;
    Lane lanes[N_LANES];
    LIST_HEAD(, Errand) errands;
    OperationHandler on_done;
    void *userdata;
};

int executor_new(sd_event *event, const char *root, OperationHandler on_done, void *userdata, Executor **ret) {
    _cleanup_(executor_freep) Executor *e = xcalloc(1, sizeof(*e));

    e->on_done = on_done;
    e->userdata = userdata;
    e->root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (e->root_fd < 0)
        return -errno;

    for (LaneKind lane = 0; lane < N_LANES; lane++) {
        int r = worker_new(event, lane_names[lane], &e->lanes[lane].worker);

        if (r < 0)
            return r;
        e->lanes[lane].site = (Site){ e->root_fd, systemd_new(), affinities_new() };
    }

    *ret = TAKE_PTR(e);
    return 0;
}

void executor_free(Executor *e) {
    Errand *errand;

    if (!e)
        return;

    e->on_done = NULL;
    LIST_FOREACH(errand, &e->errands, link)
        errand->op->cancelled = true;
    ARRAY_FOREACH(lane, e->lanes)
        if (lane->worker) {
            systemd_cancel(lane->site.systemd);
            worker_free(lane->worker);
            systemd_free(lane->site.systemd);
            affinities_free(lane->site.bystanders);
        }

    closep(&e->root_fd);
    free(e);
}

static int errand_run(void *userdata) {
    const Errand *errand = userdata;
    Operation *op = errand->op;

    /* Both become parts of paths, and may come from a damaged undo record. */
    if (op->target.cgroup[0] != '/' || strstr(op->target.cgroup, "/../") || endswith(op->target.cgroup, "/.."))
        return error_set(&op->error, -EINVAL, "%s is no path of a cgroup", op->target.cgroup);
    if (op->target.unit && !systemd_unit_section(op->target.unit))
        return error_set(&op->error, -EINVAL, "%s is no name of a unit with a cgroup", op->target.unit);

    return kinds[op->kind].perform(&errand->executor->lanes[kinds[op->kind].lane].site, op);
}

static void errand_finish(void *userdata, int result) {
    _cleanup_free_ Errand *errand = userdata;
    Executor *e = errand->executor;
    Operation *op = errand->op;

    LIST_REMOVE(errand, link);
    if (result < 0 && !op->error)
        (void) error_set(&op->error, result, "%m");
    op->result = result;
    op->done = true;
    if (e->on_done)
        e->on_done(e->userdata, op);
}

void executor_submit(Executor *e, Operation *op) {
    Errand *errand = xcalloc(1, sizeof(*errand));

    *errand = (Errand){ .executor = e, .op = op };
    LIST_INSERT_HEAD(&e->errands, errand, link);
    worker_submit(e->lanes[kinds[op->kind].lane].worker, errand_run, errand_finish, errand);
}
