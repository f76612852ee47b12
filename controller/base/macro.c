#include <stdarg.h>
#include <stdio.h>

#include "base/macro.h"

void *allocated(void *p) {
    if (!p) {
        fputs("Out of memory.\n", stderr);
        abort();
    }
    return p;
}

void *xcalloc(size_t n, size_t size) {
    return allocated(calloc(MAX(n, 1), size));
}

char *xstrdup(const char *text) {
    return text ? allocated(strdup(text)) : NULL;
}

char *xvasprintf(const char *format, va_list args) {
    char *text;

    return allocated(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...) {
    va_list args;
    char *text;

    va_start(args, format);
    text = xvasprintf(format, args);
    va_end(args);
    return text;
}

int error_set(char **ret_error, int error, const char *format, ...) {
    va_list args;

    assert(error < 0);
    va_start(args, format);
    errno = -error;
    string_replace(ret_error, xvasprintf(format, args));
    va_end(args);
    return error;
}
