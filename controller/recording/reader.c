#include "recording/reader.h"
#include "recording/codec.h"

struct Recording {
    FILE *file;
    char *line; /* getline()'s buffer */
    size_t line_size, line_number;
    bool cut; /* the last line is incomplete */

    json_t *header;
    Frame frame;
    Topology *topology;
    HostMemory memory;
    double *pinned_load;

    VECTOR(RecordedGroup *) groups; /* every group seen so far */
    json_t *index;                  /* from a name to [its index in `groups`, the last line that named it] */
};

void recording_free(Recording *r) {
    if (!r)
        return;

    VECTOR_FOREACH(g, r->groups) {
        inspection_clear(&(*g)->inspection);
        free((*g)->name);
        free((*g)->cgroup);
        free((*g)->obstacle);
        free(*g);
    }
    free(r->groups.items);
    free(r->frame.groups.items);
    free(r->frame.snapshot.groups.items);
    free(r->memory.items);
    free(r->pinned_load);
    free(r->line);
    topology_free(r->topology);
    json_decref(r->header);
    json_decref(r->index);
    free(r);
}

const json_t *recording_header(const Recording *r) {
    return r->header;
}

bool recording_was_cut(const Recording *r) {
    return r->cut;
}

/* Returns 1 with the next line that is not blank, or 0 at the end. */
static int read_line(Recording *r, json_t **ret, char **ret_error) {
    json_error_t error;
    ssize_t n;

    do {
        n = getline(&r->line, &r->line_size, r->file);
        if (n < 0)
            return ferror(r->file) ? error_set(ret_error, errno > 0 ? -errno : -EIO, "%m") : 0;
        r->line_number++;
    } while (strspn(r->line, " \t\r\n") == (size_t) n);

    *ret = json_loadb(r->line, (size_t) n, 0, &error);
    if (*ret)
        return 1;
    r->cut = r->line[n - 1] != '\n';
    return r->cut ? 0 : error_set(ret_error, -EBADMSG, "line %zu is damaged: %s", r->line_number, error.text);
}

int recording_open(FILE *file, Recording **ret, char **ret_error) {
    _cleanup_(recording_freep) Recording *r = xcalloc(1, sizeof(*r));
    json_int_t version;
    int error;

    *r = (Recording){ .file = file, .index = allocated(json_object()), .frame.snapshot.memory = &r->memory };
    error = read_line(r, &r->header, ret_error);
    if (error < 0 && error != -EBADMSG)
        return error;
    if (!streq_ptr(json_string_value(json_object_get(r->header, "format")), RECORDING_FORMAT))
        return error_set(ret_error, -EMEDIUMTYPE, "this is not a recording made by 'huddlectl record'");

    version = json_integer_value(json_object_get(r->header, "version"));
    if (version < 1)
        return error_set(ret_error, -EBADMSG, "line 1 is damaged: it gives no version");
    if (version > RECORDING_VERSION)
        return error_set(ret_error, -EPROTONOSUPPORT,
                         "this recording has version %" JSON_INTEGER_FORMAT
                         ", which is too new for this huddlectl; upgrade Huddle to read it",
                         version);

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

        if (json_to_bytes(name, &raw) < 0 || !raw)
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

/* The policies use a decision's domain as an index, and assume that some rules always come with a domain. */
static bool decision_is_sane(const Decision *d, const Topology *t) {
    bool located = decision_has_domain(d) || d->state == STATE_ADVISED;

    if (!located)
        return d->domain == NO_DOMAIN && !d->confine && d->rule < RULE_TRIAL && d->memory == MEMORY_STAY;
    return d->domain >= 0 && (size_t) d->domain < t->domains.n;
}

static bool read_group(Recording *r, const json_t *json) {
    RecordedGroup *g = find_group(r, json_object_get(json, "name"));
    const json_t *inspection = json_object_get(json, "facts"), *annotated = json_object_get(json, "annotated");
    Observation seen = { .sample = sample_unknown() };

    if (!g)
        return false;

    g->restarted = json_object_get(json, "history");
    g->new_settings = annotated || json_object_get(json, "settings");
    if (g->restarted || r->frame.new_topology)
        g->history = HISTORY_NEW;
    if (annotated && codec_decode_annotated(annotated, &g->annotated) < 0)
        return false;
    if (codec_decode(observation_fields, json, &seen) < 0 ||
        !update_options(json, "settings", &settings_table, &g->settings) ||
        !update(json, "history", history_fields, &g->history) ||
        !update(json, "decision", decision_fields, &g->decision) ||
        !update(json, "verdict", verdict_fields, &g->verdict) || !update_text(json, "cgroup", &g->cgroup) ||
        !update_text(json, "obstacle", &g->obstacle) ||
        (inspection && codec_decode_inspection(inspection, &g->inspection) < 0))
        return false;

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

    if (now_usec <= 0 || (uint64_t) now_usec < s->now_usec || !json_is_array(groups) || !update_topology(r, json) ||
        !update_options(json, "limits", &limits_table, &s->limits) ||
        !update(json, "signal", signal_fields, &s->signal) || (memory && codec_decode_memory(memory, &r->memory) < 0))
        return false;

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

    error = read_line(r, &json, ret_error);
    if (error <= 0)
        return error;
    if (!read_frame(r, json))
        return error_set(ret_error, -EBADMSG, "line %zu is damaged: it is not an interval as Huddle records them",
                         r->line_number);

    *ret = &r->frame;
    return 1;
}
