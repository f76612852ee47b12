/* Any records are read and replayed, or count as a cut. They get a valid checksum here, or few would be looked at. */
#include "base/fileio.h"
#include "fuzz.h"
#include "history/directory.h"
#include "history/reader.h"
#include "recording/replay.h"

static void write_segment(const char *path, const uint8_t *records, size_t size) {
    _cleanup_(fclosep) FILE *file = allocated(fopen(path, "we"));
    Bytes block = { 0 };

    bytes_put(&block, (uint8_t[HISTORY_BLOCK_HEAD]){ 0 }, HISTORY_BLOCK_HEAD);
    bytes_put(&block, records, size);
    bytes_seal_block(&block, 0);
    fprintf(file, HISTORY_MAGIC "%c", HISTORY_VERSION);
    (void) fwrite(block.items, block.n, 1, file);
    free(block.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char directory[] = P_tmpdir "/huddle-fuzz.XXXXXX";
    _cleanup_free_ char *path = history_file_path(allocated(mkdtemp(directory)), USEC_PER_DAY, TIER_FINE),
                        *error = NULL;
    _cleanup_(history_reader_freep) HistoryReader *reader = NULL;
    _cleanup_(replay_freep) Replay *replay = replay_new(NULL, &(const Layer){ 0 });
    const Frame *frame;
    int r;

    write_segment(path, data, size);
    r = history_reader_open(directory, (Period){ 0, UINT64_MAX }, &reader, &error);
    while (r >= 0 && (r = history_reader_next(reader, &frame, &error)) > 0)
        r = replay_step(replay, frame, &error);
    assert(r >= 0 || error);
    json_decref(allocated(replay_result(replay)));

    (void) unlink(path);
    (void) rmdir(directory);
    return 0;
}
