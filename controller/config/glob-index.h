/* Finds the globs that match a path without trying each of them. Lookups change nothing, so threads may share one. */
#pragma once

#include "base/vector.h"

typedef struct IndexedGlob {
    char *key;        /* a simpler pattern that matches at least what `glob` does */
    const char *glob; /* borrowed from the caller of glob_index_add() */
    size_t owner;     /* what a lookup returns for this glob */
} IndexedGlob;

/* A zeroed one is empty. */
typedef VECTOR(IndexedGlob) GlobIndex;

typedef VECTOR(size_t) GlobOwners;

void glob_index_clear(GlobIndex *index);

/* Borrows a result of glob_parse(). `owner` is the number that lookups give for it. Call glob_index_sort() after the
 * last. */
void glob_index_add(GlobIndex *index, const char *glob, size_t owner);
void glob_index_sort(GlobIndex *index);

/* The owners of the globs that match any of these paths or names, some of which may be NULL. They are in rising order,
 * each once. The caller clears the result. */
GlobOwners glob_index_match_any(const GlobIndex *index, const char *const *subjects, size_t n_subjects);

void glob_owners_clear(GlobOwners *owners);
bool glob_owners_contain(const GlobOwners *owners, size_t owner);

/* Whether glob_reaches_below() holds for any of the globs. */
bool glob_index_reaches_below(const GlobIndex *index, const char *path);
