/* What every unit test includes: cmocka, and scratch trees that stand in for /sys, /proc and /etc. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bitmap.h"
#include "base/macro.h"

/* An empty temporary directory. Declare it _cleanup_(scratch_removep). */
char *scratch_new(void);
void scratch_removep(char **dir);

/* Writes dir/path, making its parents. With NULL for text, makes a directory. */
void scratch_put(const char *dir, const char *path, const char *text);

/* The set that a list such as "0-3,8" names. The caller frees it. */
hwloc_bitmap_t test_bitmap(const char *list);

void assert_bitmap(hwloc_const_bitmap_t set, const char *list);
void assert_contains(const char *text, const char *part);
void assert_near(double value, double expected, double tolerance);

/* The seeded generator of the property tests: the next number below `limit`. */
uint64_t test_random(uint64_t *seed, uint64_t limit);
