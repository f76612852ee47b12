/* Runs the policies over a recording, with its own settings or others. Where the replay has a group placed that was
 * really free, or the reverse, the samples say nothing about it; the result counts that time as "untold_sec" and does
 * not guess at it. */
#pragma once

#include "config/config.h"
#include "recording/reader.h"

typedef struct Replay Replay;

/* `config` replaces the recorded configuration, and what `forced` sets overrides both that and annotations. Either may
 * be NULL; both must outlive the replay. */
Replay *replay_new(const Config *config, const Layer *forced);
void replay_free(Replay *r);
DEFINE_CLEANUP(Replay *, replay_free)

/* Decides on one interval. Fails if a group's thresholds come to contradict each other. */
int replay_step(Replay *r, const Frame *frame, char **ret_error);

/* What the policies remember of the group with that index in the latest frame. */
History *replay_history(const Replay *r, size_t index);

/* See docs/json.md. */
json_t *replay_result(const Replay *r);
