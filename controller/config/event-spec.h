/* The syntax of an event, as [Events] and the event table give it. event_encode() lists the forms. */
#pragma once

#include "base/macro.h"

/* An event as it was written: a name, a code or both. */
typedef struct EventSpec {
    char *name;               /* a libpfm name, "instructions" or "cycles"; or NULL */
    bool has_code;            /* the next two fields were given */
    uint64_t config, config1; /* as in struct perf_event_attr */
} EventSpec;

/* Fills a zeroed `s`, which the caller clears even after a failure. -EINVAL for malformed text. */
int event_spec_parse(const char *spec, EventSpec *s, char **ret_error);
void event_spec_clear(EventSpec *s);

/* Checks only the syntax, and so gives the same answer on any machine. */
int event_spec_check(const char *spec, char **ret_error);
