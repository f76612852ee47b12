#include "engine/group-task.h"
#include "base/log.h"
#include "policies/memory.h"

/* Pages stray while a group is not bound. The period for locating them doubles after each move that leaves many behind.
 */
#define LOCATE_PERIOD_USEC (5 * USEC_PER_MINUTE)
#define LOCATE_MOST_DOUBLINGS 4U

/* The pages of units that join a slice in quick succession are located together. */
#define LOCATE_PAUSE_USEC (2 * USEC_PER_SEC)

static Operation *add(Group *g, OperationKind kind, const Target *target) {
    return *VECTOR_PUSH(g->task.ops, operation_new(kind, target));
}

/* Each member is read, and then its active leaves are inspected. */
static void plan_inspection(Group *g) {
    VECTOR_FOREACH(m, g->members) {
        (void) add(g, OPERATION_READ, &(*m)->target);
        VECTOR_FOREACH(leaf, (*m)->leaves)
            if (leaf->state == LEAF_ACTIVE)
                (void) add(g, OPERATION_INSPECT, &leaf->target);
    }
}

static void plan(Group *g, const Snapshot *snapshot, TaskKind kind) {
    g->task = (GroupTask){ .kind = kind, .ops = g->task.ops };
    if (kind == TASK_INSPECT) {
        plan_inspection(g);
        return;
    }

    VECTOR_FOREACH(p, g->placements) {
        if (!placement_confinement(*p, RESOURCE_CPUS))
            continue;
        if (kind != TASK_MOVE_PAGES)
            (void) add(g, OPERATION_LOCATE_PAGES, &(*p)->target);
        else if ((*p)->located)
            add(g, OPERATION_MOVE_PAGES, &(*p)->target)->value =
                memory_target(&g->inspection, &snapshot->topology->domains.items[g->history.decision.domain]);
    }
}

/* Submits what may start. Returns whether the task is over. */
static bool run(Group *g, Host *host) {
    GroupTask *task = &g->task;
    uint64_t left_bytes = g->settings.memory_move_max_bytes;
    bool done = true;

    for (size_t i = 0; i < task->ops.n; i++) {
        Operation *op = task->ops.items[i];

        if (task->obsolete)
            op->cancelled = true;
        if (i == task->n_submitted) {
            if (task->obsolete || (!done && task->kind == TASK_MOVE_PAGES))
                break;
            op->max_bytes = left_bytes;
            task->n_submitted++;
            host->calls->submit(host, op);
        }
        done &= op->done;
        left_bytes -= op->done ? MIN(op->moved_bytes, left_bytes) : 0;
    }
    return done;
}

static int compare_id(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *) a, y = *(const uint64_t *) b;

    return (x > y) - (x < y);
}

/* Makes the group's footprint the sum of what the task's operations found, and notes which leaves that covers. */
static void take_footprint(Group *g, uint64_t now_usec) {
    Footprint *total = &g->inspection.footprint;
    VECTOR(uint64_t) ids = { 0 };

    total->nodes.n = 0;
    VECTOR_FOREACH(item, g->task.ops) {
        const Operation *op = *item;

        if (op->kind == OPERATION_READ || op->obstacle || op->result < 0)
            continue;
        VECTOR_PUSH(ids, op->target.id);
        total->huge_pages |= op->footprint.huge_pages;
        VECTOR_FOREACH(share, op->footprint.nodes) {
            NodeShare *sum = footprint_share(total, share->node);

            sum->mapped_bytes += share->mapped_bytes;
            sum->fixed_bytes += share->fixed_bytes;
        }
    }

    VECTOR_SORT(ids, compare_id);
    VECTOR_FOREACH(p, g->placements)
        (*p)->located = ids.n > 0 && bsearch(&(*p)->target.id, ids.items, ids.n, sizeof(*ids.items), compare_id);
    free(ids.items);
    g->inspection.located_usec = now_usec;
}

/* Fills op->obstacle for a failure, and for a leaf that is allowed less than its member. */
static void complete_obstacle(Operation *op, const Operation *member) {
    if (op->result < 0) {
        string_replace(&op->obstacle, xasprintf("it cannot be inspected: %s", operation_error(op)));
        return;
    }

    for (Resource r = 0; r < N_RESOURCES && !op->obstacle && op->alive && member->result >= 0; r++)
        if (!hwloc_bitmap_isincluded(member->cpusets[r].effective, op->cpusets[r].effective)) {
            _cleanup_free_ char *list = bitmap_format(op->cpusets[r].effective);

            op->obstacle = xasprintf("it has a cpuset of its own (%s %s), which a move would override; widen its %s=, "
                                     "or opt it in by itself",
                                     resource_nouns[r], list, resource_properties[r]);
        }
}

/* Takes the operations of one member: its reading, and then those of its leaves. A member stands in the way of its
 * group only if all its leaves do. */
static void take_member(Group *g, Operation *const *ops, size_t n) {
    const Operation *member = ops[0], *first = member->result < 0 ? member : NULL;
    size_t n_obstacles = 0;

    for (size_t i = 0; i < n; i++) {
        complete_obstacle(ops[i], member);
        n_obstacles += i > 0 && ops[i]->obstacle;
    }
    if (!first && n > 1 && n_obstacles == n - 1)
        first = ops[1];
    if (first && !g->obstacle)
        g->obstacle = g->members.n == 1 && first->target.id == member->target.id
                          ? xstrdup(first->obstacle)
                          : xasprintf("%s: %s", target_name(&first->target), first->obstacle);

    if (member->result >= 0 && member->alive) {
        hwloc_bitmap_and(g->inspection.allowed_cpus, g->inspection.allowed_cpus,
                         member->cpusets[RESOURCE_CPUS].effective);
        hwloc_bitmap_and(g->inspection.allowed_mems, g->inspection.allowed_mems,
                         member->cpusets[RESOURCE_MEMS].effective);
    }
}

static void take_inspection(Group *g, const Topology *t, uint64_t now_usec) {
    Operation *const *ops = g->task.ops.items;

    inspection_clear(&g->inspection);
    string_replace(&g->obstacle, NULL);
    g->inspection = (Inspection){ now_usec, bitmap_dup(t->cpus), .allowed_mems = bitmap_dup(t->mems) };

    for (size_t first = 0, end = 1; end <= g->task.ops.n; end++)
        if (end == g->task.ops.n || ops[end]->kind == OPERATION_READ) {
            take_member(g, ops + first, end - first);
            first = end;
        }
    take_footprint(g, now_usec);
}

static void take_location(Group *g, const Snapshot *snapshot, uint64_t now_usec) {
    GroupContext context = context_of(snapshot, &g->seen, &g->history);
    bool few;

    take_footprint(g, now_usec);
    few = memory_has_few_strays(&context);
    VECTOR_FOREACH(p, g->placements)
        (*p)->bindable = (*p)->located && (few || placement_confinement(*p, RESOURCE_MEMS));

    g->pages_moved = g->task.kind == TASK_LOCATE_MOVED;
    g->pages_strayed = !g->pages_moved && !few;
    if (g->pages_moved)
        g->incomplete_moves = few ? 0 : g->incomplete_moves + 1;
}

/* Returns the task that must follow. */
static TaskKind conclude(Group *g, const Snapshot *snapshot, uint64_t now_usec) {
    if (g->task.obsolete)
        return TASK_NONE;

    if (g->task.kind == TASK_MOVE_PAGES) {
        VECTOR_FOREACH(op, g->task.ops)
            if ((*op)->result < 0)
                log_warning("%s: not all pages could be moved: %s.", g->name, operation_error(*op));
        return TASK_LOCATE_MOVED;
    }

    if (g->task.kind != TASK_INSPECT)
        take_location(g, snapshot, now_usec);
    else if (!decision_has_domain(&g->history.decision)) /* or the inspection may have seen our own cpuset */
        take_inspection(g, snapshot->topology, now_usec);
    return TASK_NONE;
}

static bool is_free(const Group *g) {
    VECTOR_FOREACH(p, g->placements)
        if (!undo_record_is_empty(&(*p)->record))
            return false;
    return true;
}

static bool is_moving(const Group *g) {
    return g->cpus && g->history.decision.memory == MEMORY_MOVE;
}

static bool should_locate_strays(const Group *g, uint64_t now_usec) {
    const Decision *d = &g->history.decision;

    if (d->state != STATE_PLACED || !g->cpus || d->memory == MEMORY_MOVE ||
        now_usec < g->inspection.located_usec + LOCATE_PAUSE_USEC)
        return false;
    if (g->inspection_asked || g->settings.memory_placement == MEMORY_NONE)
        return g->inspection_asked;

    /* A unit has joined, and none of its pages may move or be bound before they have been counted. A leaf whose pages
     * cannot be counted waits for the next period. */
    VECTOR_FOREACH(p, g->placements)
        if (!(*p)->located && placement_confinement(*p, RESOURCE_CPUS) &&
            (*p)->confined_usec >= g->inspection.located_usec)
            return true;
    return d->memory != MEMORY_BOUND &&
           now_usec >=
               g->inspection.located_usec + (LOCATE_PERIOD_USEC << MIN(g->incomplete_moves, LOCATE_MOST_DOUBLINGS));
}

static TaskKind choose(Group *g, uint64_t now_usec) {
    if (is_moving(g) && !g->pages_moved)
        return TASK_MOVE_PAGES;
    if (g->inspection_asked && g->history.decision.inspect && is_free(g)) {
        g->inspection_asked = false;
        return TASK_INSPECT;
    }
    if (!should_locate_strays(g, now_usec))
        return TASK_NONE;
    g->inspection_asked = false;
    return TASK_LOCATE_STRAYS;
}

void group_task_advance(Group *g, Host *host, const Snapshot *snapshot, uint64_t now_usec) {
    GroupTask *task = &g->task;

    if (is_moving(g))
        g->pages_strayed = false;
    else
        g->pages_moved = false;
    if (task->kind == TASK_LOCATE_STRAYS ? !g->cpus || is_moving(g) : task->kind != TASK_INSPECT && !is_moving(g))
        task->obsolete = true;

    /* A host may finish operations on the spot. */
    for (;;) {
        TaskKind next = TASK_NONE;

        if (task->kind != TASK_NONE) {
            if (!run(g, host))
                return;
            next = conclude(g, snapshot, now_usec);
            VECTOR_FOREACH(op, task->ops)
                operation_free(*op);
            task->ops.n = 0;
            task->kind = TASK_NONE;
        }
        if (next == TASK_NONE)
            next = choose(g, now_usec);
        if (next == TASK_NONE)
            return;
        plan(g, snapshot, next);
    }
}
