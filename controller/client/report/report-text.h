/* A group's past as text, for `huddlectl explain --since`. */
#pragma once

#include "client/term/output.h"

/* Shows what report_summary() gives. */
void report_render_text(const Output *out, const json_t *summary);
