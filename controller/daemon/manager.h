/* The daemon's state, and the timers and signals that drive the engine. */
#pragma once

#include <systemd/sd-event.h>

#include "config/config.h"
#include "daemon/metrics.h"
#include "daemon/pace.h"
#include "daemon/recording-pipe.h"
#include "daemon/reload.h"
#include "engine/engine.h"
#include "history/queue.h"

typedef struct Bus Bus;

typedef struct ManagerOptions {
    const char *root;        /* the root directory, which is "/" except in tests */
    const char *config_file; /* the argument of --config, or NULL for the usual files */
    bool dry_run;
    bool stay_up; /* a configuration that is refused does not fail the start */
} ManagerOptions;

/* All times are CLOCK_MONOTONIC. */
typedef struct Manager {
    ManagerOptions options;
    sd_event *event;
    Config *config;
    Host *host;
    Engine *engine;
    Reloader *reloader;
    Bus *bus; /* NULL in a dry run */

    sd_event_source *step_timer, *guard_timer, *look_timer, *check_timer, *publish_timer, *stop_timer, *wake_source;
    VECTOR(RecordingPipe *) pipes; /* the recordings under way */
    HistoryQueue *history_queue;   /* NULL in a dry run, like the next */
    HistoryWriter *history;
    MetricsFile metrics;
    Pace pace;
    uint64_t slowness_logged_usec; /* when the effect of CPUBudget= was last logged, or 0 */
    uint64_t wake_at_usec;         /* while nothing is opted in, the earliest time for the next step; otherwise 0 */

    char *problem, *summary;      /* as last sent to the journal and to systemd */
    uint64_t discover_until_usec; /* how long to wait for annotations after a start or a reload, or 0 */
    uint64_t ready_by_usec;       /* how long READY=1 waits for the bus */
    bool ready, stopping;         /* READY=1 has been sent; SIGTERM or SIGINT has come */
    bool look_was_costly;         /* the last engine_look() took a noticeable time */
    bool members_changed;         /* the members have changed, and no step has sampled them yet */
} Manager;

/* Call this first, before there is any thread. */
void manager_block_signals(void);

/* Loads the configuration, and logs any error. Fails while another daemon runs, except for a dry run. -EINVAL if the
 * configuration is refused. */
int manager_new(const ManagerOptions *options, Manager **ret);
void manager_free(Manager *m);
DEFINE_CLEANUP(Manager *, manager_free)

/* Runs until SIGTERM or SIGINT, and then until every group is free. Logs its errors. */
int manager_run(Manager *m);

/* engine_status(), and what the daemon itself costs. */
json_t *manager_status(Manager *m, const char *name);

/* Whether groups may still be missing, shortly after a start or a reload. */
bool manager_discovering(const Manager *m);

/* Has the engine react soon, after a request has changed its state. */
void manager_wake(Manager *m);

/* Starts a recording into a copy of `fd`. Fails as recording_pipe_new() does, or with -EUSERS if there are too many. */
int manager_record(Manager *m, int fd);
