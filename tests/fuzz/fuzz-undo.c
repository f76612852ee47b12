/* Any text is an undo record that survives being written again, or is refused with a reason. */
#include "engine/document.h"
#include "engine/undo.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(undo_record_clear) UndoRecord record = { 0 }, again = { 0 };
    _cleanup_free_ char *text = fuzz_string(data, size), *error = NULL;
    _cleanup_json_ json_t *first = NULL, *second = NULL;
    int r;

    if (document_parse(text, UNDO_VERSION, undo_record_decode, &record, &error) < 0) {
        assert(error);
        return 0;
    }
    if (undo_record_is_empty(&record))
        return 0;

    first = undo_record_encode(&record);
    r = undo_record_decode(first, &again, &error);
    assert(r >= 0);
    second = undo_record_encode(&again);
    assert(json_equal(first, second));
    return 0;
}
