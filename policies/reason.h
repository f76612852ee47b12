/* A group's latest decision in words. Each is a clause without a full stop; the caller frees it. */
#pragma once

#include "policies/context.h"

/* The rule that decided, with the figures behind it. */
char *reason_why(const GroupContext *g);

/* What would change the outcome. */
char *reason_next(const GroupContext *g);
