#include "policies/saving.h"

/* A cache line transfer within a socket costs about 40% of one between sockets, so a move saves the rest. */
#define SAVED_SHARE 0.6

Saving saving_of_sample(const Observation *seen, const Decision *d, const Verdict *v, const Topology *t) {
    double cpu_sec = seen->sample.cpus * usec_to_sec(seen->sample.span_usec) * (1 - seen->spilled);

    if (!d->confine || !(cpu_sec > 0) || !(v->gain > 0) || !verdict_proves(v, &t->domains.items[d->domain]))
        return (Saving){ 0 };
    return (Saving){ cpu_sec * v->gain, cpu_sec * v->uncertainty };
}

double saving_expected_gain(double cycles_lost) {
    return 1 / (1 - SAVED_SHARE * cycles_lost) - 1;
}
