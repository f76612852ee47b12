/* An executor on a fixture tree, with a mock systemd. The host has CPUs 0-7 online of 0-15, and nodes 0-1 of 0-3. Its
 * one service, in /app.slice/web.service, has no cpuset controller yet. */
#pragma once

#include "host/executor.h"
#include "mock-systemd.h"

#define RIG_SLICE "sys/fs/cgroup/app.slice/"
#define RIG_SERVICE RIG_SLICE "web.service/"

typedef struct Rig {
    char *root;
    MockSystemd *systemd;
    sd_event *event;
    Executor *executor;
    unsigned n_done;
} Rig;

Rig *rig_new(void);
void rig_free(Rig *rig);
DEFINE_CLEANUP(Rig *, rig_free)

/* Writes files, given as "PATH=TEXT" with a '|' between them. */
void rig_put(const Rig *rig, const char *files);

/* With NULL for text: there is no such file. */
void rig_assert_file(const Rig *rig, const char *path, const char *text);

/* The cgroup is a unit's if its name says so. */
Operation *rig_operation(const Rig *rig, OperationKind kind, const char *cgroup);

void rig_wait(const Rig *rig, const Operation *op);

/* Submits it, waits, and returns its result. */
int rig_run(const Rig *rig, Operation *op);
