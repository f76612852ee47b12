#include <signal.h>
#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/announce.h"
#include "daemon/bus.h"
#include "daemon/manager.h"
#include "history/directory.h"
#include "host/linux.h"

/* Metrics are written every PUBLISH_INTERVAL_USEC. After a change, they and the summary wait PUBLISH_DELAY_USEC for
 * further changes. */
#define PUBLISH_INTERVAL_USEC (10 * USEC_PER_SEC)
#define PUBLISH_DELAY_USEC (250 * USEC_PER_MSEC)

/* Annotations arrive some time after a start or a reload. Until then the engine steps every DISCOVERY_STEP_USEC, for
 * DISCOVERY_TIMEOUT_USEC at most. */
#define DISCOVERY_STEP_USEC (250 * USEC_PER_MSEC)
#define DISCOVERY_TIMEOUT_USEC (10 * USEC_PER_SEC)

/* With nothing opted in, a step is needed only to notice a bus that has restarted, or CPUs that have come or gone. */
#define SLEEP_USEC (30 * USEC_PER_SEC)

#define SLOWNESS_REMINDER_USEC USEC_PER_HOUR

/* A bus that hangs must not fail our start. */
#define READY_TIMEOUT_USEC (30 * USEC_PER_SEC)

/* Below systemd's default TimeoutStopSec=, so that we can say what went wrong. */
#define STOP_TIMEOUT_USEC (60 * USEC_PER_SEC)

/* A look that takes longer than this may have been preempted, so the time of the next is measured exactly. */
#define COSTLY_LOOK_USEC USEC_PER_MSEC

#define MAX_RECORDINGS 8
#define MAX_RECORDING_BACKLOG (16 * MIB)

static const int manager_signals[] = { SIGHUP, SIGINT, SIGTERM };

void manager_block_signals(void) {
    sigset_t set;

    (void) sigemptyset(&set);
    ARRAY_FOREACH(number, manager_signals)
        (void) sigaddset(&set, *number);
    (void) sigprocmask(SIG_BLOCK, &set, NULL);

    /* A reader of a recording or of the log that goes away must not kill the daemon. */
    (void) signal(SIGPIPE, SIG_IGN);
}

static uint64_t now(void) {
    return clock_usec(CLOCK_MONOTONIC);
}

/* Makes a timer fire once, at that time at the latest. */
static void timer_arm(sd_event_source *timer, uint64_t at_usec) {
    uint64_t armed_usec;

    if (sd_event_source_get_enabled(timer, NULL) > 0 && sd_event_source_get_time(timer, &armed_usec) >= 0 &&
        armed_usec <= at_usec)
        return;

    (void) sd_event_source_set_time(timer, at_usec);
    (void) sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

/* Why a daemon without a configuration places nothing, or NULL. The caller frees it. */
static char *manager_config_problem(const Manager *m) {
    if (!m->config->is_fallback)
        return NULL;
    return xasprintf("The configuration is refused, so no group is managed until it is corrected. %s",
                     reloader_refusal(m->reloader) ?: "");
}

json_t *manager_status(Manager *m, const char *name) {
    uint64_t cpu_usec = clock_usec(CLOCK_PROCESS_CPUTIME_ID);
    _cleanup_free_ char *problem = manager_config_problem(m);
    json_t *status = engine_status(m->engine, name);

    if (problem)
        (void) json_object_set_new(status, "problem", json_text(problem));
    (void) json_object_set_new(status, "config_error", json_text(reloader_refusal(m->reloader)));
    (void) json_object_update_new(status, json_pack("{sf so sf sb sf}", "cpu_sec", usec_to_sec(cpu_usec), "cpu_share",
                                                    json_figure(pace_share(&m->pace, cpu_usec, now())), "cpu_budget",
                                                    m->config->cpu_budget, "slowed", m->pace.slowed,
                                                    "actual_interval_sec", usec_to_sec(m->pace.interval_usec)));
    return status;
}

static uint64_t manager_publish_interval(const Manager *m) {
    return MAX(PUBLISH_INTERVAL_USEC, m->pace.slowed ? m->pace.interval_usec : 0);
}

static void manager_publish(Manager *m) {
    uint64_t start_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID);
    StateCounts counts = engine_count_states(m->engine);
    _cleanup_free_ char *problem = manager_config_problem(m);
    _cleanup_free_ char *summary = problem ? text_escape(problem) : announce_summary(&counts);
    _cleanup_json_ json_t *status = NULL;

    if (!problem && reloader_refusal(m->reloader))
        string_replace(&summary, xasprintf("%s The configuration on disk is refused.", summary));

    if (!streq_ptr(summary, m->summary)) {
        (void) sd_notifyf(false, "STATUS=%s", summary);
        string_replace(&m->summary, TAKE_PTR(summary));
    }

    /* The file belongs to the real daemon, which may be running beside a dry run. */
    if (m->config->metrics_file[0] == '\0' || m->options.dry_run) {
        metrics_file_remove(&m->metrics);
        return;
    }

    status = manager_status(m, NULL);
    metrics_file_update(&m->metrics, m->config->metrics_file, status);
    pace_spend(&m->pace, clock_usec(CLOCK_THREAD_CPUTIME_ID) - start_usec);
    timer_arm(m->publish_timer, now() + manager_publish_interval(m));
}

static void manager_publish_soon(Manager *m) {
    /* While CPUBudget= slows the sampling, the metrics slow down too. */
    if (!m->stopping)
        timer_arm(m->publish_timer, now() + (m->pace.slowed ? manager_publish_interval(m) : PUBLISH_DELAY_USEC));
}

static void manager_report_problem(Manager *m) {
    if (streq_ptr(m->host->problem, m->problem))
        return;

    if (m->host->problem)
        log_warning("%s", m->host->problem);
    else
        log_notice("Groups can be placed on this host again.");
    string_replace(&m->problem, xstrdup(m->host->problem));
    manager_publish_soon(m);
}

bool manager_discovering(const Manager *m) {
    return m->members_changed || (!linux_host_discovered(m->host) && now() < m->discover_until_usec);
}

/* Once `systemctl start` returns, huddlectl must find us and every group. */
static void manager_notify_ready(Manager *m) {
    if (m->ready || manager_discovering(m) || (m->bus && !m->bus->tried && now() < m->ready_by_usec))
        return;

    m->ready = true;
    manager_publish(m);
    (void) sd_notify(false, "READY=1");
}

/* While CPUBudget= slows the steps, it slows the looks by the same factor. */
static void manager_schedule_look(Manager *m) {
    double period_usec = (double) engine_look_period_usec(m->engine);

    if (m->pace.slowed)
        period_usec *= (double) m->pace.interval_usec / (double) m->config->limits.interval_usec;
    if (period_usec > 0)
        timer_arm(m->look_timer, now() + (uint64_t) period_usec);
}

/* Call this after every call into the engine. It answers waiting callers, arms the timers that the engine needs, and
 * ends the loop once a stop is complete. */
static void manager_follow_up(Manager *m) {
    int r;

    if (m->bus)
        bus_answer_pending(m->bus);

    if (engine_needs_guard(m->engine))
        timer_arm(m->guard_timer, now() + engine_guard_period_usec(m->engine));
    if (!m->stopping) {
        manager_schedule_look(m);
        /* Placed cgroups are checked on time, however long IntervalSec= is. */
        timer_arm(m->check_timer, engine_next_check_usec(m->engine));
        manager_notify_ready(m);

        /* The timeouts of our start and of waiting callers are noticed only here, and the next step may be far off. */
        if (!m->ready || (m->bus && m->bus->hold_calls.n > 0))
            timer_arm(m->check_timer, now() + USEC_PER_SEC);
        return;
    }

    r = engine_stopped(m->engine);
    if (r < 0)
        log_error("Some groups could not be freed. Run 'huddlectl restore' or start huddled to try again.");
    if (r != 0)
        (void) sd_event_exit(m->event, r < 0);
}

static uint64_t manager_pace(Manager *m) {
    uint64_t interval_usec = pace_interval(&m->pace, m->config->cpu_budget, m->config->limits.interval_usec, now());

    linux_host_expect_interval(m->host, interval_usec);
    (void) pace_share(&m->pace, clock_usec(CLOCK_PROCESS_CPUTIME_ID), now());
    if (m->pace.slowed && (m->slowness_logged_usec == 0 || now() > m->slowness_logged_usec + SLOWNESS_REMINDER_USEC)) {
        log_notice("Sampling less often than IntervalSec=, to stay within CPUBudget=%.14g%%. Raise that setting, or "
                   "opt in fewer groups.",
                   100 * m->config->cpu_budget);
        m->slowness_logged_usec = now();
    }
    return interval_usec;
}

static void manager_step(Manager *m, uint64_t due_usec) {
    uint64_t start_usec = clock_usec(CLOCK_THREAD_CPUTIME_ID);
    uint64_t interval_usec, next_usec;
    bool asleep;

    if (engine_refresh(m->engine, now())) {
        pace_spend(&m->pace, clock_usec(CLOCK_THREAD_CPUTIME_ID) - start_usec);
        m->members_changed = true;
        timer_arm(m->step_timer, due_usec);
        return;
    }

    engine_step(m->engine, now());
    pace_spend(&m->pace, linux_host_take_discovery_usec(m->host));
    pace_spend(&m->pace, clock_usec(CLOCK_THREAD_CPUTIME_ID) - start_usec);

    if (m->members_changed)
        manager_publish_soon(m);
    m->members_changed = false;

    interval_usec = manager_pace(m);
    if (manager_discovering(m))
        interval_usec = MIN(interval_usec, DISCOVERY_STEP_USEC);
    else
        m->discover_until_usec = 0;

    /* Steps keep to a fixed schedule, but a late step is not followed by another at once, since a very short sample
     * says nothing. */
    next_usec = MAX(due_usec + interval_usec, now() + interval_usec / 2);
    asleep = engine_is_vacant(m->engine) && linux_host_sleep(m->host);
    m->wake_at_usec = asleep ? next_usec : 0;
    timer_arm(m->step_timer, next_usec + (asleep ? SLEEP_USEC : 0));

    reloader_check(m->reloader, m->config, now());
    manager_report_problem(m);
    manager_follow_up(m);
}

static void manager_step_afresh(Manager *m) {
    m->discover_until_usec = now() + DISCOVERY_TIMEOUT_USEC;
    (void) sd_event_source_set_enabled(m->step_timer, SD_EVENT_OFF);
    manager_step(m, now());
}

static int on_step(_unused_ sd_event_source *source, uint64_t due_usec, void *userdata) {
    manager_step(userdata, due_usec);
    return 0;
}

static int on_guard(_unused_ sd_event_source *source, _unused_ uint64_t due_usec, void *userdata) {
    Manager *m = userdata;

    engine_guard(m->engine, now());
    manager_follow_up(m);
    return 0;
}

static int on_look(_unused_ sd_event_source *source, _unused_ uint64_t due_usec, void *userdata) {
    Manager *m = userdata;
    /* Reading this clock takes a system call, which would add a third to the cost of a look that finds nothing. */
    bool costly = m->look_was_costly;
    uint64_t start_usec = costly ? clock_usec(CLOCK_THREAD_CPUTIME_ID) : 0, began_usec = now();

    if (m->stopping)
        return 0;

    (void) engine_look(m->engine, began_usec);
    m->look_was_costly = now() - began_usec > COSTLY_LOOK_USEC;
    pace_spend(&m->pace,
               costly ? clock_usec(CLOCK_THREAD_CPUTIME_ID) - start_usec : MIN(now() - began_usec, COSTLY_LOOK_USEC));
    manager_follow_up(m);
    return 0;
}

static int on_check(_unused_ sd_event_source *source, _unused_ uint64_t due_usec, void *userdata) {
    Manager *m = userdata;

    engine_react(m->engine, now());
    manager_follow_up(m);
    return 0;
}

static int on_publish(_unused_ sd_event_source *source, _unused_ uint64_t due_usec, void *userdata) {
    Manager *m = userdata;

    reloader_check(m->reloader, m->config, now());
    manager_publish(m);
    return 0;
}

static int on_wake(_unused_ sd_event_source *source, void *userdata) {
    Manager *m = userdata;

    if (m->wake_at_usec > 0 && !m->stopping)
        timer_arm(m->step_timer, MAX(m->wake_at_usec, now()));
    engine_react(m->engine, now());
    manager_follow_up(m);
    return 0;
}

static void wake(void *userdata) {
    Manager *m = userdata;

    (void) sd_event_source_set_enabled(m->wake_source, SD_EVENT_ONESHOT);
}

void manager_wake(Manager *m) {
    wake(m);
    manager_publish_soon(m);
}

static void on_change(void *userdata, const Change *change) {
    Manager *m = userdata;

    announce_change(change);
    if (m->bus)
        bus_emit_change(m->bus, change);
    manager_publish_soon(m);
}

static int on_stop_timeout(_unused_ sd_event_source *source, _unused_ uint64_t due_usec, void *userdata) {
    Manager *m = userdata;

    log_error("Some groups are not free after %s. Run 'huddlectl restore' or start huddled to try again.",
              format_duration(STOP_TIMEOUT_USEC).text);
    return sd_event_exit(m->event, 1);
}

static int on_terminate(_unused_ sd_event_source *source, _unused_ const struct signalfd_siginfo *info,
                        void *userdata) {
    Manager *m = userdata;

    if (m->stopping)
        return 0;
    m->stopping = true;
    (void) sd_notify(false, "STOPPING=1\nSTATUS=Freeing all groups.");

    (void) sd_event_source_set_enabled(m->step_timer, SD_EVENT_OFF);
    (void) sd_event_source_set_enabled(m->publish_timer, SD_EVENT_OFF);
    timer_arm(m->stop_timer, now() + STOP_TIMEOUT_USEC);

    engine_stop(m->engine, now());
    manager_follow_up(m);
    return 0;
}

static int on_hangup(_unused_ sd_event_source *source, _unused_ const struct signalfd_siginfo *info, void *userdata) {
    const Manager *m = userdata;

    if (!m->stopping)
        (void) reloader_request(m->reloader);
    return 0;
}

static const char *config_root(const ManagerOptions *options) {
    return streq(options->root, "/") ? NULL : options->root;
}

static void manager_limit_history(Manager *m) {
    if (!m->history)
        return;
    history_writer_set_limit(m->history, m->config->history_max_bytes);
    history_queue_set_limit(m->history_queue, m->config->history_max_bytes);
}

static void manager_start_history(Manager *m) {
    _cleanup_free_ char *path = xasprintf("%s" HISTORY_PATH, config_root(&m->options) ?: "");
    int r = history_queue_new(path, m->config->history_max_bytes, &m->history_queue);

    if (r < 0) {
        (void) log_warning_errno(r, "Cannot start the thread that writes the history, so none is kept: %m");
        return;
    }
    m->history = history_writer_new(history_queue_put, m->history_queue);
    manager_limit_history(m);
    engine_keep_history(m->engine, m->history);
}

static void on_reloaded(void *userdata, uint64_t serial, Config *config, const char *error) {
    Manager *m = userdata;

    if (m->stopping)
        return;

    if (config) {
        config_free(m->config);
        m->config = config_ref(config);
        engine_set_limits(m->engine, &m->config->limits);
        manager_limit_history(m);
        log_info("Reloaded the configuration.");

        manager_step_afresh(m);
    } else
        log_error("%s %s",
                  m->config->is_fallback ? "The configuration is still refused." : "Keeping the old configuration.",
                  error);

    manager_publish_soon(m);
    if (m->bus)
        bus_reload_ended(m->bus, serial, error);
}

static void on_refusal_changed(void *userdata) {
    Manager *m = userdata;

    /* A daemon that has no configuration to keep takes the first good one. */
    if (m->config->is_fallback && !reloader_refusal(m->reloader) && !m->stopping)
        (void) reloader_request(m->reloader);
    manager_publish_soon(m);
}

static void on_recording_end(void *userdata, RecordingPipe *recording) {
    Manager *m = userdata;

    for (size_t i = 0; i < m->pipes.n; i++)
        if (m->pipes.items[i] == recording) {
            VECTOR_REMOVE(m->pipes, i);
            break;
        }
    engine_record_end(m->engine, recording);
    recording_pipe_free(recording);
}

int manager_record(Manager *m, int fd) {
    RecordingPipe *recording;
    int r;

    if (m->pipes.n >= MAX_RECORDINGS)
        return -EUSERS;

    r = recording_pipe_new(m->event, fd, MAX_RECORDING_BACKLOG, on_recording_end, m, &recording);
    if (r < 0)
        return r;

    VECTOR_PUSH(m->pipes, recording);
    engine_record(m->engine, recording_pipe_add, recording);
    wake(m);
    return 0;
}

static int manager_add_sources(Manager *m) {
    const struct {
        sd_event_source **source;
        sd_event_time_handler_t handler;
    } timers[] = {
        { &m->guard_timer, on_guard },     { &m->step_timer, on_step },         { &m->check_timer, on_check },
        { &m->publish_timer, on_publish }, { &m->stop_timer, on_stop_timeout }, { &m->look_timer, on_look },
    };
    int r;

    ARRAY_FOREACH(timer, timers) {
        r = sd_event_add_time(m->event, timer->source, CLOCK_MONOTONIC, UINT64_MAX, USEC_PER_MSEC, timer->handler, m);
        if (r < 0)
            return r;
    }
    (void) sd_event_source_set_priority(m->guard_timer, SD_EVENT_PRIORITY_IMPORTANT);
    /* With some slack, checks that are due at nearly the same time share a wake-up. */
    (void) sd_event_source_set_time_accuracy(m->check_timer, 250 * USEC_PER_MSEC);

    r = sd_event_add_defer(m->event, &m->wake_source, on_wake, m);
    if (r < 0)
        return r;

    ARRAY_FOREACH(number, manager_signals) {
        r = sd_event_add_signal(m->event, NULL, *number, *number == SIGHUP ? on_hangup : on_terminate, m);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Loads the configuration and opens the host with it. With `stay_up`, a refusal is returned and is no failure. */
static int manager_open_host(Manager *m, char **ret_refusal) {
    const ManagerOptions *options = &m->options;
    _cleanup_free_ char *error = NULL;
    int r = -EINVAL;

    if (config_load(config_root(options), options->config_file, &m->config, &error) >= 0)
        r = linux_host_new(m->event, options->root, m->config, &m->host, &error);
    if (r == -EINVAL && options->stay_up) {
        log_error("The configuration is refused, so no group is managed until it is corrected. %s", error);
        *ret_refusal = TAKE_PTR(error);
        config_free(m->config);
        m->config = config_load_fallback(config_root(options), options->config_file);
        r = linux_host_new(m->event, options->root, m->config, &m->host, &error);
    }
    if (r >= 0 && !options->dry_run)
        r = linux_host_lock(m->host, &error);
    return r < 0 ? log_error_errno(r, "Cannot start: %s", error) : 0;
}

int manager_new(const ManagerOptions *options, Manager **ret) {
    _cleanup_(manager_freep) Manager *m = xcalloc(1, sizeof(*m));
    _cleanup_free_ char *refusal = NULL;
    int r;

    *m = (Manager){ .options = *options, .ready_by_usec = now() + READY_TIMEOUT_USEC };

    r = sd_event_new(&m->event);
    if (r >= 0)
        r = manager_add_sources(m);
    if (r < 0)
        return log_error_errno(r, "Cannot set up the event loop: %m");

    r = manager_open_host(m, &refusal);
    if (r < 0)
        return r;

    r = reloader_new(m->event, m->host, config_root(options), options->config_file, refusal, on_reloaded,
                     on_refusal_changed, m, &m->reloader);
    if (r < 0)
        return log_error_errno(r, "Cannot start the thread that reloads the configuration: %m");

    m->host->wake = wake;
    m->host->userdata = m;
    m->engine = engine_new(m->host, &m->config->limits, on_change, m);

    *ret = TAKE_PTR(m);
    return 0;
}

void manager_free(Manager *m) {
    if (!m)
        return;

    bus_free(m->bus);
    metrics_file_remove(&m->metrics);
    reloader_free(m->reloader);
    linux_host_free(m->host);
    engine_free(m->engine);
    history_writer_free(m->history);
    history_queue_free(m->history_queue);
    VECTOR_FOREACH(recording, m->pipes)
        recording_pipe_free(*recording);
    free(m->pipes.items);
    config_free(m->config);

    sd_event_source_unref(m->step_timer);
    sd_event_source_unref(m->guard_timer);
    sd_event_source_unref(m->look_timer);
    sd_event_source_unref(m->check_timer);
    sd_event_source_unref(m->publish_timer);
    sd_event_source_unref(m->stop_timer);
    sd_event_source_unref(m->wake_source);
    sd_event_unref(m->event);

    free(m->problem);
    free(m->summary);
    free(m);
}

int manager_run(Manager *m) {
    int r;

    if (m->options.dry_run)
        log_info("This is a dry run: nothing will be changed.");
    else {
        r = engine_take_charge(m->engine);
        if (r < 0)
            return log_error_errno(r, "Cannot read the undo records of an earlier run in /run/huddle: %m");

        r = bus_new(m, &m->bus);
        if (r < 0)
            return log_error_errno(r, "Cannot prepare the connection to the system bus: %m");

        manager_start_history(m);
    }

    manager_step_afresh(m);

    r = sd_event_set_watchdog(m->event, true);
    if (r >= 0)
        r = sd_event_loop(m->event);
    if (r < 0)
        return log_error_errno(r, "The event loop failed: %m");
    return r > 0 ? -EBUSY : 0;
}
