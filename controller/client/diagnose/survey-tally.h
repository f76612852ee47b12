/* Ranks a host's busy services by what crossing domains costs them. */
#pragma once

#include "engine/host.h"

typedef struct Survey Survey;

Survey *survey_new(Host *host);
void survey_free(Survey *s);
DEFINE_CLEANUP(Survey *, survey_free)

/* Refreshes the host and samples its members. The first round decides which take part. */
void survey_round(Survey *s, uint64_t now_usec);

/* After the last round: has the host inspect the busy services, as before a move. Free the host before the survey. */
void survey_inspect(Survey *s);
bool survey_is_inspecting(const Survey *s);

/* Then looks for the sockets and memory that they share. `root_fd` is the root directory. */
void survey_link(Survey *s, int root_fd);

/* See docs/json.md. */
json_t *survey_document(const Survey *s);
