/* Fills a timeline from a recording, or by running a scenario. */
#pragma once

#include "client/report/report-page.h"
#include "sim/scenario.h"

/* Both set all of `source` but its name. A last line that was cut off is left out with a warning. */
int report_read_recording(FILE *file, ReportSource *source, Timeline *t, char **ret_error);
int report_run_scenario(const Scenario *scenario, ReportSource *source, Timeline *t, char **ret_error);
