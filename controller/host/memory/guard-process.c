/* Callers only change a table. One thread, the supervisor, makes the process match it, so nobody else ever waits on the
 * socket. The lock is never held across a system call that can block. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/log.h"
#include "host/memory/guard-child.h"
#include "host/memory/guard-process.h"
#include "host/memory/meminfo.h"

#define ADD_SEC 5      /* time enough to give up on one process and start another */
#define RETRY_MSEC 500 /* between attempts, while the process keeps failing */
#define NODES "sys/devices/system/node/"

typedef struct GuardedCgroup {
    uint64_t cgroup_id;
    char *cgroup;
    GuardBinding binding;
    uint64_t revision; /* counts the calls of guard_process_add() for this cgroup */
    bool due;          /* the process has yet to be handed this revision */
    uint64_t answered; /* the revision that `result` and `error` are about */
    int result;
    char *error;
} GuardedCgroup;

typedef VECTOR(GuardedCgroup) GuardedCgroups;

struct GuardProcess {
    int root_fd;
    int wake_fd, quit_fd; /* eventfds for the supervisor */

    /* Only the supervisor uses these. */
    GuardChild child;
    unsigned failures; /* of the process, since it last guarded all entries */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t answered;
    pthread_t supervisor;
    bool started, quitting;
    GuardedCgroups entries;
    VECTOR(uint64_t) removed_keys; /* that the process has yet to hear of */
    uint64_t last_key;             /* the latest GuardBinding.key that was given out */
};

static void entry_clear(GuardedCgroup *e) {
    free(e->cgroup);
    free(e->error);
}

static GuardedCgroup entry_copy(const GuardedCgroup *e) {
    return (GuardedCgroup){
        .cgroup_id = e->cgroup_id, .cgroup = xstrdup(e->cgroup), .binding = e->binding, .revision = e->revision
    };
}

static GuardedCgroup *find_by_key(const GuardProcess *g, uint64_t key) {
    VECTOR_FOREACH(e, g->entries)
        if (e->binding.key == key)
            return e;
    return NULL;
}

static GuardedCgroup *find_by_id(const GuardProcess *g, uint64_t cgroup_id) {
    VECTOR_FOREACH(e, g->entries)
        if (e->cgroup_id == cgroup_id)
            return e;
    return NULL;
}

/* -ENOENT also if another cgroup has taken the name. */
static int open_mems(const GuardProcess *g, const char *cgroup, uint64_t id) {
    _cleanup_free_ char *path = xasprintf(CGROUP_MOUNT "%s", cgroup);
    _cleanup_close_ int dir_fd = openat(g->root_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat st;
    int fd;

    if (dir_fd < 0 || fstat(dir_fd, &st) < 0)
        return -errno;
    if (st.st_ino != id)
        return -ENOENT;

    fd = openat(dir_fd, "cpuset.mems", O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    return fd < 0 ? -errno : fd;
}

static void note_unbound(GuardProcess *g, uint64_t key, const char *why) {
    _cleanup_free_ char *cgroup = NULL;
    GuardedCgroup *e;

    pthread_mutex_lock(&g->lock);
    e = find_by_key(g, key);
    if (e) {
        e->binding.unbound = true;
        cgroup = xstrdup(e->cgroup);
    }
    pthread_mutex_unlock(&g->lock);

    if (cgroup)
        log_info("The memory of %s is no longer bound: %s.", cgroup, why);
}

static bool widen_if_in_force(const GuardedCgroup *e, int mems_fd) {
    NodeMask held;
    int r;

    if (!guard_binding_in_force(&e->binding, mems_fd, &held))
        return false;

    r = guard_binding_widen(&e->binding, mems_fd);
    if (r < 0)
        (void) log_warning_errno(
            r, "The memory of %s cannot be unbound: %m. Write all nodes to its cpuset.mems by hand.", e->cgroup);
    return r >= 0;
}

static void unbind_all(GuardProcess *g, const char *why) {
    GuardedCgroups copies = { 0 };

    pthread_mutex_lock(&g->lock);
    VECTOR_FOREACH(e, g->entries)
        VECTOR_PUSH(copies, entry_copy(e));
    pthread_mutex_unlock(&g->lock);

    VECTOR_FOREACH(e, copies) {
        _cleanup_close_ int fd = open_mems(g, e->cgroup, e->cgroup_id);

        e->binding.unbound = fd >= 0 && widen_if_in_force(e, fd);
        e->result = MIN(fd, 0);
    }

    /* Logging can block, so it comes after all the writes. */
    VECTOR_FOREACH(e, copies) {
        if (e->binding.unbound)
            note_unbound(g, e->binding.key, why);
        else if (e->result < 0 && e->result != -ENOENT)
            (void) log_debug_errno(e->result, "Cannot open cpuset.mems of %s to unbind it: %m", e->cgroup);
        entry_clear(e);
    }
    free(copies.items);
}

/* Takes one message from the process. Returns 1 for the answer to GUARD_ADD, which is then in *ret_result, and 0 for
 * any other message. */
static int receive(GuardProcess *g, int *ret_result) {
    GuardReply reply;
    int r = guard_child_receive(&g->child, &reply);

    if (r < 0)
        return r;

    if (reply.kind == GUARD_UNBOUND)
        note_unbound(g, reply.key, GUARD_PROGRAM " saw its nodes fill up");
    else if (reply.kind == GUARD_UNLOCKED)
        (void) log_warning_errno(reply.result, GUARD_PROGRAM " cannot lock its memory, and may be slow when memory is "
                                                             "short: %m. Raise LimitMEMLOCK= of huddled.service.");
    *ret_result = reply.result;
    return reply.kind == GUARD_ADDED;
}

/* The nodes' files are opened again for each cgroup, so as to follow hotplug. The process takes a node for full if it
 * has no readable file for that node. */
static int send_nodes(const GuardProcess *g, const GuardBinding *b) {
    _cleanup_close_ int has_cpu_fd = openat(g->root_fd, NODES "has_cpu", O_RDONLY | O_CLOEXEC);
    _cleanup_(meminfo_clear) Meminfo meminfo = { 0 };
    _cleanup_bitmap_ hwloc_bitmap_t nodes = bitmap_new();
    HostMemory memory = { 0 };
    NodeMask has_cpu;
    int r;

    if (node_mask_read(has_cpu_fd, &has_cpu) < 0)
        return 0;
    for (unsigned node = 0; node < GUARD_NODE_LIMIT; node++)
        if (((b->bound.words[node / 64] | b->previous.words[node / 64]) & has_cpu.words[node / 64]) >> node % 64 & 1)
            hwloc_bitmap_set(nodes, node);

    r = meminfo_read(&meminfo, g->root_fd, nodes, &memory);
    if (r < 0)
        (void) log_debug_errno(r, "The nodes of a bound cgroup cannot be read, so they count as full: %m");
    free(memory.items);

    r = guard_child_send(&g->child, (GuardRequest){ .kind = GUARD_HAS_CPU }, has_cpu_fd);
    VECTOR_FOREACH(file, meminfo.files) {
        GuardRequest request = { .kind = GUARD_NODE,
                                 .node = file->node,
                                 .huge_bytes = file->huge_bytes,
                                 .reserved_bytes = file->reserved_bytes };

        if (r >= 0)
            r = guard_child_send(&g->child, request, file->fd);
    }
    return r;
}

/* Sends an entry to the process. Fails only if the process does; whether the entry was accepted is left in its `result`
 * and `error`. */
static int hand_over(GuardProcess *g, GuardedCgroup *e) {
    _cleanup_close_ int fd = open_mems(g, e->cgroup, e->cgroup_id);
    int r;

    if (fd < 0) {
        e->result = error_set(&e->error, fd, "cpuset.mems of %s cannot be opened for " GUARD_PROGRAM ": %m", e->cgroup);
        log_debug("Not guarding a cgroup: %s.", e->error);
        return 0;
    }

    r = send_nodes(g, &e->binding);
    if (r >= 0)
        r = guard_child_send(&g->child, (GuardRequest){ .kind = GUARD_ADD, .binding = e->binding }, fd);
    while (r == 0)
        r = receive(g, &e->result);
    if (r < 0)
        return r;

    if (e->result == -ENOMEM)
        e->error = xstrdup("its nodes are short of free memory, or have been since it was bound");
    else if (e->result < 0) {
        (void) error_set(&e->error, e->result,
                         GUARD_PROGRAM
                         " cannot watch another cgroup (%m); raise LimitNOFILE= and LimitMEMLOCK= of huddled.service");
        if (widen_if_in_force(e, fd))
            note_unbound(g, e->binding.key, e->error);
    }
    return 0;
}

/* Under the lock. */
static void answer(GuardProcess *g, GuardedCgroup *e, uint64_t revision, int result, const char *error) {
    e->answered = revision;
    e->result = result;
    string_replace(&e->error, xstrdup(error));
    pthread_cond_broadcast(&g->answered);
}

/* Sends the next change to the process and returns 1, or returns 0 if there is none. Removals go first, since a removed
 * cgroup may have been added again. */
static int send_change(GuardProcess *g, char **ret_error) {
    _cleanup_(entry_clear) GuardedCgroup copy = { 0 };
    uint64_t removed_key = 0;
    GuardedCgroup *e;
    int r;

    pthread_mutex_lock(&g->lock);
    if (g->removed_keys.n > 0)
        removed_key = g->removed_keys.items[--g->removed_keys.n];
    for (size_t i = g->entries.n; removed_key == 0 && !copy.cgroup && i-- > 0;)
        if (g->entries.items[i].due)
            copy = entry_copy(&g->entries.items[i]);
    pthread_mutex_unlock(&g->lock);

    if (removed_key > 0) {
        r = g->child.pid > 0
                ? guard_child_send(&g->child, (GuardRequest){ .kind = GUARD_REMOVE, .binding.key = removed_key }, -1)
                : 0;
        return r < 0 ? r : 1;
    }
    if (!copy.cgroup)
        return 0;

    r = g->child.pid > 0 ? 0 : guard_child_start(&g->child, ret_error);
    if (r >= 0)
        r = hand_over(g, &copy);
    if (r < 0)
        return r;

    pthread_mutex_lock(&g->lock);
    e = find_by_key(g, copy.binding.key);
    if (e) {
        e->due = e->revision != copy.revision;
        answer(g, e, copy.revision, copy.result, copy.error);
    }
    pthread_mutex_unlock(&g->lock);
    return 1;
}

/* Waits for a change of the table or a message, and takes the message. */
static int wait_for_event(GuardProcess *g, int timeout_msec) {
    struct pollfd fds[] = { { .fd = g->child.fd, .events = POLLIN },
                            { .fd = g->wake_fd, .events = POLLIN },
                            { .fd = g->quit_fd, .events = POLLIN } };
    eventfd_t count;
    int result;

    (void) poll(fds, ELEMENTSOF(fds), timeout_msec);
    (void) eventfd_read(g->wake_fd, &count);
    return fds[0].revents ? receive(g, &result) : 0;
}

/* After one failure the next process is started at once. After two in a row, every cgroup is unbound. That is repeated
 * at each attempt, because a caller may write cpuset.mems after an answer from a process that has died since. */
static void recover(GuardProcess *g, const char *error) {
    bool given_up = ++g->failures >= 2;

    guard_child_kill(&g->child);
    if (given_up)
        unbind_all(g, GUARD_PROGRAM " cannot be kept running");

    pthread_mutex_lock(&g->lock);
    VECTOR_FOREACH(e, g->entries) {
        e->due = true;
        if (given_up)
            answer(g, e, e->revision, -ECHILD, error);
    }
    pthread_mutex_unlock(&g->lock);

    if (g->failures == 1)
        log_warning("Starting a new memory guard: %s.", error);
    else if (g->failures == 2)
        log_error("The memory guard keeps failing, so no memory is bound until it works again: %s.", error);
    if (given_up)
        (void) wait_for_event(g, RETRY_MSEC);
}

static bool is_quitting(GuardProcess *g) {
    bool quitting;

    pthread_mutex_lock(&g->lock);
    quitting = g->quitting;
    pthread_mutex_unlock(&g->lock);
    return quitting;
}

static void *supervise(void *userdata) {
    GuardProcess *g = userdata;

    while (!is_quitting(g)) {
        _cleanup_free_ char *error = NULL;
        int r = send_change(g, &error);

        if (r == 0) {
            if (g->child.pid > 0)
                g->failures = 0;
            r = wait_for_event(g, -1);
        }
        if (r >= 0 || is_quitting(g))
            continue;

        if (!error)
            error = xasprintf(GUARD_PROGRAM " (process %d) %s", g->child.pid,
                              r == -ETIMEDOUT ? "does not answer" : "has ended");
        recover(g, error);
    }
    return NULL;
}

/* Under the lock. The thread blocks all signals, which belong to the event loop. */
static int start_supervisor(GuardProcess *g) {
    sigset_t all, before;
    int r;

    if (g->started)
        return 0;
    if (g->wake_fd < 0)
        g->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (g->quit_fd < 0)
        g->quit_fd = g->child.quit_fd = eventfd(0, EFD_CLOEXEC);
    if (g->wake_fd < 0 || g->quit_fd < 0)
        return -errno;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    r = pthread_create(&g->supervisor, NULL, supervise, g);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    g->started = r == 0;
    return -r;
}

GuardProcess *guard_process_new(const char *root) {
    GuardProcess *g = xcalloc(1, sizeof(*g));
    pthread_condattr_t attributes;

    /* If this fails, no cgroup can be opened, and so guard_process_add() refuses all. */
    g->root_fd = open(root && *root ? root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    g->wake_fd = g->quit_fd = g->child.fd = -1;
    pthread_mutex_init(&g->lock, NULL);
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&g->answered, &attributes);
    pthread_condattr_destroy(&attributes);
    return g;
}

void guard_process_free(GuardProcess *g) {
    if (!g)
        return;

    if (g->started) {
        pthread_mutex_lock(&g->lock);
        g->quitting = true;
        pthread_mutex_unlock(&g->lock);
        (void) eventfd_write(g->quit_fd, 1);
        pthread_join(g->supervisor, NULL);
    }

    /* The process may be stopped, or may not have heard of the last removals, so the unbinding is not left to it. */
    unbind_all(g, "huddled is stopping");
    guard_child_kill(&g->child);

    VECTOR_FOREACH(e, g->entries)
        entry_clear(e);
    free(g->entries.items);
    free(g->removed_keys.items);
    closep(&g->root_fd);
    closep(&g->wake_fd);
    closep(&g->quit_fd);
    pthread_cond_destroy(&g->answered);
    pthread_mutex_destroy(&g->lock);
    free(g);
}

static int make_binding(const GuardProcess *g, hwloc_const_bitmap_t bound, hwloc_const_bitmap_t wide,
                        GuardBinding *ret) {
    _cleanup_free_ char *text = NULL;

    /* Before Linux 7, a cgroup that has tasks cannot be given the empty set. */
    if (wide && !hwloc_bitmap_iszero(wide))
        text = bitmap_format(wide);
    else if (read_attribute_at(g->root_fd, NODES "possible", &text) < 0)
        return -ENODATA;

    if ((unsigned) hwloc_bitmap_last(bound) >= GUARD_NODE_LIMIT ||
        (size_t) snprintf(ret->wide, sizeof(ret->wide), "%s\n", text) >= sizeof(ret->wide))
        return -ERANGE;
    BITMAP_FOREACH(node, bound)
        node_mask_set(&ret->bound, node);
    return 0;
}

/* Under the lock. `held` is what cpuset.mems holds at present. */
static GuardedCgroup *put_entry(GuardProcess *g, const Target *target, GuardBinding binding, const NodeMask *held) {
    GuardedCgroup *e = find_by_id(g, target->id);

    if (!e)
        e = VECTOR_PUSH(g->entries, (GuardedCgroup){ .cgroup_id = target->id,
                                                     .cgroup = xstrdup(target->cgroup),
                                                     .binding.key = ++g->last_key });

    binding.key = e->binding.key;
    binding.unbound = e->binding.unbound;
    if (node_mask_equal(held, &e->binding.bound) || node_mask_equal(held, &e->binding.previous))
        binding.previous = *held;
    e->binding = binding;
    e->revision++;
    e->due = true;
    (void) eventfd_write(g->wake_fd, 1);
    return e;
}

/* Under the lock. */
static void remove_entry(GuardProcess *g, GuardedCgroup *e) {
    VECTOR_PUSH(g->removed_keys, e->binding.key);
    entry_clear(e);
    *e = g->entries.items[--g->entries.n];
    (void) eventfd_write(g->wake_fd, 1);
    pthread_cond_broadcast(&g->answered);
}

/* Under the lock. Waiting releases the lock, so the entry may move or be removed meanwhile. */
static int await_answer(GuardProcess *g, GuardedCgroup *e, char **ret_error) {
    uint64_t key = e->binding.key, revision = e->revision;
    struct timespec deadline;
    int r = 0;

    (void) clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += ADD_SEC;
    while (e && e->answered < revision && r == 0) {
        r = pthread_cond_timedwait(&g->answered, &g->lock, &deadline);
        e = find_by_key(g, key);
    }
    if (!e)
        return error_set(ret_error, -ECANCELED, "it was released before the memory guard had answered");

    if (e->answered < revision)
        r = error_set(ret_error, -ETIMEDOUT, GUARD_PROGRAM " does not answer");
    else
        r = e->result < 0 ? error_set(ret_error, e->result, "%s", e->error) : 0;

    /* The caller will not bind now, so a new entry is not needed. An older entry still guards an earlier binding. */
    if (r < 0 && e->revision == 1)
        remove_entry(g, e);
    return r;
}

int guard_process_add(GuardProcess *g, const Target *target, hwloc_const_bitmap_t bound, hwloc_const_bitmap_t wide,
                      char **ret_error) {
    _cleanup_close_ int fd = open_mems(g, target->cgroup, target->id);
    GuardBinding binding = { 0 };
    NodeMask held;
    int r;

    if (fd < 0)
        return error_set(ret_error, fd, "cpuset.mems of %s cannot be opened for " GUARD_PROGRAM ": %m", target->cgroup);
    (void) node_mask_read(fd, &held);

    r = make_binding(g, bound, wide, &binding);
    if (r < 0)
        return error_set(ret_error, r, "its list of nodes is unknown, or too long for " GUARD_PROGRAM ": %m");

    pthread_mutex_lock(&g->lock);
    r = start_supervisor(g);
    if (r < 0)
        r = error_set(ret_error, r == -ENOMEM ? -EAGAIN : r,
                      "the thread that runs " GUARD_PROGRAM " cannot be started: %m");
    else
        r = await_answer(g, put_entry(g, target, binding, &held), ret_error);
    pthread_mutex_unlock(&g->lock);
    return r;
}

void guard_process_remove(GuardProcess *g, uint64_t cgroup_id) {
    GuardedCgroup *e;

    pthread_mutex_lock(&g->lock);
    e = find_by_id(g, cgroup_id);
    if (e)
        remove_entry(g, e);
    pthread_mutex_unlock(&g->lock);
}
