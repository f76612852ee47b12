/* Which of a survey's busy services belong together. */
#pragma once

#include "base/json.h"
#include "client/diagnose/links.h"

typedef struct Participant {
    const char *name, *cgroup;
    const char *argument; /* what `huddlectl manage` calls it */
    double load;          /* in CPUs */
} Participant;

/* Whether a unit serves the whole host, so that a connection to it says nothing; or cannot be opted in for good. */
bool survey_is_bystander(const char *name);

/* The links between the processes of those cgroups. */
Links survey_find_links(int root_fd, const Participant *participants, size_t n);

/* The "together" of docs/json.md. `room` is the load that one domain admits. */
json_t *survey_together(const Participant *participants, size_t n, const Links *links, double room);
