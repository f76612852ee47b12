#include <fcntl.h>
#include <ftw.h>
#include <math.h>
#include <stdio.h>

#include "base/fileio.h"
#include "test.h"

char *scratch_new(void) {
    const char *parent = getenv("TMPDIR");
    char *dir = xasprintf("%s/huddle-test-XXXXXX", parent ? parent : "/tmp");

    assert_non_null(mkdtemp(dir));
    return dir;
}

static int remove_entry(const char *path, _unused_ const struct stat *st, _unused_ int type, _unused_ struct FTW *ftw) {
    return remove(path);
}

void scratch_removep(char **dir) {
    assert_int_equal(nftw(*dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
    free(*dir);
}

void scratch_put(const char *dir, const char *path, const char *text) {
    _cleanup_free_ char *full = xasprintf("%s/%s", dir, path);
    _cleanup_free_ char *parent = xstrdup(full);
    _cleanup_(fclosep) FILE *f = NULL;

    if (text)
        *strrchr(parent, '/') = '\0';
    assert_int_equal(mkdir_parents(parent, 0755), 0);
    if (!text)
        return;

    f = fopen(full, "we");
    assert_true(f && fputs(text, f) >= 0);
}

hwloc_bitmap_t test_bitmap(const char *list) {
    hwloc_bitmap_t set = NULL;

    assert_int_equal(bitmap_parse(list, &set), 0);
    return set;
}

void assert_bitmap(hwloc_const_bitmap_t set, const char *list) {
    _cleanup_free_ char *text = bitmap_format(set);

    assert_string_equal(text, list);
}

void assert_contains(const char *text, const char *part) {
    if (!text || !strstr(text, part))
        fail_msg("\"%s\" lacks \"%s\"", text ? text : "(null)", part);
}

void assert_near(double value, double expected, double tolerance) {
    if (!(fabs(value - expected) <= tolerance))
        fail_msg("%g is not within %g of %g", value, tolerance, expected);
}

uint64_t test_random(uint64_t *seed, uint64_t limit) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 24) % limit;
}
