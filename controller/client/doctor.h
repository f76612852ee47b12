#pragma once

#include "client/term/output.h"

/* Shows what checkup_run() gives. */
void doctor_render(const Output *out, const json_t *document);
