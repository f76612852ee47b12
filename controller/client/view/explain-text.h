/* The sentences of `huddlectl explain`. */
#pragma once

#include "client/term/output.h"

/* A unit or cgroup that exists, but is not a group. */
typedef struct UngroupedUnit {
    const char *name;
    const char *cgroup; /* "" if it is not running */
} UngroupedUnit;

/* Explains each group of a status document. */
void explain_render(const Output *out, const json_t *status);

/* Explains why a unit is not a group. */
void explain_render_ungrouped(const Output *out, const json_t *status, const UngroupedUnit *unit);

/* The group that has `cgroup` at or below one of its members, or NULL. */
const json_t *explain_find_outer(const json_t *status, const char *cgroup);
