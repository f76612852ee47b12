#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "history/writer.h"
#include "policies/reason.h"
#include "recording/codec.h"

/* A group that uses less than this gets no sample. */
#define IDLE_CPUS 0.01

/* A free group may change its state all day. A few such changes are stored at once and with their reason. Beyond that
 * allowance they wait for the next fine sample, and have only their rule. */
#define MINOR_CHANGE_USEC (5 * USEC_PER_MINUTE)
#define MINOR_CHANGES_AT_ONCE 16U

#define RETRY_USEC USEC_PER_MINUTE
#define CLOCK_STEP_USEC (2 * USEC_PER_SEC)
#define SEGMENTS_PER_LIMIT 8U

typedef struct TierWriter {
    Bytes block;           /* not yet handed on */
    size_t block_offset;   /* of the block's head, after the magic in the first one */
    bool timed;            /* the block has the time of this interval */
    Bytes samples;         /* of this interval */
    uint64_t sampled_usec; /* when the last sample ended, on the snapshot's clock */
    uint64_t span_usec;    /* the length of the sample that ends with this interval, or 0 if none does */
} TierWriter;

struct HistoryWriter {
    ChunkHandler handler;
    void *userdata;
    uint64_t max_bytes, retry_usec;

    uint64_t segment_usec; /* when the segment began, on the wall clock; 0 without one */
    uint64_t epoch_usec, host_hash, segment_bytes;
    uint32_t n_groups, n_texts;
    json_t *texts; /* from the hash of a value to the number of its text */
    TierWriter tiers[N_TIERS];

    const Snapshot *snapshot;
    uint64_t now_usec, members_revision;
    bool members_changed, vacant;
    bool urgent; /* the interval holds something that should not wait for the next sample */
    Bytes body;  /* of the record being built */
};

HistoryWriter *history_writer_new(ChunkHandler handler, void *userdata) {
    HistoryWriter *w = xcalloc(1, sizeof(*w));

    *w = (HistoryWriter){ handler, userdata, .max_bytes = UINT64_MAX, .texts = allocated(json_object()) };
    return w;
}

void history_writer_free(HistoryWriter *w) {
    if (!w)
        return;

    ARRAY_FOREACH(t, w->tiers) {
        free(t->block.items);
        free(t->samples.items);
    }
    free(w->body.items);
    json_decref(w->texts);
    free(w);
}

void history_track_clear(HistoryTrack *track) {
    free(track->sums);
    *track = (HistoryTrack){ .spent_usec = track->spent_usec };
}

void history_writer_set_limit(HistoryWriter *w, uint64_t max_bytes) {
    w->max_bytes = max_bytes;
    if (max_bytes == 0)
        w->segment_usec = 0;
}

static void begin_block(TierWriter *t) {
    t->block_offset = t->block.n;
    bytes_put(&t->block, (uint8_t[HISTORY_BLOCK_HEAD]){ 0 }, HISTORY_BLOCK_HEAD);
}

static void put_time(const HistoryWriter *w, TierWriter *t) {
    Bytes body = { 0 };

    if (t->timed)
        return;
    t->timed = true;
    bytes_put_number(&body, (w->now_usec + w->epoch_usec - w->segment_usec) / USEC_PER_MSEC);
    bytes_put_record(&t->block, RECORD_TIME, &body);
    free(body.items);
}

/* Adds w->body to both tiers, and empties it. */
static void put_record(HistoryWriter *w, RecordTag tag) {
    ARRAY_FOREACH(t, w->tiers) {
        if (tag != RECORD_HEADER)
            put_time(w, t);
        bytes_put_record(&t->block, tag, &w->body);
    }
    w->body.n = 0;
}

/* Takes over `json`, which may be NULL. */
static void body_put_json(HistoryWriter *w, json_t *json) {
    _cleanup_free_ char *text = json ? allocated(json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY)) : NULL;

    bytes_put_text(&w->body, text);
    json_decref(json);
}

static void flush(HistoryWriter *w, Tier tier) {
    TierWriter *t = &w->tiers[tier];

    if (w->segment_usec == 0 || t->block.n == t->block_offset + HISTORY_BLOCK_HEAD)
        return;

    bytes_seal_block(&t->block, t->block_offset);
    w->segment_bytes += t->block.n;
    if (w->handler(w->userdata, &(Chunk){ w->segment_usec, tier, t->block.items, t->block.n }) < 0) {
        w->segment_usec = 0;
        w->retry_usec = w->now_usec + RETRY_USEC;
    }

    /* The first block is much larger than the others, so the buffer is not kept. */
    free(t->block.items);
    t->block = (Bytes){ 0 };
    begin_block(t);
}

static void end_segment(HistoryWriter *w, RecordTag tag) {
    if (w->segment_usec == 0)
        return;

    put_record(w, tag);
    for (Tier t = 0; t < N_TIERS; t++)
        flush(w, t);
    w->segment_usec = 0;
}

static void begin_segment(HistoryWriter *w, const Snapshot *s, const HistoryHost *host) {
    json_t *header = host->describe(host->userdata);

    w->epoch_usec = host->epoch_usec;
    w->segment_usec = s->now_usec + host->epoch_usec;
    w->segment_bytes = w->n_groups = w->n_texts = 0;
    w->urgent = true;
    json_object_clear(w->texts);

    ARRAY_FOREACH(t, w->tiers) {
        t->block.n = 0;
        t->timed = false;
        bytes_put(&t->block, HISTORY_MAGIC, strlen(HISTORY_MAGIC));
        bytes_put_number(&t->block, HISTORY_VERSION);
        begin_block(t);
    }

    json_object_update_new(header, json_pack("{so so so}", "topology", codec_encode_topology(s->topology), "limits",
                                             codec_encode_options(&limits_table, &s->limits), "signal",
                                             codec_encode(signal_fields, &s->signal)));
    body_put_json(w, header);
    put_record(w, RECORD_HEADER);
}

static bool segment_is_over(const HistoryWriter *w, const HistoryHost *host, uint64_t host_hash) {
    bool between_samples = w->tiers[TIER_COARSE].span_usec > 0;

    if (host_hash != w->host_hash || host->epoch_usec - w->epoch_usec + CLOCK_STEP_USEC > 2 * CLOCK_STEP_USEC)
        return true;
    return between_samples && (w->now_usec + w->epoch_usec >= w->segment_usec + HISTORY_SEGMENT_USEC ||
                               w->segment_bytes > w->max_bytes / SEGMENTS_PER_LIMIT);
}

bool history_writer_begin(HistoryWriter *w, const Snapshot *s, const HistoryHost *host) {
    const uint64_t facts[] = { host->fingerprint, s->limits.mode, s->limits.interval_usec, s->limits.max_trials };
    uint64_t host_hash = codec_hash(hash_bytes(HASH_SEED, facts, sizeof(facts)), signal_fields, &s->signal);
    bool continues = w->segment_usec != 0;

    w->snapshot = s;
    w->now_usec = s->now_usec;
    w->members_changed = host->members_revision != w->members_revision;
    w->members_revision = host->members_revision;
    w->vacant = host->vacant;
    ARRAY_FOREACH(t, w->tiers)
        t->timed = false;

    if (continues && segment_is_over(w, host, host_hash))
        end_segment(w, RECORD_END);
    if (w->segment_usec == 0) {
        if (w->vacant || w->max_bytes == 0 || w->now_usec < w->retry_usec)
            return false;
        w->host_hash = host_hash;
        begin_segment(w, s, host);
    }

    for (Tier i = 0; i < N_TIERS; i++) {
        TierWriter *t = &w->tiers[i];
        uint64_t span_usec;

        if (!continues)
            t->sampled_usec = w->now_usec;
        span_usec = w->now_usec - t->sampled_usec;
        t->span_usec =
            span_usec > 0 && span_usec + s->limits.interval_usec / 2 >= tier_traits[i].sample_usec ? span_usec : 0;
    }
    return true;
}

bool history_writer_needs_all(const HistoryWriter *w) {
    return w->n_groups == 0 || w->tiers[TIER_FINE].span_usec > 0 || w->tiers[TIER_COARSE].span_usec > 0;
}

/* The number of the text whose value has this hash. If there is none, returns false, and add_text() must follow. */
static bool find_text(HistoryWriter *w, uint64_t hash, uint64_t *ret) {
    char key[17];
    const json_t *known;

    snprintf(key, sizeof(key), "%" PRIx64, hash);
    known = json_object_get(w->texts, key);
    *ret = known ? (uint64_t) json_integer_value(known) : w->n_texts++;
    if (!known)
        json_object_set_new(w->texts, key, json_integer((json_int_t) *ret));
    return known;
}

static void add_text(HistoryWriter *w, json_t *json) {
    body_put_json(w, json);
    put_record(w, RECORD_TEXT);
}

static void put_group(HistoryWriter *w, HistoryTrack *track, const Observation *seen, const GroupOrigin *origin) {
    uint32_t sources[] = { origin->annotated, seen->settings->by_expected_gain };
    uint64_t hash = codec_hash_settings(hash_bytes(HASH_SEED, sources, sizeof(sources)), seen->settings);
    uint64_t identity = hash_text(hash, origin->cgroup), settings;

    if (identity == track->identity)
        return;
    track->identity = identity;

    if (!find_text(w, hash, &settings))
        add_text(w, json_pack("{so so}", "settings", codec_encode_settings(seen->settings), "annotated",
                              codec_encode_annotated(origin->annotated)));
    bytes_put_number(&w->body, track->id);
    bytes_put_number(&w->body, settings);
    bytes_put_text(&w->body, seen->name);
    bytes_put_text(&w->body, origin->cgroup);
    put_record(w, RECORD_GROUP);
}

static uint64_t verdict_hash(const Verdict *v) {
    return v->outcome == OUTCOME_NONE ? 0 : v->outcome + 16 * (v->at_usec + 3 * v->until_usec);
}

static void put_change(HistoryWriter *w, HistoryTrack *track, const Observation *seen, History *h, bool with_reason,
                       bool with_verdict) {
    GroupContext context = context_of(w->snapshot, seen, h);
    _cleanup_bitmap_ hwloc_bitmap_t confined = h->decision.confine ? context_cpus(&context) : bitmap_new();
    _cleanup_free_ char *list = bitmap_format(confined), *reason = with_reason ? reason_why(&context) : NULL;
    uint64_t decision, cpus;

    if (!find_text(w, codec_hash(HASH_SEED, decision_fields, &h->decision), &decision))
        add_text(w, codec_encode(decision_fields, &h->decision));
    if (!find_text(w, hash_text(HASH_SEED, list), &cpus))
        add_text(w, json_string(list));

    bytes_put_number(&w->body, track->id);
    bytes_put_number(&w->body, decision);
    bytes_put_number(&w->body, cpus);
    bytes_put_text(&w->body, reason);
    body_put_json(w, with_verdict ? codec_encode(verdict_fields, &h->verdict) : NULL);
    put_record(w, RECORD_CHANGE);

    track->decision = h->decision;
    track->verdict_hash = verdict_hash(&h->verdict);
}

static bool take_allowance(const HistoryWriter *w, HistoryTrack *track) {
    if (track->spent_usec >= w->now_usec + MINOR_CHANGES_AT_ONCE * MINOR_CHANGE_USEC)
        return false;
    track->spent_usec = MAX(track->spent_usec, w->now_usec) + MINOR_CHANGE_USEC;
    return true;
}

static void follow_decision(HistoryWriter *w, HistoryTrack *track, const Observation *seen, History *h) {
    const Decision *before = &track->decision, *now = &h->decision;
    bool new_verdict = verdict_hash(&h->verdict) != track->verdict_hash, new_state = now->state != before->state;
    bool moved = !decision_same_effect(before, now), sample_ends = w->tiers[TIER_FINE].span_usec > 0;

    if (!new_verdict && !new_state && !moved && now->rule == before->rule)
        return;

    if (new_verdict || decision_has_domain(before) || decision_has_domain(now)) {
        /* The periods of a trial are many, and their rule says it all. */
        put_change(w, track, seen, h, new_verdict || new_state || now->state != STATE_TRIAL, new_verdict);
        w->urgent |= new_verdict || new_state;
    } else if (new_state && now->state != STATE_IDLE && take_allowance(w, track)) {
        put_change(w, track, seen, h, true, false);
        w->urgent |= now->state != STATE_WATCHING && now->state != STATE_UNKNOWN;
    } else if (sample_ends)
        put_change(w, track, seen, h, false, false);
}

static void add_sample(Sums *sums, const Observation *seen, Saving saving) {
    double seconds = usec_to_sec(seen->sample.span_usec);
    Figure end = seen->sample.cpus >= IDLE_CPUS ? N_FIGURES : FIGURE_CPUS + 1;

    for (Figure f = 0; f < end; f++) {
        const double *value = figure_in((Observation *) seen, f);

        if (value && isfinite(*value)) {
            sums->values[f] += (float) (*value * seconds);
            sums->seconds[f] += (float) seconds;
        }
    }
    sums->values[FIGURE_SAVED] += (float) saving.cpu_sec;
    sums->values[FIGURE_SAVED_UNCERTAINTY] += (float) saving.uncertainty_sec;
}

static void put_sample(TierWriter *t, uint32_t id, Sums *sums) {
    double figures[N_FIGURES];

    if (sums->values[FIGURE_CPUS] > (float) IDLE_CPUS * sums->seconds[FIGURE_CPUS]) {
        sums->seconds[FIGURE_SAVED] = sums->seconds[FIGURE_SAVED_UNCERTAINTY] = (float) usec_to_sec(t->span_usec);
        for (Figure f = 0; f < N_FIGURES; f++)
            figures[f] = sums->seconds[f] > 0 ? sums->values[f] / sums->seconds[f] : NAN;
        bytes_put_number(&t->samples, id);
        bytes_put_figures(&t->samples, figures);
    }
    *sums = (Sums){ 0 };
}

void history_writer_add(HistoryWriter *w, HistoryTrack *track, const Observation *seen, History *history,
                        const GroupOrigin *origin, Saving saving) {
    if (track->segment_usec != w->segment_usec) {
        track->segment_usec = w->segment_usec;
        track->id = w->n_groups++;
        track->identity = 0;
        put_group(w, track, seen, origin);
        put_change(w, track, seen, history, history->decision.state != STATE_IDLE,
                   history->verdict.outcome != OUTCOME_NONE);
    } else {
        if (w->members_changed)
            put_group(w, track, seen, origin);
        follow_decision(w, track, seen, history);
    }

    if (!track->sums && seen->sample.cpus >= IDLE_CPUS)
        track->sums = xcalloc(N_TIERS, sizeof(Sums));
    for (Tier t = 0; t < N_TIERS && track->sums; t++) {
        add_sample(&track->sums[t], seen, saving);
        if (w->tiers[t].span_usec > 0)
            put_sample(&w->tiers[t], track->id, &track->sums[t]);
    }
}

void history_writer_add_absent(HistoryWriter *w, HistoryTrack *track) {
    if (track->segment_usec == 0)
        return;

    if (track->segment_usec == w->segment_usec) {
        bytes_put_number(&w->body, track->id);
        put_record(w, RECORD_GONE);
        w->urgent |= decision_has_domain(&track->decision);
    }
    history_track_clear(track);
}

void history_writer_end(HistoryWriter *w) {
    for (Tier i = 0; i < N_TIERS; i++) {
        TierWriter *t = &w->tiers[i];

        if (t->span_usec > 0) {
            put_time(w, t);
            bytes_put_number(&w->body, t->span_usec / USEC_PER_MSEC);
            bytes_put(&w->body, t->samples.items, t->samples.n);
            bytes_put_record(&t->block, RECORD_SAMPLES, &w->body);
            w->body.n = t->samples.n = 0;
            t->sampled_usec = w->now_usec;
        }
        if (t->span_usec > 0 || w->urgent)
            flush(w, i);
    }
    w->urgent = false;

    /* With nothing opted in, the daemon sleeps and writes nothing. */
    if (w->vacant)
        end_segment(w, RECORD_END);
}

void history_writer_stop(HistoryWriter *w, uint64_t now_usec) {
    w->now_usec = now_usec;
    ARRAY_FOREACH(t, w->tiers)
        t->timed = false;
    end_segment(w, RECORD_STOP);
}
