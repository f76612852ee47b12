/* Reads the configuration again and hands it to the host. Reloads run one at a time, off the event loop.
 * Between them, it finds out whether the files would still be accepted. */
#pragma once

#include <systemd/sd-event.h>

#include "config/config.h"
#include "engine/host.h"

typedef struct Reloader Reloader;

/* Reload number `serial` is over. Either the host now goes by `config`, of which the callee may take a reference; or
 * `config` is NULL, nothing has changed, and `error` says why. */
typedef void (*ReloadDone)(void *userdata, uint64_t serial, Config *config, const char *error);

/* A check has changed the result of reloader_refusal(). */
typedef void (*RefusalChanged)(void *userdata);

/* `root` and `file` are as for config_load(). `host` is a result of linux_host_new(). `refusal` is the error with which
 * the files have just been refused, or NULL. */
int reloader_new(sd_event *event, Host *host, const char *root, const char *file, const char *refusal, ReloadDone done,
                 RefusalChanged changed, void *userdata, Reloader **ret);

/* Never waits, since the files may lie on a file system that hangs. Free the host before the event loop runs again. */
void reloader_free(Reloader *r);

/* Returns the number of a reload that reads the files no earlier than now. Requests that arrive while one is under way
 * share the next. */
uint64_t reloader_request(Reloader *r);

/* Starts a check of the files, if one is due. `running` is the configuration in force, which stays so. */
void reloader_check(Reloader *r, const Config *running, uint64_t now_usec);

/* Why the files on disk are refused, in words that any user may read; or NULL. */
const char *reloader_refusal(const Reloader *r);
