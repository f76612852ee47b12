/* The checks of a scenario that need the whole file to have been read. */
#pragma once

#include "sim/scenario.h"

/* Loads the topology, and checks that the scenario is consistent and within the limits. Returns a negative errno with a
 * message otherwise. A Topology= file is relative to `file`. */
int scenario_check(Scenario *s, const char *file, char **ret_error);
