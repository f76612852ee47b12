#include "recording/writer.h"
#include "recording/codec.h"

void recording_writer_clear(RecordingWriter *r) {
    json_decref(r->frame);
    json_decref(r->known);
}

static void write_line(RecordingWriter *r, const json_t *json) {
    _cleanup_free_ char *text = allocated(json_dumps(json, JSON_COMPACT)), *line = xasprintf("%s\n", text);

    if (r->handler && r->handler(r->userdata, line) < 0)
        r->handler = NULL;
}

void recording_write_header(RecordingWriter *r, const char *kernel, bool simulated, json_t *host) {
    _cleanup_json_ json_t *header =
        json_pack("{ss si ss so sb}", "format", RECORDING_FORMAT, "version", RECORDING_VERSION, "huddle",
                  PACKAGE_VERSION, "kernel", json_text(kernel), "simulated", simulated);

    if (host)
        json_object_update(header, host);
    r->known = allocated(json_object());
    write_line(r, header);
}

/* Takes over `value`. If that differs from the one in `known`, stores it there and in `out`, and returns true. */
static bool put_if_changed(json_t *out, json_t *known, const char *key, json_t *value) {
    if (json_equal(json_object_get(known, key), value)) {
        json_decref(value);
        return false;
    }

    if (out)
        json_object_set(out, key, value);
    json_object_set_new(known, key, value);
    return true;
}

static json_t *encode_group(json_t *name, const Observation *seen, const History *history, const GroupOrigin *origin,
                            json_t *known) {
    json_t *json = json_pack("{sO}", "name", name);

    json_object_update_new(json, codec_encode(observation_fields, seen));
    (void) put_if_changed(json, known, "cgroup", json_bytes(origin->cgroup));
    (void) put_if_changed(json, known, "settings", codec_encode_settings(seen->settings));
    (void) put_if_changed(json, known, "annotated", codec_encode_annotated(origin->annotated));
    (void) put_if_changed(json, known, "facts", codec_encode_inspection(seen->inspection));
    (void) put_if_changed(json, known, "obstacle", json_bytes(seen->obstacle));
    if (put_if_changed(NULL, known, "generation", json_integer((json_int_t) origin->generation)))
        json_object_set_new(json, "history", codec_encode(history_fields, history));
    return json;
}

static json_t *encode_pinned_load(const Snapshot *s) {
    json_t *list = s->pinned_load ? json_array() : json_null();

    for (size_t i = 0; s->pinned_load && i < s->topology->domains.n; i++)
        json_array_append_new(list, json_figure(s->pinned_load[i]));
    return list;
}

void recording_begin_frame(RecordingWriter *r, const Snapshot *s, uint64_t fingerprint, History *const *histories,
                           const GroupOrigin *origins) {
    json_t *groups = json_array(), *known_groups = json_object();

    r->frame = json_pack("{sI}", "now_usec", (json_int_t) s->now_usec);
    if (put_if_changed(NULL, r->known, "fingerprint", json_integer((json_int_t) fingerprint)))
        json_object_set_new(r->frame, "topology", codec_encode_topology(s->topology));
    (void) put_if_changed(r->frame, r->known, "limits", codec_encode_options(&limits_table, &s->limits));
    (void) put_if_changed(r->frame, r->known, "signal", codec_encode(signal_fields, &s->signal));
    (void) put_if_changed(r->frame, r->known, "rest", codec_encode(other_work_fields, &s->rest));
    (void) put_if_changed(r->frame, r->known, "memory", codec_encode_memory(s->memory));
    if (json_object_get(r->frame, "topology"))
        json_object_del(r->known, "bound_load");
    (void) put_if_changed(r->frame, r->known, "bound_load", encode_pinned_load(s));

    /* A group that has gone is forgotten, so that all of its keys are written again if it returns. */
    for (size_t i = 0; i < s->groups.n; i++) {
        _cleanup_json_ json_t *name = json_bytes(s->groups.items[i].name);
        const char *key = json_string_value(name);
        json_t *known = json_object_get(json_object_get(r->known, "groups"), key);

        known = known ? json_incref(known) : json_object();
        json_array_append_new(groups, encode_group(name, &s->groups.items[i], histories[i], &origins[i], known));
        json_object_set_new(known_groups, key, known);
    }
    json_object_set_new(r->known, "groups", known_groups);
    json_object_set_new(r->frame, "groups", groups);
}

void recording_end_frame(RecordingWriter *r, History *const *histories) {
    _cleanup_json_ json_t *frame = TAKE_PTR(r->frame);

    for (size_t i = 0; i < json_array_size(json_object_get(frame, "groups")); i++) {
        const History *h = histories[i];
        json_t *json = json_array_get(json_object_get(frame, "groups"), i);
        json_t *known =
            json_object_get(json_object_get(r->known, "groups"), json_string_value(json_object_get(json, "name")));

        (void) put_if_changed(json, known, "decision", codec_encode(decision_fields, &h->decision));
        (void) put_if_changed(json, known, "verdict", codec_encode(verdict_fields, &h->verdict));
    }
    write_line(r, frame);
}
