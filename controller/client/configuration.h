/* The configuration as the daemon would see it on this machine. */
#pragma once

#include "config/config.h"

/* The prefix of every path: $HUDDLE_ROOT, which only tests set, or "". */
const char *configuration_root(void);

/* config_load(), completed with this CPU's defaults. `file` may be NULL. */
int configuration_load(const char *file, Config **ret, char **ret_error);
