/* Feeds each interval to the recordings that are under way. */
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

void recordings_begin_frame(Engine *e) {
    _cleanup_free_ GroupOrigin *origins = NULL;

    if (e->writers.n == 0)
        return;

    origins = xcalloc(e->present.n, sizeof(*origins));
    for (size_t i = 0; i < e->present.n; i++) {
        const Group *g = e->present.items[i];
        const Member *first = g->members.items[0];

        origins[i] = (GroupOrigin){ first->target.cgroup, first->annotated, g->generation };
    }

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
