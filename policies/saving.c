#include "policies/saving.h"

/* A cache line transfer within a socket costs about 40% of one between sockets, so a move saves the rest. */
#define SAVED_SHARE 0.6

/* The expected gain leaves out what local memory gains, and must hold in every sample for SustainSec=, noise and all.
 * So this share of MinGain= is enough for a trial. */
#define PROMISING_SHARE 0.75

Saving saving_of_sample(const Observation *seen, const Decision *d, const Verdict *v, const Topology *t) {
    double cpu_sec = seen->sample.cpus * usec_to_sec(seen->sample.span_usec) * (1 - seen->spilled);

    if (!d->confine || !(cpu_sec > 0) || !(v->gain > 0) || !verdict_proves(v, &t->domains.items[d->domain]))
        return (Saving){ 0 };
    return (Saving){ cpu_sec * v->gain, cpu_sec * v->uncertainty };
}

double saving_expected_gain(double cycles_lost) {
    return 1 / (1 - SAVED_SHARE * cycles_lost) - 1;
}

bool saving_calls_for_trial(const Settings *settings, double remote_pki, double cycles_lost) {
    return remote_pki > settings->consolidate_above ||
           (settings->by_expected_gain && remote_pki > settings->release_below &&
            saving_expected_gain(cycles_lost) >= PROMISING_SHARE * settings->min_gain);
}
