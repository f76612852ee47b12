/* What the readers fill in. host/runtimes/ask.h describes its JSON. */
#pragma once

#include <glob.h>

#include "base/json.h"

typedef struct Answer {
    json_t *instances;
    char *problem; /* it may be shown to any user, so it quotes nothing that the runtime said */
} Answer;

/* The readers. They run in the root directory, and use relative paths. */
#define RUNTIME(id, reader, ...) void reader(Answer *a);
#include "base/runtimes.def"

/* Adds an instance, or replaces the one with that id. Gives its entry, or NULL if `id` or `name` is. */
json_t *answer_add(Answer *a, const char *id, const char *name);

/* These do nothing to a NULL entry. entry_set() leaves a NULL text out. */
void entry_set(json_t *entry, const char *key, const char *text);
void entry_has_labels(json_t *entry);
void entry_add_label(json_t *entry, const char *key, const char *value);

/* The files that match, in order. The caller frees the result with globfree(). */
glob_t find_files(const char *pattern);
