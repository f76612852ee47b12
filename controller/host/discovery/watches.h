/* Tells when directories come and go in the part of the cgroup tree that the last walk saw. */
#pragma once

#include "base/vector.h"

typedef VECTOR(int) WatchIds;

/* Start from WATCHES_INIT. */
typedef struct Watches {
    int fd;                /* of inotify, or -1 */
    int error;             /* why the last walk is not fully watched, as a negative errno; or 0 */
    WatchIds ids, old_ids; /* the watch descriptors of this walk and of the one before */
} Watches;

#define WATCHES_INIT ((Watches){ .fd = -1 })

void watches_clear(Watches *w);

/* Opens `fd` unless it is open, and resets `error`. Call it before each walk. */
void watches_open(Watches *w);

/* Call watches_begin() before a walk, watches_add() before reading each directory, and watches_end() afterwards. That
 * removes the watches which the walk did not add again. */
void watches_begin(Watches *w);
void watches_add(Watches *w, const char *path);
void watches_end(Watches *w);

/* Whether a directory has changed since the last call. Never blocks, and uses only `fd`, so another thread may be
 * walking. */
bool watches_fired(Watches *w);
