#pragma once

#include "client/term/output.h"

/* Shows what doctor_checks_run() gives. */
void doctor_render(const Output *out, const json_t *document);
