#pragma once

#include "client/diagnose/survey-tally.h"
#include "client/term/output.h"

/* Shows what survey_document() gives. */
void survey_render(const Output *out, const json_t *document);
