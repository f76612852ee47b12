#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/fileio.h"
#include "base/log.h"
#include "history/directory.h"

#define DISK_BLOCK (4 * KIB)

/* The last free space is left to others, and to our own verdicts: this much, or a twentieth of a small file system. */
#define KEEP_FREE (256 * MIB)

struct HistoryDirectory {
    char *path;
    uint64_t max_bytes;
    uint64_t used_bytes;   /* by all files */
    uint64_t segment_usec; /* the one being written, or 0 */
    int fds[N_TIERS];      /* its files */
    uint64_t sizes[N_TIERS];
};

char *history_file_path(const char *path, uint64_t segment_usec, Tier tier) {
    return xasprintf("%s/%" PRIu64 "%s", path, segment_usec, tier_traits[tier].suffix);
}

int history_list(const char *path, Segments *ret) {
    _cleanup_free_ struct dirent **entries = NULL;
    int n = scandir(path, &entries, NULL, versionsort);
    Segments segments = { 0 };

    if (n < 0)
        return -errno;

    for (int i = 0; i < n; i++) {
        _cleanup_free_ struct dirent *entry = entries[i];
        _cleanup_free_ char *file = xasprintf("%s/%s", path, entry->d_name);
        char *suffix;
        uint64_t start_usec = strtoull(entry->d_name, &suffix, 10);
        struct stat st;

        for (Tier t = 0; t < N_TIERS; t++) {
            if (start_usec == 0 || start_usec > INT64_MAX || !streq(suffix, tier_traits[t].suffix) ||
                stat(file, &st) < 0 || !S_ISREG(st.st_mode))
                continue;
            if (segments.n == 0 || segments.items[segments.n - 1].start_usec != start_usec)
                VECTOR_PUSH(segments, (Segment){ .start_usec = start_usec });
            segments.items[segments.n - 1].bytes[t] = roundup(MAX((uint64_t) st.st_size, 1), DISK_BLOCK);
        }
    }

    *ret = segments;
    return 0;
}

HistoryDirectory *history_directory_new(const char *path) {
    HistoryDirectory *d = xcalloc(1, sizeof(*d));

    *d = (HistoryDirectory){ .path = xstrdup(path), .max_bytes = UINT64_MAX, .fds = { -1, -1 } };
    return d;
}

static void close_segment(HistoryDirectory *d) {
    for (Tier t = 0; t < N_TIERS; t++) {
        closep(&d->fds[t]);
        d->sizes[t] = 0;
    }
}

void history_directory_free(HistoryDirectory *d) {
    if (!d)
        return;
    close_segment(d);
    free(d->path);
    free(d);
}

static void remove_file(HistoryDirectory *d, Segment *s, Tier t) {
    _cleanup_free_ char *file = NULL;

    if (s->bytes[t] == 0 || s->start_usec == d->segment_usec)
        return;

    file = history_file_path(d->path, s->start_usec, t);
    if (unlink(file) < 0 && errno != ENOENT) {
        (void) log_debug_errno(-errno, "Cannot remove %s, ignoring: %m", file);
        return;
    }
    d->used_bytes -= s->bytes[t];
    s->bytes[t] = 0;
}

/* Makes room for `wanted_bytes` more. A segment's age is the time that later ones cover, so that a clock which was
 * wrong for a moment costs no history. */
static void trim(HistoryDirectory *d, uint64_t wanted_bytes) {
    Segments all = { 0 };
    uint64_t age_usec = 0;

    (void) history_list(d->path, &all);
    d->used_bytes = 0;
    for (size_t i = all.n; i-- > 0;) {
        for (Tier t = 0; t < N_TIERS; t++) {
            d->used_bytes += all.items[i].bytes[t];
            if (age_usec >= tier_traits[t].keep_usec)
                remove_file(d, &all.items[i], t);
        }
        if (i + 1 < all.n)
            age_usec += MIN(all.items[i + 1].start_usec - all.items[i].start_usec, HISTORY_SEGMENT_USEC);
    }

    for (Tier t = 0; t < N_TIERS; t++)
        VECTOR_FOREACH(s, all)
            if (d->used_bytes + wanted_bytes > d->max_bytes)
                remove_file(d, s, t);
    free(all.items);
}

void history_directory_set_limit(HistoryDirectory *d, uint64_t max_bytes) {
    d->max_bytes = max_bytes;
    trim(d, 0);
    if (d->used_bytes <= max_bytes)
        return;

    close_segment(d);
    d->segment_usec = 0;
    trim(d, 0);
}

static int check_free_space(const HistoryDirectory *d, size_t size) {
    struct statvfs fs;

    if (statvfs(d->path, &fs) < 0)
        return -errno;
    if (fs.f_blocks > 0 &&
        (uint64_t) fs.f_bavail * fs.f_frsize < size + MIN(KEEP_FREE, (uint64_t) fs.f_blocks * fs.f_frsize / 20))
        return -ENOSPC;
    return 0;
}

static int open_file(HistoryDirectory *d, const Chunk *chunk) {
    _cleanup_free_ char *file = history_file_path(d->path, chunk->segment_usec, chunk->tier);

    /* The rest of a segment whose beginning has been removed would be of no use. */
    if (chunk->size < strlen(HISTORY_MAGIC) || memcmp(chunk->bytes, HISTORY_MAGIC, strlen(HISTORY_MAGIC)) != 0)
        return -EFBIG;

    d->fds[chunk->tier] = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return d->fds[chunk->tier] < 0 ? -errno : 0;
}

int history_directory_append(HistoryDirectory *d, const Chunk *chunk) {
    uint64_t *size = &d->sizes[chunk->tier], growth;
    ssize_t n;
    int r;

    if (chunk->segment_usec != d->segment_usec) {
        close_segment(d);
        d->segment_usec = chunk->segment_usec;
        r = mkdir_parents(d->path, 0755);
        if (r < 0)
            return r;
        trim(d, 0);
    }

    growth = roundup(*size + chunk->size, DISK_BLOCK) - roundup(*size, DISK_BLOCK);
    r = growth > 0 ? check_free_space(d, chunk->size) : 0;
    if (r < 0)
        return r;
    if (d->used_bytes + growth > d->max_bytes)
        trim(d, growth);
    if (d->used_bytes + growth > d->max_bytes)
        return -EFBIG;

    r = d->fds[chunk->tier] < 0 ? open_file(d, chunk) : 0;
    if (r < 0)
        return r;

    d->used_bytes += growth;
    *size += chunk->size;
    n = write(d->fds[chunk->tier], chunk->bytes, chunk->size);
    return n < 0 ? -errno : (size_t) n < chunk->size ? -ENOSPC : 0;
}
