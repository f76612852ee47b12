#include <sys/stat.h>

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

static void add_group(Timeline *t, const Replay *replay, const Frame *frame, size_t index) {
    const RecordedGroup *g = frame->groups.items[index];
    const Observation *seen = &frame->snapshot.groups.items[index];
    GroupContext context = context_of(&frame->snapshot, seen, replay_history(replay, index));
    _cleanup_free_ char *reason = describe_decision(&context, &g->decision);
    _cleanup_bitmap_ hwloc_bitmap_t confined =
        g->decision.confine
            ? inspection_allowed_part(seen->inspection, &frame->snapshot.topology->domains.items[g->decision.domain])
            : NULL;
    _cleanup_free_ char *cpus = bitmap_format(confined);
    _cleanup_json_ json_t *gain = codec_encode_gain(&g->verdict);

    timeline_add(t, &(Moment){
        .name = g->name,
        .figures = {
            [CURVE_SHARING] = context.rates.sharing_pki,
            [CURVE_RELEASE_BELOW] = g->settings.release_below,
            [CURVE_REMOTE] = context.rates.remote_pki,
            [CURVE_CONSOLIDATE_ABOVE] = g->settings.consolidate_above,
            [CURVE_RFO] = context.rates.rfo_pki,
            [CURVE_PROGRESS] = seen->sample.progress,
            [CURVE_INSTRUCTIONS] = seen->sample.events[EVENT_INSTRUCTIONS],
            [CURVE_BUSY_CPUS] = seen->sample.cpus,
        },
        .state = g->decision.state,
        .cpus = cpus,
        .reason = reason,
        .gain = json_is_null(gain) ? NULL : gain,
    });
}

static void show_progress(FILE *file) {
    struct stat st;

    if (fstat(fileno(file), &st) == 0 && S_ISREG(st.st_mode) && st.st_size > 0)
        progress_show("Reading", (double) ftello(file) / (double) st.st_size);
}

int report_read_recording(FILE *file, ReportSource *source, Timeline *t, char **ret_error) {
    _cleanup_(recording_freep) Recording *recording = NULL;
    /* A recording holds decisions but not their reasons, so the policies are run again to supply those. */
    _cleanup_(replay_freep) Replay *replay = replay_new(NULL, NULL);
    const Frame *frame;
    int r;

    r = recording_open(file, &recording, ret_error);
    if (r < 0)
        return r;
    source->simulated = json_is_true(json_object_get(recording_header(recording), "simulated"));

    while ((r = recording_next(recording, &frame, ret_error)) > 0) {
        if (t->steps == 0)
            source->start_usec = frame->snapshot.now_usec;
        r = replay_step(replay, frame, ret_error);
        if (r < 0)
            break;
        timeline_step(t, frame->snapshot.now_usec - source->start_usec, frame->snapshot.limits.interval_usec);
        for (size_t i = 0; i < frame->groups.n; i++)
            add_group(t, replay, frame, i);
        show_progress(file);
    }
    progress_clear();
    if (r < 0)
        return r;

    if (t->steps == 0)
        return error_set(ret_error, -ENODATA, "it holds no intervals; record for longer");
    if (recording_was_cut(recording))
        log_warning("The last line of the recording was cut off, and is left out.");
    return 0;
}
