/* The engine's stored documents: JSON objects with a "version". docs/formats.md describes each. */
#pragma once

#include "engine/host.h"

/* Keeps one file of the persistent store up to date without waiting for the disk. Start it zeroed, with a name. */
typedef struct DocumentWriter {
    const char *name;
    Operation *op;   /* in flight, or NULL */
    Operation *next; /* waits for that; a later document replaces it */
    int result;      /* of the latest write that has ended */
} DocumentWriter;

/* Starts to write `document`, which it takes over, or with NULL to remove the file. A failure is logged. */
void document_writer_put(DocumentWriter *w, Host *host, json_t *document);
void document_writer_advance(DocumentWriter *w, Host *host);
void document_writer_clear(DocumentWriter *w);

/* Writes at once, and so is for the runtime store alone. Takes over `document`. */
int document_save(Host *host, Store store, const char *name, json_t *document);

/* Reads a document. Returns 0 or a negative errno, with a clause in *ret_error. */
typedef int (*DocumentReader)(const json_t *document, void *userdata, char **ret_error);

/* Parses a stored text of the given version, or an earlier one, and hands it to `reader`. */
int document_parse(const char *text, int version, DocumentReader reader, void *userdata, char **ret_error);

/* The same for a file. One that cannot be understood is reported and kept as "damaged-NAME", and gives -EBADMSG.
 * -ENOENT, silently, if there is none. */
int document_load(Host *host, Store store, const char *name, int version, DocumentReader reader, void *userdata);
