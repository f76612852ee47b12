/* Blanks, including the no-break spaces that come along with text pasted from a web page. */
#pragma once

#include "base/macro.h"

/* The size in bytes of the blank that `text` starts with, or 0. */
static inline size_t blank_size(const char *text) {
    if (*text != '\0' && strchr(" \t\f\v", *text))
        return 1;
    if (startswith(text, "\u00a0"))
        return 2;
    return startswith(text, "\u202f") ? 3 : 0;
}

/* The size in bytes of all the blanks that it starts with. */
static inline size_t blank_span(const char *text) {
    size_t n = 0;

    for (size_t step; (step = blank_size(text + n)) > 0;)
        n += step;
    return n;
}

/* Cuts the blanks off both ends, in place. */
static inline char *blank_trim(char *text) {
    char *start = text + blank_span(text), *end = start;

    for (char *p = start; *p; p += blank_span(p))
        end = ++p;
    *end = '\0';
    return start;
}
