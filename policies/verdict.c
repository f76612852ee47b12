#include <math.h>

#include "base/text.h"
#include "policies/verdict.h"

/* Standard errors. The evidence is weighed after every period, and so many looks need a stricter test than one. */
#define SURE 3.0
#define LIKELY 2.0

/* Waiting for CPUs this much more of the time is a loss. */
#define MORE_WAITING 0.10

/* A neighbour can change a group's speed by half from one period to the next, and back. A gain must show twice. */
#define FEWEST_PERIODS 4
#define USUAL_PERIODS 8
#define MOST_PERIODS 12

/* A check forgoes the gain while the group is free. This much time between checks keeps that under 1%. */
#define RECHECK_FACTOR 150

/* A rejected group whose rate has grown this much is another case, and is heard again after a shorter wait. */
#define CHANGED_RATE 2.5
#define CHANGED_WAIT_SHARE 12

const char *const outcome_names[N_OUTCOMES] = {
    [OUTCOME_NONE] = "none", [OUTCOME_GAIN] = "gain",         [OUTCOME_NO_GAIN] = "no-gain",
    [OUTCOME_LOSS] = "loss", [OUTCOME_PRESSURE] = "pressure",
};

uint64_t verdict_basis(const Settings *s) {
    uint64_t hash = hash_text(hash_text(HASH_SEED, domain_kind_names[s->domain]), s->progress_file);

    return hash + (uint64_t) llround(s->min_gain * 1e6);
}

static double low(Estimate e, double errors) {
    return e.value - errors * e.error;
}

static double high(Estimate e, double errors) {
    return e.value + errors * e.error;
}

static bool gains(Estimate e, double least, double errors) {
    return e.value >= least && low(e, errors) > 0;
}

/* Less CPU time is a gain only if the work is the same. */
static bool same_work(const Comparison *c, double least) {
    return c->throughput.value > -least || high(c->throughput, c->periods < USUAL_PERIODS ? 0.5 : LIKELY) > 0;
}

static bool shows_gain(const Comparison *c, double least, double errors) {
    /* More work at a higher price is more load, not a better place. */
    return (gains(c->throughput, least, errors) && c->efficiency.value > 0) ||
           (gains(c->efficiency, least, errors) && same_work(c, least));
}

static bool shows_no_gain(const Comparison *c, double least, double errors) {
    return high(c->throughput, errors) < least && high(c->efficiency, errors) < least;
}

Outcome verdict_judge(const Comparison *c, double min_gain, Outcome expected) {
    double least = log1p(min_gain);

    if (c->waiting > MORE_WAITING)
        return OUTCOME_PRESSURE;
    /* A drop in load lowers throughput too, but leaves efficiency alone and does not follow the alternation. */
    if (high(c->throughput, SURE) < 0 && (c->periods > 3 || high(c->efficiency, LIKELY) < 0))
        return OUTCOME_LOSS;

    if (expected == OUTCOME_GAIN) {
        if (c->efficiency.value >= least && high(c->throughput, LIKELY) > 0)
            return OUTCOME_GAIN;
    } else if (expected != OUTCOME_NONE && !gains(c->throughput, least, 1) && !gains(c->efficiency, least, 1))
        return OUTCOME_NO_GAIN;

    if (c->periods == 2)
        return OUTCOME_NONE;
    if (c->periods >= FEWEST_PERIODS && shows_gain(c, least, c->periods < MOST_PERIODS ? SURE : LIKELY))
        return OUTCOME_GAIN;
    /* Efficiency has surely risen, and whether throughput has held takes longer to tell. */
    if (c->periods < 2 * MOST_PERIODS && gains(c->efficiency, least, SURE))
        return OUTCOME_NONE;
    if (c->periods >= MOST_PERIODS || shows_no_gain(c, least, c->periods < USUAL_PERIODS ? 1 : 0))
        return OUTCOME_NO_GAIN;
    return OUTCOME_NONE;
}

void verdict_set_gain(Verdict *v, const Comparison *c, double min_gain) {
    double least = log1p(min_gain);
    Estimate e;

    /* When both rose, the gain is more work, unless CPU time accounts for most of it. */
    v->of_cpu_time = v->outcome == OUTCOME_GAIN && c->efficiency.value >= least &&
                     (!gains(c->throughput, least, 1) || c->throughput.value < c->efficiency.value / 2);
    e = v->of_cpu_time ? c->efficiency : c->throughput;
    v->gain = expm1(e.value);
    v->uncertainty = exp(e.value) * LIKELY * e.error;
}

void verdict_schedule(Verdict *v, uint64_t now_usec, uint64_t free_usec) {
    uint64_t wait_usec;

    v->failures = v->outcome == OUTCOME_GAIN ? 0 : v->failures + 1;
    if (v->outcome == OUTCOME_GAIN)
        wait_usec = MAX(VERDICT_BACKOFF_USEC, RECHECK_FACTOR * free_usec);
    else
        wait_usec = VERDICT_BACKOFF_USEC << MIN(v->failures - 1, 16);

    v->at_usec = now_usec;
    v->until_usec = now_usec + MIN(wait_usec, VERDICT_LONGEST_USEC);
}

bool verdict_forbids(const Verdict *v, uint64_t now_usec, double remote_pki) {
    if (v->outcome == OUTCOME_NONE || v->outcome == OUTCOME_GAIN || now_usec >= v->until_usec)
        return false;

    return !(remote_pki > CHANGED_RATE * v->remote_pki) ||
           now_usec < v->at_usec + (v->until_usec - v->at_usec) / CHANGED_WAIT_SHARE;
}
