/* A machine's placement domains, as `huddlectl topology` shows them. */
#pragma once

#include "client/term/output.h"
#include "policies/topology.h"

/* See docs/json.md. */
json_t *topology_document(const Topology *t);
void topology_render(const Output *out, const json_t *document);
