#include <pthread.h>
#include <sys/inotify.h>

#include "base/fileio.h"
#include "base/log.h"
#include "host/cgroup/rewrites.h"

#define FIRST_SWEEP 16U

typedef struct Rewrite {
    Target target;
    Resource resource;
    int watch;
    bool seen;
} Rewrite;

static struct {
    pthread_mutex_t lock;
    int inotify_fd;
    VECTOR(Rewrite) files;
    size_t sweep_at; /* the number of files at which those of removed cgroups are dropped */
} all = { PTHREAD_MUTEX_INITIALIZER, -1, .sweep_at = FIRST_SWEEP };

static Rewrite *find(const Target *target, Resource resource) {
    VECTOR_FOREACH(file, all.files)
        if (file->target.id == target->id && file->resource == resource && streq(file->target.cgroup, target->cgroup))
            return file;
    return NULL;
}

static void drop(Rewrite *file) {
    (void) inotify_rm_watch(all.inotify_fd, file->watch);
    target_clear(&file->target);
    *file = all.files.items[--all.files.n];
}

/* The event of a watched file carries no name. */
static void take_events(void) {
    struct inotify_event event;

    while (read(all.inotify_fd, &event, sizeof(event)) == sizeof(event))
        VECTOR_FOREACH(file, all.files)
            file->seen |= file->watch == event.wd && (event.mask & IN_MODIFY);
}

/* cgroupfs sends no event when a cgroup is removed. */
static void sweep(int root_fd) {
    for (size_t i = all.files.n; i-- > 0;)
        if (!cpuset_is_alive(root_fd, &all.files.items[i].target))
            drop(&all.files.items[i]);
    all.sweep_at = MAX(2 * all.files.n, FIRST_SWEEP);
}

void rewrites_forget(const Target *target, Resource resource) {
    Rewrite *file;

    pthread_mutex_lock(&all.lock);
    file = find(target, resource);
    if (file)
        drop(file);
    pthread_mutex_unlock(&all.lock);
}

void rewrites_watch(const char *root, int root_fd, const Target *target, Resource resource) {
    _cleanup_free_ char *directory = cpuset_path(target->cgroup, "");
    _cleanup_free_ char *path = xasprintf("%s/%scpuset.%s", root, directory, resource_names[resource]);
    int watch;

    pthread_mutex_lock(&all.lock);
    if (all.files.n >= all.sweep_at)
        sweep(root_fd);
    if (all.inotify_fd < 0)
        all.inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    watch = all.inotify_fd < 0 ? -1 : inotify_add_watch(all.inotify_fd, path, IN_MODIFY | IN_ONESHOT);
    if (watch < 0)
        (void) log_debug_errno(-errno, "Cannot watch %s for other writers, ignoring: %m", path);
    else
        target_copy(&VECTOR_PUSH(all.files, (Rewrite){ .resource = resource, .watch = watch })->target, target);
    pthread_mutex_unlock(&all.lock);
}

bool rewrites_seen(const Target *target, Resource resource) {
    const Rewrite *file;
    bool seen;

    pthread_mutex_lock(&all.lock);
    file = find(target, resource);
    if (file)
        take_events();
    seen = file && file->seen;
    pthread_mutex_unlock(&all.lock);
    return seen;
}
