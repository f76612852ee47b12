/* The engine's stored documents: JSON objects with a "version". docs/formats.md describes each. */
#pragma once

#include "engine/host.h"

/* Takes over `document`. */
int document_save(Host *host, Store store, const char *name, json_t *document);

/* Reads a document. Returns 0 or a negative errno, with a clause in *ret_error. */
typedef int (*DocumentReader)(const json_t *document, void *userdata, char **ret_error);

/* Parses a stored text of the given version and hands it to `reader`. */
int document_parse(const char *text, int version, DocumentReader reader, void *userdata, char **ret_error);

/* The same for a file. One that cannot be understood is reported and kept as "damaged-NAME", and gives -EBADMSG.
 * -ENOENT, silently, if there is none. */
int document_load(Host *host, Store store, const char *name, int version, DocumentReader reader, void *userdata);
