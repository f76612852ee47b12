/* Stands in for libFuzzer under any compiler: runs a target once on each file that is named. */
#include <fcntl.h>

#include "base/fileio.h"
#include "fuzz.h"

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        _cleanup_free_ char *data = NULL;
        size_t size = 0;
        int r;

        r = read_file_at(AT_FDCWD, argv[i], 16 * MIB, &data, &size);
        if (r < 0) {
            fprintf(stderr, "%s: %s\n", argv[i], strerror(-r));
            return EXIT_FAILURE;
        }
        (void) LLVMFuzzerTestOneInput((const uint8_t *) data, size);
    }
    return EXIT_SUCCESS;
}
