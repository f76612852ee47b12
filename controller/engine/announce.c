#include <math.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/state.h"
#include "policies/memory.h"
#include "policies/reason.h"

/* Takes over `what`. */
static void emit(Engine *e, Group *g, State state, int level, char *what, const char *why) {
    _cleanup_free_ char *cpus = bitmap_format(g->cpus), *mems = bitmap_format(g->mems), *message = NULL,
                        *figures = NULL;
    _cleanup_free_ const char **units = xcalloc(g->members.n + 2, sizeof(*units));
    Rates rates = engine_context(e, g).rates;
    size_t n = 0;

    VECTOR_FOREACH(m, g->members)
        if ((*m)->target.unit)
            units[n++] = (*m)->target.unit;
    /* A group whose unit has just stopped has no members, but the journal must still file the line under that unit. */
    if (g->members.n == 0 && g->unit)
        units[0] = g->unit;

    if (!isnan(rates.remote_pki))
        figures = xasprintf(" [remote %.2f, sharing %.2f, %.1f CPUs]", rates.remote_pki, rates.sharing_pki,
                            g->seen.sample.cpus);
    message = xasprintf("%s: %s: %s%s", g->name, what, why, figures ? figures : "");
    free(what);

    if (e->on_change)
        e->on_change(e->userdata, &(Change){ e->now_usec - e->epoch_usec, level, g->name, units, state, cpus, mems,
                                             rates, message });
}

/* ", CPUs all -> 0-3", or nothing if they are the same. */
static char *describe_move(const char *noun, hwloc_const_bitmap_t from, hwloc_const_bitmap_t to) {
    _cleanup_free_ char *old = bitmap_format(from), *new = bitmap_format(to);

    return bitmap_equal(from, to) ? xstrdup("")
                                  : xasprintf(", %s %s -> %s", noun, from ? old : "all", to ? new : "all");
}

static char *describe(const Group *g, State state, hwloc_const_bitmap_t old_cpus, hwloc_const_bitmap_t old_mems,
                      const char *sequel) {
    _cleanup_free_ char *cpus = describe_move("CPUs", old_cpus, g->cpus),
                        *mems = describe_move("nodes", old_mems, g->mems);

    return xasprintf("%s%s%s%s", state_names[state], cpus, mems, sequel);
}

static char *describe_sequel(const GroupContext *context, const Decision *before) {
    const Decision *now = &context->history->decision;
    _cleanup_free_ char *set = NULL;

    if (now->state == STATE_ADVISED) {
        _cleanup_bitmap_ hwloc_bitmap_t cpus = context_cpus(context);

        set = bitmap_format(cpus);
        return xasprintf(", would move to CPUs %s", set);
    }
    if (now->memory == MEMORY_MOVE && before->memory != MEMORY_MOVE) {
        _cleanup_bitmap_ hwloc_bitmap_t mems = memory_target(context->seen->inspection, context_domain(context));

        set = bitmap_format(mems);
        return xasprintf(", moving its pages to node %s", set);
    }
    return xstrdup("");
}

/* A free group may switch between two states all day. Only advice, an obstacle or a lack of room is logged above debug
 * level, and only if it differs from what was logged last. */
static int level_for_free_group(Group *g) {
    const Decision *d = &g->history.decision;
    uint64_t reason_hash;

    if (d->state != STATE_ADVISED && d->state != STATE_SKIPPED && d->rule != RULE_NO_ROOM)
        return LOG_DEBUG;

    reason_hash =
        hash_text(((uint64_t) d->rule << 32) + (uint64_t) (d->domain + 1), g->seen.obstacle ? g->seen.obstacle : "");
    if (reason_hash == g->announced)
        return LOG_DEBUG;
    g->announced = reason_hash;
    return d->state == STATE_SKIPPED ? LOG_NOTICE : LOG_INFO;
}

void announce_decision(Engine *e, Group *g, const Decision *before, hwloc_const_bitmap_t old_cpus,
                       hwloc_const_bitmap_t old_mems) {
    const Decision *now = &g->history.decision;
    bool assigned = decision_has_domain(now) || decision_has_domain(before);
    _cleanup_free_ char *why = NULL, *sequel = NULL;
    int level = assigned ? LOG_INFO : level_for_free_group(g);
    GroupContext context;

    if (now->state == before->state && bitmap_equal(old_cpus, g->cpus) && bitmap_equal(old_mems, g->mems) &&
        (assigned ? (now->memory != MEMORY_MOVE || before->memory == MEMORY_MOVE) &&
                        (now->rule != RULE_PARTNER_OUTSIDE || before->rule == now->rule)
                  : level == LOG_DEBUG))
        return;

    if (now->state != before->state)
        g->state_usec = e->now_usec;
    g->moves += !bitmap_equal(old_cpus, g->cpus);
    if (assigned)
        (void) level_for_free_group(g);

    context = engine_context(e, g);
    why = reason_why(&context);
    sequel = describe_sequel(&context, before);
    emit(e, g, now->state, level, describe(g, now->state, old_cpus, old_mems, sequel), why);
}

void announce_release(Engine *e, Group *g, State state, const char *why) {
    _cleanup_bitmap_ hwloc_bitmap_t cpus = TAKE_PTR(g->cpus), mems = TAKE_PTR(g->mems);

    if (!cpus)
        return;
    g->moves++;
    emit(e, g, state, LOG_INFO, describe(g, state, cpus, mems, ""), why);
}

void announce_unbinding(Engine *e, Group *g, const char *why) {
    _cleanup_bitmap_ hwloc_bitmap_t mems = TAKE_PTR(g->mems);
    State state = g->history.decision.state;

    emit(e, g, state, LOG_NOTICE, describe(g, state, g->cpus, mems, ""), why);
}
