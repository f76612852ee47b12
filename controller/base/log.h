/* Logging, to the journal when standard error is connected to it and to standard error otherwise. Safe from any
 * thread. Messages are text_escape()d, so they may hold any cgroup's name and are always one line. */
#pragma once

#include <syslog.h>

#include "base/macro.h"

/* Makes the journal the target if $JOURNAL_STREAM names standard error. */
void log_open(void);

/* From now on a thread writes the messages, so that logging never waits for the journal or standard error. While those
 * stall, messages are queued up to a limit, and then dropped and counted. exit() waits a short while for the queue. A
 * forked child writes directly again. Call it once, before other threads start. */
void log_start_queue(void);

/* Waits until the queue has been written, for at most so long. Returns whether it has. */
bool log_flush(uint64_t timeout_usec);

/* The level is the least urgent syslog priority that is logged, and starts as LOG_INFO. */
int log_get_level(void);
void log_set_level(int level);
bool log_get_journal(void);
void log_set_journal(bool journal);

/* `fields` is NULL or a NULL-terminated list of "KEY=value" for the journal. %m names `error`, which is returned. */
int log_full(int level, int error, const char *const *fields, const char *format, ...) _printf_(4, 5);

#define log_debug(...) ((void) log_full(LOG_DEBUG, 0, NULL, __VA_ARGS__))
#define log_info(...) ((void) log_full(LOG_INFO, 0, NULL, __VA_ARGS__))
#define log_notice(...) ((void) log_full(LOG_NOTICE, 0, NULL, __VA_ARGS__))
#define log_warning(...) ((void) log_full(LOG_WARNING, 0, NULL, __VA_ARGS__))
#define log_error(...) ((void) log_full(LOG_ERR, 0, NULL, __VA_ARGS__))

/* These take a negative errno and return it. */
#define log_debug_errno(error, ...) log_full(LOG_DEBUG, error, NULL, __VA_ARGS__)
#define log_warning_errno(error, ...) log_full(LOG_WARNING, error, NULL, __VA_ARGS__)
#define log_error_errno(error, ...) log_full(LOG_ERR, error, NULL, __VA_ARGS__)
