#include <math.h>

#include "base/random.h"
#include "base/text.h"
#include "policies/verdict.h"

/* The first wait after a clear outcome, and after an unclear one. Each doubles as the outcome repeats. */
#define CLEAR_WAIT_USEC (3 * USEC_PER_HOUR)
#define UNCLEAR_WAIT_USEC (30 * USEC_PER_MINUTE)

/* A group that has a verdict in a domain of another size has less to learn from a retry, and waits this many times as
 * long. */
#define WRONG_SIZE_FACTOR 4

/* A placement that has turned harmful is noticed within this time. */
#define LONGEST_RECHECK_USEC USEC_PER_DAY

/* A recheck forgoes the gain during its free periods. Waiting this many times as long between rechecks keeps that cost
 * under 1%. */
#define RECHECK_FACTOR 150

/* If a rejected group's remote rate grows by this factor, its work has changed, and the wait for the next trial is
 * divided by the second figure. */
#define CHANGED_RATE 2.5
#define CHANGED_WAIT_SHARE 36

const char *const outcome_names[N_OUTCOMES] = {
    [OUTCOME_NONE] = "none",
    [OUTCOME_GAIN] = "gain",
    [OUTCOME_NO_GAIN] = "no-gain",
    [OUTCOME_LOSS] = "loss",
    [OUTCOME_PRESSURE] = "pressure",
    [OUTCOME_INCONCLUSIVE] = "inconclusive",
    [OUTCOME_NEIGHBOURS] = "neighbours",
    [OUTCOME_LATENCY] = "latency",
};

uint64_t verdict_basis(const Settings *s) {
    uint64_t hash = hash_text(hash_text(HASH_SEED, domain_kind_names[s->domain]), s->progress_file);

    if (s->progress_metric)
        hash = hash_text(hash, s->progress_metric);
    if (s->latency_metric)
        hash = random_mix(hash_text(hash, s->latency_metric) + (uint64_t) llround(s->max_latency_loss * 1e6));
    return hash + (uint64_t) llround(s->min_gain * 1e6);
}

void verdict_lapse(Verdict *v, uint64_t basis, unsigned members) {
    bool same_members = members == v->members || members == 0 || v->members == 0,
         may_be_measured = members > v->members && v->outcome == OUTCOME_GAIN && !v->measured;

    if (v->basis != basis && (same_members || may_be_measured))
        *v = (Verdict){ .basis = basis };
}

void verdict_take_estimate(Verdict *v, Estimate e) {
    v->gain = expm1(e.value);
    v->uncertainty = estimate_uncertainty(e);
}

void verdict_set_gain(Verdict *v, double min_gain) {
    Estimate throughput = series_estimate(&v->evidence.throughput),
             efficiency = series_estimate(&v->evidence.efficiency), members = series_estimate(&v->evidence.members);
    double least = log1p(min_gain);

    /* When both figures rose, the gain is reported as throughput, unless that gain is uncertain or less than half of
     * the other. */
    v->of_cpu_time = v->outcome != OUTCOME_LOSS && efficiency.value >= least &&
                     (throughput.value < MAX(least, efficiency.value / 2) || estimate_low(throughput, 1) <= 0);
    verdict_take_estimate(v, v->of_cpu_time ? efficiency : throughput);

    v->of_members =
        v->outcome == OUTCOME_GAIN && members.value >= least && (v->gain < min_gain || v->gain < v->uncertainty);
    if (v->of_members) {
        v->of_cpu_time = false;
        verdict_take_estimate(v, members);
    }
}

void verdict_schedule(Verdict *v, uint64_t now_usec, uint64_t free_usec) {
    uint64_t wait_usec;

    v->failures = v->outcome == OUTCOME_GAIN ? 0 : v->failures + 1;
    if (v->outcome == OUTCOME_GAIN)
        wait_usec =
            MIN(MAX(CLEAR_WAIT_USEC << MIN(v->confirmations, 16), RECHECK_FACTOR * free_usec), LONGEST_RECHECK_USEC);
    else
        wait_usec = (v->outcome == OUTCOME_INCONCLUSIVE ? UNCLEAR_WAIT_USEC : CLEAR_WAIT_USEC)
                    << MIN(v->failures - 1, 16);

    v->at_usec = now_usec;
    v->until_usec = now_usec + MIN(wait_usec, VERDICT_LONGEST_USEC);
}

void verdict_postpone(Verdict *v) {
    v->until_usec = v->at_usec + MIN(WRONG_SIZE_FACTOR * (v->until_usec - v->at_usec), VERDICT_LONGEST_USEC);
}

/* The early wait doubles without a limit, so work that always looks changed does not bring trial after trial. */
bool verdict_is_due(const Verdict *v, uint64_t now_usec, bool changed) {
    return now_usec >= v->until_usec ||
           (changed && now_usec >= v->at_usec + (CLEAR_WAIT_USEC / CHANGED_WAIT_SHARE << MIN(v->confirmations, 16)));
}

bool verdict_forbids(const Verdict *v, uint64_t now_usec, double remote_pki) {
    if (v->outcome == OUTCOME_NONE || v->outcome == OUTCOME_GAIN || now_usec >= v->until_usec)
        return false;

    return !(remote_pki > CHANGED_RATE * v->remote_pki) ||
           now_usec < v->at_usec + (v->until_usec - v->at_usec) / CHANGED_WAIT_SHARE;
}
