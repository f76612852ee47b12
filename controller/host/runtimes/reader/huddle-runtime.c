/* Usage: huddle-runtime PREFIX ROOT
 * Prints the names and labels of one runtime's instances. See host/runtimes/ask.h. */
#include <stdio.h>
#include <unistd.h>

#include "base/runtime.h"
#include "host/runtimes/reader/answer.h"

static void (*const readers[N_RUNTIMES])(Answer *a) = {
#define RUNTIME(id, reader, ...) [RUNTIME_##id] = (reader),
#include "base/runtimes.def"
};

int main(int argc, char **argv) {
    Runtime runtime = argc == 3 ? runtime_of_name(argv[1]) : NO_RUNTIME;
    _cleanup_json_ json_t *document = NULL;
    Answer answer = { 0 };

    if (runtime == NO_RUNTIME || chdir(argv[2]) < 0) {
        fputs("This program is run by huddled and huddlectl.\n", stderr);
        return 2;
    }

    answer.instances = allocated(json_object());
    readers[runtime](&answer);
    document = json_pack("{so so}", "problem", json_bytes(answer.problem), "instances", answer.instances);
    free(answer.problem);
    return json_dumpf(document, stdout, JSON_COMPACT) < 0 || fflush(stdout) != 0;
}
