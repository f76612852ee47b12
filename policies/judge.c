#include <math.h>

#include "policies/judge.h"

/* Margins in standard errors. The test is repeated after every pair, and so needs a stricter margin than a single test.
 * Giving up on a move is cheaper than keeping a bad one, and takes less. */
#define SURE 2.6
#define LIKELY 1.8
#define FUTILE 1.5

/* A few pairs may agree by chance. These are added to the margins after two pairs, half of them after three, and so on.
 * The addition for a gain is never more than EARLY_GAIN of log(placed / free), so that a large gain is soon kept. */
#define EARLY_SURE 4.0
#define EARLY_FUTILE 1.0
#define EARLY_GAIN 0.3

/* Whatever their margin, a few pairs can all fall on the same phases of a cycle in the load. So it takes this many
 * to keep a gain that the counters cannot account for, to reject a move, and to reject one for a large loss that they
 * cannot account for. A gross loss is not worth that wait. */
#define SURPRISING_GAIN_PAIRS 6
#define REJECTION_PAIRS 4
#define SURPRISING_LOSS_PAIRS 8
#define LARGE_LOSS 0.12
#define GROSS_LOSS 0.4

/* The speed has followed the moves if speeds_z_score() is this high. The pairs then only have to agree, by the second
 * margin. The third accounts for a gain of any size. */
#define FOLLOWS 4.0
#define AGREES 2.0
#define FOLLOWS_CLOSELY 8.0

/* A real speed drifts as the threads spread, which passes for autocorrelation. So the speed has also followed closely
 * if the two kinds of samples hardly overlap, which they do not at this effect size. */
#define CLEAN_EFFECT_SIZE 3.0

/* Above this autocorrelation of the speed, a few pairs may have met a cycle, unless they show a gross gain. */
#define CYCLIC 0.23
#define GROSS_GAIN 0.5

/* More pairs would change little once there are so many, and the standard error is below this share of MinGain=. */
#define PRECISE_PAIRS 8
#define PRECISE_SHARE 0.6

/* A server at a fixed rate that surely needs less CPU time has its throughput tested after every pair until that is
 * settled too, so a loss there takes a wider margin. */
#define SURE_DESPITE_SAVING 3.3

/* The most pairs of a first trial, of one that has moved the pages and so slows its own free periods, and of one that
 * adds to earlier evidence. */
#define MOST_PAIRS 40
#define MOST_MEMORY_PAIRS 20
#define MOST_ADDED_PAIRS 10

/* A saving of CPU time dwarfs a fall in throughput if it is this many times as large. */
#define DWARFING_FACTOR 3

/* How many pairs may be spent on a doubt that does not harden. */
#define DOUBT_PAIRS 8

/* New pairs that lie so many standard errors from the earlier ones cast doubt on those, or else overturn them. */
#define DOUBTFUL 2.0
#define CONTRADICTORY 3.0

/* A move is rejected if it raises the share of time spent waiting for CPUs by more than this. */
#define MORE_WAITING 0.10

/* A gain is undone if the group or the host as a whole loses by the first margin, and is not yet kept if it does by the
 * second. */
#define TOTAL_FALLS 2.0
#define TOTAL_MAY_FALL 0.3

/* A move seldom changes the rest of the host by more than this share of the group's own CPUs. That is the prior for the
 * neighbours' figure, whose noise can dwarf the gain of a small group. */
#define NEIGHBOURS_DEVIATION 0.1

/* A trial that has shown no gain after so many pairs, with so small an error, may go on with the pages. */
#define NEUTRAL_PAIRS 5
#define NEUTRAL_ERROR 0.04
#define MOST_NEUTRAL_PAIRS 10

/* The same under trial_is_promising(), if the gain so far is below the last figure. A gain as large as promised would
 * have shown by then, unless the pages hide it. */
#define PROMISING_NEUTRAL_PAIRS 3
#define PROMISING_NEUTRAL_ERROR 0.07
#define PROMISING_NEUTRAL_GAIN 0.05

typedef struct Comparison {
    Estimate throughput, efficiency, members;
    double pairs;
    double least; /* log(1 + MinGain=) */
} Comparison;

static Comparison compare(const Evidence *e, double min_gain) {
    return (Comparison){ series_estimate(&e->throughput), series_estimate(&e->efficiency), series_estimate(&e->members),
                         evidence_pairs(e), log1p(min_gain) };
}

/* The better of the two figures that the group's count of work gives. */
static Estimate own_gain(const Comparison *c) {
    return c->efficiency.value > c->throughput.value ? c->efficiency : c->throughput;
}

static bool gains(const Comparison *c, Estimate e, double errors) {
    return e.value >= c->least && estimate_low(e, errors) > 0;
}

/* Using less CPU time is a gain only if the group gets as much work done as before. A server's throughput follows its
 * requests, so a fall that is within the noise is let pass once it has failed to harden, or if the saving dwarfs it. */
static bool same_work(const Comparison *c) {
    return c->throughput.value > -c->least ||
           ((c->pairs >= DOUBT_PAIRS || c->efficiency.value > -DWARFING_FACTOR * c->throughput.value) &&
            estimate_high(c->throughput, 1) > 0);
}

/* Members that count no work may only be spinning faster, so the one that does count must be known not to pay for
 * their gain. */
static bool members_gain(const Comparison *c, double errors) {
    return gains(c, c->members, errors) && estimate_low(c->throughput, MIN(errors, LIKELY)) > -c->least;
}

static bool shows_gain(const Comparison *c, double errors) {
    /* More throughput with less work per CPU second means that the load has risen, not that the move has helped. */
    return (gains(c, c->throughput, errors) && c->efficiency.value > 0) ||
           (gains(c, c->efficiency, errors) && same_work(c)) || members_gain(c, errors);
}

/* Throughput follows the load, so it may never show for certain that it has not risen. */
static bool shows_no_gain(const Comparison *c, double errors) {
    if (gains(c, c->members, 1) && estimate_high(c->throughput, errors) > -c->least)
        return false;
    return estimate_high(c->efficiency, errors) < c->least &&
           (estimate_high(c->throughput, errors) < c->least || c->efficiency.value <= 0 ||
            (c->pairs >= DOUBT_PAIRS && !gains(c, c->throughput, 1)));
}

/* How far the new pairs lie on the side that would overturn the earlier outcome, in standard errors. */
static double dissent(const Trial *t) {
    double efficiency = series_surprise(&t->earlier.efficiency, &t->evidence.efficiency),
           throughput = series_surprise(&t->earlier.throughput, &t->evidence.throughput),
           members = series_surprise(&t->earlier.members, &t->evidence.members),
           latency = series_surprise(&t->earlier.latency, &t->evidence.latency);

    switch (t->expected) {
    case OUTCOME_GAIN:
        return MAX(-MIN(MIN(efficiency, throughput), members), latency);
    case OUTCOME_LATENCY:
        return -latency;
    case OUTCOME_NO_GAIN:
    case OUTCOME_LOSS:
        return MAX(MAX(efficiency, throughput), members);
    default:
        return fabs(efficiency);
    }
}

/* Checks the new pairs against the earlier ones, which many hours may separate. Returns true while that is open. */
static bool earlier_is_in_doubt(Trial *t) {
    double pairs = evidence_pairs(&t->evidence), errors = dissent(t);
    bool gain_is_gone = t->expected == OUTCOME_GAIN &&
                        MAX(MAX(t->evidence.efficiency.sum, t->evidence.throughput.sum), t->evidence.members.sum) <= 0;

    if (errors < DOUBTFUL && !gain_is_gone)
        return false;
    if (pairs < 2 || (errors < CONTRADICTORY && pairs < DOUBT_PAIRS))
        return true;

    trial_discard_earlier(t);
    return false;
}

static bool is_precise(const Comparison *c) {
    return c->pairs >= PRECISE_PAIRS && c->efficiency.error < PRECISE_SHARE * c->least;
}

static bool speed_follows(const Trial *t, double errors) {
    return speeds_z_score(&t->speeds) >= errors || speeds_effect_size(&t->speeds) >= CLEAN_EFFECT_SIZE;
}

static double gain_margin(const Trial *t, const Comparison *c, bool last) {
    if (last || is_precise(c))
        return LIKELY;
    /* Once the pages have moved, the free periods are slower than the group was before. */
    if (speed_follows(t, FOLLOWS) && !t->with_memory)
        return AGREES;
    return SURE + MIN(EARLY_SURE, EARLY_GAIN / c->efficiency.error) / (c->pairs - 1);
}

static Outcome judge_work(const Trial *t, const Comparison *c, bool last) {
    bool saves = gains(c, c->efficiency, SURE) || gains(c, c->members, SURE);

    if (c->pairs < 2)
        return OUTCOME_NONE;
    /* A drop in load lowers throughput too, so an early loss must also show in the work per CPU second. */
    if (estimate_high(c->throughput, saves ? SURE_DESPITE_SAVING : SURE) < 0 &&
        (c->pairs > 2 || c->efficiency.value < 0))
        return OUTCOME_LOSS;

    /* A clear outcome takes less evidence to confirm than to reach. */
    if (t->expected == OUTCOME_GAIN && shows_gain(c, 1))
        return OUTCOME_GAIN;
    if ((t->expected == OUTCOME_NO_GAIN || t->expected == OUTCOME_LOSS) && !shows_gain(c, LIKELY))
        return OUTCOME_NO_GAIN;

    if (shows_gain(c, gain_margin(t, c, last)))
        return OUTCOME_GAIN;
    if (shows_no_gain(c, is_precise(c) ? 0 : FUTILE + EARLY_FUTILE / (c->pairs - 1)))
        return estimate_high(c->throughput, 2) < 0 ? OUTCOME_LOSS : OUTCOME_NO_GAIN;
    return last ? OUTCOME_INCONCLUSIVE : OUTCOME_NONE;
}

/* On a host that counts no transfers, the counters promise nothing, and so cannot speak against a gain either. */
static bool gain_is_surprising(const Trial *t, const Comparison *c) {
    return t->with_memory ||
           (t->promise > 0 && estimate_low(own_gain(c), 1) > log1p(t->promise) && !speed_follows(t, FOLLOWS_CLOSELY));
}

static bool gain_may_be_cycle(const Trial *t, const Comparison *c) {
    return speeds_autocorrelation(&t->speeds) > CYCLIC && !speed_follows(t, FOLLOWS) && own_gain(c).value < GROSS_GAIN;
}

static bool is_premature(const Trial *t, const Comparison *c, Outcome outcome) {
    if (t->expected != OUTCOME_NONE)
        return false;
    if (outcome == OUTCOME_GAIN)
        return c->pairs < SURPRISING_GAIN_PAIRS && (gain_is_surprising(t, c) || gain_may_be_cycle(t, c));
    if (c->throughput.value <= -GROSS_LOSS || speeds_z_score(&t->speeds) <= -FOLLOWS)
        return false;
    return c->pairs < (c->efficiency.value < -LARGE_LOSS && t->speeds.together.values.n > 0 ? SURPRISING_LOSS_PAIRS
                                                                                            : REJECTION_PAIRS);
}

static Estimate whole_gain(const Trial *t, const Comparison *c) {
    Estimate own = own_gain(c), members = isfinite(c->members.error) ? c->members : (Estimate){ 0 };
    double share = 1 - t->members_share;

    return (Estimate){ share * expm1(own.value) + members.value, hypot(share * own.error, members.error) };
}

Estimate judge_whole_gain(const Trial *t) {
    Evidence all = trial_evidence(t);
    Comparison c = compare(&all, 0);

    return whole_gain(t, &c);
}

/* Amends an outcome by a total that includes the group's gain, and that rests on so many pairs. */
static Outcome judge_total(const Trial *t, const Comparison *c, Estimate total, double pairs, Outcome outcome,
                           bool last) {
    if (outcome != OUTCOME_GAIN)
        return outcome;
    if (pairs >= REJECTION_PAIRS && estimate_high(total, TOTAL_FALLS) < 0)
        return OUTCOME_NEIGHBOURS;
    if (estimate_high(total, TOTAL_MAY_FALL) >= 0)
        return OUTCOME_GAIN;
    /* A gain that is only likely does not get the benefit of that doubt. */
    if (last)
        return shows_gain(c, SURE) ? OUTCOME_GAIN : OUTCOME_INCONCLUSIVE;
    return evidence_pairs(&t->evidence) < 2 * DOUBT_PAIRS ? OUTCOME_NONE : OUTCOME_GAIN;
}

/* Amends the outcome for the count of work by what the whole group gains, and then the whole host, in CPUs. */
static Outcome judge_host(const Trial *t, const Comparison *c, Outcome outcome, bool last) {
    Estimate whole = whole_gain(t, c),
             others = estimate_shrink(series_estimate(&t->neighbours.total), NEIGHBOURS_DEVIATION * t->cpus),
             host = { t->cpus * whole.value + others.value, hypot(t->cpus * whole.error, others.error) };

    /* A long trial does harm too, so it ends even while the group's own gain is unclear. */
    if (outcome == OUTCOME_NONE && t->neighbours.total.n >= REJECTION_PAIRS &&
        MAX(estimate_high(host, SURE), estimate_high(others, SURE)) < 0)
        return OUTCOME_NEIGHBOURS;
    outcome = judge_total(t, c, whole, c->pairs, outcome, last);
    return judge_total(t, c, host, t->neighbours.total.n, outcome, last);
}

static double most_pairs(const Trial *t) {
    if (evidence_pairs(&t->earlier) > 0)
        return MOST_ADDED_PAIRS;
    return t->with_memory ? MOST_MEMORY_PAIRS : MOST_PAIRS;
}

Outcome judge_trial(Trial *t, const Settings *settings) {
    bool in_doubt = earlier_is_in_doubt(t);
    double new_pairs = evidence_pairs(&t->evidence), most_latency = log1p(settings->max_latency_loss);
    bool last = new_pairs >= most_pairs(t);
    Evidence all = trial_evidence(t);
    Comparison c = compare(&all, settings->min_gain);
    Estimate waiting = series_estimate(&t->evidence.waiting), latency = series_estimate(&all.latency);
    Outcome outcome;

    if (waiting.value > MORE_WAITING)
        return new_pairs >= DOUBT_PAIRS || (new_pairs >= 2 && estimate_low(waiting, FUTILE) > 0) ? OUTCOME_PRESSURE
                                                                                                 : OUTCOME_NONE;
    if (in_doubt)
        return OUTCOME_NONE;
    if (all.latency.n >= 2 && estimate_low(latency, all.latency.n < 3 ? 2 * SURE : SURE) > most_latency)
        return OUTCOME_LATENCY;

    outcome = judge_work(t, &c, last);
    if (is_premature(t, &c, outcome))
        outcome = OUTCOME_NONE;
    /* A gain is kept only once the latency is likely to be within its limit. */
    if (outcome == OUTCOME_GAIN && all.latency.n > 0 && estimate_high(latency, last ? 0 : 1) > most_latency)
        outcome = last ? OUTCOME_INCONCLUSIVE : OUTCOME_NONE;
    return judge_host(t, &c, outcome, last);
}

bool judge_cpus_are_neutral(const Trial *t, Outcome outcome, double most_loss) {
    Estimate efficiency = series_estimate(&t->evidence.efficiency);
    bool promising = trial_is_promising(t) && efficiency.value < PROMISING_NEUTRAL_GAIN;

    /* Other members gain, and it is only a matter of time until the count of work shows whether it has held. */
    if (estimate_low(series_estimate(&t->evidence.members), LIKELY) > 0 && outcome == OUTCOME_NONE)
        return false;
    if (estimate_low(efficiency, 1) < -most_loss || series_estimate(&t->evidence.waiting).value > MORE_WAITING / 2 ||
        t->evidence.latency.sum > 0 || estimate_high(series_estimate(&t->neighbours.total), TOTAL_FALLS) < 0)
        return false;
    if (outcome != OUTCOME_NONE)
        return outcome == OUTCOME_NO_GAIN || outcome == OUTCOME_INCONCLUSIVE;
    return evidence_pairs(&t->evidence) >= (promising ? PROMISING_NEUTRAL_PAIRS : NEUTRAL_PAIRS) &&
           efficiency.error < (promising ? PROMISING_NEUTRAL_ERROR : NEUTRAL_ERROR) &&
           estimate_low(efficiency, SURE) < 0;
}

bool judge_cpus_may_be_neutral(const Trial *t, Outcome outcome, double most_loss) {
    return outcome == OUTCOME_NO_GAIN && evidence_pairs(&t->evidence) < MOST_NEUTRAL_PAIRS &&
           estimate_high(series_estimate(&t->evidence.efficiency), 0.5) > -most_loss;
}

bool judge_cannot_beat(const Trial *t, double gain) {
    Comparison c = compare(&t->evidence, gain);
    double errors = c.pairs < DOUBT_PAIRS ? 1 : 0;

    return c.pairs > 2 && estimate_high(own_gain(&c), errors) < c.least &&
           (t->evidence.members.n == 0 || estimate_high(c.members, errors) < c.least);
}
