/* Turns hwloc's view of a machine into placement domains. */
#pragma once

#include "policies/topology.h"

/* Loads the whole of this machine, whatever cpuset the caller runs in. `root` is "/" except in tests. */
int machine_load(const char *root, Topology **ret, char **ret_error);

/* Another machine: the path of an hwloc XML file, or a synthetic description such as "pack:2 core:8 pu:2". */
int machine_load_input(const char *input, Topology **ret, char **ret_error);
