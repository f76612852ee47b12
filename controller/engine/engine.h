/* The steps of the control loop. The engine has no timers: its driver, the daemon or the simulator, calls it with the
 * time in microseconds on a monotonic clock. */
#pragma once

#include "engine/host.h"
#include "history/writer.h"
#include "policies/decision.h"
#include "recording/writer.h"

typedef struct Engine Engine;

/* Something worth one line in the log. The strings last only as long as the call. */
typedef struct Change {
    uint64_t now_usec;
    int level; /* LOG_DEBUG for a group that merely goes idle or busy */
    const char *name;
    const char *const *units; /* NULL-terminated; may be empty */
    State state;
    const char *cpus, *mems; /* what it is confined to now, or "" */
    Rates rates;
    const char *message; /* the whole line: the group, from where to where, and the figures behind it */
} Change;

typedef void (*ChangeHandler)(void *userdata, const Change *change);

/* `on_change` may be NULL. Free the host first, or at least end its operations: the engine frees them. */
Engine *engine_new(Host *host, const Limits *limits, ChangeHandler on_change, void *userdata);
void engine_free(Engine *e);
DEFINE_CLEANUP(Engine *, engine_free)

void engine_set_limits(Engine *e, const Limits *limits);

/* Loads verdicts and holds, and starts to undo what an earlier run left. Only the one engine that may change the host
 * calls this; one that never does, such as a dry run's, stores nothing and only advises, whatever its Limits say. */
int engine_take_charge(Engine *e);

/* The first part of engine_step(), which reads the host and does nothing if it has been done already. Returns whether
 * the members have changed. With thousands of them that took a while, so a driver then lets other events go first. */
bool engine_refresh(Engine *e, uint64_t now_usec);

/* One interval: sample, decide, and start to apply. */
void engine_step(Engine *e, uint64_t now_usec);

/* Carries on after Host.wake. */
void engine_react(Engine *e, uint64_t now_usec);

/* While engine_needs_guard(), call engine_guard() at the given period. It unbinds memory before a node runs short. */
bool engine_needs_guard(const Engine *e);
uint64_t engine_guard_period_usec(const Engine *e);
void engine_guard(Engine *e, uint64_t now_usec);

/* While engine_look_period_usec() is not 0, call engine_look() at that period. It lets confined groups spill and brings
 * them home, and returns whether it has started to change a cpuset. */
uint64_t engine_look_period_usec(const Engine *e);
bool engine_look(Engine *e, uint64_t now_usec);

/* Starts to free every group. From then on call only engine_react() and engine_guard(), until engine_stopped(): 0 while
 * that goes on, 1 when all is undone, and negative if some records remain for the next run. Needs no earlier step. */
void engine_stop(Engine *e, uint64_t now_usec);
int engine_stopped(const Engine *e);

/* Frees a group, named by its own name or a member's, or with NULL all groups, and holds it free for `for_usec`;
 * UINT64_MAX is until engine_resume(). -ENOENT if there is no such group or hold. Both take effect at once, and only
 * then start to store the holds. */
int engine_hold(Engine *e, const char *name, uint64_t for_usec, uint64_t now_usec);
int engine_resume(Engine *e, const char *name);

/* What an operator can do about a verdict. */
typedef enum Revision {
    REVISION_RETRY,  /* its next trial is due now */
    REVISION_FORGET, /* it is dropped, and the group is freed and tried as a new one */
} Revision;

/* Revises the verdicts of a group, which need not be running, or with NULL of all groups. Returns how many groups had
 * any, or -ENOENT if there is no such group. */
int engine_revise(Engine *e, const char *name, Revision revision, uint64_t now_usec);

/* If a bare name fits several groups, a printable sentence that says so, which the caller frees. Otherwise NULL. */
char *engine_ambiguity(Engine *e, const char *name);

/* 1 if the holds are stored, 0 while that is under way, or the error with which it failed. */
int engine_holds_stored(const Engine *e);

/* How far the groups that should be free have come. */
typedef enum ReleaseProgress {
    RELEASE_CONFINED, /* some cgroup is still confined */
    RELEASE_TIDYING,  /* all are free, but undo records or anchors remain, which takes systemd */
    RELEASE_DONE,
} ReleaseProgress;

ReleaseProgress engine_release_progress(const Engine *e);

/* Confined cgroups are checked every few seconds, however long the interval. This gives the time by which to call
 * engine_react() for that, or UINT64_MAX. */
uint64_t engine_next_check_usec(const Engine *e);

/* Whether a step would have nothing to do, so long as the host has no members. */
bool engine_is_vacant(const Engine *e);

/* How many groups are in each state. This costs far less than engine_status(). */
typedef struct StateCounts {
    size_t groups[N_STATES];
    const char *problem;
    bool advising, held;
} StateCounts;

StateCounts engine_count_states(Engine *e);

/* The document that `huddlectl status --json` prints; see docs/json.md. With a name it holds only that group, in
 * detail, and no group if there is none of that name. */
json_t *engine_status(const Engine *e, const char *name);

/* Starts a recording with the next step. engine_record_end() ends the one with that userdata, if it still runs. */
void engine_record(Engine *e, RecordHandler handler, void *userdata);
void engine_record_end(Engine *e, void *userdata);

/* Passes each step to `writer`, which must outlive the engine. */
void engine_keep_history(Engine *e, HistoryWriter *writer);
