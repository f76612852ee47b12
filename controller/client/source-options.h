/* Opens what a command line names: a recording, or with --since and --until a period of the history. */
#pragma once

#include "client/verb.h"
#include "history/source.h"

/* clang-format off */
#define SOURCE_OPTIONS                                                                        \
    { "since", "TIME", "Read the history from TIME, such as -12h or '2026-03-01 22:00'" }, \
    { "until", "TIME", "Read the history up to TIME" }
/* clang-format on */

bool invocation_has_period(const Invocation *call);

/* `path` is a recording, "-" for standard input, a copy of a history's directory, or NULL for this host's history.
 * Logs every error but -EMEDIUMTYPE, for which it sets *ret_error. The caller clears `source` in any case. */
int invocation_open_source(const Invocation *call, const char *path, Source *source, char **ret_error);
