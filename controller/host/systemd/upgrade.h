/* Undoes what the first release left behind if it crashed. That release placed a unit by setting AllowedCPUs= and
 * AllowedMemoryNodes= as runtime properties, which systemd keeps in drop-ins until the next boot. */
#pragma once

#include "host/systemd/systemd.h"

/* Takes care of the undo records that have version 1 and name a unit, and of that release's drop-ins that have no
 * record. It blocks, and has systemd reload once. What the administrator has set since then stays.
 *
 * Returns how many properties it dealt with; with none, it has not used the bus. After a failure, which leaves a clause
 * in *ret_error, or after being killed at any point, calling it again finishes the work. */
int upgrade_undo_properties(int root_fd, Systemd *systemd, char **ret_error);
