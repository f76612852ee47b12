/* Growable arrays. A zeroed one is empty; free(v.items) ends it. */
#pragma once

#include "base/macro.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): these take types and declare variables. */

#define VECTOR(type)         \
    struct {                 \
        type *items;         \
        size_t n, allocated; \
    }

/* `item` points at each element in turn. */
#define VECTOR_FOREACH(item, v) for (typeof(&*(v).items) item = (v).items; item && item < (v).items + (v).n; item++)

/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *vector_grow(void *items, size_t n, size_t *capacity, size_t size) {
    if (items && n < *capacity)
        return items;
    *capacity = MAX(4, 2 * n);
    return allocated(reallocarray(items, *capacity, size));
}

/* Appends a value and gives its address, which holds until the vector changes again. */
#define VECTOR_PUSH(v, ...)                                                            \
    ({                                                                                 \
        typeof(*(v).items) pushed_ = (__VA_ARGS__);                                    \
        (v).items = vector_grow((v).items, (v).n, &(v).allocated, sizeof(*(v).items)); \
        (v).items[(v).n] = pushed_;                                                    \
        &(v).items[(v).n++];                                                           \
    })

/* Makes room for `count` elements, and gives the address of the first. */
#define VECTOR_RESERVE(v, count) ((v).items = vector_grow((v).items, (count), &(v).allocated, sizeof(*(v).items)))

/* Removes an element and keeps the order of the rest. */
#define VECTOR_REMOVE(v, index) \
    memmove(&(v).items[index], &(v).items[(index) + 1], (--(v).n - (index)) * sizeof(*(v).items))

#define VECTOR_SORT(v, compare) ((v).n > 1 ? qsort((v).items, (v).n, sizeof(*(v).items), compare) : (void) 0)

typedef VECTOR(char *) Strings;

static inline void strings_clear(Strings *strings) {
    VECTOR_FOREACH(s, *strings)
        free(*s);
    free(strings->items);
    *strings = (Strings){ 0 };
}
