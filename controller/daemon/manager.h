/* The daemon's state, and the timers and signals that drive the engine. */
#pragma once

#include <systemd/sd-event.h>

#include "config/config.h"
#include "daemon/metrics.h"
#include "daemon/pace.h"
#include "daemon/recording-pipe.h"
#include "daemon/reload.h"
#include "engine/engine.h"

typedef struct Bus Bus;

typedef struct ManagerOptions {
    const char *root;        /* "/" but in tests */
    const char *config_file; /* NULL for the usual ones */
    bool dry_run;
} ManagerOptions;

typedef struct Manager {
    ManagerOptions options;
    sd_event *event;
    Config *config;
    Host *host;
    Engine *engine;
    Reloader *reloader;
    Bus *bus; /* NULL in a dry run */

    sd_event_source *step_timer, *guard_timer, *check_timer, *publish_timer, *stop_timer, *wake_source;
    VECTOR(RecordingPipe *) pipes;
    MetricsFile metrics;
    Pace pace;
    uint64_t slowness_logged_usec;
    uint64_t wake_at_usec; /* while it sleeps: the earliest time for the next step */

    char *problem, *summary; /* as last told */
    uint64_t discover_until_usec, ready_by_usec;
    bool ready, stopping;
} Manager;

/* Call this first, before there is any thread. */
void manager_block_signals(void);

int manager_load_config(const ManagerOptions *options, Config **ret, char **ret_error);

/* Takes `config` over, even on failure. Unless it is a dry run, fails while another daemon runs. Logs its errors.
 * -EINVAL if the configuration does not suit this CPU. */
int manager_new(const ManagerOptions *options, Config *config, Manager **ret);
void manager_free(Manager *m);
DEFINE_CLEANUP(Manager *, manager_free)

/* Runs until SIGTERM or SIGINT, and then until every group is free. Logs its errors. */
int manager_run(Manager *m);

/* engine_status(), and what the daemon itself costs. */
json_t *manager_status(Manager *m, const char *name);

/* Whether groups may still be missing, shortly after a start or a reload. */
bool manager_discovering(const Manager *m);

/* Makes the engine look at things again soon, after a request has changed them. */
void manager_wake(Manager *m);

/* Starts a recording into a copy of `fd`. Fails as recording_pipe_new() does, or with -EUSERS if there are too many. */
int manager_record(Manager *m, int fd);
