#include <math.h>

#include "base/text.h"
#include "policies/memory.h"
#include "policies/reason.h"
#include "policies/room.h"

#define PARTNER_HINT \
    "even when confined it fetches many cache lines from outside, so it shares memory with another unit"

static const char *const domain_nouns[N_DOMAIN_KINDS] = {
    [DOMAIN_AUTO] = "socket, NUMA node or L3 cache",
    [DOMAIN_SOCKET] = "socket",
    [DOMAIN_NODE] = "NUMA node",
    [DOMAIN_L3] = "L3 cache",
    [DOMAIN_SOCKET_PAIR] = "pair of sockets",
};

/* The time left, rounded up to seconds, or to minutes if it is long. */
static ShortText time_until(const GroupContext *g, uint64_t then_usec) {
    uint64_t usec = then_usec > g->snapshot->now_usec ? then_usec - g->snapshot->now_usec : 0;
    uint64_t step = usec > 5 * USEC_PER_MINUTE ? USEC_PER_MINUTE : USEC_PER_SEC;

    return format_duration(roundup(usec, step));
}

/* "6.1 CPUs (usual use plus waiting)", since the figure can differ from the CPU use that other tools show. */
static char *demand_text(const GroupContext *g) {
    const LoadHistory *recent = &g->history->recent;

    return xasprintf("%.1f CPUs (%s use plus waiting%s)", load_history_demand(recent),
                     recent->may_spill ? "usual" : "recent peak",
                     g->history->hopes_to_save ? ", less what a move may save" : "");
}

static char *gain_text(const Verdict *v) {
    return xasprintf("%+.0f%% +/- %.0f%% %s (%s)", 100 * v->gain, ceil(100 * v->uncertainty),
                     v->of_members    ? "work per CPU second, in the members that report no progress"
                     : v->of_cpu_time ? "work per CPU second"
                                      : "throughput",
                     verdict_source(v));
}

/* "the socket with CPUs 0-31" */
static char *domain_text(const GroupContext *g, int domain) {
    const Domain *d = &g->snapshot->topology->domains.items[domain];
    _cleanup_free_ char *cpus = bitmap_format(d->cpus);

    return xasprintf("the %s with CPUs %s", domain_nouns[d->kind], cpus);
}

/* How many CPUs of a domain the group may use and, with SMT, why their capacity is less than their number. */
static char *capacity_text(const GroupContext *g, int domain) {
    _cleanup_bitmap_ hwloc_bitmap_t cpus =
        inspection_allowed_part(g->seen->inspection, &g->snapshot->topology->domains.items[domain]);
    double capacity = room_capacity(g, domain);
    int n = hwloc_bitmap_weight(cpus);

    if (capacity >= n)
        return xasprintf("it may use %d CPU%s there", n, n == 1 ? "" : "s");
    return xasprintf("it may use %d CPUs there, which count as %.1f because a core's second thread adds only %g%%", n,
                     capacity, 100 * SMT_SIBLING_WORTH);
}

static char *rate_text(const GroupContext *g, double remote_pki, const char *relation) {
    return xasprintf("it fetches %.2f cache lines from another %s per 1,000 instructions, %s ConsolidateAbove=%g",
                     remote_pki, domain_nouns[g->snapshot->signal.boundary], relation,
                     g->seen->settings->consolidate_above);
}

/* What makes the group a candidate for a move. */
static char *signal_text(const GroupContext *g, double remote_pki) {
    if (context_always(g))
        return xstrdup("it has Policy=always");
    if (!signal_sees_remote(&g->snapshot->signal))
        return xstrdup("this host cannot count cache line transfers, so being busy qualifies it for a trial");
    if (g->seen->settings->by_expected_gain && remote_pki <= g->seen->settings->consolidate_above)
        return xasprintf(
            "it fetches %.2f cache lines from another %s per 1,000 instructions, which costs enough cycles "
            "that a move may gain MinGain=%g%%",
            remote_pki, domain_nouns[g->snapshot->signal.boundary], 100 * g->seen->settings->min_gain);
    return rate_text(g, remote_pki, "above");
}

static char *why_unknown(const GroupContext *g) {
    const Signal *signal = &g->snapshot->signal;

    if (!context_always(g)) {
        if (trial_lacks_latency(g->seen))
            return xstrdup("its LatencyMetric= gives no reading, and a trial cannot do without it");
        if (!signal_sees_remote(signal) && !signal->counted[EVENT_INSTRUCTIONS])
            return xstrdup("this host has no performance counters that Huddle can use, and the group reports no "
                           "progress through ProgressFile= or ProgressMetric=");
        if (!signal->counted[EVENT_REMOTE_RFO] && signal->counted[EVENT_REMOTE_READ] && !g->seen->settings->count_reads)
            return xstrdup("this host can count only the cache lines that are fetched for reading, and CountReads=no "
                           "leaves those out");
    }
    return xstrdup(g->seen->sample.span_usec == 0 ? "Huddle has not measured it yet"
                                                  : "its performance counters gave no trustworthy reading");
}

static char *why_rejected(const GroupContext *g) {
    const Verdict *v = &g->history->verdict;
    const char *noun = domain_nouns[v->kind];
    _cleanup_free_ char *gain = gain_text(v);
    double min_gain = g->seen->settings->min_gain;
    Estimate latency = series_estimate(&v->evidence.latency);

    if (v->outcome == OUTCOME_PRESSURE)
        return xasprintf("a trial on one %s made it wait for CPUs", noun);
    if (v->outcome == OUTCOME_LOSS)
        return xasprintf("a trial on one %s made it slower: %s", noun, gain);
    if (v->outcome == OUTCOME_LATENCY)
        return xasprintf(
            "a trial on one %s showed %s, but raised the 99th percentile of its latency by %.0f%% +/- %.0f%%, "
            "which is more than MaxLatencyLoss=%g%%",
            noun, gain, 100 * expm1(latency.value), ceil(100 * estimate_uncertainty(latency)),
            100 * g->seen->settings->max_latency_loss);
    if (v->outcome == OUTCOME_INCONCLUSIVE && v->evidence.latency.n > 0 &&
        expm1(latency.value) > g->seen->settings->max_latency_loss)
        return xasprintf(
            "a trial on one %s was inconclusive: it showed %s, but its latency may have risen by more than "
            "MaxLatencyLoss=%g%%",
            noun, gain, 100 * g->seen->settings->max_latency_loss);
    if (v->outcome == OUTCOME_NEIGHBOURS)
        return xasprintf("a trial on one %s showed %s, but cost its neighbours too much: %s", noun, gain,
                         v->neighbours);
    if (v->outcome == OUTCOME_INCONCLUSIVE)
        return xasprintf("a trial on one %s was inconclusive: it showed %s, and speeds vary too much to tell "
                         "whether it gains MinGain=%g%%",
                         noun, gain, 100 * min_gain);
    return xasprintf("a trial on one %s showed %s, which is %s MinGain=%g%%%s", noun, gain,
                     v->gain >= min_gain ? "too uncertain to prove" : "short of", 100 * min_gain,
                     v->partner_outside ? "; " PARTNER_HINT : "");
}

static char *why_no_domain(const GroupContext *g) {
    bool has_fixed_pages = false;

    VECTOR_FOREACH(share, g->seen->inspection->footprint.nodes)
        has_fixed_pages |= share->fixed_bytes > 0;
    return xasprintf("there is nowhere to move it: each %s holds either all or none of the CPUs that it is allowed%s",
                     domain_nouns[g->seen->settings->domain],
                     has_fixed_pages ? ", or has none of its huge or pinned pages, which cannot move" : "");
}

static char *why_no_room(const GroupContext *g) {
    double demand = load_history_demand(&g->history->recent), largest = room_largest(g);
    int domain = room_largest_domain(g);
    _cleanup_free_ char *need = demand_text(g);

    /* An inspection that has ended since the decision may have ruled out every domain. */
    if (domain == NO_DOMAIN)
        return why_no_domain(g);
    if (demand <= largest)
        return xasprintf("it needs %s, and no %s that suits it has that many to spare", need,
                         domain_nouns[g->seen->settings->domain]);

    _cleanup_free_ char *name = domain_text(g, domain), *capacity = capacity_text(g, domain);
    return xasprintf("it needs %s, but the largest domain, %s, admits only %.1f: %s, and "
                     "MaxCPUFill= allows %g%% of that",
                     need, name, largest, capacity, 100 * g->seen->settings->max_cpu_fill);
}

static char *why_outgrown(const GroupContext *g) {
    int domain = g->history->assignment.outgrown_domain;
    _cleanup_free_ char *name = domain_text(g, domain), *capacity = capacity_text(g, domain), *need = demand_text(g);

    if (g->history->assignment.spilled_usec > 0)
        return xasprintf("%s is too small or too busy: the group spilled most of the time; it needs %s, and %s", name,
                         need, capacity);
    return xasprintf("%s is too small: the group needs at least %s, and %s", name, need, capacity);
}

static char *why_resized(const GroupContext *g, bool grown) {
    _cleanup_free_ char *need = demand_text(g);

    return xasprintf("it now needs %s %s, so it %s one %s", grown ? "at least" : "only", need, grown ? "gets" : "fits",
                     domain_nouns[context_domain(g)->kind]);
}

static const char *doubt_about(const Verdict *v) {
    if (v->gain > v->uncertainty)
        return "";
    return v->with_memory ? ", but now that its pages have moved it is faster confined than free"
                          : ", so a gain is likely but not proven";
}

static char *why_placed(const GroupContext *g) {
    const History *h = g->history;
    _cleanup_free_ char *gain = gain_text(&h->verdict), *why = NULL;
    const char *refusal = h->decision.memory == MEMORY_STAY ? memory_refusal(g) : NULL;

    if (h->decision.rule == RULE_ALWAYS)
        why = xstrdup("it has Policy=always");
    else if (h->decision.rule == RULE_BALANCED)
        why = xasprintf("a trial showed %s%s; it changes sockets so that each has CPUs to spare for other work", gain,
                        doubt_about(&h->verdict));
    else
        why = xasprintf("a trial showed %s%s%s", gain, doubt_about(&h->verdict),
                        h->decision.rule == RULE_PARTNER_OUTSIDE ? "; " PARTNER_HINT : "");
    return refusal ? xasprintf("%s; its memory is not moved because %s", why, refusal) : TAKE_PTR(why);
}

static char *why_candidate(const GroupContext *g, double remote_pki, const char *suffix) {
    _cleanup_free_ char *signal = signal_text(g, remote_pki);

    return xasprintf("%s%s", signal, suffix);
}

char *reason_why(const GroupContext *g) {
    const History *h = g->history;
    const Settings *settings = g->seen->settings;
    const Sample *s = &g->seen->sample;

    switch (h->decision.rule) {
    case RULE_OBSTACLE:
        return xstrdup(g->seen->obstacle ? g->seen->obstacle
                                         : "the last check found an obstacle to moving it, which has since gone");
    case RULE_HELD:
        return xstrdup("'huddlectl release' told Huddle to leave it unconfined");
    case RULE_STOPPING:
        return xstrdup("its unit is stopping");
    case RULE_STARTING:
        return xasprintf("it has not been running for SustainSec=%s yet", format_duration(settings->sustain_usec).text);
    case RULE_EMPTY:
        return xstrdup("it holds no processes");
    case RULE_IDLE:
        return xasprintf("it uses %.2f CPUs, below MinBusyCPUs=%g", s->cpus, settings->min_busy_cpus);
    case RULE_NO_READING:
        return why_unknown(g);
    case RULE_QUIET:
        return rate_text(g, h->recent.remote_pki, "not above");
    case RULE_SUSTAINING:
        return why_candidate(g, h->recent.remote_pki, "; Huddle first waits to see whether that lasts");
    case RULE_INSPECTING:
        return xstrdup("Huddle is checking its threads, cpusets and memory before moving it");
    case RULE_NO_DOMAIN:
        return why_no_domain(g);
    case RULE_NO_ROOM:
        return why_no_room(g);
    case RULE_QUEUED:
        return why_candidate(g, h->recent.remote_pki, "; other groups are being moved first");
    case RULE_COOLING:
        return xstrdup("its last placement ended early, because it ran short of CPUs, its readings failed or its "
                       "Together= members changed");
    case RULE_OUTSIDE_WINDOW:
        return xstrdup("it needs a trial, and TrialWindow= allows none at this time");
    case RULE_ADVISED:
        return why_candidate(g, h->recent.remote_pki, "");
    case RULE_NO_GAIN:
    case RULE_LOSS:
    case RULE_PRESSURE:
    case RULE_INCONCLUSIVE:
    case RULE_NEIGHBOURS:
    case RULE_LATENCY:
        return why_rejected(g);
    case RULE_SHARING_ENDED:
        return xasprintf("its threads now exchange only %.2f cache lines per 1,000 instructions, below ReleaseBelow=%g",
                         g->rates.sharing_pki, settings->release_below);
    case RULE_OUTGROWN:
        return why_outgrown(g);
    case RULE_STARVED:
        return xasprintf("it waited for CPUs %.0f%% of the time while confined, against %.0f%% before",
                         100 * sample_waiting(s), 100 * fmax(h->assignment.free_waiting, 0));
    case RULE_EVICTED:
        return xstrdup("the CPUs that it was confined to are needed for work that gains more there or cannot move");
    case RULE_NOT_SPREAD:
        return xstrdup("the kernel kept its threads together even while they were unconfined, so the trial had "
                       "nothing to compare");
    case RULE_SETTINGS:
        return xstrdup(context_only_advised(g)
                           ? "Mode=advise or Policy=advise now applies, so Huddle only suggests moves"
                           : "its settings or allowed CPUs changed, and no longer fit its placement");
    case RULE_TRIAL:
        return why_candidate(g, h->trial.free_pki,
                             h->trial.with_memory ? "; CPUs alone gained nothing, so the trial moves its memory too"
                                                  : "");
    case RULE_TRIAL_FREE:
        return xstrdup("it runs unconfined for some seconds, so that the trial can compare its speed");
    case RULE_RECHECK:
        return xstrdup("a new trial checks that the placement still helps");
    case RULE_GROWN:
    case RULE_SHRUNK:
        return why_resized(g, h->decision.rule == RULE_GROWN);
    case RULE_WRONG_SIZE:
        return xasprintf("a trial on one %s did not pay, but it may still gain on a larger or smaller set of CPUs",
                         domain_nouns[h->other.kind]);
    case RULE_BALANCED:
    case RULE_PROVEN:
    case RULE_PARTNER_OUTSIDE:
    case RULE_ALWAYS:
    case N_RULES:
        break;
    }
    return why_placed(g);
}

static const char *shortage_text(const Settings *settings) {
    return settings->spill ? "has to spill onto other CPUs most of the time" : "runs short of CPUs";
}

static char *next_on_trial(const GroupContext *g) {
    Verdict so_far = { .measured = g->history->trial.measured, .evidence = trial_evidence(&g->history->trial) };
    double min_gain = g->seen->settings->min_gain, pairs = evidence_pairs(&so_far.evidence);
    _cleanup_free_ char *gain = NULL;

    if (g->history->decision.state != STATE_TRIAL || pairs < 2)
        return xasprintf("Huddle keeps the move if it gains MinGain=%g%% or more", 100 * min_gain);

    verdict_set_gain(&so_far, min_gain);
    gain = gain_text(&so_far);
    return xasprintf(
        "Huddle keeps the move once it clearly gains MinGain=%g%% or more; so far, %.0f pairs of periods show %s",
        100 * min_gain, pairs, gain);
}

char *reason_next(const GroupContext *g) {
    const History *h = g->history;
    const Settings *settings = g->seen->settings;

    switch (h->decision.rule) {
    case RULE_OBSTACLE:
        return xstrdup("to have the group placed, remove the obstacle; Huddle notices that by itself");
    case RULE_HELD:
        return xstrdup("'huddlectl resume' lets Huddle place it again");
    case RULE_STOPPING:
        return xstrdup("Huddle considers it again once the unit runs");
    case RULE_STARTING:
        return xstrdup(
            "Huddle considers it after that time; the wait lets a program that counts CPUs at start-up see them all");
    case RULE_EMPTY:
        if (settings->policy == POLICY_ALWAYS)
            return xasprintf("Huddle places it once a process has been running there for SustainSec=%s",
                             format_duration(settings->sustain_usec).text);
        __attribute__((fallthrough));
    case RULE_IDLE:
        return xasprintf("Huddle considers it once its CPU use reaches MinBusyCPUs=%g", settings->min_busy_cpus);
    case RULE_NO_READING:
        if (trial_lacks_latency(g->seen))
            return xstrdup("check MetricsURL= and LatencyMetric=, or remove the latter to judge by work alone");
        return xstrdup("if this lasts, run 'huddlectl doctor' to check the counters; ProgressFile= and Policy=always "
                       "work without them");
    case RULE_NO_DOMAIN:
        return xstrdup("to give Huddle a choice of CPUs, widen AllowedCPUs= or set another Domain=");
    case RULE_NO_ROOM:
    case RULE_EVICTED:
        return xasprintf("Huddle considers it once it would fill one %s to no more than MaxCPUFill=%g%%, counting the "
                         "work that is already confined there",
                         domain_nouns[settings->domain], 100 * settings->max_cpu_fill);
    case RULE_INSPECTING:
    case RULE_QUEUED:
        return xstrdup("nothing needs doing: Huddle moves it when its turn comes, unless the checks find an obstacle");
    case RULE_COOLING:
    case RULE_OUTGROWN:
    case RULE_STARVED:
        return xasprintf("Huddle considers it again in %s", time_until(g, h->cool_until_usec).text);
    case RULE_OUTSIDE_WINDOW:
        return xstrdup("Huddle tries it once it is busy within TrialWindow=");
    case RULE_ADVISED:
        return xstrdup(settings->policy == POLICY_ADVISE ? "set Policy=auto to let Huddle try the move"
                                                         : "run huddled with Mode=place to let it try the move");
    case RULE_NO_GAIN:
    case RULE_LOSS:
    case RULE_PRESSURE:
    case RULE_INCONCLUSIVE:
    case RULE_NEIGHBOURS:
    case RULE_LATENCY:
        return xasprintf("Huddle tries again in %s, or sooner if the group starts to share far more%s",
                         time_until(g, h->verdict.until_usec).text,
                         h->verdict.partner_outside ? "; to move it with the other unit, give both one Together= name"
                                                    : "");
    case RULE_TRIAL:
    case RULE_TRIAL_FREE:
    case RULE_RECHECK:
    case RULE_GROWN:
    case RULE_SHRUNK:
        return next_on_trial(g);
    case RULE_BALANCED:
    case RULE_PROVEN:
        return xasprintf("Huddle frees it if its sharing falls below ReleaseBelow=%g or it %s, and "
                         "checks the gain again in %s",
                         settings->release_below, shortage_text(settings), time_until(g, h->verdict.until_usec).text);
    case RULE_PARTNER_OUTSIDE:
        return xstrdup("give this unit and the one that it shares memory with the same Together= name");
    case RULE_ALWAYS:
        return xasprintf("Huddle frees it only if it %s", shortage_text(settings));
    case RULE_QUIET:
    case RULE_SUSTAINING:
    case RULE_SHARING_ENDED:
    case RULE_WRONG_SIZE:
    case RULE_NOT_SPREAD:
    case RULE_SETTINGS:
    case N_RULES:
        break;
    }
    if (settings->policy == POLICY_ALWAYS)
        return xstrdup("under Policy=always it is placed as soon as there is room, unless Mode=advise is set");
    if (!signal_sees_remote(&g->snapshot->signal))
        return xasprintf("Huddle considers it once it has been busy for SustainSec=%s",
                         format_duration(settings->sustain_usec).text);
    return xasprintf(
        "Huddle considers it once it has fetched more than ConsolidateAbove=%g cache lines from another %s "
        "per 1,000 instructions%s for SustainSec=%s",
        settings->consolidate_above, domain_nouns[g->snapshot->signal.boundary],
        settings->by_expected_gain ? ", or enough to promise a gain of MinGain=," : "",
        format_duration(settings->sustain_usec).text);
}
