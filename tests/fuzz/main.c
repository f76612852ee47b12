/* Stands in for libFuzzer under any compiler: runs a target on each file that is named, and on seeded mutations of it,
 * which makes every target a quick property test. */
#include <fcntl.h>

#include "base/fileio.h"
#include "fuzz.h"

#define MUTATIONS 200

static size_t next_random(uint64_t *state, size_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t) (*state >> 24) % limit;
}

/* Bytes from elsewhere in the file get further into a parser than random ones. */
static void mutate(const char *data, size_t size, uint64_t seed) {
    _cleanup_free_ uint8_t *copy = memcpy(xcalloc(size, 1), data, size);

    for (size_t n = 1 + next_random(&seed, 4); n > 0; n--) {
        size_t to = next_random(&seed, size), from = next_random(&seed, size);

        copy[to] = n % 4 == 0 ? (uint8_t) from : copy[from];
    }
    (void) LLVMFuzzerTestOneInput(copy, next_random(&seed, 4) == 0 ? next_random(&seed, size) : size);
}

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
        for (uint64_t seed = 0; seed < MUTATIONS && size > 0; seed++)
            mutate(data, size, seed);
    }
    return EXIT_SUCCESS;
}
