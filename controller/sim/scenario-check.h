/* The second half of reading a scenario: what only the whole file can show. */
#pragma once

#include "sim/scenario.h"

/* Loads the topology, and fails if the scenario contradicts it or itself. */
int scenario_check(Scenario *s, const char *file, char **ret_error);
