#pragma once

#include <time.h>

#include "base/macro.h"

/* The time on a clock such as CLOCK_MONOTONIC, in microseconds. */
static inline uint64_t clock_usec(clockid_t clock) {
    struct timespec ts = { 0 };

    (void) clock_gettime(clock, &ts);
    return (uint64_t) ts.tv_sec * USEC_PER_SEC + (uint64_t) ts.tv_nsec / 1000;
}
