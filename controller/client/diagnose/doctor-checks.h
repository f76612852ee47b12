/* Whether a host can run Huddle, and what to do where it cannot. Changes nothing. */
#pragma once

#include "host/counters/pmu.h"
#include "policies/topology.h"

typedef struct DoctorChecks {
    int root_fd; /* holds proc/, sys/ and var/ */
    bool privileged;
    const Pmu *pmu;
    const Topology *topology;
    const char *topology_error; /* if there is no topology */
    const char *config_error;   /* NULL if the configuration is good */
} DoctorChecks;

/* The document of `huddlectl doctor`. */
json_t *doctor_checks_run(const DoctorChecks *c);
