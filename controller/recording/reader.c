#include "recording/reader.h"
#include "base/text.h"
#include "recording/codec.h"

#define HEADER_START "{\"format\":\"" RECORDING_FORMAT "\""
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct Recording {
    FILE *file;
    VECTOR(char) line;
    size_t line_number;
    Times cuts;
    bool begins; /* the next frame is the first after a header */

    json_t *header;
    Frame frame;
    Topology *topology;
    HostMemory memory;
    double *pinned_load;

    VECTOR(RecordedGroup *) groups; /* every group seen so far */
    json_t *index;                  /* from a name to [its index in `groups`, the last line that named it] */
};

void recorded_group_clear(RecordedGroup *g) {
    inspection_clear(&g->inspection);
    free(g->name);
    free(g->cgroup);
    free(g->obstacle);
    free(g->cpus);
}

void frame_clear(Frame *frame) {
    free(frame->groups.items);
    free(frame->changes.items);
    free(frame->snapshot.groups.items);
}

char *recorded_change_reason(const RecordedChange *change) {
    if (change->reason)
        return xstrdup(change->reason);
    if (change->decision.state == STATE_TRIAL)
        return xasprintf("a %s period of the trial begins", change->decision.confine ? "confined" : "free");
    return xasprintf("rule '%s'", rule_names[change->decision.rule]);
}

void recording_free(Recording *r) {
    if (!r)
        return;

    VECTOR_FOREACH(g, r->groups) {
        recorded_group_clear(*g);
        free(*g);
    }
    free(r->groups.items);
    frame_clear(&r->frame);
    free(r->cuts.items);
    free(r->memory.items);
    free(r->pinned_load);
    free(r->line.items);
    topology_free(r->topology);
    json_decref(r->header);
    json_decref(r->index);
    free(r);
}

const json_t *recording_header(const Recording *r) {
    return r->header;
}

const Times *recording_cuts(const Recording *r) {
    return &r->cuts;
}

bool recording_line_is_within_limits(const char *line, size_t size) {
    size_t values = 0, objects = 0;

    for (size_t i = 0; size > RECORDING_OBJECTS_LIMIT && i < size; i++) {
        values += line[i] == ',';
        objects += line[i] == '{' || line[i] == '[';
    }
    return size <= RECORDING_LINE_LIMIT && values <= RECORDING_VALUES_LIMIT && objects <= RECORDING_OBJECTS_LIMIT;
}

/* Unlike getline(), stops just past the limit. The line is empty at the end of the file. */
static int fetch_line(Recording *r, char **ret_error) {
    int c = 0;

    r->line.n = 0;
    while (c != '\n' && r->line.n <= RECORDING_LINE_LIMIT && (c = getc_unlocked(r->file)) != EOF)
        VECTOR_PUSH(r->line, (char) c);
    VECTOR_RESERVE(r->line, r->line.n)[r->line.n] = '\0';
    r->line_number++;

    return ferror(r->file) ? error_set(ret_error, errno > 0 ? -errno : -EIO, "%m") : 0;
}

/* The program that would unpack a file which starts so, or NULL. */
static const char *find_decompressor(const char *start) {
    static const struct {
        const char *magic, *program;
    } formats[] = {
        { "\x1f\x8b", "gzip" }, { "\x28\xb5\x2f\xfd", "zstd" }, { "\xfd\x37zXZ", "xz" },
        { "BZh", "bzip2" },     { "\x04\x22\x4d\x18", "lz4" },
    };

    ARRAY_FOREACH(f, formats)
        if (startswith(start, f->magic))
            return f->program;
    return NULL;
}

/* Returns 1 with the next line that is not blank, or 0 at the end. */
static int read_line(Recording *r, json_t **ret, char **ret_error) {
    const char *text, *end, *program, *next;
    json_error_t error;
    int result;

    do {
        result = fetch_line(r, ret_error);
        if (result < 0 || r->line.n == 0)
            return result;
        text = startswith(r->line.items, BYTE_ORDER_MARK) ?: r->line.items;
        end = r->line.items + r->line.n;
    } while (text + strspn(text, " \t\r\n") == end);

    program = find_decompressor(text);
    if (program)
        return error_set(ret_error, -ENOTSUP,
                         "it is compressed; unpack it with '%s -dc FILE', and give huddlectl - to read from that pipe",
                         program);
    if (!recording_line_is_within_limits(text, r->line.n))
        return error_set(ret_error, -E2BIG, "line %zu is too large: a line may hold %s, %u values and %u objects",
                         r->line_number, format_bytes(RECORDING_LINE_LIMIT).text, RECORDING_VALUES_LIMIT,
                         RECORDING_OBJECTS_LIMIT);

    *ret = json_loadb(text, (size_t) (end - text), 0, &error);
    if (*ret)
        return 1;

    /* A line that was cut off is the last, or runs on into the header of the next recording. */
    next = memmem(text + 1, (size_t) (end - text - 1), HEADER_START, strlen(HEADER_START));
    *ret = next ? json_loadb(next, (size_t) (end - next), 0, NULL) : NULL;
    if (!*ret && end[-1] == '\n')
        return error_set(ret_error, -EBADMSG, "line %zu is damaged: %s", r->line_number, error.text);
    VECTOR_PUSH(r->cuts, r->frame.snapshot.now_usec);
    return *ret != NULL;
}

static bool is_header(const json_t *json) {
    return streq_ptr(json_string_value(json_object_get(json, "format")), RECORDING_FORMAT);
}

static int check_version(const Recording *r, const json_t *header, char **ret_error) {
    json_int_t version = json_integer_value(json_object_get(header, "version"));

    if (version < 1)
        return error_set(ret_error, -EBADMSG, "line %zu is damaged: it gives no version", r->line_number);
    if (version > RECORDING_VERSION)
        return error_set(ret_error, -EPROTONOSUPPORT,
                         "this recording has version %" JSON_INTEGER_FORMAT
                         ", which is too new for this huddlectl; upgrade Huddle to read it",
                         version);
    return 0;
}

int recording_open(FILE *file, Recording **ret, char **ret_error) {
    _cleanup_(recording_freep) Recording *r = xcalloc(1, sizeof(*r));
    int error;

    *r = (Recording){ .file = file, .index = allocated(json_object()), .frame.snapshot.memory = &r->memory };
    error = read_line(r, &r->header, ret_error);
    if (error < 0 && error != -EBADMSG)
        return error;
    if (error == 0 && r->cuts.n == 0)
        return error_set(ret_error, -ENODATA, "it is empty");
    if (!is_header(r->header))
        return error_set(ret_error, -EMEDIUMTYPE, "this is not a recording made by 'huddlectl record'");

    error = check_version(r, r->header, ret_error);
    if (error < 0)
        return error;

    *ret = TAKE_PTR(r);
    return 0;
}

/* The update functions change nothing if the key is missing, and return false if its value is invalid. */

static bool update(const json_t *json, const char *key, const Field *fields, void *object) {
    const json_t *value = json_object_get(json, key);

    return !value || codec_decode(fields, value, object) >= 0;
}

static bool update_options(const json_t *json, const char *key, const OptionTable *table, void *object) {
    const json_t *value = json_object_get(json, key);

    return !value || codec_decode_options(table, value, object) >= 0;
}

static bool update_text(const json_t *json, const char *key, char **text) {
    const json_t *value = json_object_get(json, key);

    if (!value)
        return true;
    string_replace(text, NULL);
    return json_to_bytes(value, text) >= 0;
}

static bool update_topology(Recording *r, const json_t *json) {
    const json_t *topology = json_object_get(json, "topology"), *load = json_object_get(json, "bound_load");

    r->frame.new_topology = topology;
    if (topology) {
        topology_free(TAKE_PTR(r->topology));
        if (codec_decode_topology(topology, &r->topology) < 0)
            return false;
    }
    if (topology || load)
        free(TAKE_PTR(r->pinned_load));
    if (!r->topology || !json_is_array(load))
        return r->topology;

    r->pinned_load = xcalloc(r->topology->domains.n, sizeof(double));
    for (size_t i = 0; i < r->topology->domains.n; i++)
        r->pinned_load[i] = json_number_value(json_array_get(load, i));
    return json_array_size(load) == r->topology->domains.n;
}

/* NULL if the name is bad, or occurs twice in one frame. */
static RecordedGroup *find_group(Recording *r, const json_t *name) {
    json_t *entry = json_is_string(name) ? json_object_get(r->index, json_string_value(name)) : NULL;
    char *raw = NULL;

    if (!entry) {
        RecordedGroup *g;

        if (r->groups.n >= RECORDING_GROUPS_LIMIT || json_to_bytes(name, &raw) < 0 || !raw)
            return NULL;
        g = xcalloc(1, sizeof(*g));
        *g = (RecordedGroup){ .name = raw, .decision = HISTORY_NEW.decision, .history = HISTORY_NEW };
        entry = json_pack("[II]", (json_int_t) r->groups.n, (json_int_t) 0);
        json_object_set_new(r->index, json_string_value(name), entry);
        VECTOR_PUSH(r->groups, g);
    }

    if (json_integer_value(json_array_get(entry, 1)) == (json_int_t) r->line_number)
        return NULL;
    json_integer_set(json_array_get(entry, 1), (json_int_t) r->line_number);
    return r->groups.items[json_integer_value(json_array_get(entry, 0))];
}

static bool read_group(Recording *r, const json_t *json) {
    RecordedGroup *g = find_group(r, json_object_get(json, "name"));
    const json_t *inspection = json_object_get(json, "facts"), *annotated = json_object_get(json, "annotated");
    Observation seen = { .sample = sample_unknown() };
    Decision before;
    Verdict standing;

    if (!g)
        return false;

    before = g->decision;
    standing = g->verdict;
    g->restarted = json_object_get(json, "history");
    g->new_settings = annotated || json_object_get(json, "settings");
    if (g->restarted || r->frame.new_topology)
        g->history = HISTORY_NEW;
    if (annotated && codec_decode_annotated(annotated, &g->annotated) < 0)
        return false;
    if (codec_decode(observation_fields, json, &seen) < 0 ||
        (json_object_get(json, "settings") &&
         codec_decode_settings(json_object_get(json, "settings"), &g->settings) < 0) ||
        !update(json, "history", history_fields, &g->history) ||
        !update(json, "decision", decision_fields, &g->decision) ||
        !update(json, "verdict", verdict_fields, &g->verdict) || !update_text(json, "cgroup", &g->cgroup) ||
        !update_text(json, "obstacle", &g->obstacle) ||
        (inspection && codec_decode_inspection(inspection, &g->inspection) < 0))
        return false;

    if (g->restarted) {
        before = g->history.decision;
        standing = g->history.verdict;
    }
    g->saving = seen.cpus_applied && decision_is_sane(&before, r->topology)
                    ? saving_of_sample(&seen, &before, &standing, r->topology)
                    : (Saving){ 0 };

    seen.name = g->name;
    seen.settings = &g->settings;
    seen.inspection = &g->inspection;
    seen.obstacle = g->obstacle;
    VECTOR_PUSH(r->frame.snapshot.groups, seen);
    VECTOR_PUSH(r->frame.groups, g);
    return g->cgroup && decision_is_sane(&g->decision, r->topology) &&
           (!g->restarted || decision_is_sane(&g->history.decision, r->topology));
}

static bool read_frame(Recording *r, const json_t *json) {
    Snapshot *s = &r->frame.snapshot;
    const json_t *memory = json_object_get(json, "memory"), *groups = json_object_get(json, "groups"), *item;
    json_int_t now_usec = json_integer_value(json_object_get(json, "now_usec"));
    size_t i;

    if (now_usec <= 0 || ((uint64_t) now_usec < s->now_usec && !r->begins) || !json_is_array(groups) ||
        !update_topology(r, json) || !update_options(json, "limits", &limits_table, &s->limits) ||
        !update(json, "rest", other_work_fields, &s->rest) || !update(json, "signal", signal_fields, &s->signal) ||
        (memory && codec_decode_memory(memory, &r->memory) < 0))
        return false;

    /* A recording that is older than the one before it follows that at once. */
    if (s->now_usec > 0)
        r->frame.elapsed_usec +=
            (uint64_t) now_usec < s->now_usec ? s->limits.interval_usec : (uint64_t) now_usec - s->now_usec;
    r->begins = false;
    s->now_usec = (uint64_t) now_usec;
    s->topology = r->topology;
    s->pinned_load = r->pinned_load;
    s->groups.n = r->frame.groups.n = 0;
    json_array_foreach(groups, i, item)
        if (!read_group(r, item))
            return false;
    return true;
}

int recording_next(Recording *r, const Frame **ret, char **ret_error) {
    _cleanup_json_ json_t *json = NULL;
    int error;

    while ((error = read_line(r, &json, ret_error)) > 0 && is_header(json)) {
        error = check_version(r, json, ret_error);
        if (error < 0)
            return error;
        /* The whole counts as simulated if any part is. */
        if (json_is_true(json_object_get(json, "simulated")))
            json_object_set_new(r->header, "simulated", json_true());
        json_decref(TAKE_PTR(json));
        r->begins = true;
    }
    if (error <= 0)
        return error;

    if (!read_frame(r, json))
        return r->groups.n >= RECORDING_GROUPS_LIMIT
                   ? error_set(ret_error, -E2BIG, "it names more than %u groups", RECORDING_GROUPS_LIMIT)
                   : error_set(ret_error, -EBADMSG, "line %zu is damaged: it is not an interval as Huddle records them",
                               r->line_number);

    *ret = &r->frame;
    return 1;
}
