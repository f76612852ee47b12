/* Values as people type them, in any letter case. A failure is -EINVAL or -ERANGE and leaves *ret alone. Its message
 * quotes the text and gives the cause and the likely fix; the caller adds which key or option it was. */
#pragma once

#include "base/macro.h"

/* yes, true, on, 1 and their opposites. */
int value_parse_boolean(const char *text, bool *ret, char **ret_error);

/* A whole number, in decimal or after "0x". */
int value_parse_count(const char *text, uint64_t *ret, char **ret_error);

/* "0.25", ".5", "-1e-3". Always finite. */
int value_parse_decimal(const char *text, double *ret, char **ret_error);

/* "85%" gives 0.85. The sign is required, since a bare 0.85 or 1 could mean either. Zero needs none. */
int value_parse_percent(const char *text, double *ret, char **ret_error);

/* "5", "1.5s", "1min 30s", in microseconds. A bare number is seconds. */
int value_parse_duration(const char *text, uint64_t *ret, char **ret_error);

/* "512", "1.5G", "32 GiB", in powers of 1,024. "infinity" gives UINT64_MAX. */
int value_parse_size(const char *text, uint64_t *ret, char **ret_error);

/* The index of `text` in `names`, which may have NULL gaps. */
int value_parse_enum(const char *text, const char *const *names, size_t n, unsigned *ret, char **ret_error);

/* The quote to put around a value so that a file gives it back whole; usually "". */
const char *value_quote(const char *text);

/* The edit distance between two words, ignoring letter case. Swapping two neighbours counts as one edit. Large for very
 * long words. */
size_t spelling_distance(const char *a, const char *b);

/* The name that `word` is probably a misspelling of, or NULL. */
const char *spelling_suggest(const char *word, const char *const *names, size_t n);
