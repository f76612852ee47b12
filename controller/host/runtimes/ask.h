/* Asks a runtime through huddle-runtime, a process of its own. What a runtime says is thus parsed outside the daemon,
 * which does not load the libraries for that either.
 *
 * `huddle-runtime PREFIX ROOT` prints one JSON object, whose strings are as json_bytes() spells them:
 *
 *     {"problem": CLAUSE or null,
 *      "instances": {ID: {"name": …, "workload": …, "pod": …, "project": …, "labels": [HASH, …]}, …}}
 *
 * Only "name" is required. It and "workload" lack the prefix. "labels" is missing if they are unknown. */
#pragma once

#include "host/runtimes/listing.h"

#define RUNTIME_PROGRAM "huddle-runtime"

/* What a runtime is allowed for one request. */
#define RUNTIME_REQUEST_SEC 10
#define RUNTIME_ANSWER_MIB 16

/* Blocks until there is an answer, time is up, or `cancel_fd` becomes readable; that may be negative. A failure gives a
 * listing with a problem. `root` is the root directory, which is "/" except in tests. */
Listing *runtime_ask(const char *root, Runtime runtime, int cancel_fd);
