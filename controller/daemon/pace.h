/* What the daemon itself costs, and how far apart its steps must be to keep that within CPUBudget=. */
#pragma once

#include "base/macro.h"

/* A zeroed Pace is ready for use. Points in time are CLOCK_MONOTONIC. */
typedef struct Pace {
    double debt_usec;         /* CPU time that has been spent beyond what the budget has allowed so far */
    uint64_t paid_until_usec; /* up to when the budget has been subtracted from the debt */
    uint64_t interval_usec;   /* the last answer of pace_interval() */
    bool slowed;              /* that answer was longer than the wanted interval */

    struct {
        uint64_t at_usec, cpu_usec;
    } marks[2]; /* the process's CPU time at two recent times, the older first */
} Pace;

/* Counts CPU time against the budget. Pass only work that a longer interval would make rarer. */
void pace_spend(Pace *p, uint64_t cpu_usec);

/* The interval until the next step: `wanted_usec`, or longer while the budget is exceeded. `budget` is a share of one
 * CPU. */
uint64_t pace_interval(Pace *p, double budget, uint64_t wanted_usec, uint64_t now_usec);

/* The share of one CPU that the process has used in the last minute or so, given its total CPU time. NaN at the first
 * call. */
double pace_share(Pace *p, uint64_t cpu_usec, uint64_t now_usec);
