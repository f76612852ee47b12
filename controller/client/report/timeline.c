#include <float.h>
#include <math.h>

#include "client/report/timeline.h"

static void note_clear(Note *note) {
    free(note->reason);
    json_decref(note->gain);
}

static void trace_free(Trace *trace) {
    VECTOR_FOREACH(note, trace->notes)
        note_clear(note);
    free(trace->notes.items);
    strings_clear(&trace->cpu_lists);
    json_decref(trace->gain);
    free(trace->name);
    free(trace);
}

void timeline_clear(Timeline *t) {
    VECTOR_FOREACH(trace, t->traces)
        trace_free(*trace);
    free(t->traces.items);
    json_decref(t->index);
    *t = (Timeline){ 0 };
}

/* A trial ranks highest because it is short, and would otherwise vanish when buckets are merged. */
int state_notability(State state) {
    static const int ranks[N_STATES] = {
        [STATE_IDLE] = 0,     [STATE_WATCHING] = 1, [STATE_UNKNOWN] = 2, [STATE_SKIPPED] = 3, [STATE_HELD] = 4,
        [STATE_REJECTED] = 5, [STATE_ADVISED] = 6,  [STATE_PLACED] = 7,  [STATE_TRIAL] = 8,
    };

    return ranks[state];
}

static void range_merge(Range *range, const Range *later) {
    bool lower = later->low < range->low;
    bool higher = later->high > range->high;

    if (!later->known)
        return;
    if (!range->known || (lower && higher)) {
        *range = *later;
        return;
    }
    if (lower || higher)
        range->falling = lower;
    range->low = MIN(range->low, later->low);
    range->high = MAX(range->high, later->high);
}

static void bucket_merge(Bucket *bucket, const Bucket *later) {
    if (!later->present)
        return;
    for (Curve s = 0; s < N_CURVES; s++)
        range_merge(&bucket->ranges[s], &later->ranges[s]);

    /* A trial alternates, and its confined periods are the ones to show. */
    if (!bucket->present || state_notability(later->state) > state_notability(bucket->state) ||
        (later->state == bucket->state && later->cpus[0] != '\0')) {
        bucket->state = later->state;
        bucket->cpus = later->cpus;
    }
    bucket->present = true;
}

static void trace_halve(Trace *trace) {
    for (size_t i = 0; i < TIMELINE_BUCKETS / 2; i++) {
        Bucket merged = trace->buckets[2 * i];

        bucket_merge(&merged, &trace->buckets[2 * i + 1]);
        trace->buckets[i] = merged;
    }
    memset(&trace->buckets[TIMELINE_BUCKETS / 2], 0, sizeof(trace->buckets) / 2);
}

/* Steps jitter about the multiples of the interval, so a bucket's edges lie midway between those. */
static uint64_t bucket_at(const Timeline *t, uint64_t usec) {
    return (usec + MIN(t->slack_usec, UINT64_MAX - usec)) / t->bucket_usec;
}

static uint64_t current_bucket(const Timeline *t) {
    return bucket_at(t, t->now_usec);
}

void timeline_step(Timeline *t, uint64_t since_start_usec, uint64_t interval_usec) {
    if (t->bucket_usec == 0) {
        t->bucket_usec = MAX(interval_usec, 1);
        t->slack_usec = interval_usec / 2;
    }
    t->previous_usec = t->now_usec;
    t->interval_usec = interval_usec;
    t->now_usec = MAX(t->now_usec, since_start_usec);
    t->steps++;

    while (current_bucket(t) >= TIMELINE_BUCKETS) {
        VECTOR_FOREACH(trace, t->traces)
            trace_halve(*trace);
        t->bucket_usec *= 2;
    }
}

size_t timeline_length(const Timeline *t) {
    return t->steps > 0 ? current_bucket(t) + 1 : 0;
}

/* NULL if there are too many. */
static Trace *find_trace(Timeline *t, const char *name) {
    const json_t *known = json_object_get(t->index, name);
    Trace *trace;

    if (known)
        return t->traces.items[json_integer_value(known)];
    t->overfull = t->traces.n >= TIMELINE_TRACES_LIMIT;
    if (t->overfull)
        return NULL;
    if (!t->index)
        t->index = allocated(json_object());
    (void) json_object_set_new_nocheck(t->index, name, json_integer((json_int_t) t->traces.n));

    trace = xcalloc(1, sizeof(*trace));
    trace->name = xstrdup(name);
    VECTOR_PUSH(t->traces, trace);
    return trace;
}

static const char *intern_cpu_list(Trace *trace, const char *cpus) {
    VECTOR_FOREACH(place, trace->cpu_lists)
        if (streq(*place, cpus))
            return *place;
    return *VECTOR_PUSH(trace->cpu_lists, xstrdup(cpus));
}

/* Going idle and busy again is routine, and would crowd out the rest. */
static bool is_routine(State state) {
    return state == STATE_IDLE || state == STATE_WATCHING;
}

static void follow_changes(Trace *trace, const Moment *m, uint64_t now_usec) {
    const char *cpus = intern_cpu_list(trace, m->cpus);
    bool verdict = m->gain && !json_equal(m->gain, trace->gain);
    bool moved = trace->cpus ? cpus != trace->cpus : cpus[0] != '\0' && now_usec > 0;
    bool changed = m->state != trace->state && !(is_routine(m->state) && is_routine(trace->state));

    /* A group has no reading in its first interval, which needs no note. */
    if (!trace->cpus && m->state == STATE_UNKNOWN) {
        trace->cpus = cpus;
        return;
    }

    if (verdict) {
        json_decref(trace->gain);
        trace->gain = json_incref(m->gain);
    }
    if (verdict || changed || moved)
        VECTOR_PUSH(trace->notes,
                    (Note){ now_usec, m->state, cpus, xstrdup(m->reason), verdict ? json_incref(m->gain) : NULL,
                            .within_trial = !verdict && !changed && m->state == STATE_TRIAL });
    trace->moves += moved;
    trace->state = m->state;
    trace->cpus = cpus;
}

void timeline_add(Timeline *t, const Moment *m) {
    Trace *trace = find_trace(t, m->name);
    size_t last = current_bucket(t), first = last;
    Bucket now = { .present = true, .state = m->state };

    if (!trace)
        return;
    if (m->reason)
        follow_changes(trace, m, t->now_usec);
    saving_add(&trace->saved, m->saving);
    now.cpus = trace->cpus ?: intern_cpu_list(trace, "");
    for (Curve s = 0; s < N_CURVES; s++)
        if (m->figures[s] >= 0 && m->figures[s] < FLT_MAX)
            now.ranges[s] = (Range){ .low = (float) m->figures[s], .high = (float) m->figures[s], .known = true };

    /* A step that came late, or after IntervalSec= grew, covers several buckets. A longer pause is shown as a gap. */
    if ((t->now_usec - t->previous_usec) / 3 <= t->interval_usec)
        first = MIN(last, (t->previous_usec + t->slack_usec) / t->bucket_usec + 1);
    for (size_t i = first; i <= last; i++)
        bucket_merge(&trace->buckets[i], &now);
}

void timeline_add_change(Timeline *t, uint64_t since_start_usec, const Moment *m) {
    Trace *trace = find_trace(t, m->name);

    if (!trace)
        return;
    if (!trace->cpus && m->state == STATE_UNKNOWN)
        trace->cpus = intern_cpu_list(trace, "");
    follow_changes(trace, m, since_start_usec);
    bucket_merge(&trace->buckets[bucket_at(t, MIN(since_start_usec, t->now_usec))],
                 &(Bucket){ .present = true, .state = m->state, .cpus = trace->cpus });
}

double trace_peak(const Trace *trace, Curve curve) {
    double peak = NAN;

    ARRAY_FOREACH(bucket, trace->buckets)
        if (bucket->ranges[curve].known)
            peak = fmax(peak, bucket->ranges[curve].high);
    return peak;
}
