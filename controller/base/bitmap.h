/* Sets of CPUs and memory nodes, which are hwloc bitmaps throughout. */
#pragma once

#include <hwloc/bitmap.h>

#include "base/macro.h"

/* No CPU or node has an id this high. The kernel's own limit is 8,192. */
#define BITMAP_ID_LIMIT 65536U

DEFINE_CLEANUP(hwloc_bitmap_t, hwloc_bitmap_free)
#define _cleanup_bitmap_ _cleanup_(hwloc_bitmap_freep)

/* NOLINTBEGIN(bugprone-macro-parentheses): declares a variable. */
#define BITMAP_FOREACH(id, set)                                                 \
    for (unsigned id = (unsigned) hwloc_bitmap_first(set); id != (unsigned) -1; \
         id = (unsigned) hwloc_bitmap_next(set, (int) id))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Each of these gives a new set, which the caller frees. */
hwloc_bitmap_t bitmap_new(void);
hwloc_bitmap_t bitmap_dup(hwloc_const_bitmap_t set); /* NULL stays NULL */
hwloc_bitmap_t bitmap_intersection(hwloc_const_bitmap_t a, hwloc_const_bitmap_t b);

/* Makes *p a copy of `set`, or NULL. */
void bitmap_assign(hwloc_bitmap_t *p, hwloc_const_bitmap_t set);

/* NULL equals only NULL. */
bool bitmap_equal(hwloc_const_bitmap_t a, hwloc_const_bitmap_t b);

/* Reads a list as the kernel and systemd write it, such as "0-3,8\n" or "0-3 8". Blank text is the empty set.
 * -EINVAL for anything else. */
int bitmap_parse(const char *text, hwloc_bitmap_t *ret);

/* "0-3,8", or "" for the empty set and NULL. The caller frees it. */
char *bitmap_format(hwloc_const_bitmap_t set);
