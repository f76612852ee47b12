#include <math.h>

#include "base/fileio.h"
#include "base/text.h"
#include "host/cgroup/cpuset.h"
#include "host/load/quota.h"

/* Each of these is read in every interval. */
#define INNER_QUOTAS_MAX 32U

void quotas_clear(Quotas *q) {
    strings_clear(&q->inner);
    *q = (Quotas){ 0 };
}

/* Reads a file of the cgroup whose path is the first `length` bytes of `cgroup`. The text is empty after a failure. */
static void read_in(int cgroup_fd, const char *cgroup, size_t length, const char *file, Attribute *ret) {
    char path[PATH_MAX];

    if (snprintf(path, sizeof(path), ".%.*s/%s", (int) length, cgroup, file) >= (int) sizeof(path) ||
        read_short_at(cgroup_fd, path, ret) < 0)
        ret->text[0] = '\0';
}

static double read_limit(int cgroup_fd, const char *cgroup, size_t length) {
    double quota, period;
    char *end = NULL;
    Attribute t;

    /* "max 100000" gives two zeros. */
    read_in(cgroup_fd, cgroup, length, "cpu.max", &t);
    quota = (double) strtoull(t.text, &end, 10);
    period = (double) strtoull(end, NULL, 10);
    return quota > 0 && period > 0 ? quota / period : (double) INFINITY;
}

static OuterQuotas read_outer(int cgroup_fd, const char *cgroup) {
    OuterQuotas outer = { .limit = INFINITY };
    size_t n = 0;

    for (size_t length = strlen(cgroup); length-- > 1;) {
        double limit = cgroup[length] == '/' ? read_limit(cgroup_fd, cgroup, length) : (double) INFINITY;

        if (!isinf(limit) && n < OUTER_QUOTAS_MAX)
            outer.lengths[n++] = length;
        outer.limit = fmin(outer.limit, limit);
    }
    return outer;
}

static void rehash(Quotas *q) {
    q->hash = 0;
    ARRAY_FOREACH(length, q->outer.lengths)
        q->hash = q->hash * PATH_MAX + *length;
    VECTOR_FOREACH(path, q->inner)
        q->hash += hash_text(HASH_SEED, *path);
}

double quotas_find_outer(Quotas *q, QuotaCache *cache, uint64_t round, int cgroup_fd, const char *cgroup) {
    int length = (int) (strrchr(cgroup, '/') - cgroup);

    if (cache->outer.limit == 0 || cache->round != round || strncmp(cache->parent, cgroup, (size_t) length) != 0 ||
        strlen(cache->parent) != (size_t) length) {
        (void) snprintf(cache->parent, sizeof(cache->parent), "%.*s", length, cgroup);
        cache->round = round;
        cache->outer = read_outer(cgroup_fd, cgroup);
    }
    q->outer = cache->outer;
    rehash(q);
    return fmin(q->outer.limit, read_limit(cgroup_fd, cgroup, strlen(cgroup)));
}

void quotas_find_inner(Quotas *q, int root_fd, int cgroup_fd, const char *cgroup) {
    _cleanup_(strings_clear) Strings cgroups = { 0 };

    strings_clear(&q->inner);
    (void) cpuset_subtree(root_fd, cgroup, &cgroups);
    for (size_t i = 1; i < cgroups.n && q->inner.n < INNER_QUOTAS_MAX; i++)
        if (!isinf(read_limit(cgroup_fd, cgroups.items[i], strlen(cgroups.items[i]))))
            VECTOR_PUSH(q->inner, TAKE_PTR(cgroups.items[i]));
    rehash(q);
}

static Throttling read_throttling(int cgroup_fd, const char *cgroup, size_t length) {
    uint64_t usage = 0, throttled = 0;
    Attribute t;

    read_in(cgroup_fd, cgroup, length, "cpu.stat", &t);
    (void) keyed_value(t.text, "usage_usec", &usage);
    (void) keyed_value(t.text, "throttled_usec", &throttled);
    return (Throttling){ (double) usage, (double) throttled };
}

QuotaReading quotas_read(const Quotas *q, int cgroup_fd, const char *cgroup, Throttling own) {
    QuotaReading reading = { .hash = q->hash, .own = own };

    VECTOR_FOREACH(path, q->inner)
        reading.own.throttled += read_throttling(cgroup_fd, *path, strlen(*path)).throttled;
    for (size_t i = 0; i < OUTER_QUOTAS_MAX && q->outer.lengths[i] > 0; i++)
        reading.outer[i] = read_throttling(cgroup_fd, cgroup, q->outer.lengths[i]);
    return reading;
}

static double throttled_share(const Throttling *now, const Throttling *before, uint64_t span_usec) {
    if (now->usage < before->usage || now->throttled < before->throttled)
        return NAN;
    return share_of_waiting((now->usage - before->usage) / (double) span_usec,
                            (now->throttled - before->throttled) / (double) span_usec);
}

double quotas_throttled(const QuotaReading *now, const QuotaReading *before, uint64_t span_usec) {
    double share;

    if (span_usec == 0 || now->hash != before->hash)
        return NAN;

    /* An ancestor's quota stops all of its tasks at once, so its share holds for each cgroup below it. */
    share = throttled_share(&now->own, &before->own, span_usec);
    for (size_t i = 0; i < OUTER_QUOTAS_MAX && !isnan(share); i++)
        share = fmax(share, throttled_share(&now->outer[i], &before->outer[i], span_usec));
    return share;
}
