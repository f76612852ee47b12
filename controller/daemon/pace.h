/* What the daemon itself costs, and how far apart its steps must be to keep that within CPUBudget=. */
#pragma once

#include "base/macro.h"

/* A zeroed one is ready for use. */
typedef struct Pace {
    double debt_usec; /* CPU time that has been spent and not yet earned */
    uint64_t paid_until_usec;
    uint64_t interval_usec; /* the last answer of pace_interval() */
    bool slowed;

    struct {
        uint64_t at_usec, cpu_usec;
    } marks[2]; /* the older first */
} Pace;

/* Books CPU time that a longer interval would have saved. */
void pace_spend(Pace *p, uint64_t cpu_usec);

/* `wanted_usec`, or longer while the budget, a share of one CPU, is overdrawn. */
uint64_t pace_interval(Pace *p, double budget, uint64_t wanted_usec, uint64_t now_usec);

/* The share of one CPU that the whole process has used of late, given its total. NaN at the first call. */
double pace_share(Pace *p, uint64_t cpu_usec, uint64_t now_usec);
