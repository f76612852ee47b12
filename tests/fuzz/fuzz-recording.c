/* Any bytes replay, or are refused with a reason. The policies then run on whatever figures got through. */
#include "base/fileio.h"
#include "fuzz.h"
#include "recording/replay.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(fclosep) FILE *file = size > 0 ? fmemopen((void *) data, size, "r") : NULL;
    _cleanup_(recording_freep) Recording *recording = NULL;
    _cleanup_(replay_freep) Replay *replay = replay_new(NULL, NULL);
    _cleanup_free_ char *error = NULL;
    const Frame *frame;
    int r;

    if (!file)
        return 0;

    r = recording_open(file, &recording, &error);
    while (r >= 0 && (r = recording_next(recording, &frame, &error)) > 0)
        r = replay_step(replay, frame, &error);
    assert(r >= 0 || error);
    json_decref(allocated(replay_result(replay)));
    return 0;
}
