/* Judges an event set by what it counted while cache lines passed between two CPUs, and derives thresholds. No I/O. */
#pragma once

#include "client/diagnose/ping-pong.h"

typedef enum Experiment {
    EXPERIMENT_PRIVATE, /* the control */
    EXPERIMENT_NEAR_WRITE,
    EXPERIMENT_NEAR_READ,
    EXPERIMENT_FAR_WRITE,
    EXPERIMENT_FAR_READ,
    N_EXPERIMENTS,
} Experiment;

typedef struct ExperimentPlan {
    const char *name;  /* in JSON */
    const char *title; /* for people */
    Access access;
    bool far; /* the partner is in another domain */
} ExperimentPlan;

extern const ExperimentPlan experiment_plans[N_EXPERIMENTS];

/* The partner's CPU, or -1 if the experiment cannot be made. */
int experiment_partner(Experiment x, const PingPongCpus *cpus);

/* The document of `huddlectl calibrate`. A result without accesses is an experiment that was not made. */
json_t *calibration_judge(const Pmu *pmu, const PingPongCpus *cpus, const PingPong results[static N_EXPERIMENTS]);
