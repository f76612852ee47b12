/* Feeds each interval to the recordings that are under way, and to the history. */
#include "engine/state.h"

void engine_record(Engine *e, RecordHandler handler, void *userdata) {
    VECTOR_PUSH(e->writers, (RecordingWriter){ .handler = handler, .userdata = userdata });
}

void engine_record_end(Engine *e, void *userdata) {
    /* A handler may call this, so the entry is only marked here. */
    VECTOR_FOREACH(r, e->writers)
        if (r->userdata == userdata)
            r->handler = NULL;
}

static void write_header(RecordingWriter *r, Host *host) {
    _cleanup_json_ json_t *description = host->calls->describe ? host->calls->describe(host, NULL, false) : NULL;

    recording_write_header(r, host->kernel, host->simulated, description);
}

static GroupOrigin origin_of(const Group *g) {
    const Member *first = g->members.items[0];

    return (GroupOrigin){ first->target.cgroup, first->annotated, g->generation };
}

void recordings_begin_frame(Engine *e) {
    _cleanup_free_ GroupOrigin *origins = NULL;

    if (e->writers.n == 0)
        return;

    origins = xcalloc(e->awake.n, sizeof(*origins));
    for (size_t i = 0; i < e->awake.n; i++)
        origins[i] = origin_of(e->awake.items[i]);

    VECTOR_FOREACH(r, e->writers) {
        if (!r->known)
            write_header(r, e->host);
        recording_begin_frame(r, &e->snapshot, e->fingerprint, e->histories.items, origins);
    }
}

void recordings_end_frame(Engine *e) {
    for (size_t i = e->writers.n; i-- > 0;) {
        RecordingWriter *r = &e->writers.items[i];

        recording_end_frame(r, e->histories.items);
        if (!r->handler) {
            recording_writer_clear(r);
            VECTOR_REMOVE(e->writers, i);
        }
    }
}

void engine_keep_history(Engine *e, HistoryWriter *writer) {
    e->history = writer;
}

static json_t *describe_host(void *userdata) {
    Host *host = userdata;
    json_t *json = json_pack("{ss so sb}", "huddle", PACKAGE_VERSION, "kernel", json_text(host->kernel), "simulated",
                             host->simulated);

    if (host->calls->describe)
        json_object_update_new(json, host->calls->describe(host, NULL, false));
    return json;
}

static void add_to_history(Engine *e, Group *g) {
    GroupOrigin origin = origin_of(g);

    history_writer_add(e->history, &g->track, &g->seen, &g->history, &origin, g->saving);
}

void recordings_add_to_history(Engine *e) {
    HistoryHost host = {
        .epoch_usec = e->host->epoch_usec - e->epoch_usec,
        .fingerprint = e->fingerprint,
        .members_revision = e->members_revision,
        .vacant = e->present.n == 0,
        .describe = describe_host,
        .userdata = e->host,
    };

    if (!e->history || !history_writer_begin(e->history, &e->snapshot, &host))
        return;

    if (history_writer_needs_all(e->history))
        VECTOR_FOREACH(g, e->present)
            add_to_history(e, *g);
    else
        VECTOR_FOREACH(g, e->awake)
            add_to_history(e, *g);
    VECTOR_FOREACH(g, e->away)
        history_writer_add_absent(e->history, &(*g)->track);
    history_writer_end(e->history);
}
