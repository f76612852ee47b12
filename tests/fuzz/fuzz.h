/* What a fuzz target defines. It reports a fault by crashing, for which assert() will do. */
#pragma once

#undef NDEBUG
#include "base/macro.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL, as a string. The caller frees it. */
static inline char *fuzz_string(const uint8_t *data, size_t size) {
    return allocated(strndup((const char *) data, size));
}
