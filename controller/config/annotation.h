/* What unit files say: their [X-Huddle] sections, and systemd's own keys. */
#pragma once

#include "base/vector.h"
#include "config/layer.h"

#define ANNOTATION_SECTION "X-Huddle"

typedef struct Annotation {
    Layer layer; /* the keys of all the unit's [X-Huddle] sections */
    char *error; /* "FILE:LINE: ..." for the first error, or NULL; with an error, `layer` means nothing */
} Annotation;

/* Reads a unit's fragment and then its drop-ins. NULL if none has the section. An empty path and a file that has
 * vanished are passed over. An error in a confidential file is logged, and `error` then gives only the file and line.
 */
Annotation *annotation_load(const Strings *paths);

/* Adds one file's text to *annotation, which remains NULL until a file has the section or an error. */
void annotation_parse(Annotation **annotation, const char *file, const char *text, size_t size);

void annotation_free(Annotation *annotation);
DEFINE_CLEANUP(Annotation *, annotation_free)

/* Appends the values that systemd would read for `key` in `section`, such as "Service", or with NULL in any section
 * that is not an [X-...] one. They come in order, empty ones included. Letter case matters, as it does to systemd. */
void unit_text_values(const char *text, size_t size, const char *section, const char *key, Strings *values);
