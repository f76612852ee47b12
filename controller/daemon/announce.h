/* What the daemon tells the journal and the service manager. */
#pragma once

#include "base/vector.h"
#include "engine/engine.h"

/* MESSAGE_ID= of every change of a group. */
#define MESSAGE_ID_GROUP_CHANGED "50425b8222844f90803b1dfaab7fdf9d"

/* The journal fields of a change, followed by NULL. */
Strings announce_fields(const Change *change);

/* Logs a change as one line with those fields. */
void announce_change(const Change *change);

/* One line, for `systemctl status`: "3 groups: 2 watching, 1 placed." The caller frees it. */
char *announce_summary(const StateCounts *counts);
