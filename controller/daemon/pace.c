#include <math.h>

#include "daemon/pace.h"

/* The budget of this much time may be spent in advance, so that a start or a burst of new cgroups does not slow the
 * sampling. */
#define ADVANCE_USEC USEC_PER_MINUTE

/* However small the budget, a step is delayed by no more than this. */
#define LONGEST_DELAY_USEC USEC_PER_MINUTE

#define SHARE_WINDOW_USEC (30 * USEC_PER_SEC)

void pace_spend(Pace *p, uint64_t cpu_usec) {
    p->debt_usec += (double) cpu_usec;
}

uint64_t pace_interval(Pace *p, double budget, uint64_t wanted_usec, uint64_t now_usec) {
    double earned_usec = p->paid_until_usec > 0 ? budget * (double) (now_usec - p->paid_until_usec) : 0;
    double most_usec = budget * (double) (ADVANCE_USEC + wanted_usec + LONGEST_DELAY_USEC), wait_usec;

    p->debt_usec = CLAMP(p->debt_usec - earned_usec, 0, most_usec);
    p->paid_until_usec = now_usec;

    wait_usec = p->debt_usec / budget - (double) ADVANCE_USEC;
    p->slowed = wait_usec > (double) wanted_usec;
    p->interval_usec = p->slowed ? (uint64_t) wait_usec : wanted_usec;
    return p->interval_usec;
}

double pace_share(Pace *p, uint64_t cpu_usec, uint64_t now_usec) {
    bool first = p->marks[1].at_usec == 0;

    if (first || now_usec >= p->marks[1].at_usec + SHARE_WINDOW_USEC) {
        p->marks[0] = p->marks[1];
        p->marks[1].at_usec = now_usec;
        p->marks[1].cpu_usec = cpu_usec;
    }
    if (first)
        p->marks[0] = p->marks[1];
    if (now_usec == p->marks[0].at_usec)
        return NAN;
    return (double) (cpu_usec - p->marks[0].cpu_usec) / (double) (now_usec - p->marks[0].at_usec);
}
