#include <math.h>

#include "base/text.h"
#include "policies/memory.h"
#include "policies/reason.h"
#include "policies/room.h"

#define PARTNER_HINT "remote traffic stays high in one domain, so it shares with something outside the group"

static ShortText time_until(const GroupContext *g, uint64_t then_usec) {
    uint64_t usec = then_usec > g->snapshot->now_usec ? then_usec - g->snapshot->now_usec : 0;
    uint64_t step = usec > 5 * USEC_PER_MINUTE ? USEC_PER_MINUTE : USEC_PER_SEC;

    return format_duration(roundup(usec, step));
}

static char *gain_text(const Verdict *v) {
    return xasprintf("%+.0f%% +/- %.0f%% %s (%s)", 100 * v->gain, ceil(100 * v->uncertainty),
                     v->of_cpu_time ? "work per CPU second" : "throughput", v->measured ? "measured" : "estimated");
}

/* What makes it a candidate. */
static char *signal_text(const GroupContext *g, double remote_pki) {
    if (g->seen->settings->policy == POLICY_ALWAYS)
        return xstrdup("Policy=always");
    if (!signal_sees_remote(&g->snapshot->signal))
        return xstrdup("it is busy, and no counter here shows sharing");
    return xasprintf("%.2f remote events per 1,000 instructions, above ConsolidateAbove=%g", remote_pki,
                     g->seen->settings->consolidate_above);
}

static char *why_unknown(const GroupContext *g) {
    const Signal *signal = &g->snapshot->signal;

    if (g->seen->settings->policy != POLICY_ALWAYS) {
        if (!signal_sees_remote(signal) && !signal->counted[EVENT_INSTRUCTIONS])
            return xstrdup("this host has no counters, and the group reports no progress through ProgressFile=");
        if (!signal->counted[EVENT_REMOTE_RFO] && signal->counted[EVENT_REMOTE_READ] && !g->seen->settings->count_reads)
            return xstrdup("this host can count only reads, and CountReads=no");
    }
    return xstrdup(g->seen->sample.span_usec == 0 ? "no reading yet" : "its counters gave no trustworthy reading");
}

static char *why_rejected(const GroupContext *g) {
    const Verdict *v = &g->history->verdict;
    const char *kind = domain_kind_names[v->kind];
    _cleanup_free_ char *gain = gain_text(v);
    double min_gain = g->seen->settings->min_gain;

    if (v->outcome == OUTCOME_PRESSURE)
        return xasprintf("tried on one %s, where it had to wait for CPUs", kind);
    if (v->outcome == OUTCOME_LOSS)
        return xasprintf("tried on one %s, where it was slower: %s", kind, gain);
    return xasprintf("tried on one %s: %s, %s MinGain=%g%%%s", kind, gain,
                     v->gain >= min_gain ? "too uncertain to prove" : "short of", 100 * min_gain,
                     v->partner_outside ? "; " PARTNER_HINT : "");
}

static char *why_no_room(const GroupContext *g) {
    double demand = load_history_demand(&g->history->recent), largest = room_largest(g);

    if (demand > largest)
        return xasprintf("it needs %.1f CPUs, and the largest domain admits %.1f", demand, largest);
    return xasprintf("it needs %.1f CPUs, and no domain has that many to spare", demand);
}

static char *why_no_domain(const GroupContext *g) {
    DomainKind kind = g->seen->settings->domain;

    return xasprintf("no %s would narrow the CPUs that it is allowed%s",
                     kind == DOMAIN_AUTO ? "domain" : domain_kind_names[kind],
                     g->seen->inspection->footprint.huge_pages ? " and hold its huge pages" : "");
}

static char *why_placed(const GroupContext *g) {
    const History *h = g->history;
    _cleanup_free_ char *gain = gain_text(&h->verdict), *why = NULL;
    const char *refusal = h->decision.memory == MEMORY_STAY ? memory_refusal(g) : NULL;

    if (h->decision.rule == RULE_ALWAYS)
        why = xstrdup("Policy=always");
    else
        why = xasprintf("a trial showed %s%s", gain, h->decision.rule == RULE_PARTNER_OUTSIDE ? "; " PARTNER_HINT : "");
    return refusal ? xasprintf("%s; its memory stays: %s", why, refusal) : TAKE_PTR(why);
}

static char *why_candidate(const GroupContext *g, double remote_pki, const char *sequel) {
    _cleanup_free_ char *signal = signal_text(g, remote_pki);

    return xasprintf("%s%s", signal, sequel);
}

char *reason_why(const GroupContext *g) {
    const History *h = g->history;
    const Settings *settings = g->seen->settings;
    const Sample *s = &g->seen->sample;

    switch (h->decision.rule) {
    case RULE_OBSTACLE:
        return xstrdup(g->seen->obstacle ? g->seen->obstacle : "it was unsafe to move");
    case RULE_HELD:
        return xstrdup("released by hand");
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
        return xasprintf("%.2f remote events per 1,000 instructions, not above ConsolidateAbove=%g",
                         h->recent.remote_pki, settings->consolidate_above);
    case RULE_SUSTAINING:
        return why_candidate(g, h->recent.remote_pki, ", but not yet for long enough");
    case RULE_INSPECTING:
        return xstrdup("checking that it is safe to move");
    case RULE_NO_DOMAIN:
        return why_no_domain(g);
    case RULE_NO_ROOM:
        return why_no_room(g);
    case RULE_QUEUED:
        return why_candidate(g, h->recent.remote_pki, "; others are being moved first");
    case RULE_COOLING:
        return xstrdup("its last stay was cut short, by a lack of CPUs or a change of members");
    case RULE_ADVISED:
        return why_candidate(g, h->recent.remote_pki, "");
    case RULE_NO_GAIN:
    case RULE_LOSS:
    case RULE_PRESSURE:
        return why_rejected(g);
    case RULE_SHARING_ENDED:
        return xasprintf("sharing fell to %.2f per 1,000 instructions, below ReleaseBelow=%g", g->rates.sharing_pki,
                         settings->release_below);
    case RULE_OUTGROWN:
        return xasprintf("a domain of %.1f cores is too small for it, at %.1f CPUs or more", h->assignment.capacity,
                         load_history_demand(&h->recent));
    case RULE_STARVED:
        return xasprintf("it waits for CPUs %.0f%% of the time, against %.0f%% when free", 100 * sample_waiting(s),
                         100 * h->assignment.free_waiting);
    case RULE_EVICTED:
        return xstrdup("its domain is full, and others gain more there");
    case RULE_NOT_SPREAD:
        return xstrdup("remote traffic did not return when it was freed for comparison");
    case RULE_SETTINGS:
        return xstrdup(context_only_advised(g) ? "it is now only advised" : "its settings changed");
    case RULE_TRIAL:
        return why_candidate(g, h->trial.free_pki, h->trial.with_memory ? "; trying with its memory moved" : "");
    case RULE_TRIAL_FREE:
        return xstrdup("free for some seconds, to compare");
    case RULE_RECHECK:
        return xstrdup("checking that the placement still pays");
    case RULE_GROWN:
        return xasprintf("it grew to %.1f CPUs or more", load_history_demand(&h->recent));
    case RULE_SHRUNK:
        return xasprintf("at %.1f CPUs it fits a smaller domain", load_history_demand(&h->recent));
    case RULE_WRONG_SIZE:
        return xasprintf("one %s does not suit it, but a domain of another size may", domain_kind_names[h->other.kind]);
    case RULE_PROVEN:
    case RULE_PARTNER_OUTSIDE:
    case RULE_ALWAYS:
    case N_RULES:
        break;
    }
    return why_placed(g);
}

char *reason_next(const GroupContext *g) {
    const History *h = g->history;
    const Settings *settings = g->seen->settings;

    switch (h->decision.rule) {
    case RULE_OBSTACLE:
        return xstrdup("it is considered again once that is no longer so");
    case RULE_HELD:
        return xstrdup("'huddlectl resume' ends the hold");
    case RULE_STOPPING:
        return xstrdup("it is considered again once the unit runs");
    case RULE_STARTING:
        return xstrdup("it is considered once its unit has been active that long, so that it starts on all CPUs");
    case RULE_EMPTY:
        if (settings->policy == POLICY_ALWAYS)
            return xstrdup("it is placed once something has been running in it for SustainSec=");
        __attribute__((fallthrough));
    case RULE_IDLE:
        return xasprintf("it is considered once it uses %g CPUs", settings->min_busy_cpus);
    case RULE_NO_READING:
        return xstrdup("'huddlectl doctor' checks the counters; ProgressFile= and Policy=always need none");
    case RULE_NO_DOMAIN:
        return xstrdup("a wider AllowedCPUs= or another Domain= would give it a choice");
    case RULE_NO_ROOM:
    case RULE_EVICTED:
        return xasprintf("it is considered once it fits within MaxCPUFill=%g%% of a domain",
                         100 * settings->max_cpu_fill);
    case RULE_INSPECTING:
    case RULE_QUEUED:
        return xstrdup("it is moved as soon as its turn comes");
    case RULE_COOLING:
    case RULE_OUTGROWN:
    case RULE_STARVED:
        return xasprintf("it is considered again in %s", time_until(g, h->cool_until_usec).text);
    case RULE_ADVISED:
        return xstrdup(settings->policy == POLICY_ADVISE ? "Policy=auto would try the move"
                                                         : "a daemon that runs with Mode=place would try the move");
    case RULE_NO_GAIN:
    case RULE_LOSS:
    case RULE_PRESSURE:
        return xasprintf("it is tried again in %s, or sooner if it shares far more%s",
                         time_until(g, h->verdict.until_usec).text,
                         h->verdict.partner_outside ? "; Together= joins it with its partner" : "");
    case RULE_TRIAL:
    case RULE_TRIAL_FREE:
    case RULE_RECHECK:
    case RULE_GROWN:
    case RULE_SHRUNK:
        return xasprintf("the move is kept if it gains MinGain=%g%% or more", 100 * settings->min_gain);
    case RULE_PROVEN:
        return xasprintf("it is freed if sharing falls below ReleaseBelow=%g or it runs short of CPUs, and checked "
                         "again in %s",
                         settings->release_below, time_until(g, h->verdict.until_usec).text);
    case RULE_PARTNER_OUTSIDE:
        return xstrdup("give it and its partner the same Together= name");
    case RULE_ALWAYS:
        return xstrdup("it is freed only if it runs short of CPUs");
    case RULE_QUIET:
    case RULE_SUSTAINING:
    case RULE_SHARING_ENDED:
    case RULE_WRONG_SIZE:
    case RULE_NOT_SPREAD:
    case RULE_SETTINGS:
    case N_RULES:
        break;
    }
    return xasprintf("it is considered once its remote rate stays above ConsolidateAbove=%g for %s",
                     settings->consolidate_above, format_duration(settings->sustain_usec).text);
}
