#include "engine/state.h"
#include "recording/codec.h"
#include "recording/reader.h"

void recording_writer_clear(RecordingWriter *r) {
    json_decref(r->frame);
    json_decref(r->known);
}

void engine_record(Engine *e, RecordHandler handler, void *userdata) {
    VECTOR_PUSH(e->writers, (RecordingWriter){ .handler = handler, .userdata = userdata });
}

void engine_record_end(Engine *e, void *userdata) {
    /* A handler may call this, so the entry is only marked here. */
    VECTOR_FOREACH(r, e->writers)
        if (r->userdata == userdata)
            r->handler = NULL;
}

static void write_line(RecordingWriter *r, const json_t *json) {
    _cleanup_free_ char *text = allocated(json_dumps(json, JSON_COMPACT)), *line = xasprintf("%s\n", text);

    if (r->handler && r->handler(r->userdata, line) < 0)
        r->handler = NULL;
}

static void write_header(RecordingWriter *r, Host *host) {
    _cleanup_json_ json_t *header =
        json_pack("{ss si ss so sb}", "format", RECORDING_FORMAT, "version", RECORDING_VERSION, "huddle",
                  PACKAGE_VERSION, "kernel", json_text(host->kernel), "simulated", host->simulated);

    if (host->calls->describe)
        json_object_update_new(header, host->calls->describe(host, NULL, false));
    write_line(r, header);
}

/* Puts a value, which it takes over, into `out` unless `known` shows that it has been said. Returns whether it did. */
static bool put_news(json_t *out, json_t *known, const char *key, json_t *value) {
    if (json_equal(json_object_get(known, key), value)) {
        json_decref(value);
        return false;
    }

    if (out)
        json_object_set(out, key, value);
    json_object_set_new(known, key, value);
    return true;
}

static json_t *encode_group(const Group *g, json_t *known) {
    const Member *first = g->members.items[0];
    json_t *json = json_pack("{sO}", "name", g->key);

    json_object_update_new(json, codec_encode(observation_fields, &g->seen));
    (void) put_news(json, known, "cgroup", json_bytes(first->target.cgroup));
    (void) put_news(json, known, "settings", codec_encode(settings_fields, &g->settings));
    (void) put_news(json, known, "annotated", json_integer(first->annotated));
    (void) put_news(json, known, "facts", codec_encode_inspection(&g->inspection));
    (void) put_news(json, known, "obstacle", json_bytes(g->seen.obstacle));
    if (put_news(NULL, known, "generation", json_integer(g->generation)))
        json_object_set_new(json, "history", codec_encode(history_fields, &g->history));
    return json;
}

static json_t *encode_pinned_load(const Snapshot *s) {
    json_t *list = s->pinned_load ? json_array() : json_null();

    for (size_t i = 0; s->pinned_load && i < s->topology->domains.n; i++)
        json_array_append_new(list, json_figure(s->pinned_load[i]));
    return list;
}

static void begin_frame(Engine *e, RecordingWriter *r) {
    const Snapshot *s = &e->snapshot;
    json_t *groups = json_array(), *known_groups = json_object();

    if (!r->known) {
        r->known = json_object();
        write_header(r, e->host);
    }

    r->frame = json_pack("{sI}", "now_usec", (json_int_t) s->now_usec);
    if (put_news(NULL, r->known, "fingerprint", json_integer((json_int_t) e->fingerprint)))
        json_object_set_new(r->frame, "topology", codec_encode_topology(s->topology));
    (void) put_news(r->frame, r->known, "limits", codec_encode(limits_fields, &s->limits));
    (void) put_news(r->frame, r->known, "signal", codec_encode(signal_fields, &s->signal));
    (void) put_news(r->frame, r->known, "memory", codec_encode_memory(s->memory));
    if (json_object_get(r->frame, "topology"))
        json_object_del(r->known, "bound_load");
    (void) put_news(r->frame, r->known, "bound_load", encode_pinned_load(s));

    /* What is known of a group that has gone is dropped, and said again should it return. */
    VECTOR_FOREACH(g, e->present) {
        const char *key = json_string_value((*g)->key);
        json_t *known = json_object_get(json_object_get(r->known, "groups"), key);

        known = known ? json_incref(known) : json_object();
        json_array_append_new(groups, encode_group(*g, known));
        json_object_set_new(known_groups, key, known);
    }
    json_object_set_new(r->known, "groups", known_groups);
    json_object_set_new(r->frame, "groups", groups);
}

void recordings_begin_frame(Engine *e) {
    VECTOR_FOREACH(r, e->writers)
        begin_frame(e, r);
}

static void end_frame(const Engine *e, RecordingWriter *r) {
    _cleanup_json_ json_t *frame = TAKE_PTR(r->frame);

    for (size_t i = 0; i < e->present.n; i++) {
        const History *h = &e->present.items[i]->history;
        json_t *json = json_array_get(json_object_get(frame, "groups"), i);
        json_t *known =
            json_object_get(json_object_get(r->known, "groups"), json_string_value(json_object_get(json, "name")));

        (void) put_news(json, known, "decision", codec_encode(decision_fields, &h->decision));
        (void) put_news(json, known, "verdict", codec_encode(verdict_fields, &h->verdict));
    }
    write_line(r, frame);
}

void recordings_end_frame(Engine *e) {
    for (size_t i = e->writers.n; i-- > 0;) {
        RecordingWriter *r = &e->writers.items[i];

        end_frame(e, r);
        if (!r->handler) {
            recording_writer_clear(r);
            VECTOR_REMOVE(e->writers, i);
        }
    }
}
