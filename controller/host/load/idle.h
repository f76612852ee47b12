/* How idle each CPU has been between two readings of /proc/stat. */
#pragma once

#include "base/bitmap.h"
#include "base/vector.h"

typedef struct CpuIdle {
    uint64_t ticks;   /* its idle time since the boot, in USER_HZ */
    uint64_t reading; /* the number of the last reading that listed it */
    double share;     /* of the span before that reading; NaN if unknown */
} CpuIdle;

typedef struct IdleTimes {
    int fd;
    VECTOR(char) text;
    VECTOR(CpuIdle) cpus; /* by id */
    uint64_t n_readings, read_usec;
} IdleTimes;

#define IDLE_TIMES_NEW ((IdleTimes){ .fd = -1 })

void idle_times_clear(IdleTimes *t);

/* Ends a span and starts the next, with one system call. */
void idle_times_read(IdleTimes *t, int root_fd, uint64_t now_usec);

/* How many of these CPUs were idle in the last span, on average. NaN if that is unknown for any of them. */
double idle_times_sum(const IdleTimes *t, hwloc_const_bitmap_t cpus);
