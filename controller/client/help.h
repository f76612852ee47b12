/* The text of --help, made from what the verbs declare. */
#pragma once

#include "client/term/output.h"
#include "client/verb.h"

/* With NULL for a verb, gives the overview. */
void help_render(const Output *out, const Verb *verb);
