/* The keys of a scenario file. */
#pragma once

#include "sim/scenario.h"

extern const OptionTable scenario_host_table; /* over Scenario */
extern const OptionTable workload_table;      /* over Workload */
extern const OptionTable phase_table;         /* over Phase */
extern const OptionTable incident_table;      /* over Incident */
