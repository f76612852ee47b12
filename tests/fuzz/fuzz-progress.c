/* What is taken for a count is that number, with nothing around it but blanks and leading zeros. */
#include <inttypes.h>

#include "fuzz.h"
#include "host/load/progress.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = xcalloc(size + 1, 1), *printed = NULL;
    const char *rest;
    uint64_t count = 0;

    memcpy(text, data, size);
    if (progress_parse(text, size, &count) < 0)
        return 0;

    printed = count > 0 ? xasprintf("%" PRIu64, count) : xstrdup("");
    rest = startswith(text + strspn(text, " \t\r\n0"), printed);
    assert(rest && rest + strspn(rest, " \t\r\n") == text + size);
    return 0;
}
