/* Tells when directories come and go in the part of the cgroup tree that the last walk saw. */
#pragma once

#include "base/vector.h"

typedef VECTOR(int) WatchIds;

/* Start from WATCHES_INIT. */
typedef struct Watches {
    int fd;
    int error; /* why the last walk is not fully watched, as a negative errno; or 0 */
    WatchIds ids, old_ids;
} Watches;

#define WATCHES_INIT ((Watches){ .fd = -1 })

void watches_clear(Watches *w);

/* Opens `fd` unless it is open, and resets `error`. Call it before each walk. */
void watches_open(Watches *w);

/* Bracket a walk with these, and add each directory before reading it. Watches that it did not renew end. */
void watches_begin(Watches *w);
void watches_add(Watches *w, const char *path);
void watches_end(Watches *w);

/* Whether anything happened since the last call. Never blocks. It uses only `fd`, so another thread may be walking. */
bool watches_fired(Watches *w);
