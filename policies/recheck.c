#include "policies/recheck.h"
#include "policies/trial-runner.h"

/* A gain is checked early once sample_speed() has fallen by this much, or the sharing rate to this share of the remote
 * rate in the trial. */
#define CHANGED_SPEED 0.15
#define CHANGED_SHARING 0.4

/* A gain below this may not outweigh what a placement costs once the work changes, and a recheck forgoes little of
 * it. */
#define MODEST_GAIN 0.25

/* A trial says little about a load that is this many times as high, and fills this share of a socket, for this long. */
#define GROWN_LOAD 1.7
#define GROWN_FILL 0.3
#define GROWN_USEC (2 * USEC_PER_MINUTE)

/* A group that fills this share of its domain has little cache, and may share cores. Where no counter would show the
 * end of its sharing, it is checked after this time, which doubles with every second confirmation. */
#define CROWDED_FILL 0.7
#define CROWDED_WAIT_USEC (20 * USEC_PER_MINUTE)

void recheck_schedule(GroupContext *g) {
    Verdict *v = &g->history->verdict;

    if (!context_sharing_shows(g) && v->gain < MODEST_GAIN && v->home_cpus > CROWDED_FILL * v->capacity)
        v->until_usec = MIN(v->until_usec, v->at_usec + (CROWDED_WAIT_USEC << MIN(v->confirmations / 2, 16)));
}

void recheck_observe(GroupContext *g) {
    History *h = g->history;
    bool grown = h->verdict.gain < MODEST_GAIN && h->verdict.home_cpus > 0 &&
                 h->recent.usual > GROWN_LOAD * h->verdict.home_cpus &&
                 h->recent.usual > GROWN_FILL * context_socket(g)->capacity;

    h->assignment.untried_load_usec = grown ? h->assignment.untried_load_usec + g->seen->sample.span_usec : 0;
}

/* Whether a placed group has become so much slower, or shares so much less, that its gain may be gone. */
static bool work_has_changed(const GroupContext *g) {
    const History *h = g->history;

    return h->recent.counted > 0 &&
           (h->recent.speed < h->assignment.speed - CHANGED_SPEED ||
            (h->recent.sharing_pki < CHANGED_SHARING * h->verdict.remote_pki && context_sharing_shows(g)));
}

bool recheck_begin(const Room *room, GroupContext *g) {
    History *h = g->history;
    bool load_has_grown = h->assignment.untried_load_usec >= GROWN_USEC;

    if (h->decision.state != STATE_PLACED || context_always(g) ||
        !verdict_is_due(&h->verdict, g->snapshot->now_usec, load_has_grown || work_has_changed(g)))
        return false;
    if (!observation_still_busy(g->seen) || trial_lacks_latency(g->seen) || g->seen->outside_window ||
        h->decision.memory == MEMORY_MOVE || h->assignment.spilled_usec > 0 ||
        trial_runner_must_wait(room, g, h->decision.domain))
        return false;

    h->trial = (Trial){ .measured = trial_runner_measures(g) };
    trial_runner_begin(g, RULE_RECHECK, history_free_pki(h));
    /* One more pair would confirm the old ones, and is too little to show what the new load costs the neighbours. */
    if (load_has_grown)
        trial_discard_earlier(&h->trial);
    h->assignment.untried_load_usec = 0;
    return true;
}
