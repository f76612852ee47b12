#pragma once

#include "client/term/output.h"

/* Shows what calibration_judge() gives. */
void calibrate_render(const Output *out, const json_t *document);
