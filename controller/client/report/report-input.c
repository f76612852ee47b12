#include <sys/stat.h>

#include "base/unit-name.h"
#include "client/report/report-input.h"
#include "client/term/progress.h"
#include "policies/reason.h"
#include "recording/codec.h"
#include "recording/replay.h"

/* The release that made the recording may have decided otherwise than the replay. The report then shows the recorded
 * decision, and can only name its rule. */
static char *describe_decision(const GroupContext *context, const Decision *recorded) {
    const Decision *ours = &context->history->decision;

    if (ours->state == recorded->state && ours->rule == recorded->rule)
        return reason_why(context);
    return xasprintf("rule '%s'", rule_names[recorded->rule]);
}

static Moment moment_of(const Frame *frame, size_t index) {
    const RecordedGroup *g = frame->groups.items[index];
    const Observation *seen = &frame->snapshot.groups.items[index];
    Rates rates = sample_rates(&seen->sample, &frame->snapshot.signal, g->settings.count_reads);

    return (Moment){
        .name = g->name,
        .figures = {
            [CURVE_SHARING] = rates.sharing_pki,
            [CURVE_RELEASE_BELOW] = g->settings.release_below,
            [CURVE_REMOTE] = rates.remote_pki,
            [CURVE_CONSOLIDATE_ABOVE] = g->settings.consolidate_above,
            [CURVE_RFO] = rates.rfo_pki,
            [CURVE_PROGRESS] = seen->sample.progress,
            [CURVE_INSTRUCTIONS] = seen->sample.events[EVENT_INSTRUCTIONS],
            [CURVE_BUSY_CPUS] = seen->sample.cpus,
            [CURVE_PRESSURE] = 100 * seen->sample.pressure,
            [CURVE_SPILLED] = 100 * seen->spilled,
        },
        .saving = g->saving,
        .state = g->decision.state,
        .cpus = g->cpus,
    };
}

/* A recording holds decisions but not their reasons, so the policies are run again to supply those. */
static int add_interval(Timeline *t, Replay *replay, const Frame *frame, char **ret_error) {
    int r = replay_step(replay, frame, ret_error);

    for (size_t i = 0; r >= 0 && i < frame->groups.n; i++) {
        const RecordedGroup *g = frame->groups.items[i];
        const Observation *seen = &frame->snapshot.groups.items[i];
        GroupContext context = context_of(&frame->snapshot, seen, replay_history(replay, i));
        _cleanup_free_ char *reason = describe_decision(&context, &g->decision);
        _cleanup_bitmap_ hwloc_bitmap_t confined =
            g->decision.confine ? inspection_allowed_part(seen->inspection,
                                                          &frame->snapshot.topology->domains.items[g->decision.domain])
                                : NULL;
        _cleanup_free_ char *cpus = bitmap_format(confined);
        _cleanup_json_ json_t *gain = codec_encode_gain(&g->verdict);
        Moment m = moment_of(frame, i);

        m.cpus = cpus;
        m.reason = reason;
        m.gain = json_is_null(gain) ? NULL : gain;
        timeline_add(t, &m);
    }
    return r;
}

/* `names` is empty for all groups. */
static bool is_wanted(const RecordedGroup *g, const Strings *names) {
    VECTOR_FOREACH(name, *names) {
        _cleanup_free_ char *printed = text_escape(g->name);
        const char *bare = strchr(g->name, ':'); /* "web" stands for docker:web */

        if (streq(*name, g->name) || (bare && streq(*name, bare + 1)) || streq(*name, printed) ||
            streq(*name, g->cgroup) || streq(*name, cgroup_unit_name(g->cgroup)))
            return true;
    }
    return names->n == 0;
}

static void add_coarse_frame(Timeline *t, const Frame *frame, const Strings *names) {
    VECTOR_FOREACH(change, frame->changes) {
        _cleanup_free_ char *reason = recorded_change_reason(change);
        _cleanup_json_ json_t *gain = codec_encode_gain(&change->verdict);

        if (is_wanted(change->group, names))
            timeline_add_change(t, change->elapsed_usec,
                                &(Moment){ .name = change->group->name,
                                           .state = change->decision.state,
                                           .cpus = change->cpus,
                                           .reason = reason,
                                           .gain = json_is_null(gain) ? NULL : gain });
    }

    for (size_t i = 0; i < frame->groups.n; i++) {
        Moment m = moment_of(frame, i);

        if (is_wanted(frame->groups.items[i], names))
            timeline_add(t, &m);
    }
}

static void show_progress(FILE *file) {
    struct stat st;

    if (file && fstat(fileno(file), &st) == 0 && S_ISREG(st.st_mode) && st.st_size > 0)
        progress_show("Reading", (double) ftello(file) / (double) st.st_size);
}

static void follow_clock(Timeline *t, const Frame *frame, bool simulated) {
    uint64_t start_usec = frame->snapshot.now_usec - frame->elapsed_usec;

    /* Recordings that were joined out of order have no one clock. */
    t->start_usec = !simulated && (t->steps == 0 || t->start_usec == start_usec) ? start_usec : 0;
    timeline_step(t, frame->elapsed_usec, frame->snapshot.limits.interval_usec);
}

int report_read(Source *input, const char *only, ReportSource *source, Timeline *t, char **ret_error) {
    _cleanup_(replay_freep) Replay *replay = replay_new(NULL, NULL);
    _cleanup_(strings_clear) Strings names = { 0 };
    const Frame *frame;
    int r;

    if (only) {
        VECTOR_PUSH(names, xstrdup(only));
        VECTOR_PUSH(names, unit_name_complete(only));
    }

    while ((r = source_next(input, &frame, ret_error)) > 0) {
        source->simulated = json_is_true(json_object_get(source_header(input), "simulated"));
        follow_clock(t, frame, source->simulated && !frame->coarse);
        if (frame->coarse)
            add_coarse_frame(t, frame, &names);
        else
            r = add_interval(t, replay, frame, ret_error);
        if (t->overfull)
            r = error_set(ret_error, -E2BIG, "it holds more than %u groups; choose a shorter period",
                          TIMELINE_TRACES_LIMIT);
        if (r < 0)
            break;
        show_progress(input->file);
    }
    progress_clear();

    source->history = input->history;
    source->host = xstrdup(json_string_value(json_object_get(source_header(input), "host")));
    VECTOR_FOREACH(cut_usec, *source_cuts(input))
        VECTOR_PUSH(source->cuts, *cut_usec);
    return r;
}
