/* The one reader of INI text: the configuration, unit files, scenarios and the event table.
 *
 * Huddle's syntax takes any line ending, a byte order mark, indentation, comments after "#" or ";" (inline ones need
 * a blank before them), quotes around a value, and lines and section names of any length. A backslash is an ordinary
 * character. Whatever else a line holds is an error, never a guess. Compare sections and keys with strcaseeq(). */
#pragma once

#include <strings.h>

#include "base/macro.h"

#define READER_FILE_LIMIT (4 * MIB)

typedef struct Entry {
    const char *file;    /* as given to the reader */
    unsigned line;       /* counted from 1 */
    const char *section; /* what stands between the brackets, trimmed */
    const char *key;     /* NULL where a section starts */
    const char *value;   /* without its quotes or comment; NULL where a section starts */
    bool confidential;   /* see file_is_confidential(); of the functions here, only reader_parse_file() sets it */
} Entry;

/* The entry's strings last until the handler returns. A handler fails through error_set(), which ends the reading;
 * the reader then puts "FILE:LINE: " before the message. */
typedef int (*EntryHandler)(const Entry *entry, void *userdata, char **ret_error);

/* Here and throughout config/, *ret_error starts as NULL, and is set with every failure. `file` only names the text. */
int reader_parse(const char *file, const char *text, size_t size, EntryHandler handler, void *userdata,
                 char **ret_error);
int reader_parse_file(const char *path, EntryHandler handler, void *userdata, char **ret_error);

/* Reads as systemd does: a backslash continues a line, values are verbatim, and a line that makes no sense is passed
 * over. Only `own_section`, which may be NULL, is also given Huddle's inline comments and quotes, and in that section a
 * line that makes no sense is an error. */
int reader_parse_unit(const char *file, const char *text, size_t size, const char *own_section, EntryHandler handler,
                      void *userdata, char **ret_error);

/* read_file_at() with READER_FILE_LIMIT and a message. A link to /dev/null is an empty file. */
int reader_load(const char *path, char **ret, size_t *ret_size, char **ret_error);

/* "FILE:LINE". The caller frees it. */
char *entry_origin(const Entry *entry);

/* For a section such as [Group guests]: "guests" if its first word is `kind`, "" if that is all, and else NULL. */
const char *section_argument(const char *section, const char *kind);

static inline bool strcaseeq(const char *a, const char *b) {
    return strcasecmp(a, b) == 0;
}
