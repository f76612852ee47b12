#include <math.h>

#include "base/text.h"
#include "policies/verdict.h"

/* Margins in standard errors. The arms are compared after every period, and repeated tests need a stricter margin than
 * a single test. */
#define SURE 3.0
#define LIKELY 2.0

/* A move is rejected if it raises the share of time spent waiting for CPUs by more than this. */
#define MORE_WAITING 0.10

/* Other load can change a group's speed by half from one period to the next, so a gain must show in two pairs of
 * periods. After the usual and the most periods, less evidence is needed for a verdict. */
#define FEWEST_PERIODS 4
#define USUAL_PERIODS 8
#define MOST_PERIODS 12

/* A recheck forgoes the gain during its free periods. Waiting this many times as long between rechecks keeps that cost
 * under 1%. */
#define RECHECK_FACTOR 150

/* If a rejected group's remote rate grows by this factor, its work has changed, and the wait for the next trial is
 * divided by the second figure. */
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

/* The ends of an estimate's confidence interval. `errors` is a number of standard errors, here and below. */
static double low(Estimate e, double errors) {
    return e.value - errors * e.error;
}

static double high(Estimate e, double errors) {
    return e.value + errors * e.error;
}

/* `least` is log(1 + MinGain=), here and below. */
static bool gains(Estimate e, double least, double errors) {
    return e.value >= least && low(e, errors) > 0;
}

/* Using less CPU time is a gain only if the group gets as much work done as before. */
static bool same_work(const Comparison *c, double least) {
    return c->throughput.value > -least || high(c->throughput, c->periods < USUAL_PERIODS ? 0.5 : LIKELY) > 0;
}

static bool shows_gain(const Comparison *c, double least, double errors) {
    /* More throughput with less work per CPU second means that the load has risen, not that the move has helped. */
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
    /* A drop in load lowers throughput too. So a loss must also show in the work per CPU second, or repeat with the
     * alternation. */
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
    /* Work per CPU second has certainly risen. More periods are allowed, because showing that throughput has held takes
     * longer. */
    if (c->periods < 2 * MOST_PERIODS && gains(c->efficiency, least, SURE))
        return OUTCOME_NONE;
    if (c->periods >= MOST_PERIODS || shows_no_gain(c, least, c->periods < USUAL_PERIODS ? 1 : 0))
        return OUTCOME_NO_GAIN;
    return OUTCOME_NONE;
}

void verdict_set_gain(Verdict *v, const Comparison *c, double min_gain) {
    double least = log1p(min_gain);
    Estimate e;

    /* When both figures rose, the gain is reported as throughput, unless that gain is uncertain or less than half of
     * the other. */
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
