#include <math.h>

#include "policies/saving.h"

/* A cache line transfer within a socket costs about 40% of one between sockets, so a move saves the rest. */
#define SAVED_SHARE 0.6

/* The expected gain leaves out what local memory gains, and must hold in every sample for SustainSec=, noise and all.
 * So this share of MinGain= is enough for a trial. */
#define PROMISING_SHARE 0.5

Saving saving_of_sample(const Observation *seen, const Decision *d, const Verdict *v, const Topology *t) {
    double cpu_sec = seen->sample.cpus * usec_to_sec(seen->sample.span_usec) * (1 - seen->spilled);
    double gain = v->gain, uncertainty = v->uncertainty;

    if (!d->confine || !(cpu_sec > 0) || !verdict_proves(v, &t->domains.items[d->domain]))
        return (Saving){ 0 };

    /* Throughput that comes from using more CPUs saves none. A verdict of an old release has only the one figure,
     * and the pairs of a trial that moved the pages overstate the gain. */
    if (evidence_pairs(&v->evidence) > 0 && !v->with_memory && !v->of_members) {
        Estimate efficiency = series_estimate(&v->evidence.efficiency);

        gain = expm1(efficiency.value);
        uncertainty = estimate_uncertainty(efficiency);
    }
    return gain > 0 ? (Saving){ cpu_sec * gain, cpu_sec * uncertainty } : (Saving){ 0 };
}

double saving_expected_gain(double cycles_lost) {
    return 1 / (1 - SAVED_SHARE * cycles_lost) - 1;
}

bool saving_calls_for_trial(const Settings *settings, double remote_pki, double cycles_lost) {
    return remote_pki > settings->consolidate_above ||
           (settings->by_expected_gain && remote_pki > settings->release_below &&
            saving_expected_gain(cycles_lost) >= PROMISING_SHARE * settings->min_gain);
}
