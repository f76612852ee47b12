/* A group's latest decision in words for the operator. Each function returns a clause without a full stop, in which
 * "it" is the group. The caller frees the text. */
#pragma once

#include "policies/context.h"

/* The rule that decided, with the figures behind it. */
char *reason_why(const GroupContext *g);

/* What happens next, or what the operator can do to change the outcome. */
char *reason_next(const GroupContext *g);
