/* Cleanup attributes, allocation and the other idioms that every file uses. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define _cleanup_(f) __attribute__((cleanup(f)))
#define _cleanup_free_ _cleanup_(freep)
#define _printf_(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
#define _unused_ __attribute__((unused))

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(x, low, high) MIN(MAX(x, low), high)

#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC (1000 * USEC_PER_MSEC)
#define USEC_PER_MINUTE (60 * USEC_PER_SEC)
#define USEC_PER_HOUR (60 * USEC_PER_MINUTE)
#define USEC_PER_DAY (24 * USEC_PER_HOUR)

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* NOLINTBEGIN(bugprone-macro-parentheses): these take types and declare variables. */

/* Walks a fixed array; `item` points at each element in turn. */
#define ARRAY_FOREACH(item, array) for (typeof(&(array)[0]) item = (array); item < (array) + ELEMENTSOF(array); item++)

/* Defines functionp(), for _cleanup_(functionp). */
#define DEFINE_CLEANUP(type, function)        \
    static inline void function##p(type *p) { \
        if (*p)                               \
            function(*p);                     \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

/* Hands a pointer over, so that its cleanup attribute finds nothing to free. */
#define TAKE_PTR(p)             \
    ({                          \
        typeof(p) taken_ = (p); \
        (p) = NULL;             \
        taken_;                 \
    })

static inline void freep(void *p) {
    free(*(void **) p);
}

static inline bool streq(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/* As streq(), but either may be NULL. */
static inline bool streq_ptr(const char *a, const char *b) {
    return a && b ? streq(a, b) : a == b;
}

/* What follows the prefix, or NULL. */
static inline const char *startswith(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static inline bool endswith(const char *text, const char *suffix) {
    return strlen(text) >= strlen(suffix) && streq(text + strlen(text) - strlen(suffix), suffix);
}

static inline double usec_to_sec(uint64_t usec) {
    return (double) usec / (double) USEC_PER_SEC;
}

/* These abort if an allocation fails. Every input has a size limit, so that happens only when the host is out of
 * memory. Aborting is safer than applying half a decision, because ExecStopPost= then restores every cgroup from the
 * undo records. */
__attribute__((returns_nonnull)) void *allocated(void *p);
__attribute__((returns_nonnull)) void *xcalloc(size_t n, size_t size);
__attribute__((returns_nonnull)) char *xasprintf(const char *format, ...) _printf_(1, 2);
__attribute__((returns_nonnull)) char *xvasprintf(const char *format, va_list args) _printf_(1, 0);
char *xstrdup(const char *text); /* NULL stays NULL */

/* Frees *p and stores `text` there, taking it over. */
static inline void string_replace(char **p, char *text) {
    free(*p);
    *p = text;
}

/* Fails with a sentence for the user: stores it in *ret_error and returns `error`, a negative errno. %m names it. */
int error_set(char **ret_error, int error, const char *format, ...) _printf_(3, 4);
