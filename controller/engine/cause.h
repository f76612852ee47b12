/* One word for why a group is skipped, by which a fleet's groups can be counted. docs/monitoring.md lists the words. */
#pragma once

#include "engine/group.h"

/* The kind of an obstacle, from its clause. */
const char *cause_of_obstacle(const char *obstacle);

/* NULL unless the group is skipped. */
const char *cause_of_skipping(const Group *g, const Host *host);
