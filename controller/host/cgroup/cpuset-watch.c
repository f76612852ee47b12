#include <fcntl.h>
#include <limits.h>
#include <sys/inotify.h>
#include <sys/queue.h>

#include "base/cgroup-path.h"
#include "base/fileio.h"
#include "base/log.h"
#include "base/text.h"
#include "host/cgroup/cpuset-watch.h"

/* Leaves take turns at being polled. A round polls about POLLS_PER_ROUND of them, or more if a leaf would otherwise
 * wait longer than MAX_ROUNDS. */
#define POLLS_PER_ROUND 50U
#define MAX_ROUNDS 20U

#define EVENTS_PER_READ 256U

/* The files are watched rather than their directory, which also reports every change of memory.events and the like. */
static const char *const written_files[] = { "cpuset.cpus", "cpuset.mems" };
static const char *const effective_files[] = { "cpuset.cpus.effective", "cpuset.mems.effective" };

struct CpusetWatch {
    CpusetWatches *all;
    Leaf *leaf;
    size_t serial;                        /* decides in which rounds the leaf is polled */
    int ids[ELEMENTSOF(written_files)];   /* inotify's watch descriptors, or negative errnos */
    int fds[ELEMENTSOF(effective_files)]; /* -1 unless the file is kept open */
    uint64_t hash;                        /* of what the last poll read; 0 before the first */
    LIST_ENTRY(CpusetWatch) link;
};

struct CpusetWatches {
    sd_event *event;
    const char *root;
    int cgroup_fd;
    size_t file_budget;
    void (*changed)(void *userdata);
    void *userdata;

    int inotify_fd; /* opened for the first watch */
    sd_event_source *source;
    LIST_HEAD(, CpusetWatch) watches;
    size_t n_watches, n_made, n_open_files; /* at present; ever made; at present */
    size_t round, rounds_per_poll;
};

CpusetWatches *cpuset_watches_new(sd_event *event, const char *root, int cgroup_fd, size_t file_budget,
                                  void (*changed)(void *userdata), void *userdata) {
    CpusetWatches *all = xcalloc(1, sizeof(*all));

    *all = (CpusetWatches){ event,   root,     cgroup_fd,        file_budget,
                            changed, userdata, .inotify_fd = -1, .rounds_per_poll = 1 };
    return all;
}

void cpuset_watches_free(CpusetWatches *all) {
    if (!all)
        return;

    assert(all->n_watches == 0);
    sd_event_source_disable_unref(all->source);
    closep(&all->inotify_fd);
    free(all);
}

void cpuset_watches_next_round(CpusetWatches *all, size_t n_members) {
    size_t rounds = howmany(MAX(n_members, all->n_watches), POLLS_PER_ROUND);

    all->round++;
    all->rounds_per_poll = CLAMP(rounds, 1, MAX_ROUNDS);
}

bool cpuset_watches_invalidate(CpusetWatches *all) {
    for (CpusetWatch *w = LIST_FIRST(&all->watches); w; w = LIST_NEXT(w, link))
        w->leaf->revision++;
    return all->n_watches > 0;
}

static int compare_ids(const void *a, const void *b) {
    return *(const int *) a - *(const int *) b;
}

static bool invalidate_written(CpusetWatches *all, int *ids, size_t n) {
    bool invalidated = false;

    qsort(ids, n, sizeof(*ids), compare_ids);
    for (CpusetWatch *w = LIST_FIRST(&all->watches); w; w = LIST_NEXT(w, link))
        ARRAY_FOREACH(id, w->ids)
            if (bsearch(id, ids, n, sizeof(*ids), compare_ids)) {
                w->leaf->revision++;
                invalidated = true;
            }
    return invalidated;
}

static int on_inotify(_unused_ sd_event_source *source, int fd, _unused_ uint32_t revents, void *userdata) {
    /* The event of a watched file carries no name, so all events have the same size. */
    char buffer[EVENTS_PER_READ * sizeof(struct inotify_event)];
    ssize_t size = read(fd, buffer, sizeof(buffer));
    CpusetWatches *all = userdata;
    struct inotify_event event;
    int ids[EVENTS_PER_READ];
    bool overflowed = false;
    size_t n = 0;

    for (ssize_t at = 0; at < size; at += (ssize_t) sizeof(event)) {
        memcpy(&event, buffer + at, sizeof(event));
        overflowed |= (event.mask & IN_Q_OVERFLOW) != 0;
        ids[n++] = event.wd;
    }
    if (overflowed ? cpuset_watches_invalidate(all) : invalidate_written(all, ids, n))
        all->changed(all->userdata);
    return 0;
}

static int open_inotify(CpusetWatches *all) {
    _cleanup_close_ int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    int r;

    if (fd < 0)
        return -errno;

    r = sd_event_add_io(all->event, &all->source, fd, EPOLLIN, on_inotify, all);
    if (r < 0)
        return r;

    all->inotify_fd = TAKE_FD(fd);
    return 0;
}

/* Returns a watch descriptor or a negative errno. A file that is already watched keeps its descriptor. */
static int add_watch(const CpusetWatch *w, const char *file) {
    char path[PATH_MAX];
    int r = w->all->inotify_fd < 0 ? open_inotify(w->all) : 0;

    if (r < 0)
        return r;
    if (snprintf(path, sizeof(path), "%s/" CGROUP_MOUNT "%s/%s", w->all->root, w->leaf->target.cgroup, file) >=
        (int) sizeof(path))
        return -ENAMETOOLONG;

    r = inotify_add_watch(w->all->inotify_fd, path, IN_MODIFY);
    return r < 0 ? -errno : r;
}

/* Returns whether the watch is a new one, in which case a write may have been missed. */
static bool renew_watch(CpusetWatch *w, size_t i) {
    int before = w->ids[i], id = add_watch(w, written_files[i]);

    if (id == before)
        return false;

    if (before >= 0)
        (void) inotify_rm_watch(w->all->inotify_fd, before);
    if (id < 0 && id != -ENOENT)
        log_debug("Cannot watch %s of %s, so it is polled: %s", written_files[i], w->leaf->target.cgroup,
                  strerror(-id));
    w->ids[i] = id;
    return id >= 0;
}

CpusetWatch *cpuset_watch_new(CpusetWatches *all, Leaf *leaf) {
    CpusetWatch *w = xcalloc(1, sizeof(*w));

    *w = (CpusetWatch){ all, leaf, all->n_made++, .ids = { -ENOENT, -ENOENT }, .fds = { -1, -1 } };
    LIST_INSERT_HEAD(&all->watches, w, link);
    all->n_watches++;
    return w;
}

static void close_file(CpusetWatches *all, int *fd) {
    all->n_open_files -= *fd >= 0;
    closep(fd);
}

void cpuset_watch_free(CpusetWatch *w) {
    if (!w)
        return;

    ARRAY_FOREACH(id, w->ids)
        if (*id >= 0)
            (void) inotify_rm_watch(w->all->inotify_fd, *id);
    ARRAY_FOREACH(fd, w->fds)
        close_file(w->all, fd);
    LIST_REMOVE(w, link);
    w->all->n_watches--;
    free(w);
}

void cpuset_watch_move(CpusetWatch *w, Leaf *leaf) {
    w->leaf = leaf;
}

/* Adds the file's text to `hash`. With `kept_fd`, the file stays open if the budget allows. That is safe because
 * reading fails once cgroupfs has removed the file. */
static uint64_t hash_file(const CpusetWatch *w, const char *file, int *kept_fd, uint64_t hash) {
    int own_fd = -1, *fd = kept_fd ? kept_fd : &own_fd, r;
    CpusetWatches *all = w->all;
    char path[PATH_MAX];
    Attribute t;

    if (*fd < 0 &&
        snprintf(path, sizeof(path), "%s/%s", cgroup_relative(w->leaf->target.cgroup), file) < (int) sizeof(path)) {
        *fd = openat(all->cgroup_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        all->n_open_files += *fd >= 0;
    }

    r = read_short(*fd, &t);
    if (r < 0 || !kept_fd || all->n_open_files > all->file_budget)
        close_file(all, fd);
    return hash_text(hash, r < 0 ? "absent" : t.text);
}

void cpuset_watch_poll(CpusetWatch *w, bool urgent) {
    uint64_t hash = HASH_SEED;
    bool renewed = false;

    if (w->hash != 0 && !urgent && (w->all->round + w->serial) % w->all->rounds_per_poll != 0)
        return;

    for (size_t i = 0; i < ELEMENTSOF(written_files); i++) {
        if (w->ids[i] < 0)
            renewed |= renew_watch(w, i);
        if (w->ids[i] < 0 && w->ids[i] != -ENOENT)
            hash = hash_file(w, written_files[i], NULL, hash);
    }
    for (size_t i = 0; i < ELEMENTSOF(effective_files); i++)
        hash = hash_file(w, effective_files[i], &w->fds[i], hash);
    if (hash == w->hash && !renewed)
        return;

    /* Switching the controller off and on replaces the files, and cgroupfs sends no inotify event for that. */
    for (size_t i = 0; w->hash != 0 && i < ELEMENTSOF(written_files); i++)
        (void) renew_watch(w, i);
    w->hash = hash;
    w->leaf->revision++;
}
