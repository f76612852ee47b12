#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/fileio.h"
#include "base/log.h"
#include "base/worker.h"
#include "host/runtimes/ask.h"
#include "host/runtimes/instance-cache.h"

/* The pause after an answer. It doubles while something is lacking, and starts over with each new instance. */
#define SHORTEST_PAUSE_USEC USEC_PER_SEC
#define LONGEST_PAUSE_USEC USEC_PER_MINUTE

/* What a walk wanted of one runtime. */
typedef struct Wanted {
    Strings ids;
    uint64_t newest_cgroup_id;
    bool unasked; /* some id is not in the listing */
    bool lacking; /* see instance_snapshot_lacks() */
} Wanted;

struct InstanceSnapshot {
    Listing *listings[N_RUNTIMES];
    Wanted wanted[N_RUNTIMES];
};

typedef struct RuntimeState {
    InstanceCache *cache;
    Runtime runtime;
    Listing *listing;
    Wanted wanted;            /* by the latest walk */
    uint64_t asked_cgroup_id; /* Wanted.newest_cgroup_id at the last request */
    bool stale;               /* see instance_cache_invalidate() */
    uint64_t answered_usec, pause_usec;
    char *problem; /* listing->problem while something is lacking, or else NULL */

    sd_event_source *timer;
    Worker *worker; /* made for the first request */
    bool asking;    /* until then the worker has the next two fields to itself, and `listing` stays */
    Strings asked_ids;
    Listing *answer;
} RuntimeState;

struct InstanceCache {
    sd_event *event;
    const char *root;
    void (*notify)(void *userdata); /* NULL once the cache is being freed */
    void *userdata;
    int cancel_fd;
    RuntimeState states[N_RUNTIMES];
};

InstanceCache *instance_cache_new(sd_event *event, const char *root, void (*notify)(void *userdata), void *userdata) {
    InstanceCache *c = xcalloc(1, sizeof(*c));

    *c = (InstanceCache){ event, root, notify, userdata, .cancel_fd = eventfd(0, EFD_CLOEXEC) };
    for (Runtime runtime = 0; runtime < N_RUNTIMES; runtime++)
        c->states[runtime] = (RuntimeState){ c, runtime, .listing = listing_new() };
    return c;
}

void instance_cache_free(InstanceCache *c) {
    if (!c)
        return;

    c->notify = NULL;
    (void) eventfd_write(c->cancel_fd, 1);
    ARRAY_FOREACH(state, c->states) {
        worker_freep(&state->worker);
        sd_event_source_disable_unref(state->timer);
        listing_free(state->listing);
        strings_clear(&state->wanted.ids);
        free(state->problem);
    }
    closep(&c->cancel_fd);
    free(c);
}

void instance_cache_invalidate(InstanceCache *c) {
    ARRAY_FOREACH(state, c->states)
        state->stale = true;
}

const char *instance_cache_problem(const InstanceCache *c) {
    ARRAY_FOREACH(state, c->states)
        if (state->problem)
            return state->problem;
    return NULL;
}

static int ask_run(void *userdata) {
    RuntimeState *s = userdata;
    _cleanup_(listing_freep) Listing *fresh = runtime_ask(s->cache->root, s->runtime, s->cache->cancel_fd);

    s->answer = listing_merge(s->runtime, &s->asked_ids, fresh, s->listing);
    return 0;
}

static void ask_finish(void *userdata, _unused_ int result) {
    RuntimeState *s = userdata;

    strings_clear(&s->asked_ids);
    s->asking = false;
    s->answered_usec = clock_usec(CLOCK_MONOTONIC);
    if (s->answer) {
        listing_free(s->listing);
        s->listing = TAKE_PTR(s->answer);
    }
    if (s->cache->notify)
        s->cache->notify(s->cache->userdata);
}

static int on_due(_unused_ sd_event_source *source, _unused_ uint64_t usec, void *userdata) {
    RuntimeState *s = userdata;
    bool news = s->wanted.unasked || s->stale || s->wanted.newest_cgroup_id > s->asked_cgroup_id;
    int r = s->worker ? 0 : worker_new(s->cache->event, "runtime", &s->worker);

    s->pause_usec = news ? SHORTEST_PAUSE_USEC : CLAMP(2 * s->pause_usec, SHORTEST_PAUSE_USEC, LONGEST_PAUSE_USEC);
    s->asked_cgroup_id = s->wanted.newest_cgroup_id;
    s->stale = false;
    s->asking = true;
    VECTOR_FOREACH(id, s->wanted.ids)
        VECTOR_PUSH(s->asked_ids, xstrdup(*id));

    if (r < 0) {
        (void) log_debug_errno(r, "Cannot start a thread to ask %s, trying again: %m", runtimes[s->runtime].title);
        ask_finish(s, r);
    } else
        worker_submit(s->worker, ask_run, ask_finish, s);
    return 0;
}

/* How long after the last answer to ask again, or UINT64_MAX. */
static uint64_t next_pause_usec(const RuntimeState *s) {
    if (s->wanted.ids.n == 0)
        return UINT64_MAX;
    if (s->stale)
        return 0;
    if (s->wanted.unasked || s->wanted.newest_cgroup_id > s->asked_cgroup_id)
        return SHORTEST_PAUSE_USEC;
    if (s->wanted.lacking)
        return s->pause_usec;
    return runtimes[s->runtime].refresh_usec ?: UINT64_MAX;
}

static void schedule(RuntimeState *s) {
    uint64_t pause_usec = next_pause_usec(s);
    int r;

    s->timer = sd_event_source_disable_unref(s->timer);
    if (pause_usec == UINT64_MAX)
        return;

    r = sd_event_add_time(s->cache->event, &s->timer, CLOCK_MONOTONIC, s->answered_usec + pause_usec,
                          10 * USEC_PER_MSEC, on_due, s);
    if (r < 0)
        (void) log_debug_errno(r, "Cannot set a timer to ask %s, ignoring: %m", runtimes[s->runtime].title);
}

static void update_problem(RuntimeState *s) {
    const char *problem = s->wanted.lacking ? s->listing->problem : NULL;

    if (problem && !streq_ptr(problem, s->problem))
        log_warning("Some names or labels of %s %s are unknown: %s.", runtimes[s->runtime].title,
                    runtimes[s->runtime].nouns, problem);
    string_replace(&s->problem, xstrdup(problem));
}

void instance_cache_follow_walk(InstanceCache *c, InstanceSnapshot *snapshot) {
    ARRAY_FOREACH(s, c->states) {
        /* An answer that is awaited, or has come meanwhile, starts another walk. */
        if (s->asking || s->listing != snapshot->listings[s->runtime])
            continue;

        strings_clear(&s->wanted.ids);
        s->wanted = snapshot->wanted[s->runtime];
        snapshot->wanted[s->runtime] = (Wanted){ 0 };
        update_problem(s);
        schedule(s);
    }
}

InstanceSnapshot *instance_cache_snapshot(InstanceCache *c) {
    InstanceSnapshot *s = xcalloc(1, sizeof(*s));

    for (Runtime runtime = 0; runtime < N_RUNTIMES; runtime++) {
        s->listings[runtime] = listing_ref(c->states[runtime].listing);
    }
    return s;
}

void instance_snapshot_free(InstanceSnapshot *s) {
    for (Runtime runtime = 0; s && runtime < N_RUNTIMES; runtime++) {
        listing_free(s->listings[runtime]);
        strings_clear(&s->wanted[runtime].ids);
    }
    free(s);
}

const Instance *instance_snapshot_get(InstanceSnapshot *s, Runtime runtime, const char *id, uint64_t cgroup_id) {
    const Instance *instance = listing_find(s->listings[runtime], id);
    Wanted *wanted = &s->wanted[runtime];

    VECTOR_PUSH(wanted->ids, xstrdup(id));
    wanted->newest_cgroup_id = MAX(wanted->newest_cgroup_id, cgroup_id);
    wanted->unasked |= !instance;
    return instance;
}

void instance_snapshot_lacks(InstanceSnapshot *s, Runtime runtime) {
    s->wanted[runtime].lacking = true;
}
