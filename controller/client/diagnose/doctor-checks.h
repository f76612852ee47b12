/* Whether a host can run Huddle, and what to do where it cannot. Changes nothing. */
#pragma once

#include "host/counters/pmu.h"
#include "host/runtimes/running.h"
#include "policies/topology.h"

typedef struct DoctorChecks {
    int root_fd;     /* holds proc/, sys/ and var/ */
    bool privileged; /* the caller is root */
    const Pmu *pmu;
    const Topology *topology;   /* NULL if it could not be loaded */
    const char *topology_error; /* why not */
    const char *config_error;   /* NULL if the configuration is good */
    Running running;
} DoctorChecks;

/* The document of `huddlectl doctor`. */
json_t *doctor_checks_run(const DoctorChecks *c);
