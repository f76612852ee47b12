/* The status document for people. Shared by the verbs that show one. */
#pragma once

#include "client/term/table.h"

void status_render(const Output *out, const json_t *status);

/* Whatever keeps the whole host from being placed, each as a paragraph. Returns whether there was any. */
bool status_render_notices(const Output *out, const json_t *status);

/* "2 placed, 1 watching". The caller frees it. */
char *status_count_states(const json_t *status);

Color status_state_color(const char *state);

/* Lower for a state of more interest. */
int status_state_rank(const char *state);

/* Adds two cells: a group's remote rate and its sharing rate. With `thresholds`, each is followed by its own. */
void status_add_rates(Table *t, const json_t *group, bool thresholds);

/* Adds one cell: the last verdict. */
void status_add_gain(Table *t, const json_t *group);

/* Adds one cell: the CPUs that a group is confined to, or in brackets those that it is advised to use. */
void status_add_place(Table *t, const json_t *group);

/* Adds one cell: a number of busy CPUs. */
void status_add_load(Table *t, double cpus);

/* A sentence on the "saved" of a host or a group, if that is more than nothing. `subject` ends in "has" or "have". */
void status_render_saving(const Output *out, unsigned indent, const char *subject, const json_t *owner);

/* The group's state for a table. A trial that could not tell is not shown as a rejection. */
const char *status_state_word(const json_t *group);
