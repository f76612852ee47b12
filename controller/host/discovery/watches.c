#include <sys/inotify.h>

#include "base/fileio.h"
#include "host/discovery/watches.h"

/* IN_ATTRIB shows a directory being handed to a user. */
#define EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_ONLYDIR)

void watches_clear(Watches *w) {
    closep(&w->fd);
    free(w->ids.items);
    free(w->old_ids.items);
    *w = WATCHES_INIT;
}

void watches_open(Watches *w) {
    if (w->fd < 0)
        w->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    w->error = w->fd < 0 ? -errno : 0;
}

void watches_begin(Watches *w) {
    free(w->old_ids.items);
    w->old_ids = w->ids;
    w->ids = (WatchIds){ 0 };
}

void watches_add(Watches *w, const char *path) {
    int id;

    if (w->fd < 0)
        return;

    id = inotify_add_watch(w->fd, path, EVENTS);
    if (id >= 0)
        VECTOR_PUSH(w->ids, id);
    else if (errno != ENOENT)
        w->error = -errno;
}

static int compare_ids(const void *a, const void *b) {
    return *(const int *) a - *(const int *) b;
}

/* Unlike other file systems, cgroupfs may keep the watch on a directory that has been removed. */
void watches_end(Watches *w) {
    VECTOR_SORT(w->ids, compare_ids);
    VECTOR_FOREACH(id, w->old_ids)
        if (w->ids.n == 0 || !bsearch(id, w->ids.items, w->ids.n, sizeof(*id), compare_ids))
            (void) inotify_rm_watch(w->fd, *id);
}

bool watches_fired(Watches *w) {
    char buffer[16 * KIB];
    bool fired = false;

    for (ssize_t n; w->fd >= 0 && (n = read(w->fd, buffer, sizeof(buffer))) > 0;) {
        struct inotify_event event;

        for (size_t at = 0; at < (size_t) n; at += sizeof(event) + event.len) {
            memcpy(&event, buffer + at, sizeof(event));
            fired |= (event.mask & (IN_ISDIR | IN_Q_OVERFLOW)) != 0;
        }
    }
    return fired;
}
