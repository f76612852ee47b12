#include <math.h>

#include "policies/assignment.h"
#include "policies/memory.h"
#include "policies/reassign.h"
#include "policies/recheck.h"
#include "policies/review.h"
#include "policies/trial-runner.h"

/* How long a group's load must exceed its domain's capacity before the group is moved or freed. */
#define OUTGROWN_USEC (3 * USEC_PER_SEC)

/* A group has outgrown its domain too once it has spent this much longer spilling than at home. A trial gives up
 * sooner, since it would compare little but two ways of being free. One in which the group has already fitted for a
 * period waits out a burst. */
#define SPILLED_USEC (2 * USEC_PER_MINUTE)
#define TRIAL_SPILLED_USEC (5 * USEC_PER_SEC)
#define TRIAL_BURST_USEC (30 * USEC_PER_SEC)

/* A group is starved once its share of time spent waiting for CPUs has been this much higher than before the move, for
 * this long. */
#define STARVED_WAITING 0.15
#define STARVED_USEC (5 * USEC_PER_SEC)

/* A group that is idle for this long during a trial is freed. The trial resumes when the group is busy again. */
#define TRIAL_REST_USEC (10 * USEC_PER_SEC)

static uint64_t most_spilled_usec(const History *h) {
    if (h->decision.state != STATE_TRIAL)
        return SPILLED_USEC;
    return trial_has_fitted(&h->trial) ? TRIAL_BURST_USEC : TRIAL_SPILLED_USEC;
}

/* Returns whether the group has spilled for too long. */
static bool count_spilling(GroupContext *g) {
    Assignment *assignment = &g->history->assignment;
    double added_usec = (2 * g->seen->spilled - 1) * (double) g->seen->sample.span_usec;

    if (g->history->decision.confine)
        assignment->spilled_usec = (uint64_t) CLAMP((double) assignment->spilled_usec + added_usec, 0, SPILLED_USEC);
    return assignment->spilled_usec >= most_spilled_usec(g->history);
}

/* Moves or frees a group that has run short of CPUs, and returns true if so. */
static bool review_room(Room *room, GroupContext *g) {
    const Sample *s = &g->seen->sample;
    Assignment *assignment = &g->history->assignment;
    bool at_home = g->seen->spilled == 0 && (g->history->decision.confine || !g->seen->settings->spill);

    if (isnan(s->cpus))
        return false;

    /* The two shorter limits are for a group that is short of CPUs and does not spill, whatever the reason. */
    assignment->outgrown_usec =
        at_home && sample_load(s) > ROOM_OVERFLOW * assignment->capacity ? assignment->outgrown_usec + s->span_usec : 0;
    if (count_spilling(g) ||
        (assignment->outgrown_usec + s->span_usec / 2 >= OUTGROWN_USEC && assignment->outgrown_usec > 0)) {
        reassign_larger(room, g);
        return true;
    }

    /* During a trial, trial_observe() checks the CPU pressure instead. */
    if (g->history->decision.state == STATE_PLACED && at_home && observation_still_busy(g->seen) &&
        sample_waiting(s) > fmax(assignment->free_waiting, 0) + STARVED_WAITING)
        assignment->starved_usec += s->span_usec;
    else
        assignment->starved_usec = 0;
    if (assignment->starved_usec >= STARVED_USEC) {
        assignment_end_crowded(room, g, RULE_STARVED);
        return true;
    }
    return false;
}

/* Where no transfers are counted within Signal.boundary, the scheduler may also gather a small group there while its
 * domain is larger. */
static bool sharing_may_be_hidden(const GroupContext *g) {
    const Signal *signal = &g->snapshot->signal;

    if (!signal->counted[EVENT_LOCAL])
        VECTOR_FOREACH(d, g->snapshot->topology->domains)
            if (d->kind == signal->boundary && g->history->recent.load <= d->capacity)
                return true;
    return !context_sharing_shows(g);
}

static bool sharing_has_ended(const GroupContext *g) {
    const LoadHistory *recent = &g->history->recent;

    return recent->quiet_usec > 0 && recent->quiet_usec >= g->seen->settings->sustain_usec && !sharing_may_be_hidden(g);
}

static void review_trial(Room *room, GroupContext *g) {
    History *h = g->history;

    if (h->recent.idle_usec >= TRIAL_REST_USEC) {
        assignment_end(room, g, STATE_IDLE, RULE_IDLE);
        return;
    }
    if (sharing_has_ended(g)) {
        assignment_end(room, g, STATE_WATCHING, RULE_SHARING_ENDED);
        h->trial = (Trial){ 0 };
        return;
    }

    Decision ending = trial_runner_continue(room, g);
    /* Readings that fail only while the group is confined would otherwise move it to and fro for ever. */
    if (ending.rule == RULE_NO_READING)
        assignment_cool_down(g);
    if (!decision_has_domain(&ending))
        assignment_end(room, g, ending.state, ending.rule);
    if (ending.state != STATE_PLACED)
        return;

    recheck_schedule(g);
    if (ending.memory == MEMORY_STAY)
        reassign_after_gain(room, g);
}

/* No page move starts while the group spills, since the pages that it uses outside would be taken away from it. */
static void review_memory(const Room *room, GroupContext *g) {
    Decision *d = &g->history->decision;
    MemoryStep step = memory_decide(room->groups, g, true);

    if (step != MEMORY_MOVE || g->seen->spilled == 0)
        d->memory = step;
    else if (d->memory == MEMORY_BOUND)
        d->memory = MEMORY_MOVED;
}

static void review_placed(Room *room, GroupContext *g) {
    History *h = g->history;
    const Settings *settings = g->seen->settings;
    bool past_dwell = g->snapshot->now_usec - h->assignment.since_usec >= settings->dwell_usec;

    recheck_observe(g);
    if (context_always(g))
        h->decision.rule = RULE_ALWAYS;
    else if (past_dwell && sharing_has_ended(g))
        assignment_end(room, g, STATE_WATCHING, RULE_SHARING_ENDED);
    else if (h->recent.idle_usec > 0 && h->recent.idle_usec >= MAX(settings->dwell_usec, settings->sustain_usec))
        assignment_end(room, g, STATE_IDLE, RULE_IDLE);
    else if (trial_runner_spread_shows(g) && h->recent.hot_usec > 0 && h->recent.hot_usec >= settings->sustain_usec)
        h->decision.rule = RULE_PARTNER_OUTSIDE;
    else
        h->decision.rule = RULE_PROVEN;

    if (h->decision.state == STATE_PLACED)
        review_memory(room, g);
}

/* The settings and the allowed CPUs may have changed since the assignment began. */
static bool settings_allow_assignment(const GroupContext *g) {
    const Decision *d = &g->history->decision;

    if (context_only_advised(g) || !room_suits(g, d->domain))
        return false;
    return d->state == STATE_TRIAL ? !context_always(g) : !assignment_needs_trial(g, d->domain);
}

/* Whether a group with Spill=no that has grown may return to a smaller domain. Its trial in the larger domain must end
 * first, or that trial would start over each time the group grew. */
static bool may_go_back(const GroupContext *g) {
    const History *h = g->history;

    return h->assignment.grown && !h->recent.may_spill && h->decision.state == STATE_PLACED &&
           g->snapshot->now_usec >= h->cool_until_usec;
}

void review_assignment(Room *room, GroupContext *g) {
    g->history->decision.inspect = false;
    if (!settings_allow_assignment(g))
        assignment_end(room, g, STATE_WATCHING, RULE_SETTINGS);
    else if (g->history->decision.state == STATE_TRIAL && g->seen->outside_window)
        assignment_end(room, g, STATE_WATCHING, RULE_OUTSIDE_WINDOW);
    else if (!g->seen->sample.populated && !context_always(g))
        assignment_end(room, g, STATE_IDLE, RULE_EMPTY);
    else if (review_room(room, g) || (may_go_back(g) && reassign_smaller(room, g)))
        return;
    else if (g->history->decision.state == STATE_TRIAL)
        review_trial(room, g);
    else
        review_placed(room, g);
}
