#include <fcntl.h>
#include <sys/queue.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/unit-name.h"
#include "base/worker.h"
#include "host/executor.h"
#include "host/operations/perform.h"
#include "host/store.h"

typedef enum LaneKind {
    LANE_CPUSET,
    LANE_BIND, /* waits for the guard process, and for the kernel to move the last pages */
    LANE_UNBIND,
    LANE_SYSTEMD,
    LANE_CHECK,
    LANE_INSPECT,
    LANE_PAGES,
    LANE_STORE,
    N_LANES,
} LaneKind;

static const char *const lane_names[N_LANES] = { "cpuset", "bind",    "unbind", "systemd",
                                                 "check",  "inspect", "pages",  "store" };

static int perform_store(const Lane *lane, Operation *op) {
    return store_save(lane->root, STORE_PERSISTENT, op->name, op->text);
}

static const struct {
    LaneKind lane;
    int (*perform)(const Lane *lane, Operation *op);
} kinds[N_OPERATION_KINDS] = {
    [OPERATION_READ] = { LANE_CPUSET, perform_read },
    [OPERATION_WRITE] = { LANE_CPUSET, perform_write },
    [OPERATION_UNBIND] = { LANE_UNBIND, perform_unbind },
    [OPERATION_CLEAN_UP] = { LANE_CPUSET, perform_clean_up },
    [OPERATION_ENABLE] = { LANE_SYSTEMD, perform_enable },
    [OPERATION_READ_UNIT] = { LANE_SYSTEMD, perform_read_unit },
    [OPERATION_PRUNE] = { LANE_SYSTEMD, perform_prune },
    [OPERATION_INSPECT] = { LANE_INSPECT, perform_inspect },
    [OPERATION_CHECK] = { LANE_CHECK, perform_check },
    [OPERATION_LOCATE_PAGES] = { LANE_INSPECT, perform_locate_pages },
    [OPERATION_MOVE_PAGES] = { LANE_PAGES, perform_move_pages },
    [OPERATION_STORE] = { LANE_STORE, perform_store },
};

static LaneKind lane_of(const Operation *op) {
    return op->wide ? LANE_BIND : kinds[op->kind].lane;
}

typedef struct LaneThread {
    Worker *worker;
    Lane lane;
    RivalCache rivals;
} LaneThread;

typedef struct QueuedOperation {
    Executor *executor;
    Operation *op;
    LIST_ENTRY(QueuedOperation) link;
} QueuedOperation;

struct Executor {
    char *root;
    int root_fd;
    GuardProcess *guard;
    LaneThread threads[N_LANES];
    LIST_HEAD(, QueuedOperation) queued;
    OperationHandler on_done;
    void *userdata;
};

int executor_new(sd_event *event, const char *root, OperationHandler on_done, void *userdata, Executor **ret) {
    _cleanup_(executor_freep) Executor *e = xcalloc(1, sizeof(*e));

    e->root = xstrdup(root);
    e->guard = guard_process_new(root);
    e->on_done = on_done;
    e->userdata = userdata;
    e->root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (e->root_fd < 0)
        return -errno;

    for (LaneKind kind = 0; kind < N_LANES; kind++) {
        int r = worker_new(event, lane_names[kind], &e->threads[kind].worker);

        if (r < 0)
            return r;
        e->threads[kind].lane =
            (Lane){ e->root, e->root_fd, e->guard, systemd_new(), affinities_new(), &e->threads[kind].rivals };
    }

    *ret = TAKE_PTR(e);
    return 0;
}

void executor_free(Executor *e) {
    QueuedOperation *item;

    if (!e)
        return;

    e->on_done = NULL;
    LIST_FOREACH(item, &e->queued, link)
        item->op->cancelled = true;
    ARRAY_FOREACH(thread, e->threads)
        if (thread->worker) {
            systemd_cancel(thread->lane.systemd);
            worker_free(thread->worker);
            systemd_free(thread->lane.systemd);
            affinities_free(thread->lane.bystanders);
        }

    guard_process_free(e->guard);
    closep(&e->root_fd);
    free(e->root);
    free(e);
}

static int queued_run(void *userdata) {
    const QueuedOperation *item = userdata;
    Operation *op = item->op;
    int r;

    /* Both become parts of paths, and may come from a damaged undo record. */
    if (op->target.cgroup && !cgroup_path_is_valid(op->target.cgroup))
        return error_set(&op->error, -EINVAL, "%s is not a valid path of a cgroup", op->target.cgroup);
    if (op->target.unit && !unit_section(op->target.unit))
        return error_set(&op->error, -EINVAL, "%s is no name of a unit that can have a cgroup", op->target.unit);

    r = kinds[op->kind].perform(&item->executor->threads[lane_of(op)].lane, op);

    /* Placed cgroups are checked in bursts, and nearly all checks find nothing. */
    return r == 0 && op->kind == OPERATION_CHECK && op->value && !op->obstacle ? JOB_NO_NEWS : r;
}

static void queued_finish(void *userdata, int result) {
    _cleanup_free_ QueuedOperation *item = userdata;
    Executor *e = item->executor;
    Operation *op = item->op;

    LIST_REMOVE(item, link);
    if (result < 0 && !op->error)
        (void) error_set(&op->error, result, "%m");
    op->result = result;
    op->done = true;
    if (e->on_done)
        e->on_done(e->userdata, op);
}

void executor_submit(Executor *e, Operation *op) {
    QueuedOperation *item = xcalloc(1, sizeof(*item));

    *item = (QueuedOperation){ .executor = e, .op = op };
    LIST_INSERT_HEAD(&e->queued, item, link);
    worker_submit(e->threads[lane_of(op)].worker, queued_run, queued_finish, item);
}
