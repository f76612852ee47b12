#include "history/reader.h"
#include "base/fileio.h"
#include "history/directory.h"
#include "recording/codec.h"

/* A daemon that runs writes at least this often, or after this many intervals. */
#define SILENCE_USEC (2 * USEC_PER_MINUTE)
#define SILENCE_INTERVALS 3U

typedef struct StoredGroup {
    RecordedGroup recorded;
    bool present;
    State noted;           /* the state of its latest change within the period; at first idle */
    size_t segment;        /* the latest that has named it, counted from 1 */
    uint64_t frame;        /* the latest that it was in, counted from 1 */
    uint64_t sample_frame; /* the frame that `figures` is for */
    double figures[N_FIGURES];
    char *reason; /* of its latest change, or NULL */
    bool new_settings;
} StoredGroup;

struct HistoryReader {
    char *path;
    Period period;
    Segments segments;
    size_t n_opened;

    /* The open segment */
    FILE *file;
    Tier tier;
    Bytes block;
    Cursor records; /* the rest of the block */
    size_t n_blocks;
    bool ended;                /* its last record says so */
    json_t *texts;             /* by number */
    VECTOR(StoredGroup *) ids; /* likewise */

    json_t *header;
    Topology *topology;
    bool new_topology;
    HostMemory memory;            /* always empty */
    VECTOR(StoredGroup *) groups; /* every group seen so far */
    json_t *index;                /* from a name to its place in `groups` */

    uint64_t now_usec;   /* of the latest record; never falls */
    uint64_t start_usec; /* of the first record within the period, or 0 */
    bool over;           /* the period or the history has ended */
    Frame frame;
    uint64_t n_frames;
    Times cuts;
};

static void clear_changes(Frame *frame) {
    VECTOR_FOREACH(change, frame->changes) {
        free(change->cpus);
        free(change->reason);
    }
    frame->changes.n = 0;
}

void history_reader_free(HistoryReader *r) {
    if (!r)
        return;

    VECTOR_FOREACH(g, r->groups) {
        recorded_group_clear(&(*g)->recorded);
        free((*g)->reason);
        free(*g);
    }
    clear_changes(&r->frame);
    frame_clear(&r->frame);
    fclosep(&r->file);
    json_decref(r->texts);
    json_decref(r->header);
    json_decref(r->index);
    topology_free(r->topology);
    free(r->groups.items);
    free(r->ids.items);
    free(r->block.items);
    free(r->cuts.items);
    free(r->segments.items);
    free(r->path);
    free(r);
}

int history_reader_open(const char *path, Period period, HistoryReader **ret, char **ret_error) {
    _cleanup_(history_reader_freep) HistoryReader *r = xcalloc(1, sizeof(*r));
    int error;

    *r = (HistoryReader){ xstrdup(path), period, .texts = allocated(json_array()), .index = allocated(json_object()) };
    error = history_list(path, &r->segments);
    if (error < 0 && error != -ENOENT)
        return error_set(ret_error, error, "%m");
    if (r->segments.n == 0)
        return error_set(ret_error, -ENODATA,
                         "there is no history; huddled keeps one while a group is opted in, unless HistoryMax=0");

    while (r->n_opened + 1 < r->segments.n && r->segments.items[r->n_opened + 1].start_usec <= period.since_usec)
        r->n_opened++;
    *ret = TAKE_PTR(r);
    return 0;
}

const json_t *history_reader_header(const HistoryReader *r) {
    return r->header;
}

const Times *history_reader_cuts(const HistoryReader *r) {
    return &r->cuts;
}

/* Every group starts as unknown, and most then stay idle. Those two states alone do not bring a group into a frame. */
static bool is_dormant(State state) {
    return state == STATE_IDLE || state == STATE_UNKNOWN;
}

static void note_change(HistoryReader *r, StoredGroup *g, uint64_t at_usec) {
    if (r->start_usec == 0)
        return;
    g->noted = g->recorded.decision.state;
    VECTOR_PUSH(r->frame.changes,
                (RecordedChange){ &g->recorded, at_usec - r->start_usec, g->recorded.decision, g->recorded.verdict,
                                  xstrdup(g->recorded.cpus), xstrdup(g->reason) });
}

static void free_group(HistoryReader *r, StoredGroup *g, State state, const char *reason) {
    if (!g->present)
        return;
    g->present = false;
    g->recorded.decision = (Decision){ state, state == STATE_IDLE ? RULE_EMPTY : RULE_NO_READING, .domain = NO_DOMAIN };
    string_replace(&g->recorded.cpus, xstrdup(""));
    string_replace(&g->reason, xstrdup(reason));
    if (g->noted != STATE_IDLE)
        note_change(r, g, r->now_usec);
}

static void remove_group(HistoryReader *r, StoredGroup *g) {
    free_group(r, g, STATE_IDLE, "its cgroup has gone, or it is no longer opted in");
}

static void free_all(HistoryReader *r, const char *reason) {
    VECTOR_FOREACH(g, r->groups)
        free_group(r, *g, STATE_UNKNOWN, reason);
}

/* The readers of records return false if the record is invalid. */

static bool read_time(HistoryReader *r, Cursor *c) {
    uint64_t msec = cursor_number(c), usec = r->segments.items[r->n_opened - 1].start_usec + msec * USEC_PER_MSEC;

    if (msec > UINT32_MAX)
        return false;
    if (usec > r->period.until_usec) {
        r->over = true;
        return true;
    }

    r->now_usec = MAX(r->now_usec, usec);
    if (r->start_usec != 0 || r->now_usec < r->period.since_usec)
        return true;

    /* The period begins with each group's state at that time. */
    r->start_usec = r->now_usec;
    VECTOR_FOREACH(g, r->groups)
        if ((*g)->present && !is_dormant((*g)->recorded.decision.state))
            note_change(r, *g, r->start_usec);
    return true;
}

/* NULL if the text is empty or invalid. */
static json_t *read_json(Cursor *c) {
    Cursor text = cursor_part(c);

    if (text.left == 0 || !recording_line_is_within_limits((const char *) text.next, text.left))
        return NULL;
    return json_loadb((const char *) text.next, text.left, JSON_DECODE_ANY, NULL);
}

static bool read_header(HistoryReader *r, Cursor *c) {
    _cleanup_json_ json_t *header = read_json(c);
    const json_t *layout = json_object_get(header, "topology");
    Snapshot *s = &r->frame.snapshot;
    Topology *topology;

    if (codec_decode_options(&limits_table, json_object_get(header, "limits"), &s->limits) < 0 ||
        codec_decode(signal_fields, json_object_get(header, "signal"), &s->signal) < 0)
        return false;

    if (!json_equal(layout, json_object_get(r->header, "topology"))) {
        if (codec_decode_topology(layout, &topology) < 0)
            return false;
        free_all(r, "the machine's topology has changed");
        topology_free(r->topology);
        r->topology = topology;
        r->new_topology = true;
    }
    json_decref(r->header);
    r->header = TAKE_PTR(header);
    return true;
}

/* NULL if there are too many. */
static StoredGroup *find_group(HistoryReader *r, const char *name) {
    const json_t *known = json_object_get(r->index, name);
    StoredGroup *g;

    if (known)
        return r->groups.items[json_integer_value(known)];
    if (r->groups.n >= RECORDING_GROUPS_LIMIT)
        return NULL;

    g = xcalloc(1, sizeof(*g));
    g->recorded = (RecordedGroup){ .name = xstrdup(name), .decision = HISTORY_NEW.decision, .cpus = xstrdup("") };
    json_object_set_new_nocheck(r->index, name, json_integer((json_int_t) r->groups.n));
    return *VECTOR_PUSH(r->groups, g);
}

static bool read_group(HistoryReader *r, Cursor *c) {
    uint64_t id = cursor_number(c);
    const json_t *text = json_array_get(r->texts, cursor_number(c));
    _cleanup_free_ char *name = cursor_text(c);
    StoredGroup *g = find_group(r, name);

    if (!g || id > r->ids.n)
        return false;
    if (id == r->ids.n) {
        VECTOR_PUSH(r->ids, g);
        g->recorded.verdict = (Verdict){ 0 };
    }

    string_replace(&g->recorded.cgroup, cursor_text(c));
    g->segment = r->n_opened;
    g->new_settings = true;
    return codec_decode_settings(json_object_get(text, "settings"), &g->recorded.settings) >= 0 &&
           codec_decode_annotated(json_object_get(text, "annotated"), &g->recorded.annotated) >= 0;
}

static StoredGroup *read_id(HistoryReader *r, Cursor *c) {
    uint64_t id = cursor_number(c);

    return id < r->ids.n ? r->ids.items[id] : NULL;
}

static bool read_change(HistoryReader *r, Cursor *c) {
    StoredGroup *g = read_id(r, c);
    const json_t *decided = json_array_get(r->texts, cursor_number(c));
    const char *cpus = json_string_value(json_array_get(r->texts, cursor_number(c)));
    _cleanup_free_ char *reason = cursor_text(c);
    _cleanup_json_ json_t *verdict = read_json(c);
    Decision decision = HISTORY_NEW.decision;

    if (!g || !cpus || codec_decode(decision_fields, decided, &decision) < 0 ||
        !decision_is_sane(&decision, r->topology) ||
        (verdict && codec_decode(verdict_fields, verdict, &g->recorded.verdict) < 0))
        return false;

    g->present = true;
    g->recorded.decision = decision;
    string_replace(&g->recorded.cpus, xstrdup(cpus));
    string_replace(&g->reason, *reason != '\0' ? TAKE_PTR(reason) : NULL);
    if (!is_dormant(g->noted) || !is_dormant(decision.state))
        note_change(r, g, r->now_usec);
    return true;
}

static bool read_gone(HistoryReader *r, Cursor *c) {
    StoredGroup *g = read_id(r, c);

    if (g)
        remove_group(r, g);
    return g;
}

static bool read_samples(HistoryReader *r, Cursor *c, uint64_t *ret_span_usec) {
    uint64_t span_msec = cursor_number(c);

    if (r->start_usec == 0)
        return true;

    while (c->left > 0) {
        StoredGroup *g = read_id(r, c);

        if (!g)
            return false;
        cursor_figures(c, g->figures);
        g->sample_frame = r->n_frames + 1;
    }
    *ret_span_usec = MIN(span_msec, UINT32_MAX) * USEC_PER_MSEC;
    return true;
}

/* Sets *ret_span_usec if the record completes a frame. */
static bool read_record(HistoryReader *r, uint64_t *ret_span_usec) {
    uint64_t tag = cursor_number(&r->records);
    Cursor c = cursor_part(&r->records);
    bool valid = true;

    if (c.failed || (tag != RECORD_HEADER && !r->topology))
        return false;

    if (tag == RECORD_HEADER)
        valid = read_header(r, &c);
    else if (tag == RECORD_TIME)
        valid = read_time(r, &c);
    else if (tag == RECORD_TEXT)
        valid = json_array_append_new(r->texts, read_json(&c)) == 0;
    else if (tag == RECORD_GROUP)
        valid = read_group(r, &c);
    else if (tag == RECORD_CHANGE)
        valid = read_change(r, &c);
    else if (tag == RECORD_GONE)
        valid = read_gone(r, &c);
    else if (tag == RECORD_SAMPLES)
        valid = read_samples(r, &c, ret_span_usec);
    else if (tag == RECORD_STOP)
        free_all(r, "huddled has stopped");

    r->ended = tag == RECORD_STOP || tag == RECORD_END;
    return valid && !c.failed;
}

static void close_segment(HistoryReader *r, bool damaged) {
    uint64_t silence_usec = MAX(SILENCE_USEC, SILENCE_INTERVALS * r->frame.snapshot.limits.interval_usec);
    bool still_written = r->n_opened == r->segments.n && r->now_usec + silence_usec >= r->period.until_usec;

    fclosep(&r->file);
    r->file = NULL;
    r->records = (Cursor){ 0 };
    if (!damaged && (r->ended || still_written))
        return;

    r->now_usec = MAX(r->now_usec, r->segments.items[r->n_opened - 1].start_usec);
    if (r->start_usec != 0 || r->now_usec >= r->period.since_usec || damaged)
        VECTOR_PUSH(r->cuts, r->now_usec);
    free_all(r, "the history is cut off here");
}

static int open_segment(HistoryReader *r, char **ret_error) {
    const Segment *s = &r->segments.items[r->n_opened++];
    char magic[sizeof(HISTORY_MAGIC)]; /* and the version */

    r->ids.n = r->n_blocks = 0;
    r->ended = false;
    json_array_clear(r->texts);

    /* The daemon may have removed a file since they were listed. */
    for (Tier t = 0; t < N_TIERS && !r->file; t++) {
        _cleanup_free_ char *file = history_file_path(r->path, s->start_usec, t);

        r->tier = t;
        r->file = s->bytes[t] > 0 ? fopen(file, "re") : NULL;
        if (!r->file && s->bytes[t] > 0 && errno != ENOENT)
            return error_set(ret_error, -errno, "cannot read %s: %m", file);
    }

    if (!r->file || fread(magic, sizeof(magic), 1, r->file) != 1 ||
        memcmp(magic, HISTORY_MAGIC, sizeof(magic) - 1) != 0)
        close_segment(r, true);
    else if (magic[sizeof(magic) - 1] != HISTORY_VERSION)
        return error_set(ret_error, -EPROTONOSUPPORT,
                         "it has version %u, which is too new for this huddlectl; upgrade Huddle to read it",
                         (unsigned char) magic[sizeof(magic) - 1]);
    return 0;
}

static void read_block(HistoryReader *r) {
    uint8_t head[HISTORY_BLOCK_HEAD];
    size_t n = fread(head, 1, sizeof(head), r->file), size = n == sizeof(head) ? block_size(head) : 0;

    /* The first block names every group that the segment begins with. */
    if (r->n_blocks++ == 1)
        VECTOR_FOREACH(g, r->groups)
            if ((*g)->segment != r->n_opened)
                remove_group(r, *g);

    if (size == 0 || size > HISTORY_BLOCK_LIMIT || fread(VECTOR_RESERVE(r->block, size), size, 1, r->file) != 1 ||
        !block_is_intact(head, r->block.items))
        close_segment(r, n > 0 || ferror(r->file));
    else
        r->records = (Cursor){ .next = r->block.items, .left = size };
}

/* The history holds no inspections, so a group is taken to be allowed the whole machine. */
static void assume_inspection(RecordedGroup *g, const Snapshot *s) {
    g->inspection.at_usec = g->inspection.located_usec = s->now_usec;
    if (!g->restarted)
        return;
    bitmap_assign(&g->inspection.allowed_cpus, s->topology->cpus);
    bitmap_assign(&g->inspection.allowed_mems, s->topology->mems);
}

static void add_to_frame(HistoryReader *r, StoredGroup *stored, uint64_t span_usec) {
    RecordedGroup *g = &stored->recorded;
    Observation seen = {
        .name = g->name, .settings = &g->settings, .inspection = &g->inspection, .sample = sample_unknown()
    };
    double seconds = usec_to_sec(span_usec);

    if (stored->noted != g->decision.state)
        note_change(r, stored, r->now_usec);
    g->restarted = stored->frame + 1 != r->n_frames || stored->frame == 0 || r->frame.new_topology;
    g->new_settings = stored->new_settings;
    stored->new_settings = false;
    stored->frame = r->n_frames;
    if (g->restarted)
        g->history = (History){ .decision = g->decision, .verdict = g->verdict };
    assume_inspection(g, &r->frame.snapshot);

    g->saving = (Saving){ 0 };
    if (stored->sample_frame == r->n_frames) {
        for (Figure f = 0; f < N_FIGURES; f++)
            if (figure_in(&seen, f))
                *figure_in(&seen, f) = stored->figures[f];
        g->saving =
            (Saving){ stored->figures[FIGURE_SAVED] * seconds, stored->figures[FIGURE_SAVED_UNCERTAINTY] * seconds };
    }

    seen.sample.span_usec = span_usec;
    seen.sample.populated = seen.cpus_applied = seen.pages_moved = true;
    seen.outside_window = g->decision.rule == RULE_OUTSIDE_WINDOW;
    seen.held = g->decision.state == STATE_HELD;
    if (g->decision.state == STATE_SKIPPED)
        seen.obstacle = stored->reason ?: "it was skipped";
    VECTOR_PUSH(r->frame.snapshot.groups, seen);
    VECTOR_PUSH(r->frame.groups, g);
}

static void make_frame(HistoryReader *r, uint64_t span_usec) {
    Frame *frame = &r->frame;

    r->n_frames++;
    frame->coarse = true;
    frame->new_topology = r->new_topology;
    r->new_topology = false;
    frame->elapsed_usec = r->now_usec - r->start_usec;
    frame->snapshot.now_usec = r->now_usec;
    frame->snapshot.topology = r->topology;
    frame->snapshot.memory = &r->memory;
    frame->snapshot.limits.interval_usec = MAX(span_usec, tier_traits[r->tier].sample_usec);
    frame->snapshot.groups.n = frame->groups.n = 0;

    VECTOR_FOREACH(g, r->groups)
        if ((*g)->sample_frame == r->n_frames || ((*g)->present && !is_dormant((*g)->recorded.decision.state)))
            add_to_frame(r, *g, span_usec);
}

int history_reader_next(HistoryReader *r, const Frame **ret, char **ret_error) {
    uint64_t span_usec = 0;

    clear_changes(&r->frame);
    while (span_usec == 0 && !r->over) {
        int error;

        if (r->records.left > 0) {
            if (!read_record(r, &span_usec))
                close_segment(r, true);
        } else if (r->file)
            read_block(r);
        else if (r->n_opened == r->segments.n || r->segments.items[r->n_opened].start_usec > r->period.until_usec)
            r->over = true;
        else if (r->frame.changes.n > 0)
            break; /* the next segment may have another topology */
        else if ((error = open_segment(r, ret_error)) < 0)
            return error;
    }
    if (span_usec == 0 && r->frame.changes.n == 0)
        return 0;

    make_frame(r, span_usec);
    *ret = &r->frame;
    return 1;
}
