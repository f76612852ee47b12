/* Chooses the counters for a configuration. A probe can take seconds, so after start-up it runs on a worker. */
#pragma once

#include <systemd/sd-event.h>

#include "config/config.h"
#include "host/counters/pmu.h"

typedef struct PmuProbe PmuProbe;

/* `result` and `error` are those of config_set_cpu(). The callee frees `fresh`, which is NULL if the present event set
 * is kept. */
typedef void (*PmuProbeDone)(void *userdata, int result, const char *error, Config *config, Pmu *fresh);

int pmu_probe_new(sd_event *event, const char *root, PmuProbe **ret);

/* Never waits, since the event table may lie on a file system that hangs. No callback follows. */
void pmu_probe_free(PmuProbe *p);

/* Probes on the calling thread. */
Pmu *pmu_probe_now(const char *root, const Config *config);

/* Probes, unless `keep` gives an event set to go on with, and completes `config` with config_set_cpu(). Nobody else may
 * use `config` until `done` is called. */
void pmu_probe_configure(PmuProbe *p, Config *config, const Pmu *keep, PmuProbeDone done, void *userdata);

/* Probes for a configuration that is in use, without changing that configuration. */
void pmu_probe_retry(PmuProbe *p, Config *config, PmuProbeDone done, void *userdata);

bool pmu_probe_is_busy(const PmuProbe *p);
