#include "policies/decide.h"
#include "policies/admit.h"
#include "policies/assignment.h"
#include "policies/reassign.h"
#include "policies/recheck.h"
#include "policies/review.h"
#include "policies/saving.h"

void history_restart(History *h) {
    trial_interrupt(&h->trial);
    h->decision = HISTORY_NEW.decision;
    load_history_restart_streaks(&h->recent);
    h->recent.load = 0;
}

double history_saving(const History *h) {
    double saving = h->hopes_to_save ? 1 + saving_expected_gain(h->recent.cycles_lost) : verdict_saving(&h->verdict);

    return h->decision.state == STATE_TRIAL ? MAX(saving, trial_saving(&h->trial)) : saving;
}

/* A server at a fixed rate needs less CPU time once it waits less for cache lines, but other work just gets faster.
 * Only a trial can tell the two apart. Since a group that can spill risks little, it gets one on that hope. */
static void observe_load(GroupContext *g) {
    History *h = g->history;
    bool confined = h->decision.confine;
    LoadBasis basis = {
        .confined = confined,
        .placed = h->decision.state == STATE_PLACED,
        .saving = confined && g->seen->spilled == 0 ? 1 : verdict_saving(&h->verdict),
        .hoped_saving = 1,
    };

    h->hopes_to_save = (h->hopes_to_save || h->decision.rule == RULE_NO_ROOM) && g->seen->settings->spill &&
                       !context_always(g) && !h->has_outgrown && !history_has_verdict(h);
    if (h->hopes_to_save && !confined)
        basis.hoped_saving = history_saving(h);
    load_history_update(&h->recent, g->snapshot, g->seen, &g->rates, &basis);
}

static void observe(GroupContext *g) {
    History *h = g->history;
    uint64_t basis = verdict_basis(g->seen->settings);

    verdict_lapse(&h->verdict, basis, g->seen->members);
    verdict_lapse(&h->other, basis, g->seen->members);
    observe_load(g);
}

static void review(Room *room, GroupContext *g) {
    if (g->seen->held)
        assignment_end(room, g, STATE_HELD, RULE_HELD);
    else if (g->seen->stopping)
        assignment_end(room, g, STATE_IDLE, RULE_STOPPING);
    else if (g->seen->obstacle)
        assignment_end(room, g, STATE_SKIPPED, RULE_OBSTACLE);
    else if (g->seen->starting && g->seen->sample.populated)
        assignment_end(room, g, STATE_WATCHING, RULE_STARTING);
    else if (g->seen->starting)
        assignment_end(room, g, STATE_IDLE, RULE_EMPTY);
    else if (g->seen->inspection->at_usec == 0)
        assignment_end(room, g, STATE_WATCHING, RULE_INSPECTING);
    else
        review_assignment(room, g);
}

void workspace_clear(Workspace *w) {
    free(w->groups.items);
    free(w->candidates.items);
    free(w->loads.items);
    *w = (Workspace){ 0 };
}

void policies_decide(const Snapshot *snapshot, History *const *histories, Workspace *workspace) {
    size_t n = snapshot->groups.n, n_candidates = 0;
    GroupContext *groups = VECTOR_RESERVE(workspace->groups, n),
                 **candidates = VECTOR_RESERVE(workspace->candidates, n);
    uint64_t trials = snapshot->limits.max_trials;
    Room room;

    for (size_t i = 0; i < n; i++) {
        groups[i] = context_of(snapshot, &snapshot->groups.items[i], histories[i]);
        observe(&groups[i]);
    }

    /* Assignments are reviewed before candidates are admitted, so that freed room can be used in the same pass. A group
     * that has just been freed is no candidate until the next pass, so its decision still says why. */
    room = room_survey(snapshot, groups, VECTOR_RESERVE(workspace->loads, snapshot->topology->domains.n));
    for (GroupContext *g = groups; g < groups + n; g++)
        if (decision_has_domain(&g->history->decision))
            review(&room, g);
        else if (admit_consider(g))
            candidates[n_candidates++] = g;
    admit_relieve(&room);

    for (GroupContext *g = groups; g < groups + n && trials > 0; g++)
        trials -= g->history->decision.state == STATE_TRIAL;
    for (GroupContext *g = groups; g < groups + n && trials > 0; g++)
        trials -= recheck_begin(&room, g) || reassign_after_peak(&room, g);
    for (GroupContext *g = groups; g < groups + n; g++)
        reassign_after_imbalance(&room, g);
    admit_candidates(&room, candidates, n_candidates, trials);
}
