/* An executor on a fixture tree, with a mock systemd. The host has CPUs 0-7 online of 0-15, and nodes 0-1 of 0-3. Its
 * one service, in /app.slice/web.service, has no cpuset controller yet. */
#pragma once

#include "host/executor.h"
#include "mock-systemd.h"

#define RIG_SLICE "sys/fs/cgroup/app.slice/"
#define RIG_SERVICE RIG_SLICE "web.service/"

typedef struct ExecutorRig {
    char *root;
    MockSystemd *systemd;
    sd_event *event;
    Executor *executor;
    unsigned n_done;
} ExecutorRig;

ExecutorRig *rig_new(void);
void rig_free(ExecutorRig *rig);
DEFINE_CLEANUP(ExecutorRig *, rig_free)

/* Writes files, given as "PATH=TEXT" with a '|' between them. */
void rig_put(const ExecutorRig *rig, const char *files);

/* With NULL for text: there is no such file. */
void rig_assert_file(const ExecutorRig *rig, const char *path, const char *text);

/* The cgroup is a unit's if its name says so. */
Operation *rig_operation(const ExecutorRig *rig, OperationKind kind, const char *cgroup);

void rig_wait(const ExecutorRig *rig, const Operation *op);

/* Submits it, waits, and returns its result. */
int rig_run(const ExecutorRig *rig, Operation *op);
