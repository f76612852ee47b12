/* Fills a timeline from a recording or the history, or by running a scenario. */
#pragma once

#include "client/report/report-page.h"
#include "history/source.h"
#include "sim/scenario.h"

/* Both set all of `source` but its name. With `only`, the timeline holds just the group of that name or cgroup. */
int report_read(Source *input, const char *only, ReportSource *source, Timeline *t, char **ret_error);
int report_run_scenario(const Scenario *scenario, ReportSource *source, Timeline *t, char **ret_error);
