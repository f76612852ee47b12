/* Values as text for people. */
#pragma once

#include "base/macro.h"

/* Spells every byte that is not printable ASCII as \xNN, as unit names do, so that a cgroup's name cannot break a
 * table, a terminal or a log. A backslash stays, so that a printed unit name can be pasted. The caller frees it. */
char *text_escape(const char *raw);

/* Unlike text_escape(), this gives each path a spelling of its own: "%" and every unprintable byte become %NN, and the
 * result starts with two slashes, which no real path does. The caller frees it. */
char *text_encode_path(const char *path);

/* A name as one word for a shell. The caller frees it. */
char *shell_quote(const char *name);

/* Returned by value, so that format_duration(t).text can be an argument of printf(). */
typedef struct ShortText {
    char text[48];
} ShortText;

/* "1min 30s", "500ms": exact, and readable by the configuration parser. */
ShortText format_duration(uint64_t usec);

/* "32G", "1.5M", "512B": rounded to one decimal. */
ShortText format_bytes(uint64_t bytes);

/* Index of `name` in a table of an enumeration's names, or -EINVAL. NULL matches nothing. */
int name_lookup(const char *const *names, size_t n, const char *name);

/* The FNV-1a hash. Pass HASH_SEED for the first string, and the previous result for each further one. */
#define HASH_SEED UINT64_C(14695981039346656037)
uint64_t hash_text(uint64_t hash, const char *text);
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
