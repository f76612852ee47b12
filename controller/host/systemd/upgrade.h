/* Undoes what the first release left behind if it crashed. That release placed a unit by setting AllowedCPUs= and
 * AllowedMemoryNodes= as runtime properties, which systemd keeps in drop-ins until the next boot. */
#pragma once

#include "host/systemd/systemd.h"

/* Undoes the properties in the undo records that have version 1 and name a unit, and in that release's drop-ins that
 * have no record. Blocks, and has systemd reload once. What the administrator has set since then is kept.
 *
 * Returns how many properties were undone; with none, the bus was not used. A failure leaves a clause in *ret_error.
 * Another call finishes the work after a failure, or after the process was killed at any point. */
int upgrade_undo_properties(int root_fd, Systemd *systemd, char **ret_error);
